package expr

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sql/vec"
)

func comparisons() []overload {
	return slices.Concat(
		ordered(ints, cmp.Compare[int64]),
		ordered(decimals, vec.Decimal.Cmp),
		ordered(floats, compareFloats),
		ordered(times, cmp.Compare[int64]),
		ordered(dates, cmp.Compare[int64]),
		ordered(spans, compareSpans),
		ordered(bools, cmp.Compare[int64]),
		ordered(texts, strings.Compare),
		// The text of jsonb does not sort as PostgreSQL sorts its values.
		equatable(jsons, strings.Compare),
	)
}

// compareFloats has NaN equal to itself and above all else.
func compareFloats(a, b float64) int {
	if math.IsNaN(a) || math.IsNaN(b) {
		return int(bit(math.IsNaN(a)) - bit(math.IsNaN(b)))
	}
	return int(bit(a > b) - bit(a < b))
}

// compareSpans takes a month as 30 days.
func compareSpans(a, b vec.Span) int {
	days := func(s vec.Span) int64 { return int64(s.Months)*30 + int64(s.Days) + dayOf(s.Micros) }
	return cmp.Or(cmp.Compare(days(a), days(b)), cmp.Compare(floorMod(a.Micros, vec.MicrosPerDay), floorMod(b.Micros, vec.MicrosPerDay)))
}

// The outcomes of a comparison, as bits.
const (
	less = 1 << iota
	equal
	greater
)

func equatable[T any](r repr[T], compare func(a, b T) int) []overload {
	in := overload{name: "in", params: on(r.kind, r.kind), result: vec.Bool, build: membership(r, compare)}
	return []overload{
		comparison("=", r, compare, equal),
		comparison("<>", r, compare, less|greater),
		in.variadic().in(lazy).neverFails(),
		define("is_distinct_from", on(r.kind, r.kind), vec.Bool, distinct(r, compare)).in(lenient).neverFails(),
		define("nullif", on(r.kind, r.kind), r.kind, nullIf(r, compare)).in(lenient).neverFails().scaled(firstScale),
	}
}

func ordered[T any](r repr[T], compare func(a, b T) int) []overload {
	return append(equatable(r, compare),
		comparison("<", r, compare, less),
		comparison("<=", r, compare, less|equal),
		comparison(">", r, compare, greater),
		comparison(">=", r, compare, greater|equal),
		extreme("greatest", r, compare, 1),
		extreme("least", r, compare, -1),
	)
}

func comparison[T any](name string, r repr[T], compare func(a, b T) int, outcomes int64) overload {
	return define(name, on(r.kind, r.kind), vec.Bool, func(n *node, rows []int32) error {
		x, y, out := r.of(n.args[0]), r.of(n.args[1]), n.out.Ints
		for _, i := range rows {
			out[i] = outcomes >> uint(compare(x[i], y[i])+1) & 1
		}
		return nil
	}).neverFails()
}

func distinct[T any](r repr[T], compare func(a, b T) int) kernel {
	return func(n *node, rows []int32) error {
		x, y := r.of(n.args[0]), r.of(n.args[1])
		for _, i := range rows {
			xNull, yNull := n.args[0].IsNull(int(i)), n.args[1].IsNull(int(i))
			n.out.Ints[i] = bit(xNull != yNull || !xNull && compare(x[i], y[i]) != 0)
		}
		return nil
	}
}

func nullIf[T any](r repr[T], compare func(a, b T) int) kernel {
	return func(n *node, rows []int32) error {
		x, y, out := r.of(n.args[0]), r.of(n.args[1]), r.of(n.out)
		for _, i := range rows {
			out[i] = x[i]
			if n.args[0].IsNull(int(i)) || !n.args[1].IsNull(int(i)) && compare(x[i], y[i]) == 0 {
				n.out.SetNull(int(i))
			}
		}
		return nil
	}
}

// extreme is GREATEST or LEAST, which pass over NULLs.
func extreme[T any](name string, r repr[T], compare func(a, b T) int, better int) overload {
	return define(name, on(r.kind), r.kind, func(n *node, rows []int32) error {
		out := r.of(n.out)
		for k, arg := range n.args {
			x := r.of(arg)
			for _, i := range rows {
				if k == 0 || !arg.IsNull(int(i)) && (n.out.IsNull(int(i)) || compare(x[i], out[i]) == better) {
					n.out.Set(int(i), arg, int(i))
				}
			}
		}
		return nil
	}).variadic().in(lenient).neverFails().scaled(greatestScale)
}

// A valueList is the right side of IN.
type valueList[T any] struct {
	repr[T]
	compare   func(a, b T) int
	constants []T // sorted
	hasNull   bool
	varying   []int // places of the other arguments
}

func membership[T any](r repr[T], compare func(a, b T) int) func(e *Expr) (kernel, error) {
	return func(e *Expr) (kernel, error) {
		l := &valueList[T]{repr: r, compare: compare}
		for k := 1; k < len(e.Args); k++ {
			switch arg := e.Args[k]; {
			case arg.isNull():
				l.hasNull = true
			case arg.Op == OpConst:
				v, err := constantValue(arg)
				if err != nil {
					return nil, err
				}
				l.constants = append(l.constants, r.of(v)[0])
			default:
				l.varying = append(l.varying, k)
			}
		}
		slices.SortFunc(l.constants, compare)
		return l.eval, nil
	}
}

func (l *valueList[T]) eval(n *node, rows []int32) error {
	left, err := n.inputs[0].eval(n.batch, rows)
	if err != nil {
		return err
	}
	x, missed := l.of(left), n.rows[1][:0]
	for _, i := range n.withoutNulls(left, rows) {
		_, found := slices.BinarySearchFunc(l.constants, x[i], l.compare)
		n.out.Ints[i] = bit(found)
		if !found {
			missed = append(missed, i)
			if l.hasNull {
				n.out.SetNull(int(i))
			}
		}
	}
	n.rows[1] = missed
	for _, k := range l.varying {
		right, err := n.inputs[k].eval(n.batch, missed)
		if err != nil {
			return err
		}
		missed = l.match(n.out, x, right, missed)
	}
	return nil
}

// match makes true the rows in which x equals right, and returns the others.
func (l *valueList[T]) match(out *vec.Vector, x []T, right *vec.Vector, rows []int32) []int32 {
	y, missed := l.of(right), rows[:0]
	for _, i := range rows {
		if right.IsNull(int(i)) {
			out.SetNull(int(i))
		} else if l.compare(x[i], y[i]) == 0 {
			setBool(out, i, 1)
			continue
		}
		missed = append(missed, i)
	}
	return missed
}
