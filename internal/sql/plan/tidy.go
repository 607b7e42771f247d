package plan

import (
	"slices"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

// tidy merges projections, and removes the nodes that pass their input on as it is.
func tidy(root *Node) *Node {
	nodes := list(root)
	count := consumers(nodes)
	for _, n := range nodes {
		for i, input := range n.Inputs {
			if input.isIdle() {
				n.Inputs[i] = input.Inputs[0]
				count[n.Inputs[i]] += count[input] - 1
			}
		}
		for n.Op == Project && count[n.Inputs[0]] == 1 && n.canAbsorb(n.Inputs[0]) {
			n.absorb(n.Inputs[0])
		}
	}
	if root.isIdle() && slices.Equal(root.Columns, root.Inputs[0].Columns) {
		return root.Inputs[0]
	}
	return root
}

func (n *Node) isIdle() bool {
	switch n.Op {
	case Fence:
		return true
	case Over:
		return len(n.Calls) == 0
	case Project:
		isOwn := func(e *expr.Expr, place int) bool { return e.Op == expr.OpColumn && e.Column == place }
		return slices.EqualFunc(n.Exprs, upTo(len(n.Inputs[0].Columns)), isOwn)
	}
	return false
}

// canAbsorb reports whether a projection can do its input's work, and compute nothing twice.
// A column that can fail is still computed for every row.
func (n *Node) canAbsorb(input *Node) bool {
	if input.Op != Project {
		return false
	}
	uses := make([]int, len(input.Exprs))
	for _, e := range n.Exprs {
		if !isTrivial(e) && !readsOnly(e, func(place int) bool { return isTrivial(input.Exprs[place]) }) {
			return false
		}
		e.EachColumn(func(place int) { uses[place]++ })
	}
	for place, e := range input.Exprs {
		if uses[place] != 1 && !isTrivial(e) {
			return false
		}
	}
	return true
}

func (n *Node) absorb(input *Node) {
	n.Inputs[0], n.Exprs = input.Inputs[0], slices.Clone(n.Exprs)
	for i, e := range n.Exprs {
		n.Exprs[i] = e.Substitute(func(column *expr.Expr) *expr.Expr { return input.Exprs[column.Column] })
	}
}

// addHints tells each scan what the filter above it lets through.
func addHints(nodes []*Node) {
	count := consumers(nodes)
	for _, n := range nodes {
		if n.Op == Filter && n.Inputs[0].Op == Scan && count[n.Inputs[0]] == 1 {
			n.Inputs[0].Table.addHint(expr.Conjuncts(n.Where))
		}
	}
}

func (t *Table) addHint(conditions []*expr.Expr) {
	var times, offsets span
	equal := map[int]*vec.Vector{}
	for _, c := range conditions {
		place, op, value := comparison(c)
		if value == nil {
			continue
		}
		switch field := t.Fields[place]; {
		case field.Meta == MetaTime:
			times.narrow(op, value.Ints[0])
		case field.Meta == MetaOffset:
			offsets.narrow(op, value.Ints[0])
		case field.Meta == MetaKey && op == "=":
			t.Hint.Key = new(value.Texts[0])
		case t.Stream == "" && op == "=" && value.Type.Kind != vec.Interval:
			equal[field.Place] = value
		}
	}
	t.Hint.FromTime, t.Hint.ToTime, t.Hint.FromOffset, t.Hint.ToOffset = times.from, times.to, offsets.from, offsets.to
	for place := 0; equal[place] != nil; place++ {
		t.Hint.Prefix = equal[place].AppendKey(t.Hint.Prefix, 0)
	}
}
