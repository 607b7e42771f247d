package dstream

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine/keyed"
	"github.com/weir/weir/internal/engine/state"
)

// An Interval says which rows a join matches: those of one key where the right one's
// event time is from From to To after the left one's, both included. Either may be
// negative.
type Interval struct {
	// Name is what the waiting rows are saved under.
	Name     string
	From, To time.Duration
}

// IntervalJoin joins two streams with event time, across batches. It gives a match
// as soon as it has both rows, with the later of their times, and keeps a row until
// the watermark rules out further matches. A late row is left out.
func IntervalJoin[K comparable, L, R any](left DStream[Pair[K, L]], right DStream[Pair[K, R]], within Interval) (DStream[Pair[K, Joined[L, R]]], Late[K, L, R]) {
	return intervalJoin("IntervalJoin", left, right, within, false, false, present[L], present[R])
}

// LeftOuterIntervalJoin is [IntervalJoin] that also gives each left row that has had
// no match when its time is up. That row has the time at which its wait ended.
func LeftOuterIntervalJoin[K comparable, L, R any](left DStream[Pair[K, L]], right DStream[Pair[K, R]], within Interval) (DStream[Pair[K, Joined[L, Optional[R]]]], Late[K, L, R]) {
	return intervalJoin("LeftOuterIntervalJoin", left, right, within, true, false, present[L], asIs[R])
}

// RightOuterIntervalJoin is [LeftOuterIntervalJoin] for the right rows.
func RightOuterIntervalJoin[K comparable, L, R any](left DStream[Pair[K, L]], right DStream[Pair[K, R]], within Interval) (DStream[Pair[K, Joined[Optional[L], R]]], Late[K, L, R]) {
	return intervalJoin("RightOuterIntervalJoin", left, right, within, false, true, asIs[L], present[R])
}

// FullOuterIntervalJoin is [LeftOuterIntervalJoin] for the rows of both sides.
func FullOuterIntervalJoin[K comparable, L, R any](left DStream[Pair[K, L]], right DStream[Pair[K, R]], within Interval) (DStream[Pair[K, Joined[Optional[L], Optional[R]]]], Late[K, L, R]) {
	return intervalJoin("FullOuterIntervalJoin", left, right, within, true, true, asIs[L], asIs[R])
}

func present[T any](side Optional[T]) T { return side.Value }

func asIs[T any](side Optional[T]) Optional[T] { return side }

func intervalJoin[K comparable, L, R, A, B any](label string, left DStream[Pair[K, L]], right DStream[Pair[K, R]], within Interval,
	outerLeft, outerRight bool, toLeft func(Optional[L]) A, toRight func(Optional[R]) B,
) (DStream[Pair[K, Joined[A, B]]], Late[K, L, R]) {
	type row = Pair[K, Joined[A, B]]
	j := newTimedJoin(label, left, right)
	from, to := wholeMilliseconds(j.op, "From", within.From), wholeMilliseconds(j.op, "To", within.To)
	if from > to {
		j.op.Fail("its interval is from %v to %v, so nothing can match", within.From, within.To)
	}
	j.op.Save(within.Name, j.describe(fmt.Sprintf("%s from %v to %v", label, within.From, within.To)))
	lefts, rights := joinSide{leftSide, from, to, outerLeft}, joinSide{rightSide, -to, -from, outerRight}
	s := newKeyedStream(j.op, j.clocks, func(t *turn[K, row]) keyed.Handler[sideRow] {
		m := &matcher[K, row]{turn: t, left: lefts, right: rights, give: func(at int64, left, right []byte) error {
			both, err := j.decode(left, right)
			if err == nil {
				t.emit(at, row{t.key, Joined[A, B]{toLeft(both.Left), toRight(both.Right)}})
			}
			return err
		}}
		return keyed.Handler[sideRow]{Row: m.add, Due: m.expire}
	})
	s.Silent, s.Reach = !outerLeft && !outerRight, max(lefts.wait(), rights.wait())
	return DStream[row]{s.out}, feedJoin(j, s, s.isBehind)
}

// A joinSide says where its rows find their matches, from their own times.
type joinSide struct {
	name     byte
	from, to int64
	outer    bool
}

// wait is how long after its time a row can still be matched.
func (s joinSide) wait() int64 { return max(s.to, 0) }

// entry returns the place in the queue of a row with this time and key in the index.
func (s joinSide) entry(at int64, indexKey string) keyed.Entry {
	return keyed.Entry{Time: at + s.wait(), Tag: string(s.name) + indexKey[len(indexKey)-keyed.SequenceLen:]}
}

// A matcher keeps a row in the queue, where rows lie in about the order in which they
// come, which is the cheapest to store. There its first byte says whether it has been
// matched, so that nothing is read when it expires. A small index finds it by side,
// key and time.
type matcher[K comparable, Row any] struct {
	*turn[K, Row]
	left, right joinSide
	give        func(at int64, left, right []byte) error
}

const (
	unmatched = iota
	matched
)

func (m *matcher[K, Row]) sides(name byte) (own, other joinSide) {
	if name == leftSide {
		return m.left, m.right
	}
	return m.right, m.left
}

func (m *matcher[K, Row]) giveFrom(own joinSide, at int64, row, other []byte) error {
	if own.name == leftSide {
		return m.give(at, row, other)
	}
	return m.give(at, other, row)
}

func (m *matcher[K, Row]) add(r sideRow) error {
	own, other := m.sides(r.side)
	status := byte(unmatched)
	err := m.scanTimes(m.ownKey(state.PrefixIndex, other.name), r.at+own.from, r.at+own.to, func(at int64, key string, _ []byte) (_ bool, err error) {
		e := other.entry(at, key)
		if e.Value, err = m.Queued(e.Time, e.Tag); e.Value == nil {
			return false, cmp.Or(err, fault.New(fault.ErrCorrupt, "a saved row is missing"))
		}
		if status = matched; other.outer && e.Value[0] == unmatched {
			e.Value = slices.Concat([]byte{matched}, e.Value[1:])
			m.Queue(e)
		}
		return true, m.giveFrom(own, max(r.at, at), r.encoded, e.Value[1:])
	})
	key := string(m.AppendSequence(state.AppendTime(m.ownKey(state.PrefixIndex, own.name), r.at)))
	m.Own.Set(key, state.Present)
	e := own.entry(r.at, key)
	e.Value = slices.Concat([]byte{status}, r.encoded)
	m.Queue(e)
	return err
}

func (m *matcher[K, Row]) expire(e keyed.Entry) error {
	own, _ := m.sides(e.Tag[0])
	m.Own.Set(string(append(state.AppendTime(m.ownKey(state.PrefixIndex, own.name), e.Time-own.wait()), e.Tag[1:]...)), nil)
	if !own.outer || e.Value[0] == matched {
		return nil
	}
	return m.giveFrom(own, e.Time, e.Value[1:], nil)
}
