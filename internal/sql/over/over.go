// Package over has the operator of window functions.
//
// A key's rows are numbered from 0 in their order, with a number for each unit of weight.
// The ends of a frame only move forward through them, so the time taken is linear. A view
// that goes by event time takes the same walk, and stores where it stands after each step.
package over

import (
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/partition"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

type operator struct {
	*partition.Base
	walks []*walk // by worker
	reach int64
}

// New returns the operator of an Over.
func New(n *plan.Node, env *flow.Env, down flow.Sink) (flow.Operator, error) {
	if err := check(n, env.Live()); err != nil {
		return nil, err
	}
	o := &operator{Base: partition.New(n, n.Order, env, down)}
	for range env.Workers {
		w, err := newWalk(o.Base)
		if err != nil {
			return nil, err
		}
		o.walks = append(o.walks, w)
	}
	var err error
	if n.InOrder != nil {
		o.reach, err = reach(n.Calls)
	}
	return o, err
}

func (o *operator) Finish() error {
	switch {
	case o.Node.InOrder != nil:
		return o.finishInOrder()
	case o.Node.Closes != nil:
		return o.EachClosed(o.giveAll)
	}
	return o.EachKey(nil, o.giveAll)
}

func (o *operator) giveAll(t *partition.Task, g partition.Group) error {
	w := o.walks[t.Worker.ID]
	w.reset()
	return w.give(t, g.Rows)
}

// A walk is one worker's way through the rows of a key.
type walk struct {
	node   *plan.Node
	env    *flow.Env
	log    log
	frames []*frame
	others []*other
	entry  []byte
	spot
}

// A spot is the row in hand.
type spot struct {
	row int64
	// Its peers are in [peersFrom, peersTo).
	peersFrom, peersTo int64
	denseRank          int64
	// known is the end of the rows that a frame may look at.
	known   int64
	columns []*vec.Vector
	i       int
}

// An other is a call without a frame.
type other struct {
	plan.Call
	out    int
	cursor cursor
}

func newWalk(base *partition.Base) (*walk, error) {
	n := base.Node
	w := &walk{node: n, env: base.Env}
	w.log.init(base)
	for i, call := range n.Calls {
		out := len(n.Inputs[0].Columns) + i
		if call.Frame == nil {
			w.others = append(w.others, &other{Call: call, out: out, cursor: w.log.newCursor()})
			continue
		}
		f, err := w.frameOf(call.Frame)
		if err != nil {
			return nil, err
		}
		a, err := newAggregate(n, call, out)
		if err != nil {
			return nil, err
		}
		f.aggregates = append(f.aggregates, a)
	}
	return w, nil
}

func (w *walk) reset() {
	w.log.reset()
	w.denseRank = 0
	for _, f := range w.frames {
		f.reset()
	}
}

// give goes on through more rows. None of them is a peer of an earlier one.
func (w *walk) give(t *partition.Task, rows []partition.Row) error {
	if err := w.log.add(rows); err != nil {
		return err
	}
	w.columns, w.peersTo, w.known = w.log.fresh.Columns, w.log.base, w.log.end()
	for len(rows) > 0 {
		w.peersFrom = w.peersTo
		w.denseRank++
		for order := partition.Order(rows[0].Value); len(rows) > 0 && partition.Order(rows[0].Value) == order; rows = rows[1:] {
			w.peersTo += rows[0].Weight
		}
		if w.node.InOrder != nil {
			w.known = w.peersTo
		}
		for w.row = w.peersFrom; w.row < w.peersTo; w.row++ {
			if err := w.giveRow(t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walk) giveRow(t *partition.Task) error {
	w.i = int(w.row - w.log.base)
	out, at := t.Out.Columns, t.Out.Row()
	for _, f := range w.frames {
		if err := f.move(&w.spot); err != nil {
			return err
		}
	}
	for _, f := range w.frames {
		for _, a := range f.aggregates {
			if err := a.result(out[a.out], at); err != nil {
				return w.env.Reject(t.Worker, w.log.fresh, w.i, w.node.Inputs[0].Columns, err)
			}
		}
	}
	for _, c := range w.others {
		if err := c.result(&w.spot, out[c.out], at); err != nil {
			return err
		}
	}
	for c, v := range w.columns {
		out[c].Set(at, v, w.i)
	}
	return t.Out.Add(t.Worker, 1)
}

func (c *other) result(s *spot, out *vec.Vector, at int) error {
	switch c.Func {
	case rowNumber:
		out.Ints[at] = s.row + 1
	case rank:
		out.Ints[at] = s.peersFrom + 1
	case denseRank:
		out.Ints[at] = s.denseRank
	case lag:
		return c.fetch(s, s.row-c.Offset, out, at)
	default:
		return c.fetch(s, s.row+min(c.Offset, s.known), out, at)
	}
	return nil
}

func (c *other) fetch(s *spot, row int64, out *vec.Vector, at int) error {
	switch {
	case row >= 0 && row < s.known:
		columns, i, err := c.cursor.at(row)
		if err != nil {
			return err
		}
		out.Set(at, columns[c.Args[0]], i)
	case len(c.Args) > 1:
		out.Set(at, s.columns[c.Args[1]], s.i)
	default:
		out.SetNull(at)
	}
	return nil
}
