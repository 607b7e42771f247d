// Package aggregate is the operator of GROUP BY and DISTINCT.
//
// Each worker folds its rows into partial states, which an exchange brings together by key.
// A view or a job then merges them with the stored states of just those groups.
//
// What needs the values themselves has them in sets: DISTINCT, and in a view or a job also
// percentile_cont, and min and max of rows that may be taken back. A set counts each value of
// each group, in an exchange and a table of its own, so that no group has to fit in memory.
// Sets are finished first, and a value that enters or leaves one is fed to the partial states.
//
// The two tables are laid out as follows, with integers and values as vec's keys:
//
//	group    the time at which it is due, in 8 bytes, if groups close; then its keys
//	groups   'g', group → 01, then the state of each slot that is stored
//	values   'v', the set's number, group, value → a count for each of the set's filters
//
// In a set that serves max, the bits of the value are flipped.
package aggregate

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/sql/aggregate/accum"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

const (
	prefixGroup = 'g'
	prefixValue = 'v'
	stateFormat = 1
	dueBytes    = 8
	// chunkKeys is how many keys a task reads from a table, or writes to it, at once.
	chunkKeys = 256
)

// ResultType returns the type that a call gives for arguments of those types, or refuses them.
func ResultType(call plan.Call, args []vec.Type) (vec.Type, error) {
	return accum.ResultType(call, args)
}

type operator struct {
	*layout
	node  *plan.Node
	panes *plan.Panes
	env   *flow.Env
	down  flow.Sink

	// These have one for each worker, made on first use.
	partials []*partial
	mergers  []*merger

	states, counts *spill.Exchange
	groups, values *engine.State // nil where not needed
	// next is when the first stored group is due, as of the end of the last step.
	next int64
}

// New returns the operator of an Aggregate. It is a flow.Timed.
func New(n *plan.Node, env *flow.Env, down flow.Sink) (flow.Operator, error) {
	return NewOverPanes(n, nil, env, down)
}

// NewOverPanes is New for a node with panes, unless those are nil.
func NewOverPanes(n *plan.Node, panes *plan.Panes, env *flow.Env, down flow.Sink) (flow.Operator, error) {
	l, err := newLayout(n, env.Live())
	if err != nil {
		return nil, err
	}
	o := &operator{
		layout: l, node: n, panes: panes, env: env, down: down, next: flow.Never,
		partials: make([]*partial, env.Workers), mergers: make([]*merger, env.Workers),
		states: spill.NewExchange(env.Memory, env.Workers), counts: spill.NewExchange(env.Memory, env.Workers),
	}
	if env.Live() {
		o.groups = env.State("groups")
		if len(l.sets) > 0 {
			o.values = env.State("values")
		}
	}
	return o, nil
}

// Load implements flow.Timed.
func (o *operator) Load(ctx context.Context) (err error) {
	if o.node.Closes != nil {
		o.next, err = o.groups.FirstTime(ctx, prefixGroup, -flow.Never)
	}
	return err
}

// Next implements flow.Timed.
func (o *operator) Next() int64 { return o.next }

func (o *operator) Input(int) flow.Sink {
	return func(w *flow.Worker, b *vec.Batch) error { return o.partialOf(w).add(w, b) }
}

func (o *operator) Finish() error {
	if len(o.sets) > 0 {
		if err := o.eachPartial((*partial).flushSets); err != nil {
			return err
		}
		if err := o.env.EachGroup(o.counts, func(w *flow.Worker, g *spill.Groups) error { return o.mergerOf(w).mergeCounts(w, g) }); err != nil {
			return err
		}
	}
	if len(o.node.Keys) == 0 && (o.env.First || !o.env.Live()) {
		if err := o.env.Run(1, func(w *flow.Worker, _ int) error { o.partialOf(w).group(""); return nil }); err != nil {
			return err
		}
	}
	if err := o.eachPartial((*partial).flush); err != nil {
		return err
	}
	if err := o.mergeStates(); err != nil || o.node.Closes == nil {
		return err
	}
	return o.closeStored()
}

// eachPartial runs a task for each partial that has groups.
func (o *operator) eachPartial(task func(*partial, *flow.Worker) error) error {
	var busy []*partial
	for _, p := range o.partials {
		if p != nil && p.keys.Len() > 0 {
			busy = append(busy, p)
		}
	}
	return o.env.Run(len(busy), func(w *flow.Worker, i int) error { return task(busy[i], w) })
}

func (o *operator) mergeStates() error {
	err := o.env.EachGroup(o.states, func(w *flow.Worker, g *spill.Groups) error {
		if err := o.mergerOf(w).mergeStates(w, g); err != nil {
			return mergeError{err}
		}
		return nil
	})
	if own, ok := errors.AsType[mergeError](err); ok {
		return own.error
	}
	if o.holdsValues && errors.Is(err, fault.ErrTooLarge) {
		return adviseSketch(err)
	}
	return err
}

// A mergeError tells what comes from merging, or from operators further on, from an error of the exchange.
type mergeError struct{ error }

func adviseSketch(err error) error {
	return fmt.Errorf("%w; percentile_cont holds every value, and approx_percentile does not", err)
}
