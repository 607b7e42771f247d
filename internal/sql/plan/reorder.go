package plan

import (
	"slices"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/expr"
)

// maxJoined bounds the inputs of a run of inner joins, as finding their order takes cubic time.
const maxJoined = 200

func checkJoins(nodes []*Node) error {
	joins := map[*Node]int{}
	for _, n := range nodes {
		if n.Op != Join || n.Join != Inner {
			continue
		}
		if joins[n] = 1 + joins[n.Inputs[0]] + joins[n.Inputs[1]]; joins[n] >= maxJoined {
			return fault.New(fault.ErrTooLarge, "a FROM joins over %d tables; join some of them in a WITH query", maxJoined)
		}
	}
	return nil
}

// A part is an input of a run of inner joins, with the place of its first column in their result.
type part struct {
	*Node
	start int
}

func (p part) has(place int) bool { return place >= p.start && place < p.start+len(p.Columns) }

// reorder joins the parts of a run of inner joins as they are written, but puts off one that
// has no equality with those before it. The last join has all conditions. Places says where
// the columns of n have gone.
func (p *pusher) reorder(n *Node, conditions []*expr.Expr) (joined *Node, places []int) {
	parts, on := p.flatten(n, 0)
	on = append(on, conditions...)
	places = slices.Repeat([]int{-1}, len(n.Columns))
	for width := 0; len(parts) > 0; {
		next := max(slices.IndexFunc(parts, func(next part) bool { return connects(on, places, next) }), 0)
		added := parts[next]
		parts = slices.Delete(parts, next, next+1)
		for i := range added.Columns {
			places[added.start+i] = width + i
		}
		if width += len(added.Columns); joined == nil {
			joined = added.Node
			continue
		}
		joined = &Node{Op: Join, Join: Inner, Inputs: []*Node{joined, added.Node}, Columns: slices.Concat(joined.Columns, added.Columns)}
		p.placed[joined] = true
	}
	for i, c := range on {
		on[i] = c.Move(func(place int) int { return places[place] })
	}
	joined.Where = expr.And(on...)
	return joined, places
}

func (p *pusher) flatten(n *Node, start int) (parts []part, on []*expr.Expr) {
	at := start
	for _, input := range n.Inputs {
		if input.Op == Join && input.Join == Inner && !p.isShared(input) {
			more, conditions := p.flatten(input, at)
			parts, on = append(parts, more...), append(on, conditions...)
		} else {
			parts = append(parts, part{input, at})
		}
		at += len(input.Columns)
	}
	for _, c := range expr.Conjuncts(n.Where) {
		on = append(on, c.Move(func(place int) int { return place + start }))
	}
	return parts, on
}

func connects(on []*expr.Expr, places []int, next part) bool {
	isPlaced := func(place int) bool { return places[place] >= 0 }
	return slices.ContainsFunc(on, func(c *expr.Expr) bool {
		if c.Op != "=" || isConstant(c.Args[0]) || isConstant(c.Args[1]) {
			return false
		}
		a, b := c.Args[0], c.Args[1]
		return readsOnly(a, isPlaced) && readsOnly(b, next.has) || readsOnly(b, isPlaced) && readsOnly(a, next.has)
	})
}
