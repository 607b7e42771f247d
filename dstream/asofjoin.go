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
// changes an [EventTime.Idle]. A late row is left out. A late change still applies to
// the rows to come, unless its key has a newer one, but earlier results lack it.
func JoinAsOf[K comparable, V, W any](rows DStream[Pair[K, V]], changes DStream[Pair[K, Optional[W]]], name string) (DStream[Pair[K, Joined[V, Optional[W]]]], Late[K, V, Optional[W]]) {
	type result = Pair[K, Joined[V, Optional[W]]]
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
					if entry, err = t.Own.Get(key); err != nil {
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
	feedKeyed(s, rows, onSide(leftSide, j.lefts, s.isBehind))
	feedKeyed(s, changes, onSide(changeSide, j.rights, s.isBehind))
	return DStream[result]{s.out}, Late[K, V, Optional[W]]{lateRows(j.op, rows, s.isBehind), lateRows(j.op, changes, s.isBehind)}
}
