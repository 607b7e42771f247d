// Package exec runs a plan: once for a SELECT, or as the graph of a view or a job.
package exec

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/aggregate"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/join"
	"github.com/weir/weir/internal/sql/order"
	"github.com/weir/weir/internal/sql/over"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/session"
	"github.com/weir/weir/internal/sql/vec"
)

// A circuit is the operators of a plan, each wired to those that take its rows.
type circuit struct {
	// down has where each node's rows go.
	down map[*plan.Node]flow.Sink
	// operators has those of the nodes that gather rows.
	operators map[*plan.Node]flow.Operator
	// inPanes has the hops that give only the first window of each row.
	inPanes map[*plan.Node]bool
}

func newCircuit(p *plan.Plan, envOf func(*plan.Node) *flow.Env, result flow.Sink) (*circuit, error) {
	c := &circuit{down: map[*plan.Node]flow.Sink{}, operators: map[*plan.Node]flow.Operator{}, inPanes: map[*plan.Node]bool{}}
	takers := map[*plan.Node][]flow.Sink{p.Root: {result}}
	for _, n := range slices.Backward(p.Nodes) {
		env := envOf(n)
		c.down[n] = limited(env, fanOut(takers[n]))
		input, err := c.add(p, n, env)
		if err != nil {
			return nil, err
		}
		for i, from := range n.Inputs {
			takers[from] = append(takers[from], input(i))
		}
	}
	return c, nil
}

// limited holds a query that shares a server to its turns and its memory. A batch may refer to one
// long text many times, and whoever takes it may copy each.
func limited(env *flow.Env, down flow.Sink) flow.Sink {
	if !env.Memory.Strict() {
		return down
	}
	return func(w *flow.Worker, b *vec.Batch) error {
		env.Memory.Pause(w.ID)
		if err := env.Memory.CheckWhole("the texts of a batch of rows", textBytes(b)); err != nil {
			return err
		}
		return down(w, b)
	}
}

func textBytes(b *vec.Batch) (bytes int64) {
	for _, v := range b.Columns {
		for i, text := range v.Texts {
			if !v.IsNull(i) {
				bytes += int64(len(text))
			}
		}
	}
	return bytes
}

func fanOut(sinks []flow.Sink) flow.Sink {
	if len(sinks) == 1 {
		return sinks[0]
	}
	return func(w *flow.Worker, b *vec.Batch) (err error) {
		for i := 0; err == nil && i < len(sinks); i++ {
			err = sinks[i](w, b)
		}
		return err
	}
}

// add makes a node's operator, and returns what takes the rows of each input.
func (c *circuit) add(p *plan.Plan, n *plan.Node, env *flow.Env) (input func(i int) flow.Sink, err error) {
	var (
		sink = c.down[n]
		op   flow.Operator
	)
	switch n.Op {
	case plan.Scan, plan.Values, plan.Union:
	case plan.Project:
		sink, err = project(n, env, sink)
	case plan.Filter:
		sink, err = filter(n, env, sink)
	case plan.Tumble, plan.Hop:
		sink = windows(n, env, sink, c.inPanes[n])
	case plan.Limit:
		op = newLimit(n, env, sink, p.Owns(n))
	case plan.Aggregate:
		panes := p.Panes(n)
		if op, err = aggregate.NewOverPanes(n, panes, env, sink); panes != nil {
			c.inPanes[panes.Hop] = true
		}
	case plan.Join:
		op, err = join.New(n, env, sink)
	case plan.Sort:
		op, err = order.NewSort(n, env, sink)
	case plan.Top:
		op, err = order.NewTop(n, env, sink)
	case plan.Over:
		op, err = over.New(n, env, sink)
	case plan.Session:
		op, err = session.New(n, env, sink)
	default:
		err = fault.New(fault.ErrNewerFormat, "the plan has the operator %q, which this weir lacks; upgrade it", n.Op)
	}
	if err != nil || op == nil {
		return func(int) flow.Sink { return sink }, err
	}
	c.operators[n] = op
	return op.Input, nil
}

// stateName is stored.
func stateName(n *plan.Node, place int) string { return fmt.Sprintf("%s-%d", n.Op, place) }
