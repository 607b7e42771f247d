package plan

import (
	"slices"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

// keyOf returns what is the same bytes for equal values of e. Only intervals need that: one
// day equals 24 hours.
func keyOf(e *expr.Expr) *expr.Expr {
	if e.Type.Kind != vec.Interval {
		return e
	}
	return &expr.Expr{Op: "interval_key", Type: e.Type, Args: []*expr.Expr{e}}
}

// countsOnce reports whether DISTINCT makes a difference to a call.
func (c Call) countsOnce() bool { return c.Distinct && c.Func != "min" && c.Func != "max" }

// groupIntervals has a node that groups by intervals do so by their keys.
func (n *Node) groupIntervals() {
	places := slices.Clone(n.Keys)
	for _, c := range n.Calls {
		if c.countsOnce() {
			places = append(places, c.Args[0])
		}
	}
	if !slices.ContainsFunc(places, func(place int) bool { return n.Inputs[0].Columns[place].Type.Kind == vec.Interval }) {
		return
	}
	input, grouped := n.Inputs[0], *n
	var keys []*expr.Expr
	for _, place := range places {
		keys = append(keys, keyOf(input.column(place)))
	}
	extended, places := extend(input, keys)
	grouped.Inputs, grouped.Keys, grouped.Calls = []*Node{extended}, places[:len(n.Keys)], slices.Clone(n.Calls)
	places = places[len(n.Keys):]
	for i, c := range grouped.Calls {
		if c.countsOnce() {
			grouped.Calls[i].Args, places = places[:1], places[1:]
		}
	}
	given := upTo(len(n.Columns))
	if width := len(input.Columns); n.Op != Aggregate {
		grouped.Columns = slices.Concat(extended.Columns, n.Columns[width:])
		given = append(upTo(width), between(len(extended.Columns), len(grouped.Columns))...)
	}
	for i := 0; n.Op == Aggregate && i < len(n.Keys); i++ {
		if grouped.Keys[i] != n.Keys[i] { // a group shows one of its values, and not their key
			given[i] = len(grouped.Columns)
			grouped.Columns = append(slices.Clone(grouped.Columns), n.Columns[i])
			grouped.Calls = append(grouped.Calls, Call{Func: "min", Args: n.Keys[i : i+1]})
		}
	}
	*n = *pick(&grouped, given)
}
