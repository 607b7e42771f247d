package dstream

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/window"
)

// A Window covers the last Length of batch time, at every multiple of Slide
// since the Unix epoch. Both are whole multiples of the parent stream's slide.
type Window struct {
	Length time.Duration
	// Slide is the parent's by default.
	Slide time.Duration
	// Name saves the window's content in the checkpoint. Without one, it is
	// rebuilt from stored blocks at each start, which costs nothing meanwhile. A
	// window needs a name if it has an inverse function or follows saved state.
	Name string
}

// newWindow adds an operator that takes rows at each of its parent's batches,
// and gives rows at each of its own.
func newWindow(kind string, parent *engine.Node, w Window) *engine.Node {
	op := newNode(kind, parent)
	op.SetWindow(w.Length, w.Slide)
	if w.Name == "" && op.FollowsState() {
		op.Fail("this window follows saved state, so it cannot be rebuilt from blocks; set Window.Name")
	}
	return op
}

// windowKind describes a window whose saved rows are of the given sort.
func windowKind(op *engine.Node, sort string) string {
	return fmt.Sprintf("a %s window of %v sliding by %v", sort, clock.Duration(op.Length), clock.Duration(op.Slide))
}

// Windowed gives all the rows in each window, and keeps them in memory.
func Windowed[T any](in DStream[T], w Window) DStream[T] {
	op := newWindow("Windowed", in.s.Node, w)
	window := &plainWindow[T]{op: op, take: collect(op, in), detach: codec.Detacher[T]()}
	if w.Name != "" {
		op.Save(w.Name, describe(windowKind(op, "plain"), keyCodec[unit](op), valueCodec[T](op)))
		window.log.codec = valueCodec[[][]T](op)
	}
	return produce(op, window)
}

type plainWindow[T any] struct {
	op      *engine.Node
	take    func() [][]T
	detach  func(*T)
	log     batchLog[[][]T]
	batches []Pair[int64, [][]T]
}

func (w *plainWindow[T]) Load(ctx context.Context) error {
	return w.log.load(ctx, w.op.Saved, func(t int64, partitions [][]T) error {
		w.batches = append(w.batches, Pair[int64, [][]T]{t, partitions})
		return nil
	})
}

func (w *plainWindow[T]) Pending() engine.Pending {
	return engine.Pending{EveryBatch: len(w.batches) > 0, Open: len(w.batches) > 0}
}

func (w *plainWindow[T]) evict(through int64) {
	for len(w.batches) > 0 && w.batches[0].Key <= through {
		w.batches[0].Value = nil
		w.batches = w.batches[1:]
	}
	w.log.evict(through)
}

func (w *plainWindow[T]) compute(b *engine.Batch) (rdd RDD[T], err error) {
	w.evict(w.op.Expired(b.End - 1))
	if partitions := w.take(); len(partitions) > 0 && w.op.Covers(b.End) {
		for _, rows := range partitions {
			for i := 0; w.detach != nil && i < len(rows); i++ {
				w.detach(&rows[i])
			}
		}
		w.batches = append(w.batches, Pair[int64, [][]T]{b.End, partitions})
		err = w.log.add(b.End, partitions)
	}
	if b.End%w.op.Slide == 0 {
		var partitions [][]T
		for _, held := range w.batches {
			partitions = append(partitions, held.Value...)
		}
		rdd = fromPartitions(b, partitions)
		w.evict(w.op.Expired(b.End))
	}
	return rdd, err
}

// GroupByKeyAndWindow gives the values of each key in each window, in order.
func GroupByKeyAndWindow[K comparable, V any](in DStream[Pair[K, V]], w Window) DStream[Pair[K, []V]] {
	return GroupByKey(Windowed(in, w))
}

// ReduceByKeyAndWindow gives one row for each key in each window, with its
// values reduced by f. A slide costs in proportion to the rows that enter and
// the keys that come out, however long the window is.
func ReduceByKeyAndWindow[K comparable, V any](in DStream[Pair[K, V]], w Window, f func(V, V) V) DStream[Pair[K, V]] {
	return aggregateWindow("ReduceByKeyAndWindow", in, w, reducing[K](f))
}

// CountByValueAndWindow gives how often each distinct row occurs in each window.
func CountByValueAndWindow[K comparable](in DStream[K], w Window) DStream[Pair[K, int64]] {
	return aggregateWindow("CountByValueAndWindow", in, w, countingValues[K]())
}

// ReduceByWindow gives one row, all of a window's reduced by f, or none for an
// empty window.
func ReduceByWindow[T any](in DStream[T], w Window, f func(T, T) T) DStream[T] {
	return unkeyed(aggregateWindow("ReduceByWindow", underOneKey(in), w, reducing[unit](f)))
}

// CountByWindow gives the number of rows in each window. As in Spark, it gives
// nothing until the first row arrives, and from then on 0 for an empty window.
func CountByWindow[T any](in DStream[T], w Window) DStream[int64] {
	counts := unkeyed(aggregateWindow("CountByWindow", Map(in, func(T) unit { return unit{} }), w, countingValues[unit]()))
	op := newNode("CountByWindow", counts.s.Node)
	// Whether a row has ever come is one bit, not worth asking the user for a name.
	name := fmt.Sprintf("#%s/%d/%d", w.Name, op.Slide, w.Length.Milliseconds())
	saved := op.SaveUnnamed(name, jobs.Operator{Kind: "CountByWindow", Disposable: true})
	return produce(op, &windowCount{take: collect(op, counts), started: flag{saved: saved}})
}

type windowCount struct {
	take    func() [][]int64
	started flag
}

func (c *windowCount) Load(ctx context.Context) error { return c.started.load(ctx) }

func (c *windowCount) Pending() engine.Pending { return engine.Pending{EveryBatch: c.started.isSet} }

func (c *windowCount) compute(b *engine.Batch) (RDD[int64], error) {
	rows := slices.Concat(c.take()...)
	if len(rows) > 0 {
		c.started.set()
	} else if c.started.isSet {
		rows = []int64{0}
	}
	return fromRows(b, rows), nil
}

// keyedBatch is what a keyed window saves of one batch: encoded keys and their values.
type keyedBatch[V any] struct {
	Keys   []string
	Values []V
}

func aggregateWindow[T any, K comparable, V any](kind string, in DStream[T], w Window, a aggregation[T, K, V]) DStream[Pair[K, V]] {
	op := newWindow(kind, in.s.Node, w)
	c := combine(op, in, a)
	window := &reducedWindow[K, V]{op: op, combiner: c, slider: window.NewSlider(c.keys, op.Length, a.merge), pane: window.PaneLength(op.Length, op.Slide)}
	if w.Name != "" {
		op.Save(w.Name, describe(windowKind(op, "reduced"), c.keys, valueCodec[V](op)))
		window.log.codec = valueCodec[keyedBatch[V]](op)
	}
	return produce(op, window)
}

type reducedWindow[K comparable, V any] struct {
	op       *engine.Node
	combiner *combiner[K, V]
	slider   *window.Slider[K, V]
	pane     int64
	log      batchLog[keyedBatch[V]]
}

func (w *reducedWindow[K, V]) Load(ctx context.Context) error {
	return w.log.load(ctx, w.op.Saved, w.hold)
}

func (w *reducedWindow[K, V]) Pending() engine.Pending {
	return engine.Pending{EveryBatch: w.slider.HoldsAny(), Open: w.slider.HoldsAny()}
}

func (w *reducedWindow[K, V]) hold(t int64, rows keyedBatch[V]) error {
	return w.slider.AddAll(clock.Ceil(t, w.pane), rows.Keys, rows.Values)
}

func (w *reducedWindow[K, V]) evict(through int64) {
	w.slider.Evict(through, nil)
	w.log.evict(through)
}

// takeBatch sorts the batch's keys if most are new: keys that enter in order lie in order,
// which makes every slide a plain scan. Otherwise counts go in as each worker has them.
func (w *reducedWindow[K, V]) takeBatch(b *engine.Batch) (err error) {
	c, covered := w.combiner, w.op.Covers(b.End)
	mostlyNew := slices.ContainsFunc(c.idle, func(t *table[K, V]) bool { return len(t.values) > 2*w.slider.Keys.Len() })
	if c.anyOrder && w.log.saved == nil && !mostlyNew {
		for _, t := range c.idle {
			if covered && err == nil {
				err = w.hold(b.End, t.view())
			}
			t.reset()
		}
		return err
	}
	rows, err := c.encoded(b)
	if err != nil || len(rows.Keys) == 0 || !covered {
		return err
	}
	w.slider.Keys.Reserve(len(rows.Keys))
	return cmp.Or(w.hold(b.End, rows), w.log.add(b.End, rows))
}

func (w *reducedWindow[K, V]) compute(b *engine.Batch) (rdd RDD[Pair[K, V]], err error) {
	w.evict(w.op.Expired(b.End - 1))
	if err := w.takeBatch(b); err != nil {
		return rdd, err
	}
	if b.End%w.op.Slide == 0 && w.slider.HoldsAny() {
		rows := make([]Pair[K, V], 0, w.slider.Keys.Len())
		w.slider.Read(b.End, func(key K, value V) { rows = append(rows, Pair[K, V]{key, value}) })
		rdd = fromRows(b, rows)
		w.evict(w.op.Expired(b.End))
	}
	return rdd, err
}
