// Package shuffle brings together the rows of each key from many partitions, with
// almost no work that is not parallel. Each partition sorts its own rows into a
// Run. The keys are then cut into ranges, and each range merges its share of the
// runs in the order of the partitions. Nothing depends on the number of workers.
package shuffle

import (
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/keyset"
)

// A Run holds rows in the order of their keys, and then of their arrival.
type Run[V any] struct {
	keys   string // back to back
	groups []group
	values []V
}

// A group says where a key and its rows end. The first is empty.
type group struct{ key, rows int }

// Len returns the number of keys.
func (r *Run[V]) Len() int { return len(r.groups) - 1 }

// Key returns the i-th key. It shares memory with all the others.
func (r *Run[V]) Key(i int) string { return r.keys[r.groups[i].key:r.groups[i+1].key] }

// Rows returns the rows of the i-th key.
func (r *Run[V]) Rows(i int) []V {
	end := r.groups[i+1].rows
	return r.values[r.groups[i].rows:end:end]
}

// Reduce returns a run with one row for each key: its rows, reduced from left to right.
func (r *Run[V]) Reduce(f func(V, V) V) *Run[V] {
	reduced := &Run[V]{keys: r.keys, groups: make([]group, len(r.groups)), values: make([]V, r.Len())}
	for i, g := range r.groups {
		reduced.groups[i] = group{g.key, i}
	}
	for i := range reduced.values {
		rows := r.Rows(i)
		total := rows[0]
		for _, row := range rows[1:] {
			total = f(total, row)
		}
		reduced.values[i] = total
	}
	return reduced
}

// Sort returns a run of one row for each key of a set, from values by id.
func Sort[V any](set *keyset.Set, values []V) *Run[V] {
	places := slices.Repeat([]int{1}, len(values))
	run := layOut[V](set, places)
	for id, place := range places {
		run.values[place] = values[id]
	}
	return run
}

// search returns the place of the first key that is not less than key.
func (r *Run[V]) search(key string) int {
	return sort.Search(r.Len(), func(i int) bool { return r.Key(i) >= key })
}

// A Builder gathers a partition's rows. It takes calls of Add or of Slot, not both.
type Builder[V any] struct {
	pool   *sync.Pool
	set    keyset.Set
	ids    []int32
	values []V
}

// Add adds a row. It keeps a copy of key.
func (b *Builder[V]) Add(key string, row V) {
	id, _ := b.set.Add(key)
	b.ids, b.values = append(b.ids, int32(id)), append(b.values, row)
}

// Row returns the place of the i-th row that was added, valid until the next is.
func (b *Builder[V]) Row(i int) *V { return &b.values[i] }

// Slot returns the place of a key's only row, valid until the next call.
func (b *Builder[V]) Slot(key string) *V {
	id, added := b.set.Add(key)
	if added {
		b.ids, b.values = append(b.ids, int32(id)), append(b.values, *new(V))
	}
	return &b.values[id]
}

// Finish returns the run, and ends the use of the builder.
func (b *Builder[V]) Finish() *Run[V] {
	places := make([]int, b.set.Len())
	for _, id := range b.ids {
		places[id]++
	}
	run := layOut[V](&b.set, places)
	for i, id := range b.ids {
		run.values[places[id]] = b.values[i]
		places[id]++
	}
	b.release()
	return run
}

func (b *Builder[V]) release() {
	b.set.Reset()
	clear(b.values)
	b.ids, b.values = b.ids[:0], b.values[:0]
	b.pool.Put(b)
}

// layOut returns a run with room for so many rows of each key, and replaces each
// count with the place of that key's first row.
func layOut[V any](set *keyset.Set, counts []int) *Run[V] {
	var keys strings.Builder
	size, rows, groups := 0, 0, make([]group, 1, len(counts)+1)
	for id := range counts {
		size += len(set.Key(id))
	}
	keys.Grow(size)
	for _, id := range set.Sorted() {
		keys.WriteString(set.Key(int(id)))
		counts[id], rows = rows, rows+counts[id]
		groups = append(groups, group{keys.Len(), rows})
	}
	return &Run[V]{keys: keys.String(), groups: groups, values: make([]V, rows)}
}

// An Exchange gathers runs. The zero value is empty. Only NewBuilder and Open are
// safe for concurrent use.
type Exchange[V any] struct {
	builders sync.Pool
	runs     []*Run[V]
	rows     int
}

// NewBuilder returns an empty builder.
func (e *Exchange[V]) NewBuilder() *Builder[V] {
	if b, reused := e.builders.Get().(*Builder[V]); reused {
		return b
	}
	return &Builder[V]{pool: &e.builders}
}

// Open returns the builder of a task's partition, whose run it takes in order.
func (e *Exchange[V]) Open(t *engine.Task, label string) *Builder[V] {
	var run *Run[V]
	rows := e.NewBuilder()
	t.AtEnd(func() { run = rows.Finish() })
	t.InOrder(label, func() error {
		e.Add(run)
		return nil
	})
	return rows
}

// Add takes the run of the next partition.
func (e *Exchange[V]) Add(run *Run[V]) {
	if run.Len() > 0 {
		e.runs, e.rows = append(e.runs, run), e.rows+len(run.values)
	}
}

// Size counts the rows that it holds, and the partitions that they came from.
func (e *Exchange[V]) Size() (rows, partitions int) { return e.rows, len(e.runs) }

// Where ranges are cut decides the partitions of an operator's rows, and so how
// later sums round. A job that has run needs these to stay as they are.
const (
	rowsPerRange    = 2 << 10
	maxRanges       = 512
	samplesPerRange = 16
)

// Take empties the exchange, and returns its keys as ranges with about as many rows each.
func (e *Exchange[V]) Take() Ranges[V] {
	r := Ranges[V]{from: e, runs: e.runs}
	stride := max(rowsPerRange, e.rows/maxRanges) / samplesPerRange
	var samples []string
	next := 0
	for _, run := range e.runs {
		for i := 0; next < len(run.values); next += stride {
			i += sort.Search(run.Len()-i, func(j int) bool { return run.groups[i+j+1].rows > next })
			samples = append(samples, run.Key(i))
		}
		next -= len(run.values)
	}
	slices.Sort(samples)
	for i := 0; i < len(samples); i += samplesPerRange {
		r.starts = append(r.starts, samples[i])
	}
	r.starts, e.runs, e.rows = slices.Compact(r.starts), nil, 0
	return r
}

// Ranges are consecutive stretches of keys.
type Ranges[V any] struct {
	from   *Exchange[V]
	runs   []*Run[V]
	starts []string // the first range also has the keys before its start
}

// Len returns the number of ranges.
func (r Ranges[V]) Len() int { return len(r.starts) }

// Merge returns the rows of one range. It is safe for concurrent use.
func (r Ranges[V]) Merge(i int) *Run[V] {
	bounds := make([][2]int, len(r.runs))
	for j, run := range r.runs {
		if bounds[j][1] = run.Len(); i+1 < len(r.starts) {
			bounds[j][1] = run.search(r.starts[i+1])
		}
		if i > 0 {
			bounds[j][0] = run.search(r.starts[i])
		}
	}
	if len(r.runs) == 1 {
		only := *r.runs[0]
		only.groups = only.groups[bounds[0][0] : bounds[0][1]+1]
		return &only
	}
	b := r.from.NewBuilder()
	defer b.release()
	var places []int
	for j, run := range r.runs {
		for k := bounds[j][0]; k < bounds[j][1]; k++ {
			id, added := b.set.Add(run.Key(k))
			if added {
				places = append(places, 0)
			}
			b.ids, places[id] = append(b.ids, int32(id)), places[id]+len(run.Rows(k))
		}
	}
	merged, ids := layOut[V](&b.set, places), b.ids
	for j, run := range r.runs {
		for k := bounds[j][0]; k < bounds[j][1]; k, ids = k+1, ids[1:] {
			places[ids[0]] += copy(merged.values[places[ids[0]]:], run.Rows(k))
		}
	}
	return merged
}
