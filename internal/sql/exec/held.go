package exec

import (
	"slices"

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

func (l *lines) size() int64 { return int64(len(l.data)) }

// add takes l.data with one more row.
func (l *lines) add(data []byte) { l.data, l.ends = data, append(l.ends, len(data)) }

func (l *lines) split() [][]byte {
	all, start := make([][]byte, len(l.ends)), 0
	for i, end := range l.ends {
		all[i], start = l.data[start:end:end], end
	}
	return all
}

// copies are batches that outlast their loan.
type copies struct {
	batches []*vec.Batch // with more beyond its length, for reuse
	text    []byte
	values  int
}

func (c *copies) reset() { c.batches, c.text, c.values = c.batches[:0], c.text[:0], 0 }

func (c *copies) size() int64 {
	const valueBytes = 16
	return int64(len(c.text) + valueBytes*c.values)
}

func copyBatch(_ *flow.Worker, b *vec.Batch, to *copies) {
	last := len(to.batches)
	if to.batches = slices.Grow(to.batches, 1)[:last+1]; to.batches[last] == nil {
		to.batches[last] = &vec.Batch{}
	}
	to.text = to.batches[last].Copy(b, to.text)
	to.values += b.Len * len(b.Columns)
}

// eachCopy returns what delivers copies to take.
func eachCopy(take func(*vec.Batch) error) func(*copies) error {
	return func(c *copies) (err error) {
		for i := 0; err == nil && i < len(c.batches); i++ {
			err = take(c.batches[i])
		}
		return err
	}
}

// A holder is a pointer to a T that can be emptied.
type holder[T any] interface {
	*T
	reset()
	// size is about how many bytes it holds.
	size() int64
}

// inTaskOrder has each task hold its rows in some form, and delivers them in the order of the tasks.
func inTaskOrder[T any, H holder[T]](env *flow.Env, hold func(*flow.Worker, *vec.Batch, H), deliver func(H) error) flow.Sink {
	type current struct {
		task *engine.Task
		held H
	}
	own, spare := flow.PerWorker(env, func() *current { return &current{} }), make(chan H, 2*env.Workers)
	return func(w *flow.Worker, b *vec.Batch) error {
		c := own(w)
		if c.task != w.Task {
			held := H(new(T))
			select {
			case held = <-spare:
			default:
			}
			c.task, c.held = w.Task, held
			w.Task.InOrder(outputLabel, func() error {
				err := deliver(held)
				_ = env.Memory.Pin(-held.size()) // less is always welcome
				held.reset()
				select {
				case spare <- held:
				default:
				}
				return err
			})
		}
		before := c.held.size()
		hold(w, b, c.held)
		return env.Memory.Pin(c.held.size() - before)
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

func (r *refill) flush() error {
	if r.rows == 0 {
		return nil
	}
	defer r.batch.Resize(vec.BatchRows)
	r.batch.Truncate(r.rows)
	r.rows = 0
	return r.give(r.batch)
}
