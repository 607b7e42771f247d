package checkpoint

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine/state"
)

// ResetOptions change what [Reset] does. The zero value loses no result.
type ResetOptions struct {
	// SkipGaps resets the job even if records are gone. The rebuilt state, and so
	// all later totals, then lack them.
	SkipGaps bool

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// Reset drops the progress and state of a job that is not running. Its next run,
// with any code, rebuilds them from the first stored block. Sinks keep their
// positions, so they get no batch a second time. Named savepoints stay, so
// [Rewind] can undo it.
//
// If [CheckRebuild] fails, Reset changes nothing and returns weir.ErrGap.
func Reset(ctx context.Context, store *weir.Store, job string, options ResetOptions) error {
	record, streams, err := jobWithInputs(ctx, store, job)
	if err != nil {
		return err
	}
	if err := backend.CheckRebuild(record, streams); err != nil && !options.SkipGaps {
		return fault.Errorf("job %q was not reset: %w; to start over without them, run %v", job, err, fault.ResetSkipping.With(job))
	}
	b, reset := backend.Of(store), backend.Reset{Job: job}
	if err := b.ResetJob(ctx, reset); err != nil {
		return err
	}
	lacksInput := backend.RemovedGap(record.Removed) != nil
	for _, stream := range streams {
		lacksInput = lacksInput || backend.TrimmedSinceStart(record, stream) != nil
	}
	if !lacksInput || record.First == 0 && !options.SkipGaps {
		return nil
	}
	// The next run refuses whatever is removed, or trimmed beyond the job's starting
	// offsets, and only a Register accepts that.
	if err := b.RegisterJob(ctx, backend.Register{Job: job, Run: rand.Text(), Definition: record.Definition}); err != nil {
		return err
	}
	return b.ResetJob(ctx, reset)
}

// CheckRebuild returns nil if the stored records suffice to compute a job's state
// again: that of the named operators, or else of all. If not, it returns a
// weir.ErrGap that says what is gone.
func CheckRebuild(ctx context.Context, store *weir.Store, job string, operators ...string) error {
	record, streams, err := jobWithInputs(ctx, store, job)
	if err != nil {
		return err
	}
	chosen := map[string]jobs.Operator{}
	for _, name := range operators {
		if chosen[name], err = operatorOf(record, name); err != nil {
			return err
		}
	}
	if len(chosen) > 0 {
		record.Definition.Operators = chosen
	}
	return backend.CheckRebuild(record, streams)
}

func operatorOf(record jobs.Record, name string) (jobs.Operator, error) {
	all := record.Definition.Operators
	operator, found := all[name]
	if !found {
		return operator, fault.New(fault.ErrNotFound, "job %q has no state for an operator %q; it has %q", record.Name, name, slices.Sorted(maps.Keys(all)))
	}
	return operator, nil
}

// ResetOperator drops only the state saved under one name, and for a Process its states
// too. The job resumes where it stopped, with that operator empty or gone: nothing is rebuilt.
func ResetOperator(ctx context.Context, store *weir.Store, job, operator string) error {
	if err := backend.CheckName("operator", operator); err != nil {
		return err
	}
	b := backend.Of(store)
	record, err := b.Job(ctx, job)
	for name, part := range record.Definition.Operators {
		if own, is := strings.CutPrefix(name, operator+"."); err == nil && is && !strings.Contains(own, ".") && state.OfProcess(part.Kind) {
			err = b.ResetJob(ctx, backend.Reset{Job: job, Operator: name})
		}
	}
	if err != nil {
		return err
	}
	return b.ResetJob(ctx, backend.Reset{Job: job, Operator: operator})
}

// Remove drops all that the store has of a job that is not running, its savepoints too.
func Remove(ctx context.Context, store *weir.Store, job string) error {
	return backend.Of(store).ResetJob(ctx, backend.Reset{Job: job, Remove: true})
}
