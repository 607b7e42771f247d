package aggregate

import (
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/vec"
)

// spread returns by how much a row's last window is later than the one that it comes with.
func (o *operator) spread() int64 {
	if o.panes == nil {
		return 0
	}
	return o.panes.Hop.Window.Size - o.panes.Hop.Window.Slide
}

// addToWindows gives the exchange the state in p.value for a group's window and for each that overlaps its end.
func (p *partial) addToWindows(w *flow.Worker, group string) error {
	if p.windowKey == nil {
		p.windowKey = vec.NewBatch(p.node.Types()[:len(p.node.Keys)])
		p.windowKey.Resize(1)
	}
	closes, slide, columns := p.node.Closes != nil, p.panes.Hop.Window.Slide, p.windowKey.Columns
	var due int64
	if closes {
		due, group = state.TimeAt(group), group[dueBytes:]
	}
	vec.ReadKey(columns, 0, group)
	for later := int64(0); later <= p.spread() && !w.Task.Stopped(); later += slide {
		if p.key = p.key[:0]; closes {
			p.key = state.AppendTime(p.key, due+later)
		}
		p.key = vec.AppendKey(p.key, columns, 0)
		for _, edge := range p.panes.Edges {
			columns[edge].Ints[0] += slide
		}
		if closes && isDue(due+later, p.env.Before) {
			continue
		}
		if err := p.states.Add(w.ID, p.key, p.value, 1); err != nil {
			return err
		}
	}
	return w.Task.Err
}
