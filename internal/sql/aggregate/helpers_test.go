package aggregate_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/aggregate"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

const null = "NULL"

// A rig runs one operator, and sums up the rows that it gives.
type rig struct {
	t      testing.TB
	node   *plan.Node
	env    *flow.Env
	op     flow.Operator
	down   flow.Sink
	tables map[string]*engine.State

	mu          sync.Mutex
	held, given map[string]int64 // by all steps, and by the last
	rowsGiven   int
}

type setup struct {
	live    bool
	workers int
	memory  int
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func nodeOf(t testing.TB, input []vec.Kind, keys []int, calls ...plan.Call) *plan.Node {
	in := &plan.Node{}
	for _, kind := range input {
		in.Columns = append(in.Columns, vec.Column{Type: vec.Of(kind)})
	}
	n := &plan.Node{Op: plan.Aggregate, Inputs: []*plan.Node{in}, Keys: keys, Calls: calls}
	for _, key := range keys {
		n.Columns = append(n.Columns, in.Columns[key])
	}
	for _, call := range calls {
		var args []vec.Type
		for _, arg := range call.Args {
			args = append(args, in.Columns[arg].Type)
		}
		result, err := aggregate.ResultType(call, args)
		check(t, err)
		n.Columns = append(n.Columns, vec.Column{Type: result})
	}
	return n
}

func newRig(t testing.TB, n *plan.Node, s setup) *rig {
	r := &rig{t: t, node: n, held: map[string]int64{}, tables: map[string]*engine.State{}}
	r.down = r.take
	r.env = &flow.Env{Step: flow.NewStep(s.workers), Workers: s.workers, Memory: spill.NewPool(int64(s.memory))}
	r.env.First, r.env.Before, r.env.Now = true, -flow.Never, -flow.Never
	job := &engine.Job{Workers: s.workers, Blame: func(_ *engine.Batch, _ string, err error) error { return err }}
	r.env.Batch = &engine.Batch{Ctx: context.Background(), Job: job}
	t.Cleanup(r.env.Memory.Close)
	if s.live {
		scratch := &state.Scratch{}
		t.Cleanup(func() { check(t, scratch.Close()) })
		budget := state.NewBudget(scratch, s.memory)
		r.env.State = func(name string) *engine.State {
			if r.tables[name] == nil {
				r.tables[name] = &engine.State{Table: budget.NewTable("job", name)}
			}
			return r.tables[name]
		}
	}
	r.restart()
	return r
}

// restart replaces the operator, and keeps its tables.
func (r *rig) restart() {
	var err error
	r.op, err = aggregate.New(r.node, r.env, func(w *flow.Worker, b *vec.Batch) error { return r.down(w, b) })
	check(r.t, err)
	check(r.t, r.op.(flow.Timed).Load(context.Background()))
	for _, table := range r.tables {
		check(r.t, table.Warm(context.Background()))
	}
}

func (r *rig) take(_ *flow.Worker, b *vec.Batch) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range b.Len {
		cells := make([]string, len(b.Columns))
		for c, v := range b.Columns {
			if cells[c] = null; !v.IsNull(i) {
				cells[c] = string(vec.AppendText(nil, v, i))
			}
		}
		addTo(r.held, strings.Join(cells, "|"), b.Weight(i))
		addTo(r.given, strings.Join(cells, "|"), b.Weight(i))
	}
	r.rowsGiven += b.Len
	return nil
}

func addTo(rows map[string]int64, row string, weight int64) {
	if rows[row] += weight; rows[row] == 0 {
		delete(rows, row)
	}
}

func (r *rig) step(batches ...*vec.Batch) error {
	r.given, r.rowsGiven = map[string]int64{}, 0
	input := r.op.Input(0)
	err := r.env.Run(len(batches), func(w *flow.Worker, i int) error { return input(w, batches[i]) })
	if err == nil {
		err = r.op.Finish()
	}
	r.env.First, r.env.Before = false, r.env.Now
	return err
}

// A change is a row, as texts between bars, with its weight.
type change struct {
	row    string
	weight int64
}

func (r *rig) batch(changes ...change) *vec.Batch {
	b := vec.NewBatch(r.node.Inputs[0].Types())
	b.Resize(len(changes))
	for i, c := range changes {
		b.SetWeight(i, c.weight)
		for column, cell := range strings.Split(c.row, "|") {
			if v := b.Columns[column]; cell != null {
				check(r.t, vec.Parse(v, i, cell))
			} else if v.SetNull(i); v.Type.Kind == vec.Bool {
				v.Ints[i] = 1 // a NULL may have any value
			}
		}
	}
	return b
}

func (r *rig) storedKeys() (n int) {
	for _, table := range r.tables {
		check(r.t, table.Scan(context.Background(), "a", "z", func(string, []byte) (bool, error) { n++; return true, nil }))
	}
	return n
}
