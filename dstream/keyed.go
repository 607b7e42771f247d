package dstream

import (
	"time"

	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/keyed"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/engine/watermark"
)

// A delimited key is encoded so that more can follow it.
type delimited[K comparable] struct{ Key K }

// A keyedStream is an operator on package keyed, which takes rows as a V and gives an R.
type keyedStream[K comparable, V, R any] struct {
	*keyed.Operator[V]
	op   *engine.Node
	keys *codec.Key[delimited[K]]
	out  *stream[R]
}

// A turn is a task's hold on one key after another.
type turn[K comparable, R any] struct {
	*keyed.Call
	key  K
	down func(R)
}

// emit gives a row with its event time.
func (t *turn[K, R]) emit(at int64, row R) {
	t.Task.Time = at
	t.down(row)
}

// ownKey returns a prefix and then the key in hand, with room for more.
func (t *turn[K, R]) ownKey(prefix ...byte) []byte {
	return append(append(make([]byte, 0, len(t.Key)+32), prefix...), t.Key...)
}

// scanTimes visits the keys that go on from prefix with a time in [from, through].
func (t *turn[K, R]) scanTimes(prefix []byte, from, through int64, visit func(at int64, key string, value []byte) (bool, error)) error {
	lower := string(state.AppendTime(prefix, from)) // copied before the next append writes over it
	upper := string(state.AppendTime(prefix, through+1))
	return t.Own.Scan(lower, upper, func(key string, value []byte) (bool, error) {
		if t.Task.Stopped() {
			return false, nil
		}
		return visit(state.TimeAt(key[len(prefix):]), key, value)
	})
}

// newKeyedStream makes the operator of a node. Open starts each task.
func newKeyedStream[K comparable, V, R any](op *engine.Node, clocks []watermark.Source, open func(*turn[K, R]) keyed.Handler[V]) *keyedStream[K, V, R] {
	s := &keyedStream[K, V, R]{op: op, keys: keyCodec[delimited[K]](op), out: pushed[R](op)}
	s.Operator = keyed.New(op, clocks, func(c *keyed.Call) keyed.Handler[V] {
		t := &turn[K, R]{Call: c, down: s.out.open(c.Task)}
		h := open(t)
		start := h.Start
		h.Start = func() error {
			decoded, err := s.keys.Decode(c.Key)
			if t.key = decoded.Key; err != nil || start == nil {
				return err
			}
			return start()
		}
		return h
	})
	if op.Operator = s.Operator; len(clocks) > 0 {
		s.out.clocks = []watermark.Source{s.Mark}
	}
	return s
}

// A keyedFeed says how an operator takes the values of a stream.
type keyedFeed[T, V any] struct {
	wrap func(at int64, value T) (V, error)
	// isLate, unless nil, selects rows to count as late. They are left out, unless takesLate.
	isLate    func(at int64) bool
	takesLate bool
}

func feedKeyed[K comparable, T, V, R any](s *keyedStream[K, V, R], in DStream[Pair[K, T]], f keyedFeed[T, V]) {
	// It may give rows while they come.
	s.out.sources = append(append(s.out.sources[:len(s.out.sources)-1], in.s.sources...), s.op.Index)
	in.s.feed(s.op, func(t *engine.Task) func(Pair[K, T]) {
		rows, keys := s.Open(t), s.keys.NewEncoder()
		return guard(t, s.op.Label, func(row Pair[K, T]) error {
			if f.isLate != nil && f.isLate(t.Time) {
				if t.Batch.Late.Add(1); !f.takesLate {
					return nil
				}
			}
			wrapped, err := f.wrap(t.Time, row.Value)
			if err == nil {
				rows.Add(keys.Encode(nil, delimited[K]{row.Key}), wrapped)
			}
			return err
		})
	})
}

// isBehind reports whether the watermark has passed a time.
func (s *keyedStream[K, V, R]) isBehind(at int64) bool { return at < s.Mark.Before }

// wholeMilliseconds is Node.Milliseconds for a duration of any sign.
func wholeMilliseconds(op *engine.Node, what string, d time.Duration) int64 {
	if d%time.Millisecond != 0 {
		op.Fail("its %s is %v, but must be a whole number of milliseconds", what, d)
	}
	return d.Milliseconds()
}
