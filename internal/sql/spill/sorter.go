package spill

import (
	"cmp"
	"container/heap"
	"context"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sql/vec"
)

const (
	// pageBytes is the size of the pieces in which a run is held, written and read.
	pageBytes = 64 << 10
	// maxRunBytes bounds the time of one sort, in which nothing sees a cancellation.
	maxRunBytes = 64 << 20
	itemBytes   = 16
)

// A Sorter gives entries in the order of their keys and then their values. Equal ones come
// as one, with the sum of their weights, and not at all if that is 0.
type Sorter struct {
	// Keep, unless 0, says that only so many of the first are needed. No weight may then be negative.
	Keep int64

	pool    *Pool
	file    file
	writers []runWriter
}

type runWriter struct {
	open    run
	done    []*run
	held    int64 // by both
	openFor int64 // what open holds
	// bar, unless "", is the key of an entry with at least Keep before it.
	bar string
	_   [64]byte // keeps workers off each other's cache lines
}

// NewSorter returns an empty sorter.
func NewSorter(pool *Pool, workers int) *Sorter {
	return &Sorter{pool: pool, file: file{pool: pool}, writers: make([]runWriter, workers)}
}

// Wants is false for a key that cannot be among the first Keep.
func (s *Sorter) Wants(worker int, key []byte) bool {
	bar := s.writers[worker].bar
	return bar == "" || vec.String(key) <= bar
}

// Add copies an entry. Different workers may call it at the same time.
func (s *Sorter) Add(worker int, key, value []byte, weight int64) error {
	w := &s.writers[worker]
	if size := len(key) + len(value) + entryOverhead; !w.open.hasRoom(size) {
		if err := s.makeRoom(worker, max(size, pageBytes)); err != nil {
			return err
		}
	}
	w.open.add(key, value, weight)
	return nil
}

func (s *Sorter) makeRoom(worker, size int) error {
	w := &s.writers[worker]
	if s.Keep > 0 && int64(len(w.open.items))/2 > s.Keep {
		w.open.sort(s.pool, worker)
		w.prune(s.Keep)
	}
	if !s.account(w) && w.held >= min(leastSpill, s.pool.limit) {
		if err := s.spill(worker); err != nil {
			return err
		}
	} else if w.openFor >= maxRunBytes {
		s.Sort(worker)
	}
	w.open.pages = append(w.open.pages, make([]byte, 0, size))
	return nil
}

// account tells the pool what the open run now holds.
func (s *Sorter) account(w *runWriter) (fits bool) {
	grown := int64(itemBytes*cap(w.open.items)) - w.openFor
	for _, page := range w.open.pages {
		grown += int64(cap(page))
	}
	w.held, w.openFor = w.held+grown, w.openFor+grown
	return s.pool.Grow(grown)
}

// prune needs the open run sorted.
func (w *runWriter) prune(keep int64) {
	old := w.open
	w.open = run{}
	for _, it := range old.items[:keep] {
		key, e := old.entry(it)
		if size := len(key) + len(e.Value) + entryOverhead; !w.open.hasRoom(size) {
			w.open.pages = append(w.open.pages, make([]byte, 0, max(size, pageBytes)))
		}
		w.open.add(vec.Bytes(key), vec.Bytes(e.Value), e.Weight)
	}
	key, _ := old.entry(old.items[keep-1])
	w.bar = strings.Clone(key)
}

func (s *Sorter) spill(worker int) error {
	s.Sort(worker)
	w := &s.writers[worker]
	var page []byte
	for _, r := range w.done {
		for i, it := range r.items {
			key, e := r.entry(it)
			if page = appendEntry(page, vec.Bytes(key), vec.Bytes(e.Value), e.Weight); len(page) < pageBytes && i < len(r.items)-1 {
				continue
			}
			s.pool.Pause(worker)
			written, err := s.file.write(page)
			if err != nil {
				return err
			}
			r.extents, page = append(r.extents, written), page[:0]
		}
		r.pages, r.items = nil, nil
	}
	s.pool.Grow(-w.held)
	w.held = 0
	return nil
}

// IsEmpty reports whether it has had no entry.
func (s *Sorter) IsEmpty() bool {
	return !slices.ContainsFunc(s.writers, func(w runWriter) bool { return len(w.open.items)+len(w.done) > 0 })
}

// Sort does one worker's share ahead of Each, so that the shares can be done at the same time.
func (s *Sorter) Sort(worker int) {
	w := &s.writers[worker]
	if closed := w.open; len(closed.items) > 0 {
		closed.sort(s.pool, worker)
		w.done = append(w.done, &closed)
	}
	w.open, w.openFor = run{}, 0
}

// Each visits the entries, until visit returns false. It may be called again. They stay
// valid for as long as they are referred to.
func (s *Sorter) Each(ctx context.Context, visit func(key string, e Entry) (more bool, _ error)) error {
	m, err := s.startMerge()
	for n := 0; err == nil && len(m) > 0; n++ {
		key, sum := m[0].key, Entry{Value: m[0].Value}
		for err == nil && len(m) > 0 && m[0].key == key && m[0].Value == sum.Value {
			sum.Weight += m[0].Weight
			err = m.advance(&s.file)
		}
		if n%1024 == 0 {
			err = cmp.Or(err, ctx.Err())
		}
		if err != nil || sum.Weight == 0 {
			continue
		}
		if more, err := visit(key, sum); err != nil || !more {
			return err
		}
	}
	return err
}

func (s *Sorter) startMerge() (m merge, _ error) {
	for i := range s.writers {
		s.Sort(i)
		for _, r := range s.writers[i].done {
			c := &cursor{run: *r}
			if _, err := c.next(&s.file); err != nil {
				return nil, err
			}
			m = append(m, c)
		}
	}
	heap.Init(&m)
	return m, nil
}

// Reset empties the sorter.
func (s *Sorter) Reset() {
	for i := range s.writers {
		s.pool.Grow(-s.writers[i].held)
		s.writers[i] = runWriter{}
	}
	s.file.reset()
}

// A cursor has the entry in hand, and the rest of its run.
type cursor struct {
	key string
	Entry
	run
	page []byte
	// touched keeps the compiler from dropping the reads that warm the cache.
	touched byte
}

func (c *cursor) next(f *file) (more bool, _ error) {
	if len(c.items) > 0 {
		const ahead = 32 // reads that do not wait for each other miss the cache together
		if len(c.items)%ahead == 0 {
			for _, it := range c.items[:ahead] {
				c.touched += c.pages[it.page][it.at]
			}
		}
		c.key, c.Entry = c.entry(c.items[0])
		c.items = c.items[1:]
		return true, nil
	}
	if len(c.page) == 0 {
		if len(c.extents) == 0 {
			return false, nil
		}
		c.page = make([]byte, c.extents[0].size)
		if err := f.read(c.page, c.extents[0]); err != nil {
			return false, err
		}
		c.extents = c.extents[1:]
	}
	c.key, c.Entry, c.page = readEntry(c.page)
	return true, nil
}

// A merge is a heap of cursors.
type merge []*cursor

func (m *merge) advance(f *file) error {
	more, err := (*m)[0].next(f)
	if more {
		heap.Fix(m, 0)
	} else {
		heap.Pop(m)
	}
	return err
}

func (m merge) Len() int           { return len(m) }
func (m merge) Less(i, j int) bool { return compare(m[i].key, m[i].Value, m[j].key, m[j].Value) < 0 }
func (m merge) Swap(i, j int)      { m[i], m[j] = m[j], m[i] }
func (m *merge) Push(c any)        { *m = append(*m, c.(*cursor)) }

func (m *merge) Pop() any {
	*m = (*m)[:len(*m)-1]
	return nil
}
