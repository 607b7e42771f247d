package dstream

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/internal/engine"
)

// An RDD is the partitioned rows of one batch. Its operations are lazy, but for
// those that sort or group, and each action computes it again unless it is
// cached. An error in an operation is returned by the next action. An RDD is
// valid only during the call that was given it.
type RDD[T any] struct {
	batch      *engine.Batch
	partitions []partition[T]
	err        error
}

type partition[T any] func(t *engine.Task, emit func(T))

// rowsPerPartition splits a computed result, so that what follows is parallel.
const rowsPerPartition = 16 << 10

// NewRDD returns an RDD of the given rows.
func NewRDD[T any](rows []T) RDD[T] { return fromRows(nil, rows) }

func fromRows[T any](b *engine.Batch, rows []T) RDD[T] {
	return fromPartitions(b, slices.Collect(slices.Chunk(rows, rowsPerPartition)))
}

func fromPartitions[T any](b *engine.Batch, partitions [][]T) RDD[T] {
	r := RDD[T]{batch: b, partitions: make([]partition[T], len(partitions))}
	for i, rows := range partitions {
		r.partitions[i] = func(t *engine.Task, emit func(T)) {
			for i := 0; i < len(rows) && t.Err == nil; i++ {
				emit(rows[i])
			}
		}
	}
	return r
}

// computed returns the result of an operation that had to run r.
func computed[A, B any](r RDD[A], rows []B, err error) RDD[B] {
	result := fromRows(r.batch, rows)
	result.err = err
	return result
}

func through[A, B any](r RDD[A], p pipe[A, B]) RDD[B] {
	piped := RDD[B]{batch: r.batch, err: r.err, partitions: make([]partition[B], len(r.partitions))}
	for i, compute := range r.partitions {
		var done atomic.Bool
		piped.partitions[i] = func(t *engine.Task, emit func(B)) {
			t.Repeating = done.Swap(true)
			push := p(t, emit)
			t.Repeating = false
			compute(t, push)
		}
	}
	return piped
}

// push runs each partition into what open returns for it.
func (r RDD[T]) push(open func(*engine.Task) func(T)) error {
	if r.err != nil {
		return r.err
	}
	return r.batchOrNone().Run(len(r.partitions), func(i int, t *engine.Task) { r.partitions[i](t, open(t)) })
}

// batchOrNone gives an RDD from NewRDD a batch to run in.
func (r RDD[T]) batchOrNone() *engine.Batch {
	if r.batch == nil {
		return &engine.Batch{Ctx: context.Background(), Job: &engine.Job{Blame: blame}}
	}
	return r.batch
}

func (r RDD[T]) gather() (partitions [][]T, err error) {
	err = r.push(collecting("Collect", &partitions))
	return partitions, err
}

// Partitions returns the number of partitions.
func (r RDD[T]) Partitions() int { return len(r.partitions) }

// Collect returns all rows, in order.
func (r RDD[T]) Collect() ([]T, error) {
	partitions, err := r.gather()
	return slices.Concat(partitions...), err
}

// Count returns the number of rows.
func (r RDD[T]) Count() (total int64, err error) {
	err = r.push(counting[T]("Count", &total))
	return total, err
}

// Take returns the first n rows. It computes only the partitions that it needs.
func (r RDD[T]) Take(n int) (rows []T, err error) {
	for all := r.partitions; len(rows) < n && len(all) > 0 && err == nil; all = all[1:] {
		r.partitions = all[:1]
		err = r.push(func(*engine.Task) func(T) {
			return func(row T) {
				if len(rows) < n {
					rows = append(rows, row)
				}
			}
		})
	}
	return rows, cmp.Or(err, r.err)
}

// Top returns the n rows that sort first by compare, in that order.
func (r RDD[T]) Top(n int, compare func(a, b T) int) ([]T, error) {
	best := &selection[T]{n: n, compare: compare}
	err := r.push(best.opener(labelAtCaller("Top")))
	return best.take(), err
}

// ForeachPartition calls f with the rows of each partition, in parallel.
func (r RDD[T]) ForeachPartition(f func(rows []T) error) error {
	each := perPartition(func(rows []T, _ func(struct{})) error { return f(rows) })
	_, err := through(r, each(labelAtCaller("ForeachPartition"))).Count()
	return err
}

// Cache computes the rows now and keeps them in memory, for several actions.
func (r RDD[T]) Cache() RDD[T] {
	partitions, err := r.gather()
	cached := fromPartitions(r.batch, partitions)
	cached.err = err
	return cached
}

// Filter keeps the rows for which keep is true.
func (r RDD[T]) Filter(keep func(T) bool) RDD[T] {
	return through(r, filtering(keep)(labelAtCaller("Filter")))
}

// Union returns the partitions of r and then those of other.
func (r RDD[T]) Union(other RDD[T]) RDD[T] {
	return RDD[T]{batch: cmp.Or(r.batch, other.batch), err: cmp.Or(r.err, other.err), partitions: slices.Concat(r.partitions, other.partitions)}
}

// Sort orders the rows by compare; equal ones keep their order.
func (r RDD[T]) Sort(compare func(a, b T) int) RDD[T] {
	rows, err := r.Collect()
	slices.SortStableFunc(rows, compare)
	return computed(r, rows, err)
}

// MapRDD is [Map] for an RDD.
func MapRDD[A, B any](r RDD[A], f func(A) B) RDD[B] {
	return through(r, mapping(f)(labelAtCaller("MapRDD")))
}

// FlatMapRDD is [FlatMap] for an RDD.
func FlatMapRDD[A, B any](r RDD[A], f func(row A, emit func(B)) error) RDD[B] {
	return through(r, flatMapping(f)(labelAtCaller("FlatMapRDD")))
}

// MapPartitionsRDD is [MapPartitions] for an RDD.
func MapPartitionsRDD[A, B any](r RDD[A], f func(rows []A, emit func(B)) error) RDD[B] {
	return through(r, perPartition(f)(labelAtCaller("MapPartitionsRDD")))
}

// ReduceByKeyRDD is [ReduceByKey] for an RDD.
func ReduceByKeyRDD[K comparable, V any](r RDD[Pair[K, V]], f func(V, V) V) RDD[Pair[K, V]] {
	return aggregateRDD("ReduceByKeyRDD", r, reducing[K](f))
}

// DistinctRDD keeps one of each row, in the order of keys.
func DistinctRDD[T comparable](r RDD[T]) RDD[T] {
	return MapRDD(aggregateRDD("DistinctRDD", r, countingValues[T]()), keyOf[T, int64])
}

// JoinTableRDD pairs each row's value with the table's for its key, and drops
// the rows whose key the table lacks. The table must not change meanwhile.
func JoinTableRDD[K comparable, V, W any](r RDD[Pair[K, V]], table map[K]W) RDD[Pair[K, Joined[V, W]]] {
	return FlatMapRDD(r, func(row Pair[K, V], emit func(Pair[K, Joined[V, W]])) error {
		if right, found := table[row.Key]; found {
			emit(Pair[K, Joined[V, W]]{row.Key, Joined[V, W]{row.Value, right}})
		}
		return nil
	})
}

// SubtractByKeyRDD keeps the rows of r whose key is not in other.
func SubtractByKeyRDD[K comparable, V, W any](r RDD[Pair[K, V]], other RDD[Pair[K, W]]) RDD[Pair[K, V]] {
	rows, err := DistinctRDD(MapRDD(other, keyOf[K, W])).Collect()
	excluded := make(map[K]bool, len(rows))
	for _, key := range rows {
		excluded[key] = true
	}
	r.err = cmp.Or(r.err, err)
	return r.Filter(func(row Pair[K, V]) bool { return !excluded[row.Key] })
}

func keyOf[K, V any](p Pair[K, V]) K { return p.Key }

func valueOf[K, V any](p Pair[K, V]) V { return p.Value }
