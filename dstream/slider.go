package dstream

import (
	"slices"

	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/keyset"
)

// A slider reduces each key's values over a sliding window. It needs no inverse
// function, and spends three reductions on a value whatever the window's length.
//
// Time is cut at the multiples of the length, so that a window (T-length, T] has
// a front up to the boundary inside it and a back after that. A key's back is a
// running reduction. When a new boundary is passed, the panes before it are
// reduced once from right to left, and each keeps what the front will be once it
// has left. As boundaries depend only on the epoch, a window that is rebuilt
// after a restart groups its values, and so rounds its sums, in the same way.
type slider[K comparable, V any] struct {
	length int64
	reduce func(V, V) V
	detach func(*V)
	keys   *directory[K, sliderKey[V]]

	panes    []pane[V] // oldest first: panes[:front] are the front, panes[front:back] the back
	front    int
	back     int
	boundary int64
}

type sliderKey[V any] struct {
	front, back Optional[V]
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

func newSlider[K comparable, V any](keys *codec.Key[K], length int64, reduce func(V, V) V) *slider[K, V] {
	return &slider[K, V]{length: length, reduce: reduce, detach: codec.Detacher[V](), keys: newDirectory[K, sliderKey[V]](keys)}
}

// add puts a value in the pane that ends at end. Ends must not go back, nor be
// at or before a window that has been read.
func (s *slider[K, V]) add(end int64, encodedKey string, value V) error {
	id, err := s.keys.add(encodedKey)
	if err == nil {
		s.put(end, id, value)
	}
	return err
}

// addAll is add for many keys, whose lookups then overlap.
func (s *slider[K, V]) addAll(end int64, encodedKeys []string, values []V) error {
	for keys := range slices.Chunk(encodedKeys, keyset.GroupSize) {
		ids, err := s.keys.addGroup(keys)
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

func (s *slider[K, V]) put(end int64, id int32, value V) {
	if n := len(s.panes); n == 0 {
		s.panes = append(s.panes, pane[V]{end: end})
	} else if s.panes[n-1].end != end {
		s.panes = append(s.panes, pane[V]{end: end, cells: make([]cell[V], 0, len(s.panes[n-1].cells))})
	}
	if s.detach != nil {
		value = detached(s.detach, value)
	}
	p, k := &s.panes[len(s.panes)-1], &s.keys.entries[id].data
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

// evict drops the panes that end at or before through, telling gone of each cell
// unless that is nil. No later window may start before through.
func (s *slider[K, V]) evict(through int64, gone func(end int64, encodedKey string)) {
	for len(s.panes) > 0 && s.panes[0].end <= through {
		for _, c := range s.panes[0].cells {
			entry := &s.keys.entries[c.key]
			entry.data.panes--
			if s.front > 0 {
				entry.data.front = Optional[V]{Value: c.value, Present: c.present}
			}
			if gone != nil {
				gone(s.panes[0].end, entry.encoded)
			}
		}
		s.panes[0] = pane[V]{}
		s.panes, s.front, s.back = s.panes[1:], max(s.front-1, 0), max(s.back-1, 0)
	}
	if len(s.panes) == 0 && s.keys.len() > 0 {
		s.keys = newDirectory[K, sliderKey[V]](s.keys.keys)
	}
}

// read returns the window that ends at end, in the order of keys. No pane may
// end after it, and those before the window must have been evicted.
func (s *slider[K, V]) read(end int64) []Pair[K, V] {
	if boundary := clock.Floor(end, s.length); boundary != s.boundary || s.back == 0 {
		s.turn(boundary)
	}
	for ; s.back < len(s.panes); s.back++ {
		for _, c := range s.panes[s.back].cells {
			k := &s.keys.entries[c.key].data
			k.back = mergeOptional(k.back, some(c.value), s.reduce)
		}
	}
	rows := make([]Pair[K, V], 0, s.keys.len())
	s.keys.sweep(func(e *directoryEntry[K, sliderKey[V]]) bool {
		if e.data.panes > 0 {
			rows = append(rows, Pair[K, V]{e.key, mergeOptional(e.data.front, e.data.back, s.reduce).Value})
		}
		return e.data.panes > 0
	})
	return rows
}

// turn makes the panes up to boundary the front, and empties the back.
func (s *slider[K, V]) turn(boundary int64) {
	for i := range s.keys.entries {
		k := &s.keys.entries[i].data
		k.front, k.back = Optional[V]{}, Optional[V]{}
	}
	for s.front = 0; s.front < len(s.panes) && s.panes[s.front].end <= boundary; {
		s.front++
	}
	s.back, s.boundary = s.front, boundary
	for _, p := range slices.Backward(s.panes[:s.front]) {
		for i, c := range p.cells {
			k := &s.keys.entries[c.key].data
			p.cells[i].value, p.cells[i].present = k.front.Value, k.front.Present
			k.front = mergeOptional(some(c.value), k.front, s.reduce)
		}
	}
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
