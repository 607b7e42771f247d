package backend

import (
	"context"
	"io"
	"time"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
)

// Register starts a run of a job and shuts out every earlier one.
type Register struct {
	Job        string          `cbor:"1,keyasint"`
	Run        string          `cbor:"2,keyasint"`
	Definition jobs.Definition `cbor:"3,keyasint"`
	// SkipGaps accepts what has been trimmed from its streams so far.
	SkipGaps bool `cbor:"4,keyasint,omitempty"`
	// Amends starts a run that leaves the rest of the record as it is, and needs format
	// version 2. Only a job that does not exist takes the Definition, as if it were reset.
	Amends bool `cbor:"5,keyasint,omitempty"`
	// Owner, unless nil, must still be in the catalog. It needs format version 2.
	Owner *CatalogRef `cbor:"6,keyasint,omitempty"`
}

// Stage holds a block of a job's output until the commit that follows.
type Stage struct {
	Job string `cbor:"1,keyasint"`
	Run string `cbor:"2,keyasint"`
	// Ordinal orders the blocks of one commit, and makes a retry harmless.
	Ordinal uint64 `cbor:"3,keyasint"`
	Stream  string `cbor:"4,keyasint"`
	Records int    `cbor:"5,keyasint"`
	Bytes   int    `cbor:"6,keyasint"`
	// State, in place of a block, is a piece of the state of the commit with the
	// number Commit, which would be too large for one entry of a replicated log.
	State  *jobs.Changes `cbor:"7,keyasint,omitempty"`
	Commit uint64        `cbor:"8,keyasint,omitempty"`
	// Contents sum up the block, if it has messages.
	Contents Contents `cbor:"9,keyasint,omitzero"`
}

// A StateStage holds about 1 MiB of a job's changed state until the commit that
// follows. Until then only a StateQuery with its Run sees it. It needs format version 2.
type StateStage struct {
	Job string `cbor:"1,keyasint"`
	Run string `cbor:"2,keyasint"`
	// Commit is the number of the commit that will publish it.
	Commit uint64 `cbor:"3,keyasint"`
	// Ordinal counts the stages of that commit from 1, and makes a retry or a late
	// copy harmless. One that skips a number is refused.
	Ordinal uint64 `cbor:"4,keyasint"`
	// Changes replace those of earlier stages to the same keys.
	Changes jobs.Changes `cbor:"5,keyasint"`
}

// Commit saves a job's progress and state, on top of its staged state, and adds
// its staged blocks.
type Commit struct {
	Job    string      `cbor:"1,keyasint"`
	Run    string      `cbor:"2,keyasint"`
	Commit jobs.Commit `cbor:"3,keyasint"`
}

// Reset drops a job's progress and state, or only the state of one Operator.
// With Remove it drops all of the job, its record and savepoints too.
type Reset struct {
	Job      string `cbor:"1,keyasint"`
	Operator string `cbor:"2,keyasint,omitempty"`
	Remove   bool   `cbor:"3,keyasint,omitempty"`
}

// CatchUp is for a reader of jobs. It brings a member of a cluster up to date, or warns.
func CatchUp(ctx context.Context, b Reader) error {
	err := b.Settle(ctx, Settling{CatchUpOnly: true, Patient: true})
	if OnlyReads(err) { // what it has of jobs is all there is
		return nil
	}
	return err
}

// JobWithInputs returns a job's record, which has no name if there is none, and
// the streams that it has been reading.
func JobWithInputs(ctx context.Context, b Backend, name string) (jobs.Record, map[string]Stream, error) {
	job, err := b.Job(ctx, name)
	if err != nil {
		return job, nil, err
	}
	view, err := b.Watch(ctx, Watch{Streams: job.Definition.Streams, Patterns: job.Definition.Patterns})
	return job, view.Streams, err
}

// NoSuchJob is the error for naming a job that the store has no record of.
func NoSuchJob(name string) error {
	return fault.New(fault.ErrNotFound, "the store has no job %q; `streamctl job list` shows those that it has", name)
}

// A Replayer replays one job into w.
type Replayer func(ctx context.Context, r ReplayRequest, w io.Writer) error

// A ReplayRequest asks for a job's committed batches in (From, To]; a zero
// time sets no bound. Output selects one output by name.
type ReplayRequest struct {
	Job, Output    string
	From, To       time.Time
	Cold, SkipGaps bool
	// These are left out while they are zero, and the first release would ignore them.
	EventsFrom, EventsTo time.Time `cbor:",omitzero"`
	Rebuild              bool      `cbor:",omitzero"`
}
