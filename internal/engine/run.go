package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/engine/state"
)

// catchUpCommits is how often a job that is behind commits. One that is live
// commits every batch.
const catchUpCommits = time.Second

// A run is a job from one start to the first error.
type run struct {
	scheduler
	Until
	stop context.Context // ends before the scheduler's, by stopGrace
	id   string

	sinks   []*Outlet
	letters *Outlet // also in sinks
	// wentBack holds the outputs whose sinks went back under a run that this one retries.
	wentBack map[string]bool

	// Invariant: committed <= position, and each sink has every batch up to committed
	// that has rows for it, unless the user has accepted otherwise.
	committed   int64
	committedAt time.Time
	saved       int64 // the batch of the latest savepoint, or that before the first
	commits     uint64
	staged      uint64
	// spilled counts the pieces of state that are ahead of the next commit.
	spilled uint64
	// cannotSpill holds until that commit.
	cannotSpill bool
	// outputs is Record.Outputs as the next commit will leave it.
	outputs map[string]int64
	// unsaved means that the start has decided something that it must commit.
	unsaved bool
	// newRules is what the next commit records, if anything.
	newRules map[jobs.Rules]int64
	// rulesNeededBy names the operator for which the run that this one retries ended.
	rulesNeededBy string

	outline    []backend.Operator
	unreported []backend.BatchReport
	oldest     int64 // the time of the oldest block in those batches, or 0
	caughtUp   bool  // whether it has reported that
}

// State implements state.Base with the state that this run has committed.
func (r *run) State(ctx context.Context, q backend.StateQuery) (backend.StatePage, error) {
	q.Run = r.id
	return r.backend.State(ctx, q)
}

// Spill implements state.Store.
func (r *run) Spill(ctx context.Context, changes jobs.Changes) error {
	if r.spilled == 0 && !r.cannotSpill {
		err := r.backend.RatchetFormat(ctx, format.V2)
		if r.cannotSpill = errors.Is(err, fault.ErrOlderMember); r.cannotSpill {
			r.backend.Logger().Warn("a batch changes more state than the job's memory budget, and holds it in memory until every node is upgraded",
				"job", r.job.Name, "cause", err)
		} else if err != nil {
			return err
		}
	}
	if r.cannotSpill {
		return state.ErrNoSpill
	}
	r.spilled++
	return r.backend.StageState(ctx, backend.StateStage{Job: r.job.Name, Run: r.id, Commit: r.commits + 1, Ordinal: r.spilled, Changes: changes})
}

func (r *run) execute() error {
	defer func() {
		for _, sink := range r.sinks {
			sink.abort()
		}
	}()
	if err := r.start(); err != nil {
		return err
	}
	if r.After != nil {
		live, end := context.WithCancel(r.stop)
		defer end()
		go func() {
			select {
			case <-r.After:
				end()
			case <-live.Done():
			}
		}()
		if err := cmp.Or(r.follow(live, clock.Never), r.stop.Err()); err != nil {
			return err
		}
	}
	if err := r.backend.Settle(r.ctx, backend.Settling{Streams: r.graph.settled()}); err != nil {
		return err
	}
	if err := r.watch(r.ctx, backend.Watch{}); err != nil {
		return err
	}
	if err := cmp.Or(r.follow(r.stop, max(r.lastInput(), r.view.Now)), r.stop.Err()); err != nil {
		return err
	}
	last, err := r.finishBackfill()
	if err != nil {
		return err
	}
	if err := cmp.Or(r.follow(r.stop, last), r.stop.Err()); err != nil || r.Partial == nil {
		return err
	}
	return r.print(r.Partial, "", func(*printer) error {
		return r.preview(clock.Never, func(b *Batch) error {
			b.Partial = true
			return r.evaluate(b)
		})
	})
}

// keptAfter returns the time after which a start from a checkpoint needs its input.
func (r *run) keptAfter(committed int64) int64 {
	floor := r.floorAt(committed)
	for stream := range r.joined {
		if r.joinedAt(stream) > floor {
			return 0
		}
	}
	return floor
}

// follow runs each batch once it is sealed, until none is left up to end or
// until live ends. All that it has run is then committed.
func (r *run) follow(live context.Context, end int64) error {
	for live.Err() == nil {
		t, err := r.next(false)
		saves := r.savepointDue() < t
		switch t = min(t, r.savepointDue()); {
		case err != nil:
		case saves && t <= max(r.position, min(end, r.view.Header.Sealed)):
			err = r.takeSavepoint(t)
		case t > end:
			return r.commit()
		case t <= r.view.Header.Sealed:
			err = r.process(t)
		default:
			if err = r.commit(); err != nil {
				return err
			}
			r.reportCaughtUp()
			if err = r.await(live, t); live.Err() != nil {
				return nil
			}
		}
		if err != nil {
			return err
		}
	}
	return r.commit()
}

// await sleeps until batch t is sealed, or input arrives that may come before it.
func (r *run) await(ctx context.Context, t int64) error {
	defer r.reportWhileQuiet(t)()
	w := backend.Watch{Until: t, Seal: true, Job: r.job.Name, Past: map[string]uint64{}}
	for _, in := range r.graph.inputs {
		if !in.hasNext() {
			w.Past[in.stream] = in.head.Next
		}
	}
	if len(r.graph.patterns) > 0 {
		return r.awaitMatching(ctx, w)
	}
	return r.watch(ctx, w)
}

func (r *run) process(t int64) error {
	b, started := r.newBatch(t), time.Now()
	err := r.evaluate(b)
	if err == nil && r.letters != nil {
		err = r.letters.Write(b, len(b.letters), func(tx Transaction) error { return tx.(*StreamTx).Write(b.Ctx, b.Time, b.letters) })
	}
	if err != nil {
		return err
	}
	r.measure(b, started)
	if time.Since(r.committedAt) >= catchUpCommits || r.graph.stateIsLarge() {
		return r.commit()
	}
	return nil
}

// commit publishes the outputs and only then saves the checkpoint. A crash in
// between repeats the batches, and each sink's position drops the repeats.
func (r *run) commit() error {
	if r.position == r.committed {
		return nil
	}
	started := time.Now()
	for _, sink := range r.sinks {
		if err := sink.commit(r.ctx, clock.Time(r.position)); err != nil {
			return err
		}
	}
	if err := r.saveCheckpoint(); err != nil {
		return err
	}
	return r.reportCommit(time.Since(started))
}

func (r *run) saveCheckpoint() error {
	if r.spilled > 0 {
		if err := r.graph.budget.SpillAll(r.ctx); err != nil {
			return err
		}
	}
	r.outputs[jobs.NotedThrough] = r.position
	for _, sink := range r.sinks {
		if !sink.inStore {
			r.outputs[jobs.SinkNote(sink.id.Name)] = sink.taken
		}
	}
	if err := r.submitCommit(jobs.Commit{Batch: r.position, Floor: r.keptAfter(r.position), State: r.graph.takeChanges()}); err != nil {
		return err
	}
	r.committed, r.committedAt = r.position, time.Now()
	return r.graph.budget.Committed(r.ctx)
}

func (r *run) submitCommit(commit jobs.Commit) error {
	commit.Number, commit.Outputs, commit.Rules = r.commits+1, r.outputs, r.newRules
	if err := r.backend.CommitJob(r.ctx, backend.Commit{Job: r.job.Name, Run: r.id, Commit: commit}); err != nil {
		return err
	}
	r.commits, r.newRules, r.spilled, r.cannotSpill = commit.Number, nil, 0, false
	return nil
}

// amend changes the job's record in a commit of its own. What says why that needs format version 2.
func (r *run) amend(what string, change func(*jobs.Record)) error {
	if err := r.backend.RatchetFormat(r.stop, format.V2); err != nil {
		return fmt.Errorf("job %q cannot record %s: %w", r.job.Name, what, err)
	}
	record, err := r.backend.Job(r.ctx, r.job.Name)
	if err != nil {
		return err
	}
	change(&record)
	return r.submitCommit(jobs.Commit{Batch: record.Committed, Amend: &record})
}
