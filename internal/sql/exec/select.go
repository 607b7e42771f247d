package exec

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/join"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/scan"
	"github.com/weir/weir/internal/sql/vec"
)

// DefaultMemory is the budget of a SELECT.
const DefaultMemory = 256 << 20

// SelectOptions say what a SELECT reads, and with what.
type SelectOptions struct {
	Backend backend.Backend
	// Streams are as of the moment that is read. One that is not there has no records.
	Streams map[string]backend.Stream
	// Through, unless 0, is the time of the last block to read, in milliseconds.
	Through int64
	// Workers is GOMAXPROCS by default, and Memory DefaultMemory.
	Workers int
	Memory  int64
	// MaxSpill, unless 0, is the most bytes that it has on disk, and marks a query that shares
	// a server. Such a one keeps strictly to its memory, and leaves a core to others.
	MaxSpill int64
	Funcs    expr.Funcs
	// Misfits may be nil.
	Misfits *scan.Misfits
	// View reads the rows of a view.
	View func(ctx context.Context, t *plan.Table, emit func(*vec.Batch) error) error
}

// Select gives take the rows of a plan, in one call at a time and without weights.
func Select(ctx context.Context, p *plan.Plan, options SelectOptions, take func(*vec.Batch) error) (err error) {
	workers := cmp.Or(options.Workers, runtime.GOMAXPROCS(0))
	env := flow.NewEnv(workers, cmp.Or(options.Memory, DefaultMemory), options.MaxSpill, options.Funcs)
	defer env.Memory.Close()
	env.First, env.Before, env.Now, env.Settled = true, -flow.Never, flow.Never, flow.Never
	env.Batch = &engine.Batch{Ctx: ctx, Job: &engine.Job{Workers: workers, Blame: func(_ *engine.Batch, _ string, err error) error { return err }}}
	env.Reject = func(_ *flow.Worker, _ *vec.Batch, _ int, _ []vec.Column, cause error) error { return cause }

	s := &selection{SelectOptions: options, env: env, done: map[*plan.Node]bool{}, misfits: newTally(p, options.Misfits)}
	result := newAnswer(p, env, take)
	if s.circuit, err = newCircuit(p, func(*plan.Node) *flow.Env { return env }, result.sink()); err != nil {
		return err
	}
	return engine.Protect(func() error {
		if err := s.run(p.Root); err != nil {
			return err
		}
		return result.release()
	})
}

// A selection is a SELECT under way.
type selection struct {
	SelectOptions
	*circuit
	env     *flow.Env
	misfits *tally
	done    map[*plan.Node]bool
}

// run has a node give all its rows.
func (s *selection) run(n *plan.Node) error {
	if s.done[n] {
		return nil
	}
	s.done[n] = true
	switch n.Op {
	case plan.Scan:
		return s.scan(n)
	case plan.Values:
		return giveValues(n, s.env, s.down[n])
	}
	if err := s.runInputs(n); err != nil || s.operators[n] == nil {
		return err
	}
	return s.operators[n].Finish()
}

func (s *selection) runInputs(n *plan.Node) error {
	switch op := s.operators[n].(type) {
	case *join.Join:
		return s.runSides(n, op)
	case *limit:
		if op.room == 0 {
			return nil
		}
		if err := s.run(n.Inputs[0]); err != nil && !errors.Is(err, op.enough) {
			return err
		}
		return nil
	}
	for _, input := range n.Inputs {
		if err := s.run(input); err != nil {
			return err
		}
	}
	return nil
}

// runSides starts with the side that looks smaller.
func (s *selection) runSides(n *plan.Node, op *join.Join) error {
	first, sizes := 1, map[*plan.Node]float64{}
	if s.size(n.Inputs[0], sizes) < s.size(n.Inputs[1], sizes) {
		first = 0
	}
	if err := s.run(n.Inputs[first]); err != nil {
		return err
	}
	if err := op.Index(first); err != nil {
		return err
	}
	return s.run(n.Inputs[1-first])
}

// size guesses how many rows a node gives.
func (s *selection) size(n *plan.Node, known map[*plan.Node]float64) float64 {
	const viewRows, rowsPerGroup, rowsPerMatch = 100_000, 10, 3
	rows, found := known[n]
	if found {
		return rows
	}
	for _, input := range n.Inputs {
		rows += s.size(input, known)
	}
	switch {
	case n.Op == plan.Scan && n.Table.Stream == "":
		rows = viewRows
	case n.Op == plan.Scan:
		rows = float64(s.Streams[n.Table.Stream].Next - s.Streams[n.Table.Stream].First)
	case n.Op == plan.Values:
		rows = float64(len(n.Rows))
	case n.Op == plan.Aggregate && len(n.Keys) == 0:
		rows = 1
	case n.Op == plan.Aggregate, n.Op == plan.Top:
		rows /= rowsPerGroup
	case n.Op == plan.Filter:
		rows /= rowsPerMatch
	case n.Limit != nil:
		rows = min(rows, float64(*n.Limit))
	}
	known[n] = rows
	return rows
}
