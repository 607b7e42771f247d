package history

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/base/clock"
)

const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// A resolution has a point for each step, as far back as its reach.
type resolution struct{ step, reach int64 }

// resolutions are part of the stored format. Each reaches a little beyond the longest chart that uses it.
var resolutions = [...]resolution{{second, 6 * minute}, {5 * second, hour + 2*minute}, {10 * minute, day + 20*minute}}

const coarsest = len(resolutions) - 1

// A point has the greatest values, in milliseconds, of the step that ends at End. So a short
// stall shows at every resolution. Processing is 0 only if no batch finished in the step.
type point struct {
	_                      struct{} `cbor:",toarray"`
	End                    int64
	Processing, Delay, Lag float32
}

// A series has points in the order of time, and none for a step in which nothing ran or waited.
type series []point

func (s series) search(end int64) (int, bool) {
	return slices.BinarySearchFunc(s, end, func(p point, end int64) int { return cmp.Compare(p.End, end) })
}

// from returns the points that end at or after t.
func (s series) from(t int64) series {
	i, _ := s.search(t)
	return s[i:]
}

// raise lifts the values of a step to those of p.
func (s *series) raise(p point) {
	i, found := s.search(p.End)
	if !found {
		*s = slices.Insert(*s, i, p)
		return
	}
	old := &(*s)[i]
	old.Processing, old.Delay, old.Lag = max(old.Processing, p.Processing), max(old.Delay, p.Delay), max(old.Lag, p.Lag)
}

// addWait notes the lag in each step from one time to another of a record that has waited since a third.
func (s *series) addWait(r resolution, from, to, since int64) {
	for end := clock.Ceil(max(from, since+1, to-r.reach), r.step); end < to+r.step; end += r.step {
		s.raise(point{End: end, Lag: float32(min(end, to) - since)})
	}
}

// A span is a stretch of time, with both its ends.
type span struct {
	_        struct{} `cbor:",toarray"`
	From, To int64
}

const maxSpans = 500

// watched has the spans in which this node was open and led, oldest first. Lag is known only
// in those: a follower's copy of a job's progress may be stale.
type watched struct {
	spans []span
	// open means that the last span is still growing.
	open bool
}

// extend brings the last span up to now, or starts one, and returns its start.
func (w *watched) extend(now int64) (from int64) {
	if !w.open {
		w.add(span{From: now, To: now})
		w.open = true
	}
	last := &w.spans[len(w.spans)-1]
	last.To = max(last.To, now)
	return last.From
}

// add replaces a span of the same start, and drops those that are out of reach.
func (w *watched) add(s span) {
	w.spans = slices.DeleteFunc(w.spans, func(old span) bool {
		return old.From == s.From || old.To < s.To-resolutions[coarsest].reach
	})
	w.spans = append(latest(w.spans, maxSpans-1), s)
}

func latest[T any](all []T, n int) []T { return all[max(len(all)-n, 0):] }
