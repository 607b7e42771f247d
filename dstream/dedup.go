package dstream

import (
	"fmt"
	"time"

	"github.com/weir/weir/internal/engine/keyed"
	"github.com/weir/weir/internal/engine/state"
)

// Deduplicate drops each row that has the key of one that it has given, and an event
// time no further than within from that one's. It holds nothing back, and forgets a
// row once the watermark is that far past it. A row behind the watermark can no
// longer be judged, and goes to late.
func Deduplicate[K comparable, V any](in DStream[Pair[K, V]], name string, within time.Duration) (unique, late DStream[Pair[K, V]]) {
	op := newNode("Deduplicate", in.s.Node)
	reach := op.Milliseconds("time", within)
	op.Save(name, describe(fmt.Sprintf("deduplication within %v", within), keyCodec[K](op), valueCodec[unit](op)))
	s := newKeyedStream(op, needTime(op, in), func(t *turn[K, Pair[K, V]]) keyed.Handler[stamped[V]] {
		given := func(at int64) string { return string(state.AppendTime(t.ownKey(state.PrefixIndex), at)) }
		return keyed.Handler[stamped[V]]{
			Row: func(r stamped[V]) error {
				repeats := false
				err := t.scanTimes(t.ownKey(state.PrefixIndex), r.at-reach, r.at+reach, func(int64, string, []byte) (bool, error) {
					repeats = true
					return false, nil
				})
				if err == nil && !repeats {
					t.Own.Set(given(r.at), state.Present)
					t.Queue(keyed.Entry{Time: r.at + reach, Value: state.Present})
					t.emit(r.at, Pair[K, V]{t.key, r.row})
				}
				return err
			},
			Due: func(e keyed.Entry) error {
				t.Own.Set(given(e.Time-reach), nil)
				return nil
			},
		}
	})
	s.Silent = true
	feedKeyed(s, in, keyedFeed[V, stamped[V]]{isLate: s.isBehind, wrap: func(at int64, value V) (stamped[V], error) { return stamped[V]{at, value}, nil }})
	return DStream[Pair[K, V]]{s.out}, lateRows(op, in, s.isBehind)
}
