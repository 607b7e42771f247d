package dstream

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/weir/weir/internal/node"
)

// Save writes each row to a sink as a JSON object: {"time":…,"key":…,"value":…}
// for a [Pair], and {"time":…,"value":…} for anything else, where time is the
// batch's. A preview adds "partial":true. Name identifies the output within the
// job, in the sink and in a replay.
func Save[T any](in DStream[T], name string, sink Sink[[]byte]) {
	SaveAs(in, name, appendJSON[T], sink)
}

// SaveAs is [Save] in another format. Encode appends one row to dst, with no line end.
func SaveAs[T any](in DStream[T], name string, encode func(dst []byte, b Batch, row T) ([]byte, error), sink Sink[[]byte]) {
	to := &outlet[[]byte]{sink: sink}
	addOutput(in, name, to, sink != nil, encode, func(t *task, label string) func(T) {
		return encoding(t, label, encode, func(rows [][]byte) error { return to.write(t.batch, rows) })
	})
}

// SaveRows writes the rows themselves to a sink. A replay shows them as [Save] would.
func SaveRows[T any](in DStream[T], name string, sink Sink[T]) {
	to := &outlet[T]{sink: sink}
	addOutput(in, name, to, sink != nil, appendJSON[T], func(t *task, label string) func(T) {
		var rows []T
		t.inOrder(label, func() error { return to.write(t.batch, rows) })
		return func(row T) { rows = append(rows, row) }
	})
}

func addOutput[T any](in DStream[T], name string, to delivery, hasSink bool,
	encode func([]byte, Batch, T) ([]byte, error), deliver func(t *task, label string) func(T),
) {
	op := newOperator("Save", in.s.operator)
	g := op.graph
	op.label = fmt.Sprintf("Save %q", name)
	g.fail(op.label, node.CheckName("output", name))
	if slices.ContainsFunc(g.outputs, func(o *output) bool { return o.name == name }) {
		op.fail("another output has the same name")
	}
	if !hasSink {
		to = nil // fine for a job that is only replayed
	}
	g.outputs = append(g.outputs, &output{operator: op, name: name, sink: to})
	in.s.feed(op, func(t *task) func(T) {
		switch {
		case g.printer == nil:
			return deliver(t, op.label)
		case t.batch.closing && !op.windowed:
			return func(T) {} // it has nothing open to preview
		}
		return encoding(t, op.label, encode, g.printer)
	})
}

// encoding encodes a partition's rows in its task, and delivers them in order.
func encoding[T any](t *task, label string, encode func([]byte, Batch, T) ([]byte, error), deliver func([][]byte) error) func(T) {
	var (
		buffer []byte
		ends   []int
	)
	t.inOrder(label, func() error {
		rows, start := make([][]byte, len(ends)), 0
		for i, end := range ends {
			rows[i], start = buffer[start:end:end], end
		}
		return deliver(rows)
	})
	return guard(t, label, func(row T) error {
		extended, err := encode(buffer, t.batch.Batch, row)
		if err == nil {
			buffer, ends = extended, append(ends, len(extended))
		}
		return err
	})
}

// A keyedRow is any Pair.
type keyedRow interface{ parts() (key, value any) }

func (p Pair[K, V]) parts() (key, value any) { return p.Key, p.Value }

func appendJSON[T any](dst []byte, b Batch, row T) ([]byte, error) {
	object := struct {
		Time    time.Time `json:"time"`
		Key     any       `json:"key,omitzero"`
		Value   any       `json:"value"`
		Partial bool      `json:"partial,omitzero"`
	}{Time: b.Time, Value: row, Partial: b.Partial}
	if pair, keyed := object.Value.(keyedRow); keyed {
		object.Key, object.Value = pair.parts()
	}
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(object)
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), err
}

// ForeachRDD calls f for every batch, empty ones too, in order. It is
// at-least-once: after a crash, or a retry of one of the job's sinks, f gets
// the batches since the last checkpoint again, with the same times and rows. A
// replay does not call it.
func ForeachRDD[T any](in DStream[T], f func(ctx context.Context, b Batch, rdd RDD[T]) error) {
	op := newOperator("ForeachRDD", in.s.operator)
	rdd := asRDD(op, in)
	op.restless = always
	op.step = func(b *batch) error { return f(b.ctx, b.Batch, rdd(b)) }
	op.graph.outputs = append(op.graph.outputs, &output{operator: op})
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
				text = fmt.Appendf(text, "%v\n", row)
			}
		}
		_, err = w.Write(text)
		return err
	})
}
