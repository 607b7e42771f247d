package dstream

import (
	"sync"
	"unsafe"

	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/keyset"
	"github.com/weir/weir/internal/engine/shuffle"
)

// A table holds a value for each key. It copies keys, so it pins no block.
type table[K comparable, V any] struct {
	keys     *codec.Key[K]
	isString bool
	set      keyset.Set
	values   []V          // by id in set
	group    keyset.Group // of keys on their way into set

	// Encoding a key that lives here, and not on the stack, allocates nothing.
	key     K
	encoded []byte
}

// encode returns a key's encoding, valid until the next call.
func (t *table[K, V]) encode(key K) string {
	t.key = key
	t.encoded = t.keys.Append(t.encoded[:0], &t.key)
	return unsafe.String(unsafe.SliceData(t.encoded), len(t.encoded))
}

// slot returns the place of a key's value, valid until the next call.
func (t *table[K, V]) slot(key K) (value *V, added bool) {
	var encoded string
	if t.isString {
		encoded = *(*string)(unsafe.Pointer(&key))
	} else {
		encoded = t.encode(key)
	}
	id, added := t.set.Add(encoded)
	if added {
		t.values = append(t.values, *new(V))
	}
	return &t.values[id], added
}

// take returns the table's content, and empties it.
func (t *table[K, V]) take() *shuffle.Run[V] {
	defer t.reset()
	return shuffle.Sort(&t.set, t.values)
}

func (t *table[K, V]) reset() {
	t.set.Reset()
	clear(t.values)
	t.values, t.key = t.values[:0], *new(K)
}

// view returns the table's content, valid until it is reset.
func (t *table[K, V]) view() keyedBatch[V] {
	keys := make([]string, len(t.values))
	for id := range keys {
		keys[id] = t.set.Key(id)
	}
	return keyedBatch[V]{Keys: keys, Values: t.values}
}

// An aggregation folds the rows of a partition into a table, and merges the
// values of an earlier and a later table.
type aggregation[T any, K comparable, V any] struct {
	fold  func(t *engine.Task, label string, into *table[K, V]) func(T)
	merge func(earlier, later V) V
	// anyOrder says that the result is the same, to the bit, however rows are
	// grouped and ordered.
	anyOrder bool
}

// A combiner gives each partition a table of its own (Spark's map-side
// combine), and merges those by ranges of keys, in partition order. Where order
// cannot matter, a table passes from one partition to the next, so each worker
// adds a key once.
type combiner[K comparable, V any] struct {
	label    string
	keys     *codec.Key[K]
	merge    func(V, V) V
	anyOrder bool
	partials shuffle.Exchange[V]
	merged   int // how many of the partials an earlier merge of the batch has left

	mu   sync.Mutex
	idle []*table[K, V] // empty, unless anyOrder
}

func newCombiner[K comparable, V any](label string, keys *codec.Key[K], merge func(V, V) V) *combiner[K, V] {
	return &combiner[K, V]{label: label, keys: keys, merge: merge}
}

func (c *combiner[K, V]) borrow() (t *table[K, V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.idle) - 1; last >= 0 {
		t, c.idle = c.idle[last], c.idle[:last]
		return t
	}
	return &table[K, V]{keys: c.keys, isString: c.keys.IsString()}
}

func (c *combiner[K, V]) giveBack(t *table[K, V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, t)
}

// add takes a partition's result. Merging on the way keeps memory in step with the batch's.
func (c *combiner[K, V]) add(t *engine.Task, partial *shuffle.Run[V]) error {
	const slack = 256 << 10
	c.partials.Add(partial)
	if rows, _ := c.partials.Size(); rows < 3*c.merged+slack {
		return nil
	}
	runs, err := c.mergePartials(t.Runner(c.label))
	for i := 0; err == nil && i < len(runs); i++ {
		c.partials.Add(runs[i])
	}
	c.merged, _ = c.partials.Size()
	return err
}

func (c *combiner[K, V]) mergePartials(run engine.Runner) ([]*shuffle.Run[V], error) {
	ranges := c.partials.Take()
	runs := make([]*shuffle.Run[V], ranges.Len())
	return runs, run(len(runs), func(i int, t *engine.Task) {
		t.Stop(t.Batch.Blame(c.label, engine.Protect(func() error {
			runs[i] = ranges.Merge(i).Reduce(c.merge)
			return nil
		})))
	})
}

// result returns a row for each key of the batch, in order, once its partitions are done.
func (c *combiner[K, V]) result(b *engine.Batch) ([]*shuffle.Run[V], error) {
	if c.merged = 0; c.anyOrder {
		err := b.Run(len(c.idle), func(i int, t *engine.Task) {
			partial := c.idle[i].take()
			t.InOrder(c.label, func() error {
				c.partials.Add(partial)
				return nil
			})
		})
		if err != nil {
			return nil, err
		}
	}
	return c.mergePartials(b.Run)
}

// encoded is result as one list.
func (c *combiner[K, V]) encoded(b *engine.Batch) (all keyedBatch[V], _ error) {
	runs, err := c.result(b)
	if err != nil {
		return all, err
	}
	n := starts(runs)[len(runs)]
	all = keyedBatch[V]{Keys: make([]string, 0, n), Values: make([]V, 0, n)}
	for _, run := range runs {
		for i := range run.Len() {
			all.Keys, all.Values = append(all.Keys, run.Key(i)), append(all.Values, run.Rows(i)[0])
		}
	}
	return all, nil
}

// starts returns how many keys come before each run, and then how many there are.
func starts[V any](runs []*shuffle.Run[V]) []int {
	before := make([]int, len(runs)+1)
	for i, run := range runs {
		before[i+1] = before[i] + run.Len()
	}
	return before
}

// take is result as rows.
func (c *combiner[K, V]) take(b *engine.Batch) (none RDD[Pair[K, V]], _ error) {
	runs, err := c.result(b)
	if err != nil {
		return none, err
	}
	before := starts(runs)
	rows := make([]Pair[K, V], before[len(runs)])
	return fromRows(b, rows), b.Run(len(runs), func(i int, t *engine.Task) {
		for k := range runs[i].Len() {
			key, err := c.keys.Decode(runs[i].Key(k))
			rows[before[i]+k] = Pair[K, V]{key, runs[i].Rows(k)[0]}
			t.Stop(err)
		}
	})
}

// combining returns the opener of a tap that folds rows into c.
func combining[T any, K comparable, V any](c *combiner[K, V], fold func(*engine.Task, string, *table[K, V]) func(T)) func(*engine.Task) func(T) {
	return func(t *engine.Task) func(T) {
		var partial *shuffle.Run[V]
		own := c.borrow()
		if !c.anyOrder {
			t.InOrder(c.label, func() error { return c.add(t, partial) })
		}
		t.AtEnd(func() {
			if !c.anyOrder {
				partial = own.take()
			}
			c.giveBack(own)
		})
		return fold(t, c.label, own)
	}
}

// combine feeds the rows of in to a new combiner on op's behalf, whose step then
// takes the result.
func combine[T any, K comparable, V any](op *engine.Node, in DStream[T], a aggregation[T, K, V]) *combiner[K, V] {
	c := newCombiner(op.Label, keyCodec[K](op), a.merge)
	c.anyOrder = a.anyOrder
	in.s.feed(op, combining(c, a.fold))
	return c
}

func aggregate[T any, K comparable, V any](kind string, in DStream[T], a aggregation[T, K, V]) DStream[Pair[K, V]] {
	op := newNode(kind, in.s.Node)
	return source(op, combine(op, in, a).take)
}

func aggregateRDD[T any, K comparable, V any](kind string, r RDD[T], a aggregation[T, K, V]) RDD[Pair[K, V]] {
	keys, err := codec.NewKey[K]()
	if err != nil {
		return computed[T, Pair[K, V]](r, nil, err)
	}
	c := newCombiner(labelAtCaller(kind), keys, a.merge)
	c.anyOrder = a.anyOrder
	if err := r.push(combining(c, a.fold)); err != nil {
		return computed[T, Pair[K, V]](r, nil, err)
	}
	result, err := c.take(r.batchOrNone())
	result.batch, result.err = r.batch, err
	return result
}

func sum(a, b int64) int64 { return a + b }

func countingValues[K comparable]() aggregation[K, K, int64] {
	return aggregation[K, K, int64]{merge: sum, anyOrder: true, fold: func(t *engine.Task, _ string, into *table[K, int64]) func(K) {
		group := &into.group
		count := func() {
			ids := into.set.AddGroup(group)
			counts := append(into.values, make([]int64, into.set.Len()-len(into.values))...)
			for _, id := range ids {
				counts[id]++
			}
			into.values = counts
		}
		t.AtEnd(count)
		if into.isString {
			return func(key K) {
				if group.Put(*(*string)(unsafe.Pointer(&key))) {
					count()
				}
			}
		}
		return func(key K) {
			if group.Put(into.encode(key)) {
				count()
			}
		}
	}}
}

func reducing[K comparable, V any](f func(V, V) V) aggregation[Pair[K, V], K, V] {
	return aggregation[Pair[K, V], K, V]{merge: f, fold: func(t *engine.Task, label string, into *table[K, V]) func(Pair[K, V]) {
		return guard(t, label, func(row Pair[K, V]) error {
			if value, added := into.slot(row.Key); added {
				*value = row.Value
			} else {
				*value = f(*value, row.Value)
			}
			return nil
		})
	}}
}

func grouping[K comparable, V any]() aggregation[Pair[K, V], K, []V] {
	return aggregation[Pair[K, V], K, []V]{
		merge: func(earlier, later []V) []V { return append(earlier, later...) },
		fold: func(_ *engine.Task, _ string, into *table[K, []V]) func(Pair[K, V]) {
			return func(row Pair[K, V]) {
				group, _ := into.slot(row.Key)
				*group = append(*group, row.Value)
			}
		},
	}
}
