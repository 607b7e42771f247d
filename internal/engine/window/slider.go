// Package window holds the values of open windows: panes that slide, and sessions.
package window

import (
	"slices"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine/keyset"
	"github.com/weir/weir/internal/engine/state"
)

// A Slider reduces each key's values over a sliding window. It needs no inverse
// function, and spends three reductions on a value whatever the window's length.
//
// Time is cut at the multiples of the length, so that a window (T-length, T] has
// a front up to the boundary inside it and a back after that. A key's back is a
// running reduction. When a new boundary is passed, the panes before it are
// reduced once from right to left, and each keeps what the front will be once it
// has left. As boundaries depend only on the epoch, a window that is rebuilt
// after a restart groups its values, and so rounds its sums, in the same way.
type Slider[K comparable, V any] struct {
	length int64
	reduce func(V, V) V
	detach func(*V)
	Keys   *state.Directory[K, sliderKey[V]]

	panes    []pane[V] // oldest first: panes[:front] are the front, panes[front:back] the back
	front    int
	back     int
	boundary int64
}

type sliderKey[V any] struct {
	front, back Slot[V]
	panes       int32
	// newestPane and newestCell find the key's cell while that pane is open.
	newestCell int32
	newestPane int64
}

// A pane holds a cell for each key with values in a stretch that ends at end.
type pane[V any] struct {
	end   int64
	cells []cell[V]
}

// A cell holds a key's value or, in the front, the front without it.
type cell[V any] struct {
	value   V
	key     int32
	present bool
}

// NewSlider returns an empty slider for windows of a length.
func NewSlider[K comparable, V any](keys *codec.Key[K], length int64, reduce func(V, V) V) *Slider[K, V] {
	return &Slider[K, V]{length: length, reduce: reduce, detach: codec.Detacher[V](), Keys: state.NewDirectory[K, sliderKey[V]](keys)}
}

// HoldsAny reports whether it has a pane.
func (s *Slider[K, V]) HoldsAny() bool { return len(s.panes) > 0 }

// add puts a value in the pane that ends at end. Ends must not go back, nor be
// at or before a window that has been read.
func (s *Slider[K, V]) add(end int64, encodedKey string, value V) error {
	id, err := s.Keys.Add(encodedKey)
	if err == nil {
		s.put(end, id, value)
	}
	return err
}

// AddAll is add for many keys, whose lookups then overlap.
func (s *Slider[K, V]) AddAll(end int64, encodedKeys []string, values []V) error {
	for keys := range slices.Chunk(encodedKeys, keyset.GroupSize) {
		ids, err := s.Keys.AddGroup(keys)
		if err != nil {
			return err
		}
		for i, id := range ids {
			s.put(end, id, values[i])
		}
		values = values[len(ids):]
	}
	return nil
}

func (s *Slider[K, V]) put(end int64, id int32, value V) {
	if n := len(s.panes); n == 0 {
		s.panes = append(s.panes, pane[V]{end: end})
	} else if s.panes[n-1].end != end {
		s.panes = append(s.panes, pane[V]{end: end, cells: make([]cell[V], 0, len(s.panes[n-1].cells))})
	}
	if s.detach != nil {
		value = detached(s.detach, value)
	}
	p, k := &s.panes[len(s.panes)-1], &s.Keys.Entries[id].Data
	if k.panes > 0 && k.newestPane == end {
		p.cells[k.newestCell].value = s.reduce(p.cells[k.newestCell].value, value)
		return
	}
	k.panes, k.newestPane, k.newestCell = k.panes+1, end, int32(len(p.cells))
	p.cells = append(p.cells, cell[V]{value: value, key: id, present: true})
}

// detached is apart so that only values that need it escape to the heap.
func detached[V any](detach func(*V), value V) V {
	detach(&value)
	return value
}

// Evict drops the panes that end at or before through, telling gone of each cell
// unless that is nil. No later window may start before through.
func (s *Slider[K, V]) Evict(through int64, gone func(end int64, encodedKey string)) {
	for len(s.panes) > 0 && s.panes[0].end <= through {
		for _, c := range s.panes[0].cells {
			entry := &s.Keys.Entries[c.key]
			entry.Data.panes--
			if s.front > 0 {
				entry.Data.front = Slot[V]{c.value, c.present}
			}
			if gone != nil {
				gone(s.panes[0].end, entry.Encoded)
			}
		}
		s.panes[0] = pane[V]{}
		s.panes, s.front, s.back = s.panes[1:], max(s.front-1, 0), max(s.back-1, 0)
	}
	if len(s.panes) == 0 && s.Keys.Len() > 0 {
		s.Keys = state.NewDirectory[K, sliderKey[V]](s.Keys.Keys)
	}
}

// Read emits the window that ends at end, in the order of keys. No pane may
// end after it, and those before the window must have been evicted.
func (s *Slider[K, V]) Read(end int64, emit func(K, V)) {
	if boundary := clock.Floor(end, s.length); boundary != s.boundary || s.back == 0 {
		s.turn(boundary)
	}
	for ; s.back < len(s.panes); s.back++ {
		for _, c := range s.panes[s.back].cells {
			k := &s.Keys.Entries[c.key].Data
			k.back = k.back.fold(Slot[V]{c.value, true}, s.reduce)
		}
	}
	s.Keys.Sweep(func(e *state.DirectoryEntry[K, sliderKey[V]]) bool {
		if e.Data.panes > 0 {
			emit(e.Key, e.Data.front.fold(e.Data.back, s.reduce).Value)
		}
		return e.Data.panes > 0
	})
}

// turn makes the panes up to boundary the front, and empties the back.
func (s *Slider[K, V]) turn(boundary int64) {
	for i := range s.Keys.Entries {
		k := &s.Keys.Entries[i].Data
		k.front, k.back = Slot[V]{}, Slot[V]{}
	}
	for s.front = 0; s.front < len(s.panes) && s.panes[s.front].end <= boundary; {
		s.front++
	}
	s.back, s.boundary = s.front, boundary
	for _, p := range slices.Backward(s.panes[:s.front]) {
		for i, c := range p.cells {
			k := &s.Keys.Entries[c.key].Data
			p.cells[i].value, p.cells[i].present = k.front.Value, k.front.Present
			k.front = Slot[V]{c.value, true}.fold(k.front, s.reduce)
		}
	}
}

// PaneLength returns the longest stretch of which every window is a multiple.
func PaneLength(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
