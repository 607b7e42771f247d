package plan

import (
	"math"
	"slices"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

// maxPushed bounds the size to which a condition grows on its way through projections.
const maxPushed = 256

// A pusher moves conditions towards the scans, and finds join keys and top-N among them.
type pusher struct {
	rewriter
	live bool
	// placed has the joins that reorder has made.
	placed map[*Node]bool
}

// push returns the rows of n that meet conditions.
func (p *pusher) push(n *Node, conditions []*expr.Expr) *Node {
	if !p.isShared(n) {
		return p.into(n, conditions)
	}
	if p.done[n] == nil {
		own := *n // which may gain columns, while those who have yet to come count the old ones
		own.Inputs = slices.Clone(n.Inputs)
		p.done[n] = p.into(&own, nil)
	}
	return filter(p.done[n], conditions)
}

func (p *pusher) into(n *Node, conditions []*expr.Expr) *Node {
	var down, stay []*expr.Expr
	switch n.Op {
	case Scan, Values, Fence:
		return filter(n, conditions)
	case Filter:
		return p.push(n.Inputs[0], append(expr.Conjuncts(n.Where), conditions...))
	case Join:
		return p.intoJoin(n, conditions)
	case Union, Sort:
		down = conditions
	case Project:
		down, stay = split(conditions, n.throughProject)
	case Aggregate:
		down, stay = split(conditions, n.throughAggregate)
	case Tumble, Hop:
		down, stay = split(conditions, reading(func(place int) bool { return place < len(n.Inputs[0].Columns) }))
	case Session, Over:
		down, stay = split(conditions, reading(func(place int) bool { return slices.Contains(n.Keys, place) }))
		stay = n.becomeTop(stay)
	default:
		stay = conditions
	}
	for i, input := range n.Inputs {
		n.Inputs[i] = p.push(input, down)
	}
	return filter(n, stay)
}

// split moves the conditions that through does not answer with nil. One that can fail
// stays behind an earlier one, which may be its guard.
func split(conditions []*expr.Expr, through func(*expr.Expr) *expr.Expr) (down, stay []*expr.Expr) {
	for _, c := range conditions {
		if moved := through(c); moved != nil && (len(stay) == 0 || !c.CanFail()) {
			down = append(down, moved)
		} else {
			stay = append(stay, c)
		}
	}
	return down, stay
}

// reading lets the conditions through that read only some columns.
func reading(test func(place int) bool) func(*expr.Expr) *expr.Expr {
	return func(c *expr.Expr) *expr.Expr {
		if readsOnly(c, test) {
			return c
		}
		return nil
	}
}

// throughProject computes a column twice only if that spares more than a scan, or may spare an error.
func (n *Node) throughProject(c *expr.Expr) *expr.Expr {
	grown := 0
	c.EachColumn(func(place int) { grown += n.Exprs[place].Size() - 1 })
	if grown > 0 && (c.Size()+grown > maxPushed || n.source().Op == Scan && !n.projectsFailing()) {
		return nil
	}
	return c.Substitute(func(column *expr.Expr) *expr.Expr { return n.Exprs[column.Column] })
}

// projectsFailing reports whether the projections and filters that end in n compute a column that can fail.
func (n *Node) projectsFailing() bool {
	for ; n.Op == Project || n.Op == Filter; n = n.Inputs[0] {
		if slices.ContainsFunc(n.Exprs, (*expr.Expr).CanFail) {
			return true
		}
	}
	return false
}

func (n *Node) throughAggregate(c *expr.Expr) *expr.Expr {
	if len(n.Keys) == 0 || !readsOnly(c, func(place int) bool { return place < len(n.Keys) }) {
		return nil
	}
	return c.Move(func(place int) int { return n.Keys[place] })
}

// becomeTop turns an Over of one rank into a Top, if conditions bound that. It returns the others.
func (n *Node) becomeTop(conditions []*expr.Expr) (rest []*expr.Expr) {
	if n.Op != Over || len(n.Calls) != 1 || !IsRank(n.Calls[0].Func) {
		return conditions
	}
	var ranks span
	for _, c := range conditions {
		place, op, value := comparison(c)
		if value == nil || place != len(n.Columns)-1 || value.Type.Kind != vec.Int {
			rest = append(rest, c)
		} else {
			ranks.narrow(op, value.Ints[0])
		}
	}
	if ranks.to == nil {
		return conditions
	}
	if ranks.from != nil {
		n.Offset = max(*ranks.from, 1) - 1
	}
	n.Op, n.Rank, n.Calls, n.Limit = Top, n.Calls[0].Func, nil, new(max(*ranks.to, n.Offset)-n.Offset)
	return rest
}

// IsRank reports whether a window function is one that a Top can have.
func IsRank(function string) bool {
	return function == "row_number" || function == "rank" || function == "dense_rank"
}

// A span is the integers between two that it includes, where they are not nil.
type span struct{ from, to *int64 }

func (s *span) narrow(op string, x int64) {
	switch op {
	case "<":
		x = max(x, math.MinInt64+1) - 1
	case ">":
		x = min(x, math.MaxInt64-1) + 1
	}
	if op[0] != '>' && (s.to == nil || x < *s.to) {
		s.to = new(x)
	}
	if op[0] != '<' && (s.from == nil || x > *s.from) {
		s.from = new(x)
	}
}
