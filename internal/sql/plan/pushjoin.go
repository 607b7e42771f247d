package plan

import (
	"slices"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

// Pairs reports whether the join gives the columns of both sides.
func (k JoinKind) Pairs() bool { return k != Semi && k != Anti && k != Mark }

// Watches reports whether the join's rows depend on whether a row of a side has any match.
func (k JoinKind) Watches(side int) bool {
	return k == Full || k != Inner && (k == Right) == (side == 1)
}

// pads reports whether the join gives NULLs for the columns of a side.
func (k JoinKind) pads(side int) bool { return k.Pairs() && k.Watches(1-side) }

// onSide returns e as an expression over one input of a join, or nil if it reads others.
func (n *Node) onSide(side int, e *expr.Expr) *expr.Expr {
	start := side * len(n.Inputs[0].Columns)
	if !readsOnly(e, func(place int) bool { return place >= start && place < start+len(n.Inputs[side].Columns) }) {
		return nil
	}
	return e.Move(func(place int) int { return place - start })
}

// equality returns the two sides of a condition that can be a key, or nil.
func (n *Node) equality(c *expr.Expr) (left, right *expr.Expr) {
	if c.Op != "=" || isConstant(c.Args[0]) || isConstant(c.Args[1]) {
		return nil, nil
	}
	for first := range 2 {
		if left, right = n.onSide(0, c.Args[first]), n.onSide(1, c.Args[1-first]); left != nil && right != nil {
			return keyOf(left), keyOf(right)
		}
	}
	return nil, nil
}

func (p *pusher) intoJoin(n *Node, conditions []*expr.Expr) *Node {
	if n.Join != Inner {
		return p.intoBinaryJoin(n, conditions)
	}
	if p.placed[n] {
		n.Where = expr.And(conditions...)
		return p.intoBinaryJoin(n, nil)
	}
	joined, places := p.reorder(n, conditions)
	return pick(p.intoBinaryJoin(joined, nil), places)
}

// intoBinaryJoin has each input test what it can, before any pair is made. As in PostgreSQL, a
// condition on one input thus guards those on both, and none guards a condition on another.
func (p *pusher) intoBinaryJoin(n *Node, conditions []*expr.Expr) *Node {
	var (
		down [2][]*expr.Expr
		keys [2][]*expr.Expr
		on   []*expr.Expr
	)
	for _, c := range expr.Conjuncts(n.Where) {
		if left, right := n.equality(c); left != nil {
			keys[0], keys[1] = append(keys[0], n.guarded(0, left, on)), append(keys[1], n.guarded(1, right, on))
		} else if side, moved := n.placeCondition(c); moved != nil {
			down[side] = append(down[side], moved)
		} else {
			on = append(on, c)
		}
	}
	for side := range 2 {
		if !n.Join.pads(side) && (side == 0 || n.Join.Pairs()) {
			var moved []*expr.Expr
			moved, conditions = split(conditions, func(c *expr.Expr) *expr.Expr { return n.unfailing(n.onSide(side, c)) })
			down[side] = append(down[side], moved...)
		}
	}
	for side, input := range n.Inputs {
		n.Inputs[side] = p.push(input, down[side])
	}
	return filter(p.withKeys(n, keys, expr.And(on...)), conditions)
}

// guarded makes a key that can fail NULL where an earlier condition on its side rules a match out.
func (n *Node) guarded(side int, key *expr.Expr, earlier []*expr.Expr) *expr.Expr {
	if _, _, isTime := shifted(key); isTime || !key.CanFail() { // a time must keep its bound
		return key
	}
	var guards []*expr.Expr
	for _, c := range earlier {
		guards = append(guards, n.onSide(side, c))
	}
	if guard := expr.And(guards...); guard != nil {
		return &expr.Expr{Op: "case", Type: key.Type, Args: []*expr.Expr{guard, key, expr.Null(key.Type)}}
	}
	return key
}

// unfailing keeps a condition that can fail above a join that leaves rows out.
func (n *Node) unfailing(c *expr.Expr) *expr.Expr {
	if c != nil && (n.Join == Semi || n.Join == Anti) && c.CanFail() {
		return nil
	}
	return c
}

// placeCondition finds the input that a join's own condition can filter, if any.
func (n *Node) placeCondition(c *expr.Expr) (side int, moved *expr.Expr) {
	for side := range 2 {
		if moved = n.onSide(side, c); moved != nil && (!n.Join.Watches(side) || n.Join == Semi) {
			return side, moved
		}
	}
	return 0, nil
}

// withKeys has the inputs of a join compute its keys, and returns its columns without those.
func (p *pusher) withKeys(n *Node, keys [2][]*expr.Expr, on *expr.Expr) *Node {
	// A time among the keys may let the join drop its rows, which a DISTINCT would keep for good.
	timed := slices.ContainsFunc(keys[0], func(key *expr.Expr) bool { return key.Type.Kind == vec.Timestamp })
	needsOnlyKeys := p.live && !n.Join.Pairs() && on == nil && !timed
	if needsOnlyKeys && len(keys[0]) == 0 {
		always := []*expr.Expr{expr.Const("true", vec.Of(vec.Bool))}
		keys = [2][]*expr.Expr{always, always}
	}
	width, given := len(n.Inputs[0].Columns), n.Columns
	n.Inputs[0], n.Keys = extend(n.Inputs[0], keys[0])
	n.Inputs[1], n.RightKeys = extend(n.Inputs[1], keys[1])
	if needsOnlyKeys { // so that a row of the left meets one, however many there are
		right := pick(n.Inputs[1], n.RightKeys)
		n.RightKeys = upTo(len(n.RightKeys))
		n.Inputs[1] = &Node{Op: Aggregate, Inputs: []*Node{right}, Columns: right.Columns, Keys: n.RightKeys}
	}
	left := n.Inputs[0].Columns
	moved := func(place int) int {
		if place >= width {
			return place + len(left) - width
		}
		return place
	}
	if n.Where = nil; on != nil {
		n.Where = on.Move(moved)
	}
	if n.Join.Pairs() {
		n.Columns = slices.Concat(left, n.Inputs[1].Columns)
	} else {
		n.Columns = slices.Concat(left, given[width:])
	}
	out := pick(n, moveAll(upTo(len(given)), moved))
	out.Columns = given
	return out
}

func moveAll(places []int, to func(int) int) (moved []int) {
	for _, place := range places {
		moved = append(moved, to(place))
	}
	return moved
}
