package dstream

import (
	"slices"

	"github.com/weir/weir/internal/engine"
)

// Map gives f's result for each row.
func Map[A, B any](in DStream[A], f func(A) B) DStream[B] { return narrow("Map", in, mapping(f)) }

// TryMap is [Map] with a function that can fail.
func TryMap[A, B any](in DStream[A], f func(A) (B, error)) DStream[B] {
	return narrow("TryMap", in, eachRow(func(down func(B)) func(A) error {
		return func(row A) error {
			result, err := f(row)
			if err == nil {
				down(result)
			}
			return err
		}
	}))
}

// FlatMap gives the rows that f emits for each row. Emit is valid only during
// that call, and on its goroutine.
func FlatMap[A, B any](in DStream[A], f func(row A, emit func(B)) error) DStream[B] {
	return narrow("FlatMap", in, flatMapping(f))
}

// Filter keeps the rows for which keep is true.
func Filter[T any](in DStream[T], keep func(T) bool) DStream[T] {
	return narrow("Filter", in, filtering(keep))
}

// MapValues is [Map] on the value of each pair.
func MapValues[K, V, W any](in DStream[Pair[K, V]], f func(V) W) DStream[Pair[K, W]] {
	return narrow("MapValues", in, mapping(func(p Pair[K, V]) Pair[K, W] { return Pair[K, W]{p.Key, f(p.Value)} }))
}

// FlatMapValues is [FlatMap] on the value of each pair.
func FlatMapValues[K, V, W any](in DStream[Pair[K, V]], f func(value V, emit func(W)) error) DStream[Pair[K, W]] {
	return narrow("FlatMapValues", in, flatMapping(func(p Pair[K, V], emit func(Pair[K, W])) error {
		return f(p.Value, func(value W) { emit(Pair[K, W]{p.Key, value}) })
	}))
}

// MapPartitions gives the rows that f emits for each whole partition. An error
// from f stops the job even if it has a dead-letter stream.
func MapPartitions[A, B any](in DStream[A], f func(rows []A, emit func(B)) error) DStream[B] {
	return gathering("MapPartitions", in, perPartition(f))
}

// Glom gives one row for each partition, which holds that partition's rows.
func Glom[T any](in DStream[T]) DStream[[]T] {
	return gathering("Glom", in, perPartition(func(rows []T, emit func([]T)) error {
		emit(rows)
		return nil
	}))
}

// Repartition spreads each batch's rows, in order, over exactly n partitions.
func Repartition[T any](in DStream[T], n int) DStream[T] {
	const maxPartitions = 1 << 16
	op := newNode("Repartition", in.s.Node)
	if n < 1 || n > maxPartitions {
		op.Fail("it takes 1 to %d partitions, not %d", maxPartitions, n)
	}
	take := collect(op, in)
	// Glom and MapPartitions make rows of empty partitions.
	return sourceInEveryBatch(op, func(b *engine.Batch) (RDD[T], error) {
		rows, partitions := slices.Concat(take()...), make([][]T, n)
		for i := range partitions {
			size := len(rows) / (n - i)
			partitions[i], rows = rows[:size], rows[size:]
		}
		return fromPartitions(b, partitions), nil
	})
}

// Cache keeps each batch's rows in memory. That pays only before a [Transform]
// or [ForeachRDD] that runs several actions: a stream that several operators
// use is computed once without it.
func Cache[T any](in DStream[T]) DStream[T] {
	op := newNode("Cache", in.s.Node)
	take := collect(op, in)
	return source(op, func(b *engine.Batch) (RDD[T], error) { return fromPartitions(b, take()), nil })
}

// Transform gives what f makes of each batch's RDD. It runs for empty batches too.
func Transform[A, B any](in DStream[A], f func(Batch, RDD[A]) (RDD[B], error)) DStream[B] {
	op := newNode("Transform", in.s.Node)
	rdd := asRDD(op, in)
	return transformed(op, func(b *engine.Batch) (RDD[B], error) { return f(identify(b), rdd(b)) })
}

// TransformWith is [Transform] on two streams, which must slide alike.
func TransformWith[A, B, C any](left DStream[A], right DStream[B], f func(Batch, RDD[A], RDD[B]) (RDD[C], error)) DStream[C] {
	op := newNode("TransformWith", left.s.Node, right.s.Node)
	leftRDD, rightRDD := asRDD(op, left), asRDD(op, right)
	return transformed(op, func(b *engine.Batch) (RDD[C], error) { return f(identify(b), leftRDD(b), rightRDD(b)) })
}

func transformed[T any](op *engine.Node, compute func(*engine.Batch) (RDD[T], error)) DStream[T] {
	out := sourceInEveryBatch(op, compute)
	out.s.exclusive = func() bool { return op.Consumers == 1 } // its RDD is lazy
	return out
}

// eachRow makes a pipe of a function that is guarded on every row.
func eachRow[A, B any](bind func(down func(B)) func(A) error) func(string) pipe[A, B] {
	return func(label string) pipe[A, B] {
		return func(t *engine.Task, down func(B)) func(A) { return guard(t, label, bind(down)) }
	}
}

func mapping[A, B any](f func(A) B) func(string) pipe[A, B] {
	return eachRow(func(down func(B)) func(A) error {
		return func(row A) error {
			down(f(row))
			return nil
		}
	})
}

func filtering[T any](keep func(T) bool) func(string) pipe[T, T] {
	return eachRow(func(down func(T)) func(T) error {
		return func(row T) error {
			if keep(row) {
				down(row)
			}
			return nil
		}
	})
}

func flatMapping[A, B any](f func(A, func(B)) error) func(string) pipe[A, B] {
	return func(label string) pipe[A, B] {
		return func(t *engine.Task, down func(B)) func(A) {
			if t.Batch.Job.DeadLetters == "" {
				return guard(t, label, func(row A) error { return f(row, down) })
			}
			// A record that becomes a dead letter must leave no rows behind.
			var held []B
			hold := func(row B) { held = append(held, row) }
			return guard(t, label, func(row A) error {
				held = held[:0]
				if err := f(row, hold); err != nil {
					return err
				}
				for _, result := range held {
					down(result)
				}
				return nil
			})
		}
	}
}

func perPartition[A, B any](f func([]A, func(B)) error) func(string) pipe[A, B] {
	return func(label string) pipe[A, B] {
		return func(t *engine.Task, down func(B)) func(A) {
			var rows []A
			t.AtEnd(func() { t.Stop(t.Batch.Blame(label, engine.Protect(func() error { return f(rows, down) }))) })
			return func(row A) { rows = append(rows, row) }
		}
	}
}
