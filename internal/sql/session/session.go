// Package session has the operator Session. A session ends at its last event plus the gap,
// and a pause of exactly the gap continues it.
package session

import (
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/partition"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

type operator struct {
	*partition.Base
	gap     int64
	scratch func(*flow.Worker) *scratch
}

type scratch struct {
	rows, after []partition.Row
	spans, open []span
}

// A span is the times of a session's first and last events.
type span struct{ first, last int64 }

// New returns the operator of a Session.
func New(n *plan.Node, env *flow.Env, down flow.Sink) (flow.Operator, error) {
	return &operator{
		Base:    partition.New(n, []vec.Order{{Column: n.Window.Column}}, env, down),
		gap:     n.Window.Size,
		scratch: flow.PerWorker(env, func() *scratch { return &scratch{} }),
	}, nil
}

func (o *operator) Finish() error {
	switch {
	case !o.Env.Live():
		return o.EachKey(nil, o.giveAll)
	case o.Node.InOrder != nil:
		return o.finishInOrder()
	}
	return o.EachKey(nil, o.revise)
}

func (o *operator) giveAll(t *partition.Task, g partition.Group) error {
	for rows := g.Rows; len(rows) > 0; {
		s, n := o.firstSession(rows)
		if err := o.give(t, s, rows[:n], 1); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// firstSession returns the session that sorted rows start with, and how many are in it.
func (o *operator) firstSession(rows []partition.Row) (s span, n int) {
	s.first = partition.Time(rows[0].Value)
	s.last = s.first
	for n = 1; n < len(rows); n++ {
		t := partition.Time(rows[n].Value)
		if t-s.last > o.gap {
			break
		}
		s.last = t
	}
	return s, n
}

// end leaves room for the time at which the session is due.
func (o *operator) end(s span) int64 { return min(s.last, flow.Never-2-o.gap) + o.gap }

func (o *operator) give(t *partition.Task, s span, rows []partition.Row, sign int64) error {
	out, inputs, end := t.Out, len(t.Out.Columns)-2, o.end(s)
	for _, r := range rows {
		i := out.Row()
		partition.Read(out.Columns[:inputs], i, r.Value)
		out.Columns[inputs].Ints[i], out.Columns[inputs+1].Ints[i] = s.first, end
		if err := out.Add(t.Worker, sign*r.Weight); err != nil {
			return err
		}
	}
	return nil
}
