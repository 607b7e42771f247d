// Package checkpoint works on a job's saved state from outside the job: it lists
// jobs, reads their state, checks whether new code would resume, and resets or
// removes them. None of that needs the job's code, except [Check].
//
// A checkpoint is what a job has committed: its last batch, and the state of its
// named operators after that batch. Reads see only checkpoints, so they are safe
// while the job runs, and change nothing. In a cluster they first catch up with
// the leader, or log a warning that they could not.
//
// A [Savepoint] keeps an earlier checkpoint, which can be read, and from which the
// job or a new one can go on; see [Save], [Rewind] and [Fork].
//
// A job that the store does not have is weir.ErrNotFound. Types or code that do
// not fit a checkpoint are [ErrIncompatible].
package checkpoint

import "github.com/weir/weir/internal/base/fault"

// These are the same errors as package dstream's.
var (
	// ErrIncompatible means that code, or a type, does not fit a job's checkpoint.
	ErrIncompatible = fault.ErrIncompatible
	// ErrRunning means that a job must be stopped first.
	ErrRunning = fault.ErrJobRunning
)
