package over

import (
	"cmp"
	"math"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// An edge says whether a row is before, at or after one end of the frame of the row in hand,
// as a comparison does. It is nil if that end is unbounded.
type edge func(s *spot, row int64, columns []*vec.Vector, i int) int

// A gauge compares a value with another that is moved by a distance. Neither is NULL.
type gauge func(v *vec.Vector, i int, base *vec.Vector, j int) int

func newEdge(n *plan.Node, byValue bool, e plan.Edge) (edge, error) {
	switch {
	case e.Unbounded:
		return nil, nil
	case e.Distance == nil && byValue:
		return byPeers, nil
	case e.Distance == nil:
		return byRows(0), nil
	}
	distance, err := expr.Eval(e.Distance)
	if err != nil {
		return nil, err
	}
	sign := int64(-1)
	if e.Following {
		sign = 1
	}
	if !byValue {
		return byRows(sign * distance.Ints[0]), nil
	}
	order, direction := n.Order[0], 1
	if order.Descending {
		direction = -1
	}
	compare, err := newGauge(n.Inputs[0].Columns[order.Column].Type.Kind, distance, sign*int64(direction))
	return func(s *spot, row int64, columns []*vec.Vector, i int) int {
		v, base := columns[order.Column], s.columns[order.Column]
		if v.IsNull(i) || base.IsNull(s.i) { // a NULL is within any distance of a NULL, and of nothing else
			return byPeers(s, row, columns, i)
		}
		return direction * compare(v, i, base, s.i)
	}, err
}

func byRows(distance int64) edge {
	return func(s *spot, row int64, _ []*vec.Vector, _ int) int { return cmp.Compare(row-s.row, distance) }
}

func byPeers(s *spot, row int64, _ []*vec.Vector, _ int) int {
	switch {
	case row < s.peersFrom:
		return -1
	case row >= s.peersTo:
		return 1
	}
	return 0
}

func newGauge(kind vec.Kind, distance *vec.Vector, sign int64) (gauge, error) {
	switch of := distance.Type.Kind; {
	case kind == vec.Int && of == kind:
		return intGauge(sign * distance.Ints[0]), nil
	case kind == vec.Float && of == kind:
		return floatGauge(float64(sign) * distance.Floats[0]), nil
	case kind == vec.Numeric && of == kind:
		by := distance.Decimals[0].Mul(vec.DecimalOf(sign))
		return func(v *vec.Vector, i int, base *vec.Vector, j int) int {
			return v.Decimals[i].Cmp(base.Decimals[j].Add(by))
		}, nil
	case kind == vec.Interval && of == kind:
		return spanGauge(distance.Spans[0], sign), nil
	case kind == vec.Timestamp && of == vec.Interval:
		return timeGauge(distance.Spans[0], sign, 1), nil
	case kind == vec.Date && of == vec.Interval:
		return timeGauge(distance.Spans[0], sign, vec.MicrosPerDay), nil
	}
	return nil, fault.New(fault.ErrInvalid, "RANGE cannot measure %s by %s; use ROWS, or cast one of them", kind, distance.Type.Kind)
}

func intGauge(by int64) gauge {
	return func(v *vec.Vector, i int, base *vec.Vector, j int) int {
		moved := base.Ints[j] + by
		if overflows := (moved < base.Ints[j]) != (by < 0); overflows {
			return cmp.Compare(0, by)
		}
		return cmp.Compare(v.Ints[i], moved)
	}
}

// floatGauge puts NaN after all else. An infinite distance back from an infinity takes in every number.
func floatGauge(by float64) gauge {
	return func(v *vec.Vector, i int, base *vec.Vector, j int) int {
		x, from := v.Floats[i], base.Floats[j]
		switch {
		case math.IsNaN(x) || math.IsNaN(from):
			return cmp.Compare(from, x) // which puts NaN first
		case math.IsNaN(from + by):
			return 0
		}
		return cmp.Compare(x, from+by)
	}
}

func spanGauge(by vec.Span, sign int64) gauge {
	byDays, byMicros := by.Length()
	return func(v *vec.Vector, i int, base *vec.Vector, j int) int {
		days, micros := v.Spans[i].Length()
		baseDays, baseMicros := base.Spans[j].Length()
		days -= baseDays + sign*byDays
		micros -= baseMicros + sign*byMicros
		return cmp.Compare(clamp(days, 3)*vec.MicrosPerDay+micros, 0)
	}
}

// farDays is beyond the distance between any two times, and far from an overflow in microseconds.
const farDays = 10_000_000

func clamp(x, bound int64) int64 { return max(-bound, min(x, bound)) }

// fixedPart returns the length of an interval but for its months.
func fixedPart(s vec.Span) int64 {
	s.Months = 0
	days, micros := s.Length()
	return clamp(days, farDays)*vec.MicrosPerDay + micros
}

// timeGauge is for values in a unit of so many microseconds.
func timeGauge(by vec.Span, sign, unit int64) gauge {
	months, fixed := sign*clamp(int64(by.Months), farDays/30), sign*fixedPart(by)
	return func(v *vec.Vector, i int, base *vec.Vector, j int) int {
		t := base.Ints[j] * unit
		if months != 0 {
			t = addMonths(t, months)
		}
		return cmp.Compare(v.Ints[i]*unit, t+fixed)
	}
}

// addMonths keeps the day of the month, as far as the new month has days.
func addMonths(t, months int64) int64 {
	days, micros := vec.Span{Micros: t}.Length()
	y, m, d := vec.Civil(days)
	const yearsAhead = 40_000 // keeps the count of months positive
	first := func(month int) int64 { return vec.DaysOf(month/12-yearsAhead, month%12+1, 1) }
	month := 12*(y+yearsAhead) + m - 1 + int(months)
	return min(first(month)+int64(d), first(month+1))*vec.MicrosPerDay - vec.MicrosPerDay + micros
}
