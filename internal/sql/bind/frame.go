package bind

import (
	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// The kinds of edge, from the earliest to the latest.
const (
	unboundedPreceding = iota
	preceding
	currentRow
	following
	unboundedFollowing
)

// edgeKind reads the options of a frame's start. Those of its end lie one bit higher.
func edgeKind(options int) int {
	switch {
	case options&nodes.FRAMEOPTION_START_UNBOUNDED_PRECEDING != 0:
		return unboundedPreceding
	case options&nodes.FRAMEOPTION_START_OFFSET_PRECEDING != 0:
		return preceding
	case options&nodes.FRAMEOPTION_START_OFFSET_FOLLOWING != 0:
		return following
	case options&nodes.FRAMEOPTION_START_UNBOUNDED_FOLLOWING != 0:
		return unboundedFollowing
	}
	return currentRow
}

func (b *binder) frame(def *nodes.WindowDef, order []sortKey) *plan.Frame {
	const exclusions = nodes.FRAMEOPTION_EXCLUDE_CURRENT_ROW | nodes.FRAMEOPTION_EXCLUDE_GROUP | nodes.FRAMEOPTION_EXCLUDE_TIES
	options := def.FrameOptions
	if options&nodes.FRAMEOPTION_GROUPS != 0 {
		b.refuse("groups", "a frame of GROUPS", "use ROWS or RANGE")
	}
	if options&exclusions != 0 {
		b.refuse("exclude", "EXCLUDE", "end the frame at 1 PRECEDING, or subtract the row's own value")
	}
	f, at := &plan.Frame{Range: options&nodes.FRAMEOPTION_RANGE != 0}, b.near("rows")
	if f.Range {
		at = b.near("range")
	}
	start, end := edgeKind(options), edgeKind(options>>1)
	if start > end || start == unboundedFollowing || end == unboundedPreceding {
		b.invalid(at, "a frame cannot end before it starts").raise()
	}
	edge := func(kind int, distance nodes.Node) plan.Edge {
		e := plan.Edge{Unbounded: kind == unboundedPreceding || kind == unboundedFollowing, Following: kind > currentRow}
		if distance != nil {
			e.Distance = b.distance(at, distance, f.Range, order)
		}
		return e
	}
	f.Start, f.End = edge(start, def.StartOffset), edge(end, def.EndOffset)
	return f
}

func (b *binder) distance(at word, n nodes.Node, isRange bool, order []sortKey) *expr.Expr {
	const what = "the distance of a frame's edge"
	t := intType
	if isRange {
		t = b.rangeType(at, order)
		// A distance of 1.5 would be rounded, which only that of ROWS may be.
		if given := b.expression(n, scope{clause: what, constant: true}).Type; t == intType && given != t && given != unknownType {
			b.invalid(at, "%s must be of type bigint, as the order is, not %s", what, given).raise()
		}
	}
	v := b.required(n, t, what)
	if isNegative(v) {
		b.invalid(at, "%s must not be negative", what).raise()
	}
	return expr.Const(string(vec.AppendText(nil, v, 0)), v.Type)
}

func (b *binder) rangeType(at word, order []sortKey) vec.Type {
	if len(order) != 1 {
		b.invalid(at, "RANGE with a distance needs exactly one key in ORDER BY").raise()
	}
	kind := order[0].value.Type.Kind
	switch kind {
	case vec.Timestamp, vec.Date, vec.Interval:
		return intervalType
	case vec.Int, vec.Numeric, vec.Float:
	default:
		b.invalid(at, "RANGE with a distance is not supported for an order of type %s", kind).hint("use ROWS").raise()
	}
	return vec.Of(kind)
}

// isNegative counts NaN in.
func isNegative(v *vec.Vector) bool {
	switch v.Type.Kind {
	case vec.Numeric:
		return v.Decimals[0].Sign() < 0
	case vec.Float:
		valid := v.Floats[0] >= 0
		return !valid
	case vec.Interval:
		days, micros := v.Spans[0].Length()
		return days < 0 || days == 0 && micros < 0
	}
	return v.Ints[0] < 0
}
