package exec

import (
	"context"
	"reflect"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

const outputLabel = "Output"

// An output writes the changes of a result as lines of JSON. Their order in a batch is part of
// the bytes that a replay must give again. A plan that takes each record by itself keeps the
// stored order. For any other it is the rows that are taken back and then those that are added,
// each by their columns.
type output struct {
	*builder
	outlet  *engine.Outlet
	writer  func(*flow.Worker) *vec.JSONWriter
	changes *spill.Sorter
	decoded func(*flow.Worker) *vec.Batch
	// inOrder delivers the rows of each task after those of the tasks before it.
	inOrder flow.Sink
}

func (b *builder) addResult(parents []*engine.Node) flow.Sink {
	node := engine.NewNode(outputLabel, parents...)
	if b.View {
		return b.addView(node)
	}
	o := &output{builder: b, changes: spill.NewSorter(b.env.Memory, b.env.Workers)}
	o.writer = flow.PerWorker(b.env, func() *vec.JSONWriter { return vec.NewJSONWriter(b.plan.Root.Columns) })
	o.decoded = flow.PerWorker(b.env, func() *vec.Batch { return vec.NewBatch(b.plan.Root.Types()) })
	var to engine.Destination
	if b.Sink != nil {
		to = destination{b.Sink}
	}
	o.outlet = node.AddOutput(b.Output, to)
	b.graph.Named = append(b.graph.Named, engine.Rows{Output: b.Output, Type: reflect.TypeFor[[]byte]()})
	node.Operator = operator{step: b.stepping(o.finish)}
	if b.Take != nil {
		o.inOrder = inTaskOrder(b.env, copyBatch, eachCopy(b.Take))
	} else if o.inOrder = inTaskOrder(b.env, o.encode, o.write); b.plan.Root.Sequence() == plan.Stored {
		return o.inOrder
	}
	return asKeys(b.env, o.changes.Add)
}

// asKeys gives add each row as a key with its weight, so that equal rows can be summed.
func asKeys(env *flow.Env, add func(worker int, key, value []byte, weight int64) error) flow.Sink {
	key := flow.PerWorker(env, func() *[]byte { return new([]byte) })
	return func(w *flow.Worker, rows *vec.Batch) (err error) {
		key := key(w)
		for i := 0; err == nil && i < rows.Len; i++ {
			*key = vec.AppendKey((*key)[:0], rows.Columns, i)
			err = add(w.ID, *key, nil, rows.Weight(i))
		}
		return err
	}
}

func (o *output) finish() error {
	defer o.changes.Reset()
	if err := o.endStep(); err != nil || o.changes.IsEmpty() {
		return err
	}
	err := o.env.Run(o.env.Workers, func(_ *flow.Worker, share int) error {
		o.changes.Sort(share)
		return nil
	})
	if err == nil && o.plan.Root.Changes {
		err = o.give(-1)
	}
	if err != nil {
		return err
	}
	return o.give(1)
}

// give delivers the net changes of one sign.
func (o *output) give(sign int64) error {
	const roundBytes = 4 << 20
	var (
		keys []string
		size int
	)
	err := o.changes.Each(o.env.Context(), func(key string, e spill.Entry) (_ bool, err error) {
		for times := e.Weight * sign; err == nil && times > 0; times-- {
			if keys, size = append(keys, key), size+len(key)+stringBytes; size >= roundBytes {
				err, keys, size = o.giveKeys(keys, sign), keys[:0], 0
			}
		}
		return true, err
	})
	if err != nil {
		return err
	}
	return o.giveKeys(keys, sign)
}

const stringBytes = 16

// giveKeys has the workers turn keys back into rows, which reach the sink in order.
func (o *output) giveKeys(keys []string, weight int64) error {
	return o.env.Run((len(keys)+vec.BatchRows-1)/vec.BatchRows, func(w *flow.Worker, piece int) error {
		own, b := keys[piece*vec.BatchRows:min((piece+1)*vec.BatchRows, len(keys))], o.decoded(w)
		b.Resize(len(own))
		for i, key := range own {
			vec.ReadKey(b.Columns, i, key)
			b.SetWeight(i, weight)
		}
		return o.inOrder(w, b)
	})
}

// encode takes rows whose weights are 1 or -1.
func (o *output) encode(w *flow.Worker, b *vec.Batch, to *lines) {
	writer := o.writer(w)
	for i := range b.Len {
		line := writer.AppendMembers(append(to.data, '{'), b, i)
		switch {
		case b.Weight(i) < 0:
			line = appendMember(line, `"_diff":-1`)
		case o.plan.Root.Changes:
			line = appendMember(line, `"_diff":1`)
		}
		if o.env.Batch.Partial {
			line = appendMember(line, `"_partial":true`)
		}
		to.add(append(line, '}'))
	}
}

func appendMember(object []byte, member string) []byte {
	if object[len(object)-1] != '{' {
		object = append(object, ',')
	}
	return append(object, member...)
}

func (o *output) write(encoded *lines) error {
	b, rows := o.env.Batch, encoded.split()
	if o.graph.Printer != nil {
		return o.graph.Printer(rows)
	}
	return o.outlet.Write(b, len(rows), func(tx engine.Transaction) error { return tx.(dstream.Tx[[]byte]).Write(b.Ctx, b.Time, rows) })
}

// A destination is a sink as the engine takes it.
type destination struct{ sink dstream.Sink[[]byte] }

func (d destination) Begin(ctx context.Context, out engine.OutputID) (engine.Transaction, error) {
	return d.sink.Begin(ctx, dstream.Output(out))
}

func (destination) Position(tx engine.Transaction) (epoch string, batch time.Time) {
	at := tx.(dstream.Tx[[]byte]).Position()
	return at.Epoch, at.Batch
}
