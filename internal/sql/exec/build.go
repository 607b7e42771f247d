package exec

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/scan"
	"github.com/weir/weir/internal/sql/vec"
)

// BuildOptions say where the changes of a plan's result go.
type BuildOptions struct {
	Funcs expr.Funcs
	// Misfits may be nil.
	Misfits *scan.Misfits
	// Output names the output. Without a Sink, the job can only be replayed.
	Output string
	Sink   dstream.Sink[[]byte]
	// View keeps the result in the job's state, in place of an output.
	View bool
	// Take, in a replay, gets the net changes of each batch in place of their lines.
	Take func(*vec.Batch) error
	// MaxSpill is as in SelectOptions, for the rows of each step. It does not bound the job's state.
	MaxSpill int64
}

// A builder lays a plan out on the engine's graph. In each batch the scans push their rows, the
// watermark moves, and then each operator that gathers rows finishes, inputs first.
type builder struct {
	BuildOptions
	*circuit
	graph *engine.Graph
	plan  *plan.Plan
	env   *flow.Env
	// nodes has the node of the graph that last touches the rows of each of the plan's.
	nodes   map[*plan.Node][]*engine.Node
	own     map[*plan.Node]*engine.Node
	clock   *clock
	cold    []*engine.State // until the first record
	rejects rejects
}

// Build adds the operators of a plan from plan.ForStream. A fault in it fails the graph.
func Build(g *engine.Graph, p *plan.Plan, options BuildOptions) {
	// The job's tables have its budget, and the rows of a step half as much again.
	env := flow.NewEnv(g.Job.Workers, int64(g.Job.Memory/2), options.MaxSpill, options.Funcs)
	env.Before, env.Now, env.Settled = -flow.Never, -flow.Never, -flow.Never
	b := &builder{BuildOptions: options, graph: g, plan: p, env: env, nodes: map[*plan.Node][]*engine.Node{}, own: map[*plan.Node]*engine.Node{}}
	b.rejects.memory = env.Memory
	b.clock, env.Reject = &clock{step: env.Step, plan: p}, b.rejects.add

	inputs, misfits := []*engine.Node(nil), newTally(p, options.Misfits)
	for place, n := range p.Nodes {
		if n.Op == plan.Scan {
			inputs = append(inputs, b.addScan(n, place, misfits))
		}
	}
	start := b.addStart(inputs)
	mark := b.clock.addMark()
	for place, n := range p.Nodes {
		b.addNode(n, place, start, mark)
	}
	result := b.addResult(b.nodes[p.Root])
	var err error
	if b.circuit, err = newCircuit(p, b.envOf, result); err != nil {
		inputs[0].Check(err)
		return
	}
	for _, n := range p.Nodes {
		if timed, is := b.operators[n].(flow.Timed); is {
			b.clock.timed = append(b.clock.timed, timed)
		}
	}
}

func (b *builder) envOf(n *plan.Node) *flow.Env {
	env := *b.env
	env.State = func(name string) *engine.State {
		table := b.own[n].SavePart(name, jobs.Operator{Kind: fmt.Sprintf("SQL %s, %s", n.Op, name)})
		b.cold = append(b.cold, table)
		return table
	}
	return &env
}

// An operator is an engine.Operator made of functions, of which any but step may be nil.
type operator struct {
	load    func(context.Context) error
	step    func(*engine.Batch) error
	pending func() engine.Pending
}

func (o operator) Load(ctx context.Context) error {
	if o.load == nil {
		return nil
	}
	return o.load(ctx)
}

func (o operator) Step(b *engine.Batch) error { return o.step(b) }

func (o operator) Pending() engine.Pending {
	if o.pending == nil {
		return engine.Pending{}
	}
	return o.pending()
}

// stepping returns a step that does work in the batch, and leaves no file behind if that fails.
func (b *builder) stepping(work func() error) func(*engine.Batch) error {
	return func(batch *engine.Batch) error {
		b.env.Batch = batch
		err := work()
		if err != nil {
			b.env.Memory.Close()
		}
		return err
	}
}

func (b *builder) addScan(n *plan.Node, place int, misfits *tally) *engine.Node {
	node := b.graph.AddInput(n.Table.Stream)
	b.nodes[n] = []*engine.Node{node}
	r, err := newReader(n, b.env, misfits)
	node.Check(err)
	watch := b.clock.addInput(n, place, node, b.env, func(w *flow.Worker, rows *vec.Batch) error { return b.down[n](w, rows) })
	node.Operator = operator{step: b.stepping(func() error {
		for _, in := range node.Inputs() {
			if err := b.warm(); err != nil {
				return err
			}
			err := b.env.Run(len(in.Current), func(w *flow.Worker, i int) error {
				fetch := func(spare backend.Records) (backend.Records, error) {
					return in.Recycle(b.env.Context(), in.Current[i], spare)
				}
				return r.read(w, fetch, in.Current[i].Time, watch(w))
			})
			if err != nil {
				return err
			}
		}
		return nil
	})}
	return node
}

// warm has the tables kept in memory, as far as they fit. A run that gets no record has no need to.
func (b *builder) warm() (err error) {
	for ; err == nil && len(b.cold) > 0; b.cold = b.cold[1:] {
		err = b.cold[0].Warm(b.env.Context())
	}
	return err
}

// addStart adds what tells the first batch, and has that run without input, if the plan has
// rows of its own: constants, or the totals of nothing.
func (b *builder) addStart(inputs []*engine.Node) *engine.Node {
	hasOwnRows := func(n *plan.Node) bool { return n.Op == plan.Values || n.Op == plan.Aggregate && len(n.Keys) == 0 }
	if !slices.ContainsFunc(b.plan.Nodes, hasOwnRows) {
		return nil
	}
	node, started := engine.NewNode("Start", inputs...), false
	saved := node.Save("start", jobs.Operator{Kind: "SQL start"})
	node.Operator = operator{
		load: func(ctx context.Context) (err error) {
			started, err = saved.HasAny(ctx, string(state.PrefixFlag), string(state.PrefixFlag+1))
			return err
		},
		pending: func() engine.Pending { return engine.Pending{EveryBatch: !started} },
		step: b.stepping(func() (err error) {
			if b.env.First, started = !started, true; !b.env.First {
				return nil
			}
			saved.Set(string(state.PrefixFlag), state.Present)
			for _, n := range b.plan.Nodes {
				if err == nil && n.Op == plan.Values {
					err = giveValues(n, b.env, b.down[n])
				}
			}
			return err
		}),
	}
	return node
}

// addNode gives a node of the plan one in the graph, if it gathers rows.
func (b *builder) addNode(n *plan.Node, place int, start, mark *engine.Node) {
	parents := b.nodes[n]
	add := func(more ...*engine.Node) {
		for _, node := range more {
			if !slices.Contains(parents, node) {
				parents = append(parents, node)
			}
		}
	}
	for _, input := range n.Inputs {
		add(b.nodes[input]...)
	}
	if n.Op == plan.Values || n.Op == plan.Aggregate && len(n.Keys) == 0 {
		add(start)
	}
	if n.Closes != nil || n.InOrder != nil || n.Sides[0].Late != nil || n.Sides[1].Late != nil {
		add(mark)
	}
	if b.nodes[n] = parents; !n.Gathers() {
		return
	}
	node := engine.NewNode(string(n.Op), parents...)
	node.Save(stateName(n, place), jobs.Operator{Kind: "SQL " + string(n.Op)})
	node.Label = fmt.Sprintf("%.120s", n.Describe())
	node.Operator = operator{
		step: b.stepping(func() error { return b.operators[n].Finish() }),
		load: func(ctx context.Context) error {
			if timed, is := b.operators[n].(flow.Timed); is {
				return timed.Load(ctx)
			}
			return nil
		},
	}
	b.own[n], b.nodes[n] = node, []*engine.Node{node}
}

// endStep follows the steps of all operators.
func (b *builder) endStep() error {
	b.clock.end()
	return b.rejects.post(b.env)
}
