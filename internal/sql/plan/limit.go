package plan

import "github.com/weir/weir/internal/base/fault"

// A limiter gives a Sort the Limit above it, and drops those whose order nothing sees.
type limiter struct {
	rewriter
	live bool
}

func (l *limiter) place(n *Node, ordered bool) (_ *Node, err error) {
	if !l.isShared(n) {
		return l.rewrite(n, ordered)
	}
	if l.done[n] == nil {
		l.done[n], err = l.rewrite(n, !l.live)
	}
	return l.done[n], err
}

func (l *limiter) rewrite(n *Node, ordered bool) (_ *Node, err error) {
	switch {
	case n.Op == Fence:
		return n, nil
	case n.Op == Limit:
		return l.rewriteLimit(n, ordered)
	case n.Op == Sort && n.Limit == nil && !ordered:
		return l.place(n.Inputs[0], false)
	case n.Op == Sort && l.live:
		n.Op, n.Rank = Top, "row_number"
	}
	for i, input := range n.Inputs {
		if n.Inputs[i], err = l.place(input, ordered && (n.Op == Project || n.Op == Filter)); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func (l *limiter) rewriteLimit(n *Node, ordered bool) (_ *Node, err error) {
	if n.Limit == nil && n.Offset == 0 {
		return l.place(n.Inputs[0], ordered)
	}
	below := n.Inputs[0]
	for below.Op == Project && !l.isShared(below) {
		below = below.Inputs[0]
	}
	switch {
	case n.Limit != nil && below.Op == Sort && !l.isShared(below):
		below.Limit, below.Offset = n.Limit, n.Offset
		return l.place(n.Inputs[0], ordered)
	case l.live && n.Limit == nil:
		return nil, fault.New(fault.ErrInvalid, "OFFSET without LIMIT is not supported in a view or a job; add a LIMIT")
	case l.live:
		return nil, fault.New(fault.ErrInvalid, "LIMIT in a view or a job needs an ORDER BY at the same level, to say which rows to keep")
	case below != n.Inputs[0] && n.Inputs[0].projectsFailing(): // so that only a row that is kept can fail
		project := n.Inputs[0]
		limit := *n
		limit.Inputs, limit.Columns = project.Inputs, project.Inputs[0].Columns
		project.Inputs = []*Node{&limit}
		return l.place(project, ordered)
	}
	if n.Inputs[0], err = l.place(n.Inputs[0], true); err != nil {
		return nil, err
	}
	// Any rows would do. Where it costs little, they are the same ones each time.
	if source := n.Inputs[0].source(); n.Limit != nil && source.Sequence() == Unordered && source.Gathers() && source.Op != Join {
		n.Op = Sort
	}
	return n, nil
}
