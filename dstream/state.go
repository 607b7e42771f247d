package dstream

import (
	"errors"
	"time"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
)

// A StateSpec configures [MapWithState].
type StateSpec struct {
	// Name is what the state is saved under.
	Name string
	// Timeout, unless 0, removes a key that has had no row for longer than this
	// much batch time.
	Timeout time.Duration
}

// State is the state of one key, during one call.
type State[S any] struct {
	value     Optional[S]
	timingOut bool
}

// Get returns the state, and whether there is any.
func (s *State[S]) Get() (S, bool) { return s.value.Value, s.value.Present }

// Set replaces the state.
func (s *State[S]) Set(value S) { s.value = some(value) }

// Remove drops the state.
func (s *State[S]) Remove() { s.value = Optional[S]{} }

// TimingOut reports that this call is not for a row, but the last one for a key
// that has been idle too long. Its state is removed whatever the call does.
func (s *State[S]) TimingOut() bool { return s.timingOut }

// Stateful is the result of an operator with a state of type S for each key.
// What does not fit in [Options.Memory] is only in the store.
type Stateful[K comparable, S, R any] struct {
	// Rows is what the operator gives.
	Rows DStream[R]

	keyed *keyedState[K, S]
}

// Snapshots gives every key and its state at every batch.
func (s Stateful[K, S, R]) Snapshots() DStream[Pair[K, S]] {
	op := newNode("Snapshots", s.keyed.op)
	return sourceInEveryBatch(op, func(b *engine.Batch) (RDD[Pair[K, S]], error) { return s.keyed.snapshot(b), nil })
}

// SnapshotsOnChange is Snapshots for only the batches that change some state.
func (s Stateful[K, S, R]) SnapshotsOnChange() DStream[Pair[K, S]] {
	return source(newNode("SnapshotsOnChange", s.keyed.op), func(b *engine.Batch) (rdd RDD[Pair[K, S]], _ error) {
		if s.keyed.changedAt == b.End {
			rdd = s.keyed.snapshot(b)
		}
		return rdd, nil
	})
}

// MapWithState calls f for each row, in order within a key, with that key's
// state, and gives the rows that f emits. After a batch's rows it calls f once
// more, with a zero value, for each key that times out. Initial is the state
// before the job's first batch.
//
// A call that becomes a dead letter emits nothing, and all that it did to the
// state is undone. If the state holds a map, slice or pointer, that takes calling
// f again for the key's earlier rows of the batch.
func MapWithState[K comparable, V, S, R any](in DStream[Pair[K, V]], spec StateSpec,
	f func(key K, value V, state *State[S], emit func(R)) error, initial ...Pair[K, S],
) Stateful[K, S, R] {
	feed := func(op *engine.Node) keyedInput[V] { return shuffled(op, in) }
	return withKeyedState(state.KindMapWithState, in.s.Node, feed, spec, initial, callingEach(f))
}

// errPanicked stands for the result of a call that did not return.
var errPanicked = errors.New("panicked")

// callingEach returns an updater that calls f with each of a key's values.
func callingEach[K comparable, V, S, R any](f func(K, V, *State[S], func(R)) error) updater[K, V, S, R] {
	copier := newRowCopier[V]()
	return func(t *engine.Task, k *keyedState[K, S], s *State[S], rows *[]R) func(K, []V) {
		var (
			key    K
			result error
		)
		emit := func(row R) { *rows = append(*rows, row) }
		call := func(value V) error { return f(key, value, s, emit) }
		guarded := guard(t, k.op.Label, func(row Pair[K, V]) error {
			result = f(row.Key, row.Value, s, emit)
			return result
		})
		attempt := func(value V) error {
			before, emitted := s.value, len(*rows)
			result = errPanicked
			guarded(Pair[K, V]{key, value})
			if result != nil {
				s.value, *rows = before, (*rows)[:emitted]
			}
			return result
		}
		log := &undoLog[V, S, R]{states: k.values, copier: copier, state: s, rows: rows}
		undoes := k.mayNeedUndo && !k.op.Graph.Rules1
		return func(next K, values []V) {
			key = next
			switch {
			case s.timingOut:
				_ = attempt(*new(V)) // the guard has dealt with it
			case undoes:
				t.Stop(t.Batch.Blame(k.op.Label, log.callEach(values, attempt, call)))
			default:
				for i := 0; i < len(values) && !t.Stopped(); i++ {
					_ = attempt(values[i])
				}
			}
		}
	}
}

// RunningReduceByKey reduces all the values that each key has ever had. Its
// Rows are the new results of the keys in each batch.
func RunningReduceByKey[K comparable, V any](in DStream[Pair[K, V]], name string, f func(V, V) V) Stateful[K, V, Pair[K, V]] {
	return running(in, name, reducing[K](f))
}

// RunningCountByValue counts how often each distinct row has ever occurred. Its
// Rows are the new counts of those in each batch.
func RunningCountByValue[K comparable](in DStream[K], name string) Stateful[K, int64, Pair[K, int64]] {
	return running(in, name, countingValues[K]())
}

func running[T any, K comparable, V any](in DStream[T], name string, a aggregation[T, K, V]) Stateful[K, V, Pair[K, V]] {
	each := callingEach(func(key K, value V, s *State[V], emit func(Pair[K, V])) error {
		s.value = mergeOptional(s.value, some(value), a.merge)
		emit(Pair[K, V]{key, s.value.Value})
		return nil
	})
	feed := func(op *engine.Node) keyedInput[V] { return combine(op, in, a).ranges }
	return withKeyedState(state.KindRunningReduce, in.s.Node, feed, StateSpec{Name: name}, nil, each)
}

// TransformOnChange is [TransformWith] on an operator's Rows and Snapshots, for only
// the batches that change some state. The state is read only if f runs an action on it.
func TransformOnChange[K comparable, S, R, B any](s Stateful[K, S, R], f func(b Batch, rows RDD[R], states RDD[Pair[K, S]]) (RDD[B], error)) DStream[B] {
	op := newNode("TransformOnChange", s.Rows.s.Node)
	rdd := asRDD(op, s.Rows)
	out := source(op, func(b *engine.Batch) (none RDD[B], _ error) {
		rows := rdd(b)
		if s.keyed.changedAt != b.End {
			return none, nil
		}
		return f(identify(b), rows, s.keyed.snapshot(b))
	})
	out.s.exclusive = func() bool { return op.Consumers == 1 } // its RDD is lazy
	return out
}
