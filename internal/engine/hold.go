package engine

import (
	"context"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine/state"
)

// A holdChange says whether a Patient window holds its watermark still. That
// depends on how the job was started, so each change is saved for replays.
type holdChange struct {
	after int64 // it applies to later batches
	holds bool
}

// HoldsAt reports whether the watermark stands still in batch t.
func (s *State) HoldsAt(t int64) bool {
	for i := len(s.holds) - 1; i >= 0; i-- {
		if s.holds[i].after < t {
			return s.holds[i].holds
		}
	}
	return false
}

// FirstFree returns the first time from t on at which it does not hold, or Never.
func (s *State) FirstFree(t int64) int64 {
	if !s.HoldsAt(t) {
		return t
	}
	for _, change := range s.holds {
		if change.after >= t && !s.HoldsAt(change.after+1) {
			return change.after + 1
		}
	}
	return clock.Never
}

func (s *State) loadHolds(ctx context.Context, from *state.Table) error {
	return from.ScanPrefix(ctx, state.PrefixHold, func(key string, value []byte) error {
		after, _ := state.SplitTimeKey(key)
		s.holds = append(s.holds, holdChange{after, string(value) == string(state.Present)})
		return nil
	})
}

// setHold applies to the batches after the given one, and reports whether it is a change.
func (s *State) setHold(after int64, holds bool) bool {
	if len(s.holds) == 0 {
		after = 0
	} else if last := s.holds[len(s.holds)-1]; last.holds == holds {
		return false
	} else {
		after = max(after, last.after)
	}
	value := []byte{0}
	if holds {
		value = state.Present
	}
	s.holds = append(s.holds, holdChange{after, holds})
	s.Set(state.TimeKey(state.PrefixHold, after, ""), value)
	return true
}

// chooseHolds decides how this run treats patient windows. The start saves
// that before any sink can see the effect.
func (r *run) chooseHolds(record jobs.Record) error {
	for _, s := range r.graph.saved {
		if !s.Patient {
			continue
		}
		if err := s.loadHolds(r.ctx, s.Table); err != nil {
			return err
		}
		// After a reset or a rewind, the batches that sinks have must close the same windows again.
		for _, noted := range record.Holds(s.name) {
			if noted.After < r.published() && (len(s.holds) == 0 || noted.After > s.holds[len(s.holds)-1].after) {
				s.setHold(noted.After, noted.Holds)
			}
			r.outputs[jobs.HoldNote(s.name, noted.After)] = 0
		}
		r.unsaved = s.setHold(r.published(), r.Draining && !r.Backfill) || r.unsaved
		for _, change := range s.holds {
			note := jobs.HoldNote(s.name, change.after)
			if r.outputs[note] = jobs.NoteFree; change.holds {
				r.outputs[note] = jobs.NoteHeld
			}
		}
	}
	return nil
}
