package window

import (
	"cmp"
	"container/heap"
	"context"
	"slices"
	"unsafe"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine/state"
)

// A window that closes is read in one of two ways, which give the same bits. A
// Slider spends little on each pane however many windows share it, but must have
// them all in memory. Without room for that, the panes are merged from the table.

// pageCells is about how many cells are read ahead.
const pageCells = 8 << 10

// A paneCache has the panes that end by through, unless slider is nil.
type paneCache[K comparable, V any] struct {
	slider  *Slider[K, V]
	through int64
	// cells and bytes count all that it has taken, and held the cells that it still has.
	cells, bytes, held int
	// tooLarge means that the last window would not have fitted.
	tooLarge bool
	err      error // of a copy
}

func cellBytes[V any](cell state.Item) int {
	const overhead = 160
	return overhead + 2*len(cell.Key) + 2*len(cell.Value) + 3*int(unsafe.Sizeof(*new(V)))
}

func (w *fixed[K, V]) dropCache() {
	w.cache = paneCache[K, V]{}
	w.Node.Saved.Reserve(0)
}

// fillCache adds the panes up to end, and reports whether it has them all.
func (w *fixed[K, V]) fillCache(ctx context.Context, end int64) (filled bool, err error) {
	c := &w.cache
	if w.Length <= w.Slide || c.tooLarge {
		return false, nil
	}
	if c.slider == nil {
		c.slider, c.through = NewSlider(w.Keys, w.Length, w.reduceCopies), w.first-1
	}
	fits := true
	lower, upper := span(max(c.through+1, w.first), end)
	err = w.Node.Saved.Scan(ctx, lower, upper, func(key string, encoded []byte) (bool, error) {
		c.cells, c.held, c.bytes = c.cells+1, c.held+1, c.bytes+cellBytes[V](state.Item{Key: key, Value: encoded})
		if fits = w.Node.Saved.Reserve(c.held * (c.bytes / c.cells)); !fits {
			return false, nil
		}
		_, value, err := w.decode(encoded)
		if paneEnd, encodedKey := state.SplitTimeKey(key); err == nil {
			err = c.slider.add(paneEnd, encodedKey, value)
		}
		return true, err
	})
	if c.through = end; !fits {
		*c = paneCache[K, V]{tooLarge: true}
	}
	return fits, err
}

// reduceCopies is for a slider, which uses each value more than once.
func (w *fixed[K, V]) reduceCopies(a, b V) V {
	if w.Consumes {
		var errA, errB error
		a, errA = w.Values.Copy(a)
		b, errB = w.Values.Copy(b)
		if w.cache.err = cmp.Or(w.cache.err, errA, errB); w.cache.err != nil {
			return a
		}
	}
	return w.Reduce(a, b)
}

func (w *fixed[K, V]) readCache(ctx context.Context, end, expired int64, emit Emit[K, V]) (err error) {
	c := &w.cache
	c.slider.Read(end, func(key K, value V) {
		if err = cmp.Or(err, c.err); err == nil {
			err = emit(end-w.Length, end, key, value)
		}
	})
	c.slider.Evict(expired, func(paneEnd int64, encodedKey string) {
		if c.held--; err == nil {
			err = w.drop(ctx, state.TimeKey(state.PrefixEvent, paneEnd, encodedKey))
		}
	})
	if c.held == 0 {
		w.dropCache()
	}
	return err
}

// readPanes groups each key's values as a Slider would.
func (w *fixed[K, V]) readPanes(ctx context.Context, end, expired int64, emit Emit[K, V]) error {
	ends, err := w.panes(ctx, end)
	if err != nil {
		return err
	}
	cursors := make(paneHeap, len(ends))
	for i, paneEnd := range ends {
		c := &paneCursor{table: w.Node.Saved.Table, end: paneEnd, limit: max(pageCells/len(ends), 16)}
		if c.next, c.upper = span(paneEnd, paneEnd); c.fill(ctx) != nil {
			return c.err
		}
		cursors[i] = c
	}
	heap.Init(&cursors)
	var front, back []V
	bytes, boundary := 0, clock.Floor(end, w.Length)
	for len(cursors) > 0 {
		encodedKey := cursors[0].key()
		for front, back = front[:0], back[:0]; len(cursors) > 0 && cursors[0].key() == encodedKey; {
			paneEnd := cursors[0].end
			cell, err := cursors.take(ctx)
			if err == nil && paneEnd <= expired {
				err = w.drop(ctx, cell.Key)
			}
			_, value, undecoded := w.decode(cell.Value)
			if err = cmp.Or(err, undecoded); err != nil {
				return err
			}
			if bytes += cellBytes[V](cell); paneEnd <= boundary {
				front = append(front, value)
			} else {
				back = append(back, value)
			}
		}
		key, err := w.Keys.Decode(encodedKey)
		if err != nil {
			return err
		}
		if err := emit(end-w.Length, end, key, w.total(front, back)); err != nil {
			return err
		}
	}
	w.cache.tooLarge = w.cache.tooLarge && bytes > w.Node.Graph.Job.Memory/4
	return nil
}

// total reduces front from the right and back from the left, and then the two.
func (w *fixed[K, V]) total(front, back []V) V {
	for i := range slices.Backward(front) {
		if i > 0 {
			front[i-1] = w.Reduce(front[i-1], front[i])
		}
	}
	for i := 1; i < len(back); i++ {
		back[0] = w.Reduce(back[0], back[i])
	}
	switch {
	case len(back) == 0:
		return front[0]
	case len(front) == 0:
		return back[0]
	}
	return w.Reduce(front[0], back[0])
}

// A paneCursor walks through the cells of one pane.
type paneCursor struct {
	table       *state.Table
	end         int64
	limit       int
	page        []state.Item
	next, upper string
	err         error
}

func (c *paneCursor) key() string {
	_, key := state.SplitTimeKey(c.page[0].Key)
	return key
}

func (c *paneCursor) fill(ctx context.Context) error {
	for len(c.page) == 0 && c.next != "" && c.err == nil {
		c.page, c.next, c.err = c.table.Page(ctx, c.next, c.upper, c.limit)
	}
	return c.err
}

// A paneHeap orders cursors by key and then by pane. It is a heap.Interface.
type paneHeap []*paneCursor

func (h *paneHeap) take(ctx context.Context) (cell state.Item, err error) {
	c := (*h)[0]
	cell, c.page = c.page[0], c.page[1:]
	if err = c.fill(ctx); len(c.page) == 0 {
		heap.Pop(h)
	} else {
		heap.Fix(h, 0)
	}
	return cell, err
}

func (h *paneHeap) Len() int      { return len(*h) }
func (h *paneHeap) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *paneHeap) Push(c any)    { *h = append(*h, c.(*paneCursor)) }

func (h *paneHeap) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return cmp.Or(cmp.Compare(a.key(), b.key()), cmp.Compare(a.end, b.end)) < 0
}

func (h *paneHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
