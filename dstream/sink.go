package dstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/fault"
)

// A Sink is a destination for rows. It makes an output exactly-once by storing
// the output's position atomically with its rows. Package sink has several.
//
// After any error but [ErrPermanent], the job aborts its transactions, backs off
// and computes again from its checkpoint. Ingest and other jobs go on meanwhile.
type Sink[T any] interface {
	// Begin starts a transaction. A job does so once at start, to see the
	// position, and then only when it has rows. The transactions of its outputs
	// may be open at the same time, on one goroutine.
	Begin(ctx context.Context, out Output) (Tx[T], error)
}

// An Output identifies one named output of a job.
type Output struct {
	// Epoch identifies the history of the store.
	Epoch string
	Job   string
	Name  string
}

// A Position is how far an output has come in a sink. It is zero at first.
type Position struct {
	Epoch string
	Batch time.Time
}

// A Tx is a transaction in a sink. It may span many batches.
type Tx[T any] interface {
	// Position returns what the sink has recorded for the output's job and name.
	// No one else may change that until the transaction ends.
	Position() Position
	// Write adds rows of a batch after Position. It may be called several times
	// for a batch. The rows are valid only during the call.
	Write(ctx context.Context, batch time.Time, rows []T) error
	// Commit publishes all rows, together with the output's epoch and through as
	// the new position.
	Commit(ctx context.Context, through time.Time) error
	// Abort discards what is not committed. It is always called, and last.
	Abort()
}

// An output is an end of the graph. It has a name and a sink, or neither.
type output struct {
	*operator
	name string
	sink delivery
}

// A delivery is an outlet of any type.
type delivery interface {
	// start refuses a sink that holds batches that another history produced,
	// unless the job accepts that.
	start(ctx context.Context, id Output, committed time.Time) error
	commit(ctx context.Context, through time.Time) error
	abort()
	position() time.Time
}

// An outlet writes rows to a sink, each batch once.
type outlet[T any] struct {
	sink    Sink[T]
	id      Output
	tx      Tx[T]
	reached time.Time // the sink's position as last seen
	written bool
}

// A sinkError is worth a retry.
type sinkError struct{ error }

func (e sinkError) Unwrap() error { return e.error }

// call runs a sink's method, which is the user's code too.
func (o *outlet[T]) call(method func() error) error {
	err := protect(method)
	if err == nil {
		return nil
	}
	_, isPanic := errors.AsType[*panicError](err)
	if err = fmt.Errorf("output %q: %w", o.id.Name, err); isPanic || errors.Is(err, ErrPermanent) {
		return err
	}
	return sinkError{err}
}

func (o *outlet[T]) begin(ctx context.Context) error {
	return o.call(func() error {
		tx, err := o.sink.Begin(ctx, o.id)
		if err == nil {
			o.tx, o.reached = tx, tx.Position().Batch
		}
		return err
	})
}

func (o *outlet[T]) start(ctx context.Context, id Output, committed time.Time) error {
	o.id = id
	defer o.abort()
	if err := o.begin(ctx); err != nil {
		return err
	}
	at := o.tx.Position()
	if at.Epoch == id.Epoch || !at.Batch.After(committed) {
		return nil
	}
	if r, inJob := ctx.Value(runKey{}).(*run); inJob && r.job.options.AcceptSinkAhead {
		r.backend.Logger().Warn("the sink is ahead, so batches up to its position are computed but not written",
			"job", id.Job, "output", id.Name, "position", at.Batch.UTC())
		return nil
	}
	return fault.New(ErrIncompatible, "job %q: the sink of output %q holds batches up to %s from another store, or from before a restore, "+
		"but the job is only at %s; write somewhere else, empty the sink, or keep its rows and write only later batches with "+
		"--accept-sink-ahead (the option AcceptSinkAhead in Go)",
		id.Job, id.Name, at.Batch.UTC().Format(time.RFC3339Nano), committed.Format(time.RFC3339Nano))
}

func (o *outlet[T]) write(b *batch, rows []T) error {
	if len(rows) > 0 && o.tx == nil && b.Time.After(o.reached) {
		if err := o.begin(b.ctx); err != nil {
			return err
		}
	}
	if len(rows) == 0 || !b.Time.After(o.reached) {
		return nil
	}
	if o.written = true; o.id.Name != deadLetterOutput {
		b.written.Add(uint64(len(rows)))
	}
	return o.call(func() error { return o.tx.Write(b.ctx, b.Time, rows) })
}

func (o *outlet[T]) commit(ctx context.Context, through time.Time) error {
	defer o.abort()
	if !o.written {
		return nil
	}
	return o.call(func() error { return o.tx.Commit(ctx, through) })
}

func (o *outlet[T]) position() time.Time { return o.reached }

func (o *outlet[T]) abort() {
	if tx := o.tx; tx != nil {
		o.tx, o.written = nil, false
		_ = protect(func() error { tx.Abort(); return nil }) // there is nothing left to undo
	}
}
