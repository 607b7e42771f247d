package flow

import (
	"context"
	"sync/atomic"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// A Step is the one in hand. Its times are watermarks, in microseconds.
type Step struct {
	Batch *engine.Batch
	// First is true in the first step of all.
	First bool
	// Before is where earlier steps left the watermark. What is due by then is late.
	Before int64
	// Now is valid in Finish. What is due by then gives its rows, and Closed hears of it.
	// State that gives none is dropped only by Settled, which is not later.
	Now, Settled int64
	// Reject deals with an error in a row. It returns nil if the row is to be left out.
	Reject func(w *Worker, b *vec.Batch, i int, names []vec.Column, cause error) error

	closed atomic.Int64
	idle   chan *Worker
}

// NewStep returns a step for that many workers.
func NewStep(workers int) *Step {
	s := &Step{idle: make(chan *Worker, workers)}
	for id := range workers {
		s.idle <- &Worker{ID: id}
	}
	s.TakeClosed()
	return s
}

// Context ends when the step is to stop.
func (s *Step) Context() context.Context { return s.Batch.Ctx }

// Run has the workers do n tasks, and returns the error of the earliest that fails.
// A task must not call it.
func (s *Step) Run(n int, task func(w *Worker, i int) error) error {
	return s.Batch.Run(n, func(i int, t *engine.Task) {
		w := <-s.idle
		defer func() { s.idle <- w }()
		w.Task = t
		t.Stop(task(w, i))
	})
}

// EachGroup has the workers take all that an exchange has gathered, and empties it. Each key
// is in one call of take, with all its entries.
func (s *Step) EachGroup(x *spill.Exchange, take func(w *Worker, groups *spill.Groups) error) error {
	defer x.Reset()
	return s.Run(x.Seal(), func(w *Worker, part int) error {
		return x.Read(s.Context(), w.ID, part, func(groups *spill.Groups) error { return take(w, groups) })
	})
}

// Late counts rows that are left out for that reason.
func (s *Step) Late(rows int) { s.Batch.Late.Add(uint64(rows)) }

// Closed notes that what was due at a time has given its rows, so that it stays late.
func (s *Step) Closed(due int64) {
	for seen := s.closed.Load(); due > seen && !s.closed.CompareAndSwap(seen, due); {
		seen = s.closed.Load()
	}
}

// TakeClosed returns the greatest time that Closed has had since the last call, or -Never.
func (s *Step) TakeClosed() int64 { return s.closed.Swap(-Never) }

// A Builder makes batches of one worker's rows. The texts of a row must stay valid until Flush.
type Builder struct {
	// Columns are where a row's values are set.
	Columns []*vec.Vector
	batch   *vec.Batch
	rows    int
	down    Sink
	// texts are those of Columns that hold texts, and textBytes their size in the rows so far.
	texts     []*vec.Vector
	textBytes int
}

// maxBuilderText keeps long rows from filling the memory before they fill a batch.
const maxBuilderText = 4 << 20

// NewBuilder returns a builder that pushes to down.
func NewBuilder(types []vec.Type, down Sink) *Builder {
	b := &Builder{batch: vec.NewBatch(types), down: down}
	b.Columns = b.batch.Columns
	b.batch.Resize(vec.BatchRows)
	for _, v := range b.Columns {
		if len(v.Texts) > 0 {
			b.texts = append(b.texts, v)
		}
	}
	return b
}

// Row returns the place of the next row in Columns.
func (b *Builder) Row() int { return b.rows }

// Add ends a row whose every column has been set.
func (b *Builder) Add(w *Worker, weight int64) error {
	b.batch.SetWeight(b.rows, weight)
	for _, v := range b.texts {
		b.textBytes += len(v.Texts[b.rows])
	}
	if b.rows++; b.rows < vec.BatchRows && b.textBytes < maxBuilderText {
		return nil
	}
	return b.Flush(w)
}

// Flush pushes the rows so far. A task calls it before it ends.
func (b *Builder) Flush(w *Worker) error {
	if b.rows == 0 {
		return nil
	}
	defer b.batch.Resize(vec.BatchRows)
	b.batch.Truncate(b.rows)
	b.rows, b.textBytes = 0, 0
	if w.Task.Stopped() {
		return w.Task.Err
	}
	return b.down(w, b.batch)
}
