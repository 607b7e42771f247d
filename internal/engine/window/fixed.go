package window

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/engine/state"
)

// A Shape is that of windows that start at the multiples of Slide.
type Shape struct{ Length, Slide int64 }

// FirstEnd returns the end of the first window that ends after t.
func (s Shape) FirstEnd(t int64) int64 { return clock.Floor(t-s.Length, s.Slide) + s.Slide + s.Length }

// LastEnd returns the end of the last window that starts by t.
func (s Shape) LastEnd(t int64) int64 { return clock.Floor(t, s.Slide) + s.Length }

// A fixed window is tumbling or sliding. Events gather in panes, the pieces that
// all windows are made of.
//
// A cell takes a batch's events as one value, reduced over the partitions in
// order. In a batch too large for memory, that value grows in a cell of its own,
// so that sums round alike for any budget.
type fixed[K comparable, V any] struct {
	cells[K, V]
	Shape
	pane   int64
	events shuffle.Exchange[Slot[V]]
	// held has the panes from before the batch in hand, if that has outgrown memory.
	held    map[int64]bool
	cache   paneCache[K, V]
	merging shuffle.Exchange[*state.Item]
}

// NewFixed returns tumbling or sliding windows.
func NewFixed[K comparable, V any](c Cells[K, V], shape Shape) Events[K, V] {
	return &fixed[K, V]{cells: newCells(c), Shape: shape, pane: PaneLength(shape.Length, shape.Slide)}
}

func (w *fixed[K, V]) Place(t int64) (int64, bool) {
	return clock.Floor(t, w.pane) + w.pane, t < w.LastEnd(t)
}

// NextEnd skips the windows that are empty.
func (w *fixed[K, V]) NextEnd(watermark int64) int64 { return w.FirstEnd(max(watermark, w.first-1)) }

func (w *fixed[K, V]) Open(t *engine.Task) Slots[K, V] {
	const bytesPerRow = 128
	rows, keys, prefix := w.events.Open(t, w.Node.Label), w.Keys.NewEncoder(), append(make([]byte, 0, 9), state.PrefixEvent)
	t.InOrder(w.Node.Label, func() error {
		if rows, _ := w.events.Size(); rows < t.Batch.Job.Memory/4/bytesPerRow {
			return nil
		}
		if w.held == nil {
			panes, err := w.panes(t.Batch.Ctx, clock.Never-1)
			if err != nil {
				return err
			}
			w.held = map[int64]bool{}
			for _, end := range panes {
				w.held[end] = true
			}
		}
		return w.absorb(t.Runner(w.Node.Label))
	})
	return func(key K, end int64) *Slot[V] { return rows.Slot(keys.Encode(state.AppendTime(prefix, end), key)) }
}

// panes returns the ends of those that have cells, up to a time.
func (w *fixed[K, V]) panes(ctx context.Context, through int64) (ends []int64, err error) {
	for end := w.first; end <= through && err == nil; {
		if ends = append(ends, end); end == through {
			break
		}
		end, err = w.Node.Saved.FirstTime(ctx, state.PrefixEvent, end+1)
	}
	return ends, err
}

func (w *fixed[K, V]) Absorb(b *engine.Batch) error {
	err := w.absorb(b.Run)
	if w.held != nil && err == nil {
		err = w.absorbPartials(b.Ctx)
	}
	w.held = nil
	return err
}

func (w *fixed[K, V]) absorb(run engine.Runner) error {
	ranges := w.events.Take()
	return run(ranges.Len(), func(i int, t *engine.Task) {
		rows := ranges.Merge(i)
		keys, changes := make([]string, rows.Len()), make([]state.Item, rows.Len())
		for k := range keys {
			if end, _ := state.SplitTimeKey(rows.Key(k)); w.held[end] {
				keys[k] = string(state.PrefixPartial) + rows.Key(k)[1:]
			} else {
				keys[k] = strings.Clone(rows.Key(k))
			}
		}
		old, err := w.Node.Saved.Get(t.Batch.Ctx, keys...)
		for k := 0; k < len(keys) && err == nil; k++ {
			values := rows.Rows(k)
			for w.held == nil && len(values) > 1 {
				values[1], values = values[0].fold(values[1], w.Reduce), values[1:]
			}
			changes[k], err = w.extend(keys[k], old[k], values...)
		}
		t.Fail(err)
		if changes = slices.DeleteFunc(changes, func(c state.Item) bool { return c.Value == nil }); len(changes) > 0 {
			first, _ := state.SplitTimeKey(changes[0].Key)
			w.apply(t, changes, first)
			t.InOrder(w.Node.Label, func() error {
				if w.cache.slider != nil && first <= w.cache.through { // as only a late event can be
					w.dropCache()
				}
				return nil
			})
		}
	})
}

// extend reduces a cell, which may be missing, and then values from left to right.
func (w *fixed[K, V]) extend(key string, old []byte, values ...Slot[V]) (changed state.Item, err error) {
	total := Slot[V]{Present: old != nil}
	if total.Present {
		if _, total.Value, err = w.decode(old); err != nil {
			return changed, err
		}
	}
	for _, value := range values {
		total = total.fold(value, w.Reduce)
	}
	if !total.Present {
		return changed, nil
	}
	end, _ := state.SplitTimeKey(key)
	encoded, err := w.encode(end-w.pane, total.Value)
	return state.Item{Key: key, Value: encoded}, err
}

func (w *fixed[K, V]) absorbPartials(ctx context.Context) error {
	saved := w.Node.Saved
	for lower := string(state.PrefixPartial); lower != ""; {
		partials, next, err := saved.Page(ctx, lower, string(state.PrefixPartial+1), pageCells)
		if err != nil {
			return err
		}
		keys := make([]string, len(partials))
		for i, p := range partials {
			keys[i] = string(state.PrefixEvent) + p.Key[1:]
		}
		old, err := saved.Get(ctx, keys...)
		if err != nil {
			return err
		}
		changes := make([]state.Item, 0, 2*len(keys))
		for i, p := range partials {
			_, value, err := w.decode(p.Value)
			if err != nil {
				return err
			}
			cell, err := w.extend(keys[i], old[i], Slot[V]{value, true})
			if err != nil {
				return err
			}
			changes = append(changes, cell, state.Item{Key: p.Key})
		}
		if err := cmp.Or(saved.Apply(ctx, changes), ctx.Err()); err != nil {
			return err
		}
		lower = next
	}
	return nil
}

func (w *fixed[K, V]) Close(b *engine.Batch, from, to int64, emit Emit[K, V]) error {
	ctx := b.Ctx
	for w.HoldsAny() && w.NextEnd(from) <= to {
		end := w.NextEnd(from)
		expired := end + w.Slide - w.Length // no later window has these panes
		cached, err := w.fillCache(ctx, end)
		switch {
		case err != nil:
		case cached:
			err = w.readCache(ctx, end, expired, emit)
		default:
			err = w.readPanes(b, end, expired, emit)
		}
		if err == nil && w.first <= expired {
			err = w.findFirst(ctx, min(expired, end)+1)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		from = end
	}
	return nil
}
