package dstream

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/weir/weir/internal/fault"
)

var (
	// ErrIncompatible means that a job cannot resume from its checkpoint.
	ErrIncompatible = fault.ErrIncompatible
	// ErrRunning means that the job is running elsewhere.
	ErrRunning = fault.ErrJobRunning
	// ErrPermanent is for a sink to wrap in an error that no retry can mend.
	// The job then stops.
	ErrPermanent = errors.New("permanent failure")
	// ErrSkip is for a function to return in order to leave its record out. The
	// job goes on, writes no dead letter, and counts the record as skipped. Return
	// it before emitting rows or changing state.
	ErrSkip = errors.New("skip this record")
)

// An Error is a failure in one of a job's operators.
type Error struct {
	Job string
	// Operator is its kind, with its name or the line of code that added it.
	Operator string
	Batch    time.Time
	// Record shows the start of the value in hand, if there was one, and where
	// in which stream it came from.
	Record string
	Err    error
}

// Error names the job, operator, batch and record, and then the cause.
func (e *Error) Error() string {
	text := fmt.Sprintf("job %q: %s failed in batch %s", e.Job, e.Operator, e.Batch.Format(time.RFC3339Nano))
	if e.Record != "" {
		text += " on " + e.Record
	}
	return text + ": " + e.Err.Error()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// A panicError stands for a panic that was kept from the host.
type panicError struct {
	value any
	stack []byte
}

func (p *panicError) Error() string { return p.summary() + "\n" + string(p.stack) }

// summary leaves out the stack, which differs from run to run.
func (p *panicError) summary() string { return fmt.Sprint("panic: ", p.value) }

func (p *panicError) Unwrap() error {
	err, _ := p.value.(error)
	return err
}

// panicked is called from a deferred function whose caller did not return.
func panicked(recovered any) error {
	if recovered == nil {
		recovered = "runtime.Goexit was called"
	}
	return &panicError{value: recovered, stack: debug.Stack()}
}

// protect turns a panic in f into an error.
func protect(f func() error) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = panicked(recovered)
		}
	}()
	return f()
}
