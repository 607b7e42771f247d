package dstream

import (
	"encoding/binary"

	"github.com/weir/weir/internal/engine/keyed"
	"github.com/weir/weir/internal/engine/state"
)

// JoinAsOf pairs each row's value with what a table held for its key at the row's
// event time. The table comes from changes, each of which sets a key from its own
// time on or, without a value, deletes it.
//
// A row waits until the watermark has passed it, so give a table that seldom
// changes an [EventTime.Idle]. A row that comes behind the watermark goes to late. A
// change that does still applies to later rows, unless the key has a newer one.
func JoinAsOf[K comparable, V, W any](rows DStream[Pair[K, V]], changes DStream[Pair[K, Optional[W]]], name string) (joined DStream[Pair[K, Joined[V, Optional[W]]]], late DStream[Pair[K, V]]) {
	type result = Pair[K, Joined[V, Optional[W]]]
	const changeSide = 'c' // which at one time comes before a row
	j := newTimedJoin("JoinAsOf", rows, changes)
	j.op.Save(name, j.describe("JoinAsOf"))
	s := newKeyedStream(j.op, j.clocks, func(t *turn[K, result]) keyed.Handler[sideRow] {
		// A key's entry is its latest change with that one's time. A deletion stays,
		// so that a late change cannot undo it.
		var (
			entry []byte
			read  bool
		)
		return keyed.Handler[sideRow]{
			Start: func() error {
				entry, read = nil, false
				return nil
			},
			Row: func(r sideRow) error {
				t.Queue(keyed.Entry{Time: r.at, Tag: string(t.AppendSequence([]byte{r.side})), Value: r.encoded})
				return nil
			},
			Due: func(e keyed.Entry) (err error) {
				key := string(state.PrefixEntry) + t.Key
				if !read {
					if entry, err = t.Own.Get(t.ctx, key); err != nil {
						return err
					}
					read = true
				}
				since, n := binary.Varint(entry)
				if e.Tag[0] == changeSide {
					if entry == nil || e.Time >= since {
						entry = append(binary.AppendVarint(make([]byte, 0, binary.MaxVarintLen64+len(e.Value)), e.Time), e.Value...)
						t.Own.Set(key, entry)
					}
					return nil
				}
				both, err := j.decode(e.Value, entry[n:])
				if err == nil {
					t.emit(e.Time, result{t.key, Joined[V, Optional[W]]{both.Left.Value, both.Right.Value}})
				}
				return err
			},
		}
	})
	feedKeyed(s, rows, s.isBehind, onSide(leftSide, j.lefts))
	feedKeyed(s, changes, nil, onSide(changeSide, j.rights))
	return DStream[result]{s.out}, lateRows(j.op, rows, s.isBehind)
}
