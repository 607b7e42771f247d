package engine

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine/state"
)

// followHolds makes a Patient window hold in the batches that the job drained. The code
// may have changed: a window with a new name goes by another of the job's, and a batch
// of another length holds if any part of it did.
func (r *replay) followHolds(s *State) error {
	record, err := r.backend.Job(r.ctx, r.job.Name)
	if err != nil {
		return err
	}
	for _, name := range append([]string{s.name}, slices.Sorted(maps.Keys(record.Definition.Operators))...) {
		if err := s.loadHolds(r.ctx, state.NewTable(r.backend, r.job.Name, name)); err != nil {
			return err
		} else if len(s.holds) > 0 {
			break
		}
	}
	for i, change := range s.holds {
		if s.holds[i].after = clock.Ceil(change.after, r.graph.interval); change.holds {
			s.holds[i].after = clock.Floor(change.after, r.graph.interval)
		}
	}
	return nil
}
