package dstream

import (
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/watermark"
)

// Late holds the rows that came to a join after its watermark had passed them.
// They have no event time.
type Late[K, L, R any] struct {
	Left  DStream[Pair[K, L]]
	Right DStream[Pair[K, R]]
}

// The sides of a join, as its keys hold them.
const (
	leftSide  = 'l'
	rightSide = 'r'
	// changeSide is the table of JoinAsOf, whose changes come before the rows of their time.
	changeSide = 'c'
)

// A sideRow is a row of either side, already encoded, so that one that cannot be
// saved is rejected by itself.
type sideRow struct {
	at      int64
	side    byte
	encoded []byte
}

// A timedJoin is what the joins in event time have in common.
type timedJoin[K comparable, L, R any] struct {
	op     *engine.Node
	clocks []watermark.Source
	left   DStream[Pair[K, L]]
	right  DStream[Pair[K, R]]
	lefts  *codec.Value[L]
	rights *codec.Value[R]
}

func newTimedJoin[K comparable, L, R any](label string, left DStream[Pair[K, L]], right DStream[Pair[K, R]]) *timedJoin[K, L, R] {
	op := newNode(label, left.s.Node, right.s.Node)
	return &timedJoin[K, L, R]{
		op: op, clocks: watermark.Join(needTime(op, left), needTime(op, right)),
		left: left, right: right, lefts: valueCodec[L](op), rights: valueCodec[R](op),
	}
}

func (j *timedJoin[K, L, R]) describe(kind string) jobs.Operator {
	return describe(kind, keyCodec[K](j.op), valueCodec[Joined[L, R]](j.op))
}

// feedJoin gives s the rows of both sides that are not late, and returns the others.
func feedJoin[K comparable, L, R, Row any](j *timedJoin[K, L, R], s *keyedStream[K, sideRow, Row], isLate func(at int64) bool) Late[K, L, R] {
	feedKeyed(s, j.left, onSide(leftSide, j.lefts, isLate))
	feedKeyed(s, j.right, onSide(rightSide, j.rights, isLate))
	return Late[K, L, R]{lateRows(j.op, j.left, isLate), lateRows(j.op, j.right, isLate)}
}

func onSide[V any](side byte, values *codec.Value[V], isLate func(at int64) bool) keyedFeed[V, sideRow] {
	return keyedFeed[V, sideRow]{isLate: isLate, takesLate: side == changeSide, wrap: func(at int64, value V) (sideRow, error) {
		encoded, err := values.Append(nil, value)
		return sideRow{at, side, encoded}, err
	}}
}

// decode returns the values of those sides that are not nil.
func (j *timedJoin[K, L, R]) decode(left, right []byte) (row Joined[Optional[L], Optional[R]], err error) {
	if row.Left.Present = left != nil; row.Left.Present {
		row.Left.Value, err = j.lefts.Decode(left)
	}
	if row.Right.Present = right != nil; row.Right.Present && err == nil {
		row.Right.Value, err = j.rights.Decode(right)
	}
	return row, err
}
