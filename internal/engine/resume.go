package engine

import (
	"context"
	"fmt"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine/state"
)

// followRecord has the job's record decide what it has decided before.
func (s *scheduler) followRecord(record jobs.Record) {
	s.graph.followRules(record)
	s.graph.backfills, s.joined = record.Backfills, record.Joined
}

// joinedAt returns the batch that has a stream's blocks up to there, or 0.
func (s *scheduler) joinedAt(stream string) int64 {
	if s.joined[stream] == jobs.Undecided {
		return clock.Never
	}
	return s.joined[stream]
}

// begin makes the batch after position the next, with the state in a store.
func (s *scheduler) begin(store state.Store, position int64) {
	g := s.graph
	s.position, s.settling = position, g.settlingTime()
	for _, in := range g.inputs {
		s.open(in)
	}
	g.budget = state.NewBudget(store, g.Job.Memory)
	for name, saved := range g.saved {
		saved.Table = g.budget.NewTable(g.Job.Name, name)
	}
}

// floorAt returns the last batch that a start from a checkpoint does not read.
func (s *scheduler) floorAt(committed int64) int64 {
	g := s.graph
	return clock.Ceil(g.inputNeededFrom(committed+1, true), g.interval) - g.interval
}

func (s *scheduler) resumeAt(record jobs.Record) int64 {
	return max(s.floorAt(record.Committed), record.First-s.graph.interval)
}

// resume loads the state of a commit, and rebuilds the unnamed windows from blocks.
func (s *scheduler) resume(stop context.Context, store state.Store, record jobs.Record) error {
	g := s.graph
	g.Resumed, g.RanByFirstRelease = max(g.Resumed, record.Committed), record.NotesAreStale()
	s.begin(store, s.resumeAt(record))
	running := map[*Node]bool{}
	for _, node := range g.nodes {
		if running[node] = node.Active; node.Operator != nil && node.Active {
			if err := Protect(func() error { return node.Operator.Load(s.ctx) }); err != nil {
				return fmt.Errorf("job %q: load the state of %s: %w", g.Job.Name, node.Label, err)
			}
		}
	}
	g.activate(func(node *Node) bool { return node.Active && node.Length > 0 && node.Saved == nil })
	err := s.runThrough(record.Committed, false, func(b *Batch) error {
		if err := stop.Err(); err != nil {
			return err
		}
		return s.evaluate(b)
	})
	g.activate(func(node *Node) bool { return running[node] })
	s.position = record.Committed
	return err
}
