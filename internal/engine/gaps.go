package engine

import (
	"errors"
	"sort"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
)

// adviseOnGap says how to get past a gap, if err is one.
func adviseOnGap(job string, err error) error {
	if errors.Is(err, errAdvised) || !errors.Is(err, fault.ErrGap) {
		return err
	}
	return fault.Errorf("%w; for job %q to go on without them, use %v", err, job, fault.SkipGaps)
}

var errAdvised = errors.New("the message says how to get past the gap")

// checkHistory refuses, before any row is written, a replay that would begin
// after position and needs records that are trimmed.
func (r *replay) checkHistory(position int64) error {
	trimmed := r.trimmedAfter(position)
	if trimmed == nil {
		return nil
	}
	gap := trimmed.head.Gap()
	if r.gaps.Skip(r.backend, gap) == nil {
		for _, in := range r.graph.inputs {
			r.starts[in.stream] = in.head.First
		}
		return nil
	}
	return r.adviseStart(gap, trimmed.head.Trimmed)
}

// checkRemovedHistory is checkHistory for streams that were removed.
func (r *replay) checkRemovedHistory(position int64) error {
	gap, through := r.removedAfter(position), r.removed.LastTime
	r.removed = jobs.RemovedInput{}
	if r.gaps.Skip(r.backend, gap) == nil {
		return nil
	}
	for _, in := range r.graph.inputs {
		through = max(through, in.head.Trimmed)
	}
	return r.adviseStart(gap, through)
}

// adviseStart says where a replay can start, if records are gone up to a time.
func (r *replay) adviseStart(gap error, through int64) error {
	if len(r.savepoints) > 0 {
		from := r.savepoints[0].Job.Committed
		return fault.New(errAdvised, "%w. The earliest savepoint is that of %s; use %v %s", gap, showBatch(from), fault.ReplayFrom, showBatch(from))
	}
	interval := r.graph.interval
	whole := clock.Ceil(through, interval) // later batches have all their records
	most := int(min(r.graph.settlingTime()/interval+1, 1<<30))
	warming := sort.Search(most, func(i int) bool { return r.startFor(whole+int64(i)*interval) >= whole })
	if warming == most {
		why := fault.Errorf("With %v, later batches stay reproducible", fault.SavepointEvery)
		if r.scheduled {
			why = fault.Errorf("No savepoint of the job serves for this code, or for a rebuild")
		}
		return fault.New(errAdvised, "%w. The job's state depends on them, so no batch can be reproduced; "+
			"to start with empty state at the batch of %s, use %v %s. %v",
			gap, showBatch(whole+interval), fault.ReplayCold, showBatch(whole), why)
	}
	from := whole + int64(warming)*interval
	return fault.New(errAdvised, "%w. The earliest batch that can be reproduced is %s; use %v %s",
		gap, showBatch(from+interval), fault.ReplayFrom, showBatch(from))
}

// trimmedAfter returns the input that has lost the latest records after
// position, or nil.
func (r *replay) trimmedAfter(position int64) (trimmed *Input) {
	for _, in := range r.graph.inputs {
		needed := in.head.Trimmed > position || r.joinedAt(in.stream) > position
		if needed && in.head.First > r.starts[in.stream] && (trimmed == nil || in.head.Trimmed > trimmed.head.Trimmed) {
			trimmed = in
		}
	}
	return trimmed
}

// startFor returns the last batch that rows after from do not depend on.
func (r *replay) startFor(from int64) int64 {
	start := from + 1
	if !r.options.Cold {
		start = r.graph.inputNeededFrom(start, false)
	}
	return clock.Ceil(start, r.graph.interval) - r.graph.interval
}

var acceptTrimmed = fault.Errorf("to go on with state from the records that are left, use %v", fault.SkipGaps)

// checkTrimmedSinceReset refuses to rebuild state from less than the reset
// counted on: the size cap has trimmed since, or a repair or an earlier release
// made the reset.
func (r *run) checkTrimmedSinceReset(before jobs.Record) error {
	if before.First != 0 || r.job.SkipGaps {
		return nil
	}
	refuse := func(gone error) error {
		return fault.New(errAdvised, "job %q was reset, and cannot rebuild its state: %w; %s", r.job.Name, gone, acceptTrimmed)
	}
	if gone := backend.RemovedGap(before.Removed); gone != nil && r.graph.remembersRowsOf((*Node).isPattern) {
		return refuse(gone)
	}
	for _, in := range r.graph.inputs {
		if !before.Definition.Reads(in.stream) || !r.graph.remembers(in) {
			continue
		}
		if gone := backend.TrimmedSinceStart(before, in.head); gone != nil {
			return refuse(gone)
		}
	}
	return nil
}

// checkTrimmedStart warns a job that begins on a trimmed stream. It refuses one
// that would continue the output of a removed namesake with smaller totals.
func (r *run) checkTrimmedStart(before, record jobs.Record) error {
	if record.HasCommitted() {
		return nil
	}
	_, checked := record.Outputs[jobs.NotedThrough]
	wasReset := before.Name != "" && before.First == 0
	for _, in := range r.graph.inputs {
		if record.Starts[in.stream] == 0 {
			continue
		}
		gone, remembers := backend.TrimmedSinceStart(jobs.Record{}, in.head), r.graph.remembers(in)
		for _, at := range r.sinks {
			if remembers && !checked && !wasReset && !r.job.SkipGaps && at.epoch == at.id.Epoch && at.reached > 0 {
				return fault.New(errAdvised, "job %q would continue output %q of an earlier job of that name, but cannot rebuild its state: %w; "+
					"write somewhere else or, %s", r.job.Name, at.id.Name, gone, acceptTrimmed)
			}
		}
		if remembers || record.Definition.LookBack > 0 {
			r.backend.Logger().Warn("earlier records are trimmed, so the first windows and all totals lack them", "job", r.job.Name, "gap", gone)
		}
		r.unsaved = true // or after a crash it would take its own rows for a namesake's
	}
	return nil
}
