package dstream

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine"
)

// Save writes each row to a sink as a JSON object: {"time":…,"key":…,"value":…}
// for a [Pair], and {"time":…,"value":…} for anything else, where time is the
// batch's. A preview adds "partial":true. Name identifies the output within the
// job, in the sink and in a replay. A value that is a message has the form of a
// line of `streamctl replay --json`.
func Save[T any](in DStream[T], name string, sink Sink[[]byte]) {
	saveEncoded(in, name, sink, rowForm[T]{encode: newJSONRows[T]().append, stamped: true})
}

// SaveAs is [Save] in another format. Encode appends one row to dst, with no line end.
func SaveAs[T any](in DStream[T], name string, encode func(dst []byte, b Batch, row T) ([]byte, error), sink Sink[[]byte]) {
	saveEncoded(in, name, sink, rowForm[T]{encode: encode})
}

// SaveRows writes the rows themselves to a sink. A replay shows them as [Save] would.
func SaveRows[T any](in DStream[T], name string, sink Sink[T]) {
	appendJSON := newJSONRows[T]().append
	form := rowForm[T]{encode: appendJSON, stamped: true}
	if checker, checks := sink.(rowChecker[T]); checks {
		form.accept = func(*engine.Task) func(T) error { return checker.check }
		form.encode = func(dst []byte, b Batch, row T) ([]byte, error) {
			if err := checker.check(row); err != nil {
				return nil, err
			}
			return appendJSON(dst, b, row)
		}
	}
	addOutput(in, name, sink, form, form.gather)
}

// A rowChecker is a sink that tells which rows it would refuse, so that they are
// rejected one by one, and in a replay too.
type rowChecker[T any] interface{ check(row T) error }

// A rowForm is what an output makes of a row.
type rowForm[T any] struct {
	encode  func([]byte, Batch, T) ([]byte, error)
	stamped bool // as in engine.Rows
	// accept, unless nil, returns what fails for the rows of a partition that would not reach the sink.
	accept func(*engine.Task) func(T) error
}

// gather delivers a partition's rows as they are, in order.
func (f rowForm[T]) gather(t *engine.Task, label string, deliver func([]T) error) func(T) {
	var rows []T
	t.InOrder(label, func() error { return deliver(rows) })
	if f.accept == nil {
		return func(row T) { rows = append(rows, row) }
	}
	accept := f.accept(t)
	return guard(t, label, func(row T) error {
		err := accept(row)
		if err == nil {
			rows = append(rows, row)
		}
		return err
	})
}

func saveEncoded[T any](in DStream[T], name string, sink Sink[[]byte], form rowForm[T]) {
	form.accept = func(t *engine.Task) func(T) error {
		var scratch []byte
		return func(row T) (err error) {
			scratch, err = form.encode(scratch[:0], identify(t.Batch), row)
			return err
		}
	}
	addOutput(in, name, sink, form, func(t *engine.Task, label string, write func([][]byte) error) func(T) {
		return encoding(t, label, form.encode, write)
	})
}

func addOutput[T, R any](in DStream[T], name string, sink Sink[R], form rowForm[T], deliver func(t *engine.Task, label string, write func([]R) error) func(T)) {
	op := engine.NewNode(fmt.Sprintf("Save %q", name), in.s.Node)
	var erased engine.Destination
	if sink != nil {
		erased = erasedSink[R]{sink}
	}
	if inStore, is := sink.(interface{ stream() string }); is {
		op.WritesTo(inStore.stream())
	}
	g, to := op.Graph, op.AddOutput(name, erased)
	g.Named = append(g.Named, engine.Rows{Output: name, Type: reflect.TypeFor[T](), Timed: in.s.dated || len(in.s.clocks) > 0, Stamped: form.stamped})
	in.s.feed(op, func(t *engine.Task) func(T) {
		b := t.Batch
		switch take, typed := g.Taker.(rowTaker[T]); {
		case g.Printer == nil:
			return deliver(t, op.Label, func(rows []R) error {
				return to.Write(b, len(rows), func(tx engine.Transaction) error { return tx.(Tx[R]).Write(b.Ctx, b.Time, rows) })
			})
		case b.Closing && !op.Windowed:
			return func(T) {} // it has nothing open to preview
		case typed:
			id := identify(b)
			return selectEvents(g, t, form.gather(t, op.Label, func(rows []T) error { return take(id, rows) }))
		}
		return selectEvents(g, t, encoding(t, op.Label, form.encode, g.Printer))
	})
}

// selectEvents passes on the rows whose event times a replay asks for.
func selectEvents[T any](g *engine.Graph, t *engine.Task, down func(T)) func(T) {
	if !g.SelectsEvents() {
		return down
	}
	return func(row T) {
		if clock.Within(clock.Time(t.Time), g.EventsFrom, g.EventsTo) {
			down(row)
		}
	}
}

// encoding encodes a partition's rows in its task, and delivers them in order.
func encoding[T any](t *engine.Task, label string, encode func([]byte, Batch, T) ([]byte, error), deliver func([][]byte) error) func(T) {
	var (
		buffer []byte
		ends   []int
	)
	t.InOrder(label, func() error {
		rows, start := make([][]byte, len(ends)), 0
		for i, end := range ends {
			rows[i], start = buffer[start:end:end], end
		}
		return deliver(rows)
	})
	b := identify(t.Batch)
	return guard(t, label, func(row T) error {
		extended, err := encode(buffer, b, row)
		if err == nil {
			buffer, ends = extended, append(ends, len(extended))
		}
		return err
	})
}

// ForeachRDD calls f for every batch, empty ones too, in order. It is
// at-least-once: after a crash, or a retry of one of the job's sinks, f gets
// the batches since the last checkpoint again, with the same times and rows. A
// replay does not call it.
func ForeachRDD[T any](in DStream[T], f func(ctx context.Context, b Batch, rdd RDD[T]) error) {
	op := newNode("ForeachRDD", in.s.Node)
	rdd := asRDD(op, in)
	sourceInEveryBatch(op, func(b *engine.Batch) (none RDD[T], _ error) { return none, f(b.Ctx, identify(b), rdd(b)) })
	op.AddAction()
}

// Print writes the time and the first n rows of every batch to w, through [ForeachRDD].
func Print[T any](in DStream[T], w io.Writer, n int) {
	ForeachRDD(in, func(_ context.Context, b Batch, rdd RDD[T]) error {
		rows, err := rdd.Take(max(n, n+1))
		if err != nil {
			return err
		}
		text := fmt.Appendf(nil, "--- %s\n", b.Time.Format(time.RFC3339Nano))
		for i, row := range rows {
			if i == n {
				text = append(text, "...\n"...)
			} else {
				text = fmt.Appendf(text, "%v\n", readable(row))
			}
		}
		_, err = w.Write(text)
		return err
	})
}
