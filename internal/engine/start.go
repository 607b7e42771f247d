package engine

import (
	"fmt"
	"maps"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

// start registers the run, and brings the graph and the sinks to where the checkpoint is.
func (r *run) start() (err error) {
	if r.graph, err = r.job.newGraph(); err != nil {
		return err
	}
	for _, out := range r.graph.outputs {
		if out.name != "" && out.sink == nil {
			return fault.New(fault.ErrInvalid, "job %q: output %q has no sink, so the job can only be replayed", r.job.Name, out.name)
		}
	}
	r.graph.activateOutputs(func(*output) bool { return true })
	before, record, err := r.register()
	if err != nil {
		return err
	}
	r.followRecord(record)
	r.forgetNotes(before)
	if err := r.activateUnusedState(record); err != nil {
		return err
	}
	r.warnOfAdditions(before)
	if err := r.startSinks(record); err != nil {
		return err
	}
	if err := r.checkTrimmedStart(before, record); err != nil {
		return err
	}
	for _, sink := range r.sinks {
		if err := r.reconcile(sink, record); err != nil {
			return err
		}
	}
	r.committed, r.graph.Resumed = record.Committed, clock.Floor(r.view.Header.Sealed, r.graph.interval)
	if err := r.joinInputs(); err != nil {
		return err
	}
	if err := r.resume(r.stop, r, record); err != nil {
		return err
	}
	r.committedAt = time.Now()
	if err := r.chooseRules(record); err != nil {
		return err
	}
	r.outline = r.graph.outline()
	r.send(backend.JobReport{})
	r.backend.Logger().Info("job started", "job", r.job.Name, "after", clock.Time(record.Committed))
	if err := r.chooseHolds(record); err != nil {
		return err
	}
	if r.unsaved || r.graph.budget.PendingBytes() > 0 || r.spilled > 0 { // as after an upgrade of its state
		if err := r.saveCheckpoint(); err != nil {
			return err
		}
	}
	if err := r.beginBackfill(); err != nil {
		return err
	}
	return r.saveUpgrade(before, record)
}

// register returns the job's record as it was, and as it is with this run.
func (r *run) register() (before, record jobs.Record, err error) {
	// The seal fixes the first batch of a job whose streams are still empty.
	if err := r.watch(r.stop, backend.Watch{Lead: true, Seal: true}); err != nil {
		return before, record, err
	}
	before, streams, err := backend.JobWithInputs(r.ctx, r.backend, r.job.Name)
	if err != nil {
		return before, record, err
	}
	register := backend.Register{Job: r.job.Name, Run: r.id, Definition: r.graph.definition(), SkipGaps: r.job.SkipGaps}
	if err := backend.Admit(before, streams, register.Definition); err != nil {
		return before, record, err
	}
	if err := r.checkTrimmedSinceReset(before); err != nil {
		return before, record, err
	}
	if needs := register.Definition.Needs(); needs > max(r.view.Header.Version, format.Released) {
		if err := r.backend.RatchetFormat(r.stop, needs); err != nil {
			return before, record, fmt.Errorf("job %q reads streams by a pattern, or takes savepoints: %w", r.job.Name, err)
		}
	}
	if err := r.prepareUpgrade(before, register.Definition); err != nil {
		return before, record, err
	}
	if err := r.backend.RegisterJob(r.ctx, register); err != nil {
		return before, record, err
	}
	if record, err = r.backend.Job(r.ctx, r.job.Name); err != nil {
		return before, record, err
	}
	maps.Copy(r.outputs, record.Outputs)
	if len(r.graph.patterns) > 0 {
		r.removed = record.Removed // which the first run after a reset clears
	}
	r.starts = map[string]uint64{}
	maps.Copy(r.starts, record.Starts)
	if r.gaps == backend.FailAtGaps { // a run that skips tells of each gap
		for stream, offset := range record.Skipped {
			r.starts[stream] = max(r.starts[stream], offset)
		}
	}
	return before, record, r.watch(r.ctx, backend.Watch{})
}

// note changes one of the job's notes, and has the start save it.
func (r *run) note(name string, value int64) {
	if r.outputs[name] != value {
		r.outputs[name], r.unsaved = value, true
	}
}

// published returns the last batch that the checkpoint or any sink has. Those up
// to it must be repeated as they first ran.
func (r *run) published() int64 {
	last := r.committed
	for _, sink := range r.sinks {
		last = max(last, sink.reached)
	}
	return last
}
