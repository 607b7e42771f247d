package plan

import (
	"slices"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

// A precedence holds for each pair of rows that match: the column early of one side is at
// most the column late of the other plus slack.
type precedence struct {
	side, early, late int
	slack             int64
}

// join lets a row expire once the watermark has passed all that could match it.
func (a *analysis) join(n *Node) bounds {
	n.Changes = n.Changes || n.Join != Inner && n.Join != Semi
	var used []precedence
	for _, p := range n.precedences() {
		b, found := a.bounds[n.Inputs[p.side]][p.early]
		if !found {
			continue
		}
		a.rely(b)
		own, other := &n.Sides[p.side], &n.Sides[1-p.side]
		if late := (Due{Column: p.early, After: b.after}); !slices.Contains(own.Late, late) {
			own.Late = append(own.Late, late)
		}
		expires := Due{Column: p.late, After: p.slack + b.after}
		if other.Expires == nil || other.Expires.Column == p.late && expires.After < other.Expires.After {
			other.Expires = &expires
		}
		used = append(used, p)
	}
	return a.joinBounds(n, used)
}

// joinBounds follow from this: a row is given when it comes, or when a match for it does.
func (a *analysis) joinBounds(n *Node, used []precedence) bounds {
	out := bounds{}
	for _, p := range used {
		side := 1 - p.side
		own, other := a.bounds[n.Inputs[side]][p.late], a.bounds[n.Inputs[p.side]][p.early]
		if !slices.Contains(n.Sides[side].Late, Due{Column: p.late, After: own.after}) || n.Join.pads(side) || side == 1 && !n.Join.Pairs() {
			continue
		}
		b, place := own.loosened(p.slack+other.after), side*len(n.Inputs[0].Columns)+p.late
		b.scans = addScans(own.scans, other.scans)
		if known, found := out[place]; !found || b.after < known.after {
			out[place] = b
		}
	}
	return out
}

func (n *Node) precedences() (all []precedence) {
	for i, left := range n.Keys {
		if n.Inputs[0].Columns[left].Type.Kind == vec.Timestamp {
			all = append(all, precedence{0, left, n.RightKeys[i], 0}, precedence{1, n.RightKeys[i], left, 0})
		}
	}
	for _, c := range expr.Conjuncts(n.Where) {
		if p, is := n.precedence(c); is {
			all = append(all, p)
		}
	}
	return all
}

func (n *Node) precedence(c *expr.Expr) (p precedence, is bool) {
	if c.Op == "=" || mirrored[c.Op] == "" {
		return p, false
	}
	op, lesser, greater := c.Op, c.Args[0], c.Args[1]
	if op[0] == '>' {
		op, lesser, greater = mirrored[op], greater, lesser
	}
	lesser, greater = asTimes(lesser, greater)
	early, earlyShift, isEarly := shifted(lesser)
	late, lateShift, isLate := shifted(greater)
	width := len(n.Inputs[0].Columns)
	if !isEarly || !isLate || (early < width) == (late < width) {
		return p, false
	}
	if p = (precedence{0, early, late - width, lateShift - earlyShift}); early >= width {
		p.side, p.early, p.late = 1, early-width, late
	}
	if op == "<" {
		p.slack--
	}
	return p, true
}

// asTimes turns a comparison of a - b with an interval into one of two times.
func asTimes(lesser, greater *expr.Expr) (_, _ *expr.Expr) {
	isDifference := func(e *expr.Expr) bool { return e.Op == "-" && e.Args[1].Type.Kind == vec.Timestamp }
	plus := func(t, length *expr.Expr) *expr.Expr {
		return &expr.Expr{Op: "+", Type: t.Type, Args: []*expr.Expr{t, length}}
	}
	switch {
	case isDifference(lesser):
		return lesser.Args[0], plus(lesser.Args[1], greater)
	case isDifference(greater):
		return plus(greater.Args[1], lesser), greater.Args[0]
	}
	return lesser, greater
}
