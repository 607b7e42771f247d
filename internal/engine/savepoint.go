package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
)

// savepointDue returns the batch at which the job takes its next savepoint, or Never.
func (r *run) savepointDue() int64 {
	if r.job.SavepointEvery == 0 || r.position <= r.saved {
		return clock.Never
	}
	return clock.Ceil(r.position, r.job.SavepointEvery.Milliseconds())
}

// takeSavepoint moves on to a sealed batch up to which nothing is due, and saves the state there.
func (r *run) takeSavepoint(t int64) error {
	r.position = t
	if err := r.commit(); err != nil {
		return err
	}
	r.saved = t
	return r.backend.TakeSavepoint(r.ctx, backend.Save{Job: r.job.Name, Run: r.id})
}

// saveUpgrade takes a savepoint where new code has changed the job's state or inputs, so that a
// replay of its batches need not start before it.
func (r *run) saveUpgrade(before, record jobs.Record) error {
	if r.job.SavepointEvery == 0 {
		return nil
	}
	// One off the schedule may be named, and retention would still wait for the next.
	scheduled := clock.Floor(record.Saved.Batch, r.job.SavepointEvery.Milliseconds())
	if r.saved = max(scheduled, record.First-r.graph.interval); !before.HasCommitted() {
		return nil
	}
	old, now := before.Definition, record.Definition
	if old.SavepointEvery != 0 && maps.Equal(old.Operators, now.Operators) && slices.Equal(old.Streams, now.Streams) && slices.Equal(old.Patterns, now.Patterns) {
		return nil
	}
	return r.takeSavepoint(r.position)
}

// A savedState reads a job's state as of a savepoint.
type savedState struct {
	backend backend.Backend
	point   jobs.Savepoint
}

func (s savedState) State(ctx context.Context, q backend.StateQuery) (backend.StatePage, error) {
	q.Savepoint = s.point.Number
	page, err := s.backend.State(ctx, q)
	if err != nil {
		err = fmt.Errorf("read the savepoint of %s: %w", showBatch(s.point.Job.Committed), err)
	}
	return page, err
}

// findSavepoints keeps those from which the active operators can go on, in the order of their batches.
func (r *replay) findSavepoints(record jobs.Record) (err error) {
	g := r.graph
	hasState := slices.ContainsFunc(g.nodes, func(node *Node) bool { return node.Active && node.Saved != nil })
	if record.Saved.Number == 0 || r.options.Cold || r.options.Rebuild || !hasState {
		return nil
	}
	all, err := r.backend.Savepoints(r.ctx, r.job.Name)
	definition := g.definition()
	r.savepoints = slices.DeleteFunc(all, func(s jobs.Savepoint) bool {
		lacks := func(node *Node) bool {
			if !node.Active || !node.hasNamedState() {
				return false
			}
			_, saved := s.Job.Definition.Operators[node.Saved.name]
			_, running := record.Definition.Operators[node.Saved.name]
			return !saved && !running || s.Job.CheckCurrent(node.Saved.name) != nil
		}
		return s.Abandoned || s.Job.First == 0 || s.Job.Resumes(definition) != nil || slices.ContainsFunc(g.nodes, lacks) ||
			r.gaps == backend.FailAtGaps && r.trimmedAfter(r.resumeAt(s.Job)) != nil
	})
	slices.SortStableFunc(r.savepoints, func(a, b jobs.Savepoint) int { return cmp.Compare(a.Job.Committed, b.Job.Committed) })
	return err
}

// savepointFor returns the latest by a batch, unless starting without one is no more work.
func (r *replay) savepointFor(from int64) (jobs.Savepoint, bool) {
	for _, s := range slices.Backward(r.savepoints) {
		if s.Job.Committed <= from {
			return s, r.startFor(from) < s.Job.Committed
		}
	}
	return jobs.Savepoint{}, false
}

// startAt makes the batch after a savepoint the next.
func (r *replay) startAt(s jobs.Savepoint) error {
	r.backend.Logger().Debug("the replay starts from a savepoint", "job", r.job.Name, "batch", clock.Time(s.Job.Committed))
	r.scratch.Under = savedState{r.backend, s}
	if err := r.resume(r.ctx, &r.scratch, s.Job); err != nil {
		return err
	}
	return r.loadHolds()
}
