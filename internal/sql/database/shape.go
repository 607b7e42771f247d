package database

import (
	"slices"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/reader"
)

func shapeOf(root *plan.Node) reader.Shape {
	keys, grouped := GroupKeys(root)
	shape := reader.Shape{Columns: root.Columns, Grouped: grouped}
	for _, key := range keys {
		shape.Keys = append(shape.Keys, root.Columns[key].Name)
	}
	return shape
}

// GroupKeys returns the columns of a node that depend only on the keys of the last GROUP BY beneath it.
func GroupKeys(n *plan.Node) (keys []int, grouped bool) {
	switch n.Op {
	case plan.Aggregate:
		for i := range n.Keys {
			keys = append(keys, i)
		}
		return keys, true
	case plan.Filter, plan.Top, plan.Sort, plan.Limit, plan.Over: // which add columns only at the end
		return GroupKeys(n.Inputs[0])
	case plan.Project:
		beneath, grouped := GroupKeys(n.Inputs[0])
		for i, e := range n.Exprs {
			if read := columnsRead(e); len(read) > 0 && !slices.ContainsFunc(read, func(c int) bool { return !slices.Contains(beneath, c) }) {
				keys = append(keys, i)
			}
		}
		return keys, grouped && (len(keys) > 0 || len(beneath) == 0)
	}
	return nil, false
}

func columnsRead(e *expr.Expr) (columns []int) {
	if e.Op == expr.OpColumn {
		return []int{e.Column}
	}
	for _, arg := range e.Args {
		columns = append(columns, columnsRead(arg)...)
	}
	return columns
}
