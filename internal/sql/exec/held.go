package exec

import (
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/vec"
)

// Lines are encoded rows, end to end.
type lines struct {
	data []byte
	ends []int
}

func (l *lines) reset() { l.data, l.ends = l.data[:0], l.ends[:0] }

// add takes l.data with one more row.
func (l *lines) add(data []byte) { l.data, l.ends = data, append(l.ends, len(data)) }

func (l *lines) split() [][]byte {
	all, start := make([][]byte, len(l.ends)), 0
	for i, end := range l.ends {
		all[i], start = l.data[start:end:end], end
	}
	return all
}

// inStoredOrder has each task encode its rows, and delivers them in the order of the tasks.
func inStoredOrder(env *flow.Env, encode func(w *flow.Worker, b *vec.Batch, to *lines), deliver func(*lines) error) flow.Sink {
	type current struct {
		task *engine.Task
		*lines
	}
	own, spare := flow.PerWorker(env, func() *current { return &current{} }), make(chan *lines, 2*env.Workers)
	return func(w *flow.Worker, b *vec.Batch) error {
		c := own(w)
		if c.task != w.Task {
			held := &lines{}
			select {
			case held = <-spare:
			default:
			}
			c.task, c.lines = w.Task, held
			w.Task.InOrder(outputLabel, func() error {
				err := deliver(held)
				held.reset()
				select {
				case spare <- held:
				default:
				}
				return err
			})
		}
		encode(w, b, c.lines)
		return nil
	}
}

func encodeRows(_ *flow.Worker, b *vec.Batch, to *lines) {
	for i := range b.Len {
		for range b.Weight(i) {
			to.add(vec.AppendRow(to.data, b.Columns, i))
		}
	}
}

// A refill makes batches of encoded rows, outside any task.
type refill struct {
	batch *vec.Batch
	rows  int
	read  func(columns []*vec.Vector, i int, encoded string) (rest string)
	give  func(*vec.Batch) error
}

func newRefill(types []vec.Type, read func([]*vec.Vector, int, string) string, give func(*vec.Batch) error) *refill {
	r := &refill{batch: vec.NewBatch(types), read: read, give: give}
	r.batch.Resize(vec.BatchRows)
	return r
}

// add takes a row that stays valid until flush.
func (r *refill) add(encoded string, weight int64) error {
	r.read(r.batch.Columns, r.rows, encoded)
	r.batch.SetWeight(r.rows, weight)
	if r.rows++; r.rows < vec.BatchRows {
		return nil
	}
	return r.flush()
}

// repeat is add for a taker that knows no weights.
func (r *refill) repeat(encoded string, times int64) (err error) {
	for ; err == nil && times > 0; times-- {
		err = r.add(encoded, 1)
	}
	return err
}

func (r *refill) addLines(l *lines) error {
	start := 0
	for _, end := range l.ends {
		if err := r.add(vec.String(l.data[start:end]), 1); err != nil {
			return err
		}
		start = end
	}
	return r.flush()
}

func (r *refill) flush() error {
	if r.rows == 0 {
		return nil
	}
	defer r.batch.Resize(vec.BatchRows)
	r.batch.Truncate(r.rows)
	r.rows = 0
	return r.give(r.batch)
}
