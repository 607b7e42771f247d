package window

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"unsafe"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
)

// A window that closes is read in one of two ways, which give the same bits. Its
// panes can be merged from the table, in parallel and in little memory. If it has
// many and they fit in memory, a Slider does better: it spends little on a pane
// however many windows share it.
const manyPanes = 8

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
	if w.Length/w.Slide < manyPanes || c.tooLarge {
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

func (w *fixed[K, V]) readCache(ctx context.Context, end, expired int64, emit Emit[K, V]) error {
	c := &w.cache
	out := closing[K, V]{results: make([]Result[K, V], 0, c.slider.Keys.Len())}
	c.slider.Read(end, func(key K, value V) { out.results = append(out.results, Result[K, V]{end - w.Length, end, key, value}) })
	c.slider.Evict(expired, func(paneEnd int64, encodedKey string) {
		out.drop(state.TimeKey(state.PrefixEvent, paneEnd, encodedKey))
	})
	if c.err != nil {
		return c.err
	}
	if c.held -= len(out.dropped); c.held == 0 {
		w.dropCache()
	}
	return cmp.Or(w.Node.Saved.Apply(ctx, out.dropped), emit(out.results))
}

// A paneCursor walks through the cells of one pane.
type paneCursor struct {
	page        []state.Item
	next, upper string
}

func keyOf(cell state.Item) string {
	_, key := state.SplitTimeKey(cell.Key)
	return key
}

// takeThrough removes from the pages the cells of the keys up to last.
func takeThrough(cursors []paneCursor, last string) (pieces [][]state.Item) {
	for i := range cursors {
		page := cursors[i].page
		if n := sort.Search(len(page), func(j int) bool { return keyOf(page[j]) > last }); n > 0 {
			pieces, cursors[i].page = append(pieces, page[:n]), page[n:]
		}
	}
	return pieces
}

// takeReady removes the cells of the keys that every pane has been read past, in parts
// for one worker each. A part has a piece of some panes, in their order.
func takeReady(cursors []paneCursor) (parts [][][]state.Item) {
	var samples []string
	bound, bounded := "", false
	for _, c := range cursors {
		for i := len(c.page) - 1; i >= 0; i -= taskCells / samplesPerTask {
			samples = append(samples, keyOf(c.page[i]))
		}
		if c.next != "" && (!bounded || keyOf(c.page[len(c.page)-1]) < bound) {
			bound, bounded = keyOf(c.page[len(c.page)-1]), true
		}
	}
	samples = slices.DeleteFunc(samples, func(key string) bool { return bounded && key > bound })
	slices.Sort(samples)
	for keys := range slices.Chunk(samples, max(samplesPerTask, len(cursors))) {
		parts = append(parts, takeThrough(cursors, keys[len(keys)-1]))
	}
	return parts
}

const samplesPerTask = 8

func (w *fixed[K, V]) readPanes(b *engine.Batch, end, expired int64, emit Emit[K, V]) error {
	ends, err := w.panes(b.Ctx, end)
	cursors, bytes := make([]paneCursor, len(ends)), 0
	for i, paneEnd := range ends {
		cursors[i].next, cursors[i].upper = span(paneEnd, paneEnd)
	}
	for err == nil {
		for i := range cursors {
			for c := &cursors[i]; len(c.page) == 0 && c.next != ""; {
				if c.page, c.next, err = w.Node.Saved.Page(b.Ctx, c.next, c.upper, max(pageCells/len(ends), 16)); err != nil {
					return err
				}
				if len(c.page) > 0 {
					bytes += len(c.page) * cellBytes[V](c.page[0])
				}
			}
		}
		parts := takeReady(cursors)
		if len(parts) == 0 {
			break
		}
		err = w.closeParts(b, len(parts), emit, func(i int, into *closing[K, V]) error { return w.mergePanes(parts[i], end, expired, into) })
	}
	w.cache.tooLarge = w.cache.tooLarge && bytes > b.Job.Memory/4
	return err
}

// mergePanes groups each key's values as a Slider would.
func (w *fixed[K, V]) mergePanes(pieces [][]state.Item, end, expired int64, into *closing[K, V]) error {
	byKey := w.merging.NewBuilder()
	for _, piece := range pieces {
		for i := range piece {
			byKey.Add(keyOf(piece[i]), &piece[i])
		}
	}
	var front, back []V
	cells, boundary := byKey.Finish(), clock.Floor(end, w.Length)
	into.results = make([]Result[K, V], cells.Len())
	for k := range into.results {
		front, back = front[:0], back[:0]
		for _, cell := range cells.Rows(k) {
			paneEnd, _ := state.SplitTimeKey(cell.Key)
			_, value, err := w.decode(cell.Value)
			if err != nil {
				return err
			}
			if paneEnd <= expired {
				into.drop(cell.Key)
			}
			if paneEnd <= boundary {
				front = append(front, value)
			} else {
				back = append(back, value)
			}
		}
		key, err := w.Keys.Decode(cells.Key(k))
		if err != nil {
			return err
		}
		into.results[k] = Result[K, V]{end - w.Length, end, key, w.total(front, back)}
	}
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
