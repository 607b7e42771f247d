package checkpoint

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
)

// A Savepoint keeps a job's state as of one committed batch. Only one that this
// package has returned can be passed to it. Once it has expired or is removed,
// any use gives weir.ErrNotFound.
type Savepoint struct {
	// Name is "" for one that the job took itself, which expires with its input.
	Name string
	// Job is the job's definition as it then was.
	Job   Definition
	Batch time.Time
	// Bytes is about the size of the old values of the keys that changed between it and
	// the next savepoint, or since it for the latest.
	Bytes uint64
	// Abandoned means that the job's present state does not follow from it, because the
	// job was reset or rewound.
	Abandoned bool

	// job and number identify it, whatever becomes of the rest.
	job    string
	number uint64
}

// Save takes a savepoint as of the last commit of a job, which may be running. It copies
// no state, and stays until it is removed. A name that the job has for another commit
// is weir.ErrInvalid. It raises the store to format version 2.
func Save(ctx context.Context, store *weir.Store, job, name string) (Savepoint, error) {
	if err := backend.CheckName("savepoint", name); err != nil {
		return Savepoint{}, err
	}
	if _, err := existingJob(ctx, store, job); err != nil {
		return Savepoint{}, err
	}
	if err := backend.Of(store).TakeSavepoint(ctx, backend.Save{Job: job, Name: name}); err != nil {
		return Savepoint{}, err
	}
	return SavepointNamed(ctx, store, job, name)
}

// Savepoints returns those of a job, in the order in which they were taken.
func Savepoints(ctx context.Context, store *weir.Store, job string) ([]Savepoint, error) {
	if _, err := existingJob(ctx, store, job); err != nil {
		return nil, err
	}
	stored, err := backend.Of(store).Savepoints(ctx, job)
	if err != nil {
		return nil, err
	}
	all := make([]Savepoint, len(stored))
	for i, s := range stored {
		all[i] = Savepoint{
			Name: s.Name, Job: definitionOf(s.Job), Batch: clock.Time(s.Job.Committed), Bytes: s.Bytes, Abandoned: s.Abandoned,
			job: job, number: s.Number,
		}
	}
	return all, nil
}

// SavepointNamed returns a job's savepoint of that name, or weir.ErrNotFound.
func SavepointNamed(ctx context.Context, store *weir.Store, job, name string) (Savepoint, error) {
	return lastSavepoint(ctx, store, job, func(s Savepoint) bool { return s.Name == name && name != "" },
		fault.New(fault.ErrNotFound, "job %q has no savepoint %q", job, name))
}

// SavepointAt returns a job's latest savepoint whose batch is at or before t, and that
// is not abandoned, or weir.ErrNotFound.
func SavepointAt(ctx context.Context, store *weir.Store, job string, t time.Time) (Savepoint, error) {
	return lastSavepoint(ctx, store, job, func(s Savepoint) bool { return !s.Abandoned && !s.Batch.After(t) },
		fault.New(fault.ErrNotFound, "job %q has no savepoint at or before %s", job, t.UTC().Format(time.RFC3339Nano)))
}

func lastSavepoint(ctx context.Context, store *weir.Store, job string, matches func(Savepoint) bool, missing error) (Savepoint, error) {
	all, err := Savepoints(ctx, store, job)
	for _, s := range slices.Backward(all) {
		if matches(s) {
			return s, nil
		}
	}
	return Savepoint{}, cmp.Or(err, missing)
}

// RemoveSavepoint removes one, and leaves the others as they are. The job may be running.
func RemoveSavepoint(ctx context.Context, store *weir.Store, s Savepoint) error {
	if _, err := s.record(ctx, store); err != nil {
		return err
	}
	return backend.Of(store).RemoveSavepoint(ctx, s.job, s.number)
}

// record returns the job's record as of the savepoint.
func (s Savepoint) record(ctx context.Context, store *weir.Store) (then jobs.Record, err error) {
	if s.number == 0 {
		return then, fault.New(fault.ErrInvalid, "that is not a stored savepoint; get one from Savepoints, SavepointNamed or SavepointAt")
	}
	b := backend.Of(store)
	if err := backend.CatchUp(ctx, b); err != nil {
		return then, err
	}
	// A scan has the record, even if its range is empty.
	nothing := backend.StateQuery{Job: s.job, Savepoint: s.number, Lower: []byte{0}, Upper: []byte{0}}
	err = b.ScanState(ctx, nothing, func(page backend.StatePage) error {
		then = *page.Job
		return nil
	})
	return then, err
}
