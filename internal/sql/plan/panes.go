package plan

import (
	"slices"

	"github.com/weir/weir/internal/sql/expr"
)

// Panes let an Aggregate fold each row of a Hop once, and not once for each window. The Hop gives
// only a row's first window, and the Aggregate counts each partial group in those that follow too.
// That changes neither rows nor state, so it is no part of a stored plan.
type Panes struct {
	Hop *Node
	// Edges are the places among the Aggregate's keys of window_start and window_end.
	Edges []int
}

// Panes returns those of a node, or nil if it is no Aggregate that can have any.
func (p *Plan) Panes(n *Node) *Panes {
	if n.Op != Aggregate || slices.ContainsFunc(n.Calls, n.keepsValues) {
		return nil
	}
	project, hop := n.Inputs[0], n.Inputs[0]
	if project.Op == Project {
		hop = project.Inputs[0]
	} else {
		project = pick(hop, upTo(len(hop.Columns)))
	}
	if hop.Op != Hop || hop.Window.Size%hop.Window.Slide != 0 {
		return nil
	}
	if count := consumers(p.Nodes); count[hop] > 1 || count[n.Inputs[0]] > 1 {
		return nil
	}
	panes := &Panes{Hop: hop}
	for place, e := range project.Exprs {
		if readsOnly(e, func(place int) bool { return place < len(hop.Columns)-2 }) {
			continue
		}
		if e.Op != expr.OpColumn || slices.ContainsFunc(n.Calls, func(c Call) bool { return slices.Contains(c.reads(), place) }) {
			return nil
		}
		for i, key := range n.Keys {
			if key == place {
				panes.Edges = append(panes.Edges, i)
			}
		}
	}
	if n.Closes != nil && !slices.ContainsFunc(panes.Edges, func(i int) bool { return n.Keys[i] == n.Closes.Column }) {
		return nil // it waits for the window of something else
	}
	return panes
}
