package expr

import (
	"slices"

	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

var allKinds = on(vec.Bool, vec.Int, vec.Numeric, vec.Float, vec.Text, vec.Timestamp, vec.Date, vec.Interval, vec.JSON)

var errManyRows = coded(sqlstate.ManyRows,
	"more than one row returned by a subquery used as an expression; aggregate it, or add ORDER BY and LIMIT 1")

func logic() []overload {
	list := []overload{
		define("and", on(vec.Bool), vec.Bool, connective(0)).variadic().in(lazy).neverFails(),
		define("or", on(vec.Bool), vec.Bool, connective(1)).variadic().in(lazy).neverFails(),
		total1("not", bools, bools, func(b int64) int64 { return bit(b == 0) }),
		test("is_true", vec.Bool, (*vec.Vector).IsTrue),
		test("is_false", vec.Bool, func(v *vec.Vector, i int) bool { return v.Ints[i] == 0 && !v.IsNull(i) }),
	}
	for _, k := range allKinds {
		choice := define("case", on(vec.Bool, k, k), k, evalCase).in(lazy).neverFails().scaled(greatestScale)
		choice.spread = func(n int) []vec.Kind {
			if n%2 == 0 {
				return nil
			}
			return append(slices.Repeat(on(vec.Bool, k), n/2), k)
		}
		list = append(list, choice,
			test("is_null", k, (*vec.Vector).IsNull),
			test("is_not_null", k, func(v *vec.Vector, i int) bool { return !v.IsNull(i) }),
			define("coalesce", on(k), k, coalesce).variadic().in(lazy).neverFails().scaled(greatestScale),
			byRow("single", on(vec.Int, k), k, single).in(lenient).scaled(greatestScale),
		)
	}
	return list
}

// test is a predicate that is never NULL.
func test(name string, k vec.Kind, holds func(v *vec.Vector, i int) bool) overload {
	return define(name, on(k), vec.Bool, func(n *node, rows []int32) error {
		v, out := n.args[0], n.out.Ints
		for _, i := range rows {
			out[i] = bit(holds(v, int(i)))
		}
		return nil
	}).in(lenient).neverFails()
}

// connective is AND if false decides it, and OR if true does. A term sees only the rows that are undecided.
func connective(decisive int64) kernel {
	return func(n *node, rows []int32) error {
		out := n.out
		for _, i := range rows {
			out.Ints[i] = 1 - decisive
		}
		for k := 0; k < len(n.inputs) && len(rows) > 0; k++ {
			v, err := n.inputs[k].eval(n.batch, rows)
			if err != nil {
				return err
			}
			undecided := n.rows[0][:0]
			for _, i := range rows {
				if v.IsNull(int(i)) {
					out.SetNull(int(i))
				} else if v.Ints[i] == decisive {
					setBool(out, i, decisive)
					continue
				}
				undecided = append(undecided, i)
			}
			rows, n.rows[0] = undecided, undecided
		}
		return nil
	}
}

// setBool sets a row that may have been NULL.
func setBool(v *vec.Vector, i int32, value int64) {
	v.Ints[i] = value
	if len(v.Nulls) > 0 {
		v.Nulls[i] = false
	}
}

// caseParts splits the arguments of a CASE.
func caseParts(args []*Expr) (conditions, values []*Expr) {
	for i, arg := range args {
		if i%2 == 0 && i < len(args)-1 {
			conditions = append(conditions, arg)
		} else {
			values = append(values, arg)
		}
	}
	return conditions, values
}

func evalCase(n *node, rows []int32) error {
	last := len(n.inputs) - 1
	for k := 0; k < last && len(rows) > 0; k += 2 {
		when, err := n.inputs[k].eval(n.batch, rows)
		if err != nil {
			return err
		}
		rest, chosen := n.rows[0][:0], n.rows[1][:0]
		for _, i := range rows {
			if when.IsTrue(int(i)) {
				chosen = append(chosen, i)
			} else {
				rest = append(rest, i)
			}
		}
		rows, n.rows = rest, [2][]int32{rest, chosen}
		if err := n.copyFrom(n.inputs[k+1], chosen); err != nil {
			return err
		}
	}
	return n.copyFrom(n.inputs[last], rows)
}

// copyFrom gives some rows the value of an input.
func (n *node) copyFrom(input *node, rows []int32) error {
	if len(rows) == 0 {
		return nil
	}
	v, err := input.eval(n.batch, rows)
	if err != nil {
		return err
	}
	for _, i := range rows {
		n.out.Set(int(i), v, int(i))
	}
	return nil
}

func coalesce(n *node, rows []int32) error {
	last := len(n.inputs) - 1
	for k := 0; k < last && len(rows) > 0; k++ {
		v, err := n.inputs[k].eval(n.batch, rows)
		if err != nil {
			return err
		}
		rest := n.rows[0][:0]
		for _, i := range rows {
			if v.IsNull(int(i)) {
				rest = append(rest, i)
			} else {
				n.out.Set(int(i), v, int(i))
			}
		}
		rows, n.rows[0] = rest, rest
	}
	return n.copyFrom(n.inputs[last], rows)
}

func single(n *node, i int32) error {
	if n.int(0, i) > 1 && !n.args[0].IsNull(int(i)) {
		return errManyRows
	}
	n.out.Set(int(i), n.args[1], int(i))
	return nil
}
