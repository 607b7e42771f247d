// Package flow has what SQL's operators share. Rows are pushed through them in batches
// of vectors, by several workers at once. An operator that needs all rows with a key
// gathers them, and gives its own in Finish.
//
// A SELECT is one step, in which no row is taken back and nothing is stored. A view or
// a job takes a step for each of the engine's batches.
//
// Rows have no order between operators, and the result of a step must not depend on one.
// Only the sum of a row's weights in a step has a meaning. That sum is never negative
// over all steps so far.
package flow

import (
	"context"
	"math"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// A Worker is one of those that run a step. It has one task at a time.
type Worker struct {
	// ID is below Env.Workers.
	ID   int
	Task *engine.Task
}

// A Sink takes rows. Workers call it at the same time. A batch is never empty, and
// is valid only during the call.
type Sink func(w *Worker, b *vec.Batch) error

// An Operator gathers the rows of a step.
type Operator interface {
	// Input returns what takes the rows of one of its node's inputs.
	Input(i int) Sink
	// Finish gives its rows, once all of the step's have come. It is called in every step.
	Finish() error
}

// A Timed operator acts when the watermark gets somewhere.
type Timed interface {
	// Load runs before the first step, unless its state is known to be empty.
	Load(ctx context.Context) error
	// Next returns the least watermark at which it has work, or Never.
	Next() int64
}

// Never is a time that no watermark reaches.
const Never = math.MaxInt64

// An Env is what an operator has around it.
type Env struct {
	*Step
	Workers int
	Memory  *spill.Pool
	Funcs   expr.Funcs
	// State is nil in a SELECT. Otherwise an operator's constructor calls it for each of its
	// tables, which can be used from Load on. The first byte of a key is a letter.
	State func(name string) *engine.State
}

// Live reports whether it is that of a view or a job.
func (e *Env) Live() bool { return e.State != nil }

// Pin returns the Pin of a program, which is nil if nothing would come of counting.
func (e *Env) Pin() func(bytes int64) error {
	if !e.Memory.Strict() {
		return nil
	}
	return e.Memory.Pin
}

// PerWorker returns a function that gives each worker a T of its own, made on first use.
func PerWorker[T any](env *Env, build func() *T) func(*Worker) *T {
	all := make([]*T, env.Workers)
	return func(w *Worker) *T {
		if all[w.ID] == nil {
			all[w.ID] = build()
		}
		return all[w.ID]
	}
}

// DueAt returns when row i is due, or Never if it has no time.
func DueAt(due *plan.Due, columns []*vec.Vector, i int) int64 {
	v := columns[due.Column]
	if v.IsNull(i) {
		return Never
	}
	return min(v.Ints[i], Never-1-max(due.After, 0)) + due.After
}
