// Package keyed is the one primitive under processes, joins and deduplication:
// rows by key, tables, and a queue that event time works off.
//
// Work goes in passes, each over a bounded number of rows or of queued entries.
// A pass is cut into ranges of keys, which run in parallel, read the tables, and
// hand in their changes when they are done. So memory does not follow the size of
// a batch, or of what falls due in it.
package keyed

import (
	"cmp"
	"context"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/engine/watermark"
)

// Where passes end decides the order of an operator's rows. A job that has run
// needs these to stay as they are.
const (
	passRows       = 64 << 10
	passPartitions = 16 // each may pin a block
	passEntries    = 16 << 10
	passBytes      = 8 << 20
)

// A Handler does one task's work, on one key after another.
type Handler[V any] struct {
	// Start comes before the other calls for a key.
	Start func() error
	Row   func(row V) error
	// Due takes an entry that the watermark has passed, and BatchDue a timer of batch time.
	Due      func(e Entry) error
	BatchDue func(at int64) error
}

// An Operator takes rows of type V. It implements engine.Operator.
type Operator[V any] struct {
	node *engine.Node
	// Mark has no sources if the rows have no event time.
	Mark *watermark.Mark
	// Silent means that entries only free state when they fall due, and give no rows.
	Silent bool
	// Reach is how far after a row its entries lie, and Endless that they can lead to ever more.
	Reach   int64
	Endless bool
	timed   bool
	open    func(*Call) Handler[V]

	rows   shuffle.Exchange[V]
	due    shuffle.Exchange[state.Item]
	passes uint32 // of the batch in hand
	// No entry is earlier than queued, nor any timer than timers. Never means none.
	queued, timers int64
	stale          bool // the entry at queued may have been removed
	pending        engine.Pending
}

// New returns the operator of a node that saves state. Open starts each task.
func New[V any](node *engine.Node, sources []watermark.Source, open func(*Call) Handler[V]) *Operator[V] {
	node.Windowed = node.Windowed || len(sources) > 0
	return &Operator[V]{node: node, Mark: watermark.NewMark(node, sources), timed: len(sources) > 0, open: open, queued: clock.Never, timers: clock.Never}
}

// Load implements engine.Operator.
func (o *Operator[V]) Load(ctx context.Context) (err error) {
	for _, s := range o.node.States {
		if err := s.Warm(ctx); err != nil {
			return err
		}
	}
	if err := o.Mark.Load(ctx); err != nil {
		return err
	}
	if o.queued, err = o.node.Saved.FirstTime(ctx, state.PrefixQueue, watermark.Before); err != nil {
		return err
	}
	o.timers, err = o.node.Saved.FirstTime(ctx, state.PrefixTimer, 0)
	o.schedule()
	return err
}

// Begin implements engine.Timed.
func (o *Operator[V]) Begin(b *engine.Batch) {
	o.Mark.Begin(b)
	o.passes = 0
}

// Watermark implements engine.Timed.
func (o *Operator[V]) Watermark(t int64) (w backend.Watermark) {
	if o.timed {
		w = o.Mark.Describe(t)
	}
	return w
}

// Pending implements engine.Operator.
func (o *Operator[V]) Pending() engine.Pending { return o.pending }

// Open starts a partition of input. No key may be the start of another. Once
// enough rows have come, they are handled before the operator's own step.
func (o *Operator[V]) Open(t *engine.Task) *shuffle.Builder[V] {
	rows := o.rows.Open(t, o.node.Label)
	t.InOrder(o.node.Label, func() error {
		if rows, partitions := o.rows.Size(); rows < passRows && partitions < passPartitions {
			return nil
		}
		return o.handleRows(t.Runner(o.node.Label))
	})
	return rows
}

// Step implements engine.Operator.
func (o *Operator[V]) Step(b *engine.Batch) error {
	if err := o.handleRows(b.Run); err != nil {
		return err
	}
	o.Mark.Advance(b)
	if err := o.fire(b, state.PrefixTimer, &o.timers, b.End+1); err != nil {
		return err
	}
	if o.Silent && b.Closing {
		return nil
	}
	err := o.fire(b, state.PrefixQueue, &o.queued, o.Mark.Now)
	if err == nil && o.stale { // a timer that is gone must not pass for a row that is held
		o.queued, err = o.node.Saved.FirstTime(b.Ctx, state.PrefixQueue, o.queued)
	}
	if horizon, closes := o.Mark.Horizon(b); closes && err == nil && !o.Silent {
		err = o.fireAll(b, horizon+o.Reach)
	}
	o.stale = false
	o.schedule()
	return err
}

// fireAll moves the watermark past the last entry up to limit, and then past those that have come of them.
func (o *Operator[V]) fireAll(b *engine.Batch, limit int64) error {
	for round := 0; o.queued <= limit && (round < 2 || !o.Endless); round++ {
		last, after := o.queued, limit+1 // no entry lies in [after, limit]
		for last+1 < after {
			middle := last + (after-last)/2
			switch next, err := o.node.Saved.FirstTime(b.Ctx, state.PrefixQueue, middle); {
			case err != nil:
				return err
			case next <= limit:
				last = next
			default:
				after = middle
			}
		}
		o.Mark.Raise(last + 1)
		if err := o.fire(b, state.PrefixQueue, &o.queued, o.Mark.Now); err != nil {
			return err
		}
	}
	return nil
}

func (o *Operator[V]) schedule() {
	o.pending = engine.Pending{Open: o.timed && o.queued != clock.Never}
	if o.pending.Open {
		o.pending.EventTimer = o.Mark.Reaches(o.queued + 1)
	}
	o.pending.Open = o.pending.Open && !o.Silent
	o.Mark.Holding, o.Mark.Due = o.pending.Open, min(o.queued, watermark.After)
	if o.timers != clock.Never {
		o.pending.Timer = o.timers
	}
}

func (o *Operator[V]) handleRows(run engine.Runner) error {
	return pass(o, run, o.rows.Take(), "", func(c *Call, h Handler[V], rows []V) (err error) {
		for i := 0; i < len(rows) && err == nil && !c.Task.Stopped(); i++ {
			err = cmp.Or(h.Row(rows[i]), c.trim(c.Tables))
		}
		return err
	})
}

// fire works off what lies under a prefix from the time first to before limit.
func (o *Operator[V]) fire(b *engine.Batch, prefix byte, first *int64, limit int64) (err error) {
	if *first >= limit {
		return nil
	}
	saved := o.node.Saved
	for lower, upper := state.TimeKey(prefix, *first, ""), state.TimeKey(prefix, limit, ""); lower < upper; {
		page, bound, count, size := o.due.NewBuilder(), upper, 0, 0
		err := saved.Scan(b.Ctx, lower, upper, func(key string, value []byte) (bool, error) {
			if count == passEntries || size >= passBytes {
				bound = key
				return false, nil
			}
			owner, _ := splitQueueKey(key)
			page.Add(owner, state.Item{Key: key, Value: value})
			count, size = count+1, size+len(key)+len(value)
			return true, nil
		})
		if o.due.Add(page.Finish()); err != nil {
			return err
		}
		if err := pass(o, b.Run, o.due.Take(), bound, fireEach[V]); err != nil {
			return err
		}
		lower = bound
	}
	*first, err = saved.FirstTime(b.Ctx, prefix, limit)
	return err
}

// fireEach gives a key its entries in order, as earlier ones add to them and remove them.
func fireEach[V any](c *Call, h Handler[V], page []state.Item) (err error) {
	for err == nil && len(page)+c.added.Len() > 0 && !c.Task.Stopped() {
		var next state.Item
		if added, found := c.added.Min(); found && (len(page) == 0 || added < page[0].Key) {
			next.Key, _ = c.added.PopMin()
		} else {
			next, page = page[0], page[1:]
		}
		if value, changed := c.Own.Changed(next.Key); changed {
			next.Value = value
		}
		if next.Value == nil {
			continue
		}
		c.Own.Set(next.Key, nil)
		c.Keep()
		_, entry := splitQueueKey(next.Key)
		if entry.Value = next.Value; next.Key[0] == state.PrefixQueue {
			err = h.Due(entry)
		} else {
			err = h.BatchDue(entry.Time)
		}
		err = cmp.Or(err, c.trim(c.Tables[1:])) // the changes to its own tell what is still due
	}
	return err
}

// pass has work handle each key. What it queues before bound is for this pass to fire.
func pass[V, T any](o *Operator[V], run engine.Runner, ranges shuffle.Ranges[T], bound string, work func(*Call, Handler[V], []T) error) error {
	o.passes++
	number := o.passes
	return run(ranges.Len(), func(i int, t *engine.Task) {
		c := newCall(t, o.node, o.Mark, number, bound)
		h, keys := o.open(c), ranges.Merge(i)
		for k := 0; k < keys.Len() && t.Err == nil; k++ {
			c.Key = keys.Key(k)
			if t.Fail(h.Start()); t.Err == nil {
				t.Fail(work(c, h, keys.Rows(k)))
			}
			for _, tx := range c.Tables {
				tx.Settle()
			}
			t.Fail(c.trim(c.Tables))
		}
		t.InOrder(o.node.Label, func() error {
			o.queued, o.timers = min(o.queued, c.queued), min(o.timers, c.timers)
			o.stale = o.stale || c.removed
			for _, tx := range c.Tables {
				if err := tx.Apply(); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
