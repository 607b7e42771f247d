package plan

import (
	"slices"

	"github.com/weir/weir/internal/sql/expr"
)

// Restrictions returns plans of one column, none of which reads a table. A row of n adds nothing to the
// result unless its value at a place is among the rows of each. candidates has every value that may be there.
func (p *Plan) Restrictions(n *Node, place int, candidates *Node) (plans []*Plan) {
	add := func(root *Node) { plans = append(plans, &Plan{Root: root, Nodes: list(root)}) }
	// known has, for each column of n, an expression over the candidates or nil.
	known := make([]*expr.Expr, len(n.Columns))
	known[place] = candidates.column(0)
	for count := consumers(p.Nodes); count[n] == 1; {
		above := p.Nodes[slices.IndexFunc(p.Nodes, func(other *Node) bool { return slices.Contains(other.Inputs, n) })]
		switch above.Op {
		case Filter:
			for _, c := range required(above.Where) {
				if c = translate(c, known); c != nil {
					add(filter(candidates, []*expr.Expr{c}))
				}
			}
		case Project:
			known = translateTrivial(above.Exprs, known)
		case Join:
			if partners := above.partners(n, known); partners != nil {
				add(partners)
			}
			known = above.knownAfterJoin(n, known)
		default:
			return plans
		}
		if known == nil {
			break
		}
		n = above
	}
	return plans
}

// required is Conjuncts that also looks into a CASE whose choice is constant.
func required(condition *expr.Expr) (all []*expr.Expr) {
	for _, c := range expr.Conjuncts(condition) {
		switch {
		case c.Op != "case" || len(c.Args) != 3 || c.Args[0].Op != expr.OpConst:
			all = append(all, c)
		case constant(c.Args[0]) != nil && constant(c.Args[0]).IsTrue(0):
			all = append(all, required(c.Args[1])...)
		default:
			all = append(all, required(c.Args[2])...)
		}
	}
	return all
}

// translate returns nil for an expression that reads a column which is not known.
func translate(e *expr.Expr, known []*expr.Expr) *expr.Expr {
	if !readsOnly(e, func(place int) bool { return known[place] != nil }) {
		return nil
	}
	return e.Substitute(func(column *expr.Expr) *expr.Expr { return known[column.Column] })
}

func translateTrivial(es, known []*expr.Expr) []*expr.Expr {
	translated := make([]*expr.Expr, len(es))
	for i, e := range es {
		if isTrivial(e) {
			translated[i] = translate(e, known)
		}
	}
	return translated
}

// partners returns the keys that the other input of a join has for the candidates, if a row of
// this input counts only with a match, and the other reads no table. Otherwise it returns nil.
func (n *Node) partners(input *Node, known []*expr.Expr) *Node {
	own, others, other := n.Keys, n.RightKeys, n.Inputs[1]
	needsMatch := n.Join == Inner || n.Join == Semi || n.Join == Right
	if input == other {
		own, others, other = others, own, n.Inputs[0]
		needsMatch = n.Join != Right && n.Join != Full
	}
	i := slices.IndexFunc(own, func(place int) bool { return known[place] != nil && known[place].Op == expr.OpColumn })
	if !needsMatch || i < 0 || slices.ContainsFunc(list(other), func(below *Node) bool { return below.Op == Scan }) {
		return nil
	}
	return pick(other, others[i:i+1])
}

// knownAfterJoin returns nil where the loss of a row of the input could add a row to the join.
func (n *Node) knownAfterJoin(input *Node, known []*expr.Expr) []*expr.Expr {
	after := make([]*expr.Expr, len(n.Columns))
	switch isLeft := input == n.Inputs[0]; {
	case isLeft && n.Join != Right && n.Join != Full:
		copy(after, known)
	case !isLeft && (n.Join == Inner || n.Join == Right):
		copy(after[len(n.Inputs[0].Columns):], known)
	default:
		return nil
	}
	return after
}
