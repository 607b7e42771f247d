// Package steptest takes one SQL operator through steps, to compare it with a model. A seed
// chooses its workers, its memory, the batches of its input and when it is restarted.
package steptest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// A Constructor makes the operator of a node.
type Constructor func(*plan.Node, *flow.Env, flow.Sink) (flow.Operator, error)

// A Rig runs one operator.
type Rig struct {
	*rand.Rand
	Env      *flow.Env
	Operator flow.Operator
	// Total is the sum of all that it has given, and Last is what it gave in the last step.
	Total Bag
	Last  []Row

	t     testing.TB
	node  *plan.Node
	build Constructor
	table *engine.State
	mu    sync.Mutex
}

// New returns a rig for a SELECT, or if live for a view.
func New(t testing.TB, seed int, n *plan.Node, build Constructor, live bool) *Rig {
	r := &Rig{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), Total: Bag{}, t: t, node: n, build: build}
	workers, memory, stateMemory := 1+seed%2*2, int64(64<<20), 64<<20
	if seed%3 == 0 {
		memory = 1 << 10
	}
	if seed%5 == 0 {
		stateMemory = 1 << 10
	}
	r.Env = &flow.Env{Step: flow.NewStep(workers), Workers: workers, Memory: spill.NewPool(memory)}
	r.Env.Batch = &engine.Batch{Ctx: t.Context(), Job: &engine.Job{Workers: workers}}
	r.Env.Batch.Job.Blame = func(_ *engine.Batch, _ string, err error) error { return err }
	r.Env.Before, r.Env.Now, r.Env.Settled = -flow.Never, -flow.Never, -flow.Never
	r.Env.Reject = func(_ *flow.Worker, _ *vec.Batch, _ int, _ []vec.Column, cause error) error { return cause }
	if live {
		store := &state.Scratch{}
		t.Cleanup(func() { r.check(store.Close()) })
		r.table = &engine.State{Table: state.NewBudget(store, stateMemory).NewTable("job", "operator")}
		r.Env.State = func(string) *engine.State { return r.table }
	}
	r.restart()
	return r
}

func (r *Rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *Rig) restart() {
	var err error
	r.Operator, err = r.build(r.node, r.Env, r.take)
	r.check(err)
	if r.table != nil {
		r.check(r.Operator.(flow.Timed).Load(r.t.Context()))
	}
}

func (r *Rig) take(_ *flow.Worker, b *vec.Batch) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range b.Len {
		row := Row{Weight: b.Weight(i)}
		for _, v := range b.Columns {
			row.Values = append(row.Values, valueAt(v, i))
		}
		if row.Weight < 0 && !r.node.Changes {
			return fmt.Errorf("it takes back %v", row)
		}
		r.Last = append(r.Last, row)
		r.Total.Add(row)
	}
	return nil
}

// Step gives the operator rows, and finishes with the watermark at now.
func (r *Rig) Step(rows []Row, now int64) {
	r.t.Helper()
	r.check(r.Try(rows, now))
	if !r.Env.Memory.Grow(r.Env.Memory.Limit()) {
		r.t.Fatal("memory is still counted after a step")
	}
	r.Env.Memory.Grow(-r.Env.Memory.Limit())
}

// Try is Step for one that may fail.
func (r *Rig) Try(rows []Row, now int64) error {
	if r.table != nil && r.IntN(4) == 0 {
		r.restart()
	}
	rows = slices.Clone(rows)
	r.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	batches, sink := slices.Collect(slices.Chunk(rows, 1+r.IntN(1+min(len(rows), vec.BatchRows-1)))), r.Operator.Input(0)
	r.Last, r.Env.Before = nil, r.Env.Now
	err := r.Env.Run(len(batches), func(w *flow.Worker, i int) error { return sink(w, Batch(r.node.Inputs[0].Types(), batches[i])) })
	if err != nil {
		return err
	}
	r.Env.Now, r.Env.Settled = now, now
	return r.Operator.Finish()
}

// Expect fails unless Total is the sum of the rows.
func (r *Rig) Expect(rows []Row) {
	r.t.Helper()
	want := Bag{}
	want.Add(rows...)
	if maps.Equal(r.Total, want) {
		return
	}
	for _, row := range slices.Sorted(maps.Keys(r.Total)) {
		if r.Total[row] != want[row] {
			r.t.Errorf("got %d of %s, want %d", r.Total[row], row, want[row])
		}
	}
	for _, row := range slices.Sorted(maps.Keys(want)) {
		if r.Total[row] == 0 {
			r.t.Errorf("got none of %s, want %d", row, want[row])
		}
	}
	r.t.FailNow()
}

// StateBytes returns the size of the operator's table.
func (r *Rig) StateBytes() (size int) {
	r.check(r.table.Scan(r.t.Context(), "", "\xff", func(key string, value []byte) (bool, error) {
		size += len(key) + len(value)
		return true, nil
	}))
	return size
}

// ExpectNoState fails if the operator stores anything, or waits for a time.
func (r *Rig) ExpectNoState() {
	r.t.Helper()
	if size, next := r.StateBytes(), r.Operator.(flow.Timed).Next(); size > 0 || next != flow.Never {
		r.t.Fatalf("%d bytes of state are left, and there is work at %d", size, next)
	}
}
