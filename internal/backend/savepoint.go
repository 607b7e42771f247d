package backend

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/base/wire"
)

// Save takes a savepoint as of a job's last commit. Without a Name it does nothing if
// the latest one has the same batch, definition and state. A Name that the job has for
// another commit is refused, as is a job that has not run since it was reset.
type Save struct {
	Job  string `cbor:"1,keyasint"`
	Name string `cbor:"2,keyasint,omitempty"`
	// Run, if set, must be the job's, and makes the command the job's own.
	Run string `cbor:"3,keyasint,omitempty"`
}

// CheckInput returns an ErrGap if input is gone that a job needs to go on from the
// record then, which a savepoint has. Now is its present record.
func CheckInput(then, now jobs.Record, streams map[string]Stream) error {
	for _, name := range slices.Sorted(maps.Keys(streams)) {
		s := streams[name]
		start := max(then.Starts[name], then.Skipped[name])
		if then.Definition.Reads(name) && s.First > start && s.Trimmed > then.Floor {
			return fault.New(fault.ErrGap, "the records of stream %q stored up to %s were trimmed", name, clock.Time(s.Trimmed).Format(time.RFC3339Nano))
		}
	}
	if now.Removed.LastTime > then.Floor && now.Removed != then.Removed {
		return RemovedGap(now.Removed)
	}
	return nil
}

// An Amender changes a copy of a job's record, stages any changes to its state, and
// returns notes to merge into its Outputs. Reads with the run see what it has staged.
type Amender = func(record *jobs.Record, stage func(jobs.Changes) error) (notes map[string]int64, err error)

// Amend changes a job's record and state, all or nothing; see jobs.Commit.Amend. It starts
// run, which must be new, and so shuts out all others. The caller has attached the job.
func Amend(ctx context.Context, b Backend, job, run string, change Amender) error {
	return AmendWith(ctx, b, job, run, jobs.Commit{}, change)
}

// AmendWith is Amend with the Rewinds and Saves of c.
func AmendWith(ctx context.Context, b Backend, job, run string, c jobs.Commit, change Amender) error {
	record, err := b.Job(ctx, job)
	if err != nil || record.Name == "" {
		return cmp.Or(err, NoSuchJob(job))
	}
	if err := b.RatchetFormat(ctx, format.V2); err != nil {
		return err
	}
	register := Register{Job: job, Run: run, Definition: jobs.Definition{Interval: record.Definition.Interval}, Amends: true}
	if err := b.RegisterJob(ctx, register); err != nil {
		return err
	}
	if record, err = b.Job(ctx, job); err != nil {
		return err
	}
	if c.Amend, err = wire.Decode[*jobs.Record](wire.Encode(record)); err != nil { // with maps of its own
		return err
	}
	c.Number = record.Commits + 1
	stage := StateStage{Job: job, Run: run, Commit: c.Number}
	c.Outputs, err = change(c.Amend, func(changes jobs.Changes) error { return stagePieces(ctx, b, &stage, changes) })
	if err == nil {
		return b.CommitJob(ctx, Commit{Job: job, Run: run, Commit: c})
	}
	if now, _ := b.Job(ctx, job); now.Run == run && now.Draft.Stages > 0 {
		register.Run += "+"
		_ = b.RegisterJob(ctx, register) // frees the draft, as the job's next start would
	}
	return err
}

// stagePieces stages changes about PageBytes at a time, and counts the pieces in stage.
func stagePieces(ctx context.Context, b Checkpoints, stage *StateStage, changes jobs.Changes) error {
	if len(changes.Keys) != len(changes.Values) {
		return fault.New(fault.ErrInvalid, "job %q: the state of %q has keys without values", stage.Job, changes.Operator)
	}
	start, size := 0, 0
	for i, key := range changes.Keys {
		if size += len(key) + len(changes.Values[i]); size < PageBytes && i+1 < len(changes.Keys) {
			continue
		}
		stage.Ordinal++
		stage.Changes = jobs.Changes{Operator: changes.Operator, Keys: changes.Keys[start : i+1], Values: changes.Values[start : i+1]}
		if err := b.StageState(ctx, *stage); err != nil {
			return err
		}
		start, size = i+1, 0
	}
	return nil
}
