package backend

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
)

// TrimmedSinceStart returns an ErrGap if a stream has lost records that it had
// when the job began to read it.
func TrimmedSinceStart(job jobs.Record, s Stream) error {
	start := job.Starts[s.Name]
	if s.First <= start {
		return nil
	}
	return fault.New(fault.ErrGap, "the records of stream %q at offsets %d to %d, stored up to %s, were trimmed",
		s.Name, start, s.First-1, clock.Time(s.Trimmed).Format(time.RFC3339Nano))
}

// CheckRebuild returns an ErrGap that says what is gone, if the job would give
// other rows after a reset than without one. The state machine does not ask it
// of a Reset, which nodes of the first release would apply all the same.
func CheckRebuild(job jobs.Record, streams map[string]Stream) error {
	if job.First == 0 {
		return nil
	}
	for _, stream := range slices.Sorted(maps.Keys(streams)) {
		s := streams[stream]
		gone := TrimmedSinceStart(job, s)
		if gone == nil || !job.Definition.Reads(stream) {
			continue
		}
		if err := checkNeeded(job, gone, s.Trimmed, s.First <= job.Skipped[stream]); err != nil {
			return err
		}
	}
	if gone := RemovedGap(job.Removed); gone != nil {
		return checkNeeded(job, gone, job.Removed.LastTime, false)
	}
	return nil
}

// checkNeeded says what of a job depends on records that are gone up to a time, if anything.
func checkNeeded(job jobs.Record, gone error, through int64, skipped bool) error {
	for _, name := range slices.Sorted(maps.Keys(job.Definition.Operators)) {
		o := job.Definition.Operators[name]
		if !o.Disposable && (!o.IsWindow() || through > job.Committed-job.Definition.LookBack) {
			return fmt.Errorf("its state %q cannot be rebuilt, as %w", name, gone)
		}
	}
	if through > job.Floor && !skipped {
		return fmt.Errorf("its next batches need input that is gone: %w", gone)
	}
	return nil
}

// RemovedGap returns an ErrGap for a job's removed input, or nil if there is none.
func RemovedGap(removed jobs.RemovedInput) error {
	if removed.Stream == "" {
		return nil
	}
	return fault.New(fault.ErrGap, "stream %q, which the job read by a pattern, was removed with its records stored up to %s",
		removed.Stream, clock.Time(removed.LastTime).Format(time.RFC3339Nano))
}

// ResetAdvice says how to start a job over, and what that would lose.
func ResetAdvice(job jobs.Record, streams map[string]Stream) error {
	if err := CheckRebuild(job, streams); err != nil {
		return fault.Errorf("a reset would lose results, because %v. Go on with the job as it was, or start over from the records "+
			"that are left: under a new job name, or after %v", err, fault.ResetSkipping.With(job.Name))
	}
	return fault.Errorf("run %v to rebuild it from the stored records, or use a new job name", fault.Reset.With(job.Name))
}

// Admit refuses code that cannot resume from the job's record, and names a way
// out that is still open.
func Admit(job jobs.Record, streams map[string]Stream, next jobs.Definition) error {
	if err := job.Resumes(next); err != nil {
		return fault.Errorf("%w; %v", err, ResetAdvice(job, streams))
	}
	return nil
}
