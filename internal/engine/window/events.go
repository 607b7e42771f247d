package window

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/engine/watermark"
)

// Events holds the open windows of one shape, in its node's table.
type Events[K comparable, V any] interface {
	// Place returns the time under which an event at t is combined, and false if
	// no window holds it. It, FirstEnd, LastEnd and Open are safe for concurrent use.
	Place(t int64) (int64, bool)
	// FirstEnd returns the watermark from which an event at t is late.
	FirstEnd(t int64) int64
	// LastEnd returns the watermark that closes every window with an event at t.
	LastEnd(t int64) int64
	// NextEnd returns the first end of an open window, given that there is one.
	NextEnd(watermark int64) int64
	// Open starts a partition of events.
	Open(t *engine.Task) Slots[K, V]
	// Absorb puts the batch's events in their windows.
	Absorb(b *engine.Batch) error
	// Close emits the windows that end in (from, to], by end and then by key.
	Close(b *engine.Batch, from, to int64, emit Emit[K, V]) error
	HoldsAny() bool
	Load(ctx context.Context) error
}

// Slots gives the slot of a key's events at one place, valid until the next call.
type Slots[K comparable, V any] func(key K, place int64) *Slot[V]

// A Slot holds the reduction of some values, or of none.
type Slot[V any] struct {
	Value   V
	Present bool
}

// fold reduces from left to right.
func (s Slot[V]) fold(later Slot[V], reduce func(V, V) V) Slot[V] {
	if !later.Present {
		return s
	}
	if s.Present {
		later.Value = reduce(s.Value, later.Value)
	}
	return later
}

// A Result is a key's value in a window.
type Result[K comparable, V any] struct {
	Start, End int64
	Key        K
	Value      V
}

// Emit takes the next results, and may keep them.
type Emit[K comparable, V any] func([]Result[K, V]) error

// Cells are read pageCells at a time, and taskCells to a worker.
const (
	pageCells = 32 << 10
	taskCells = 2 << 10
)

// Cells says how values are saved and combined. There is a cell for each key and
// stretch of event time, under the stretch's end.
type Cells[K comparable, V any] struct {
	Node   *engine.Node
	Keys   *codec.Key[K]
	Values *codec.Value[V]
	Reduce func(V, V) V
	// Consumes means that Reduce may change its arguments.
	Consumes bool
}

type cells[K comparable, V any] struct {
	Cells[K, V]
	first int64 // the end of the earliest, or Never
}

func newCells[K comparable, V any](c Cells[K, V]) cells[K, V] {
	return cells[K, V]{Cells: c, first: clock.Never}
}

func (c *cells[K, V]) HoldsAny() bool { return c.first != clock.Never }

func (c *cells[K, V]) Load(ctx context.Context) (err error) {
	if err := c.Node.Saved.Warm(ctx); err != nil {
		return err
	}
	return c.findFirst(ctx, watermark.Before)
}

func (c *cells[K, V]) findFirst(ctx context.Context, from int64) (err error) {
	c.first, err = c.Node.Saved.FirstTime(ctx, state.PrefixEvent, from)
	return err
}

func (c *cells[K, V]) encode(start int64, value V) ([]byte, error) {
	return c.Values.Append(binary.AppendVarint(make([]byte, 0, 16), start), value)
}

func (c *cells[K, V]) decode(encoded []byte) (start int64, value V, err error) {
	start, n := binary.Varint(encoded)
	if n <= 0 {
		return 0, value, fault.New(fault.ErrCorrupt, "a saved window has no start")
	}
	value, err = c.Values.Decode(encoded[n:])
	return start, value, err
}

// A closing is what one task makes of some cells: results, and the keys to delete.
type closing[K comparable, V any] struct {
	results []Result[K, V]
	dropped []state.Item
}

func (c *closing[K, V]) drop(key string) { c.dropped = append(c.dropped, state.Item{Key: key}) }

// closeParts does work on n parts in parallel, and then emits their results in order.
func (c *cells[K, V]) closeParts(b *engine.Batch, n int, emit Emit[K, V], work func(i int, into *closing[K, V]) error) error {
	parts := make([]closing[K, V], n)
	err := b.Run(n, func(i int, t *engine.Task) { t.Fail(work(i, &parts[i])) })
	for i := 0; err == nil && i < n; i++ {
		err = cmp.Or(c.Node.Saved.Apply(b.Ctx, parts[i].dropped), emit(parts[i].results))
	}
	return err
}

// apply hands in a task's changes, of which the earliest cell ends at first.
func (c *cells[K, V]) apply(t *engine.Task, changes []state.Item, first int64) {
	t.InOrder(c.Node.Label, func() error {
		c.first = min(c.first, first)
		return c.Node.Saved.Apply(t.Batch.Ctx, changes)
	})
}

// span returns the bounds of the cells that end in [from, through].
func span(from, through int64) (lower, upper string) {
	return state.TimeKey(state.PrefixEvent, from, ""), state.TimeKey(state.PrefixEvent, through+1, "")
}
