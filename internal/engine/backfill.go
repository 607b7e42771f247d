package engine

import (
	"slices"
	"sort"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
)

// History may come in any order, so no watermark moves during a backfill. That depends
// on how the job was started, so the job's record has each one, from before any sink
// can see its effect.

// backfillAt returns the first backfill that has not ended before t, if any.
func (g *Graph) backfillAt(t int64) (b jobs.Backfill, found bool) {
	i := sort.Search(len(g.backfills), func(i int) bool { return g.backfills[i].Until == 0 || g.backfills[i].Until >= t })
	if i == len(g.backfills) {
		return b, false
	}
	return g.backfills[i], true
}

// HoldsAt reports whether watermarks stand still in batch t.
func (g *Graph) HoldsAt(t int64) bool {
	b, found := g.backfillAt(t + 1)
	return found && b.After < t
}

// EndsBackfill reports whether a backfill ends in the node's batch t, and whether that
// closes all its windows.
func (node *Node) EndsBackfill(t int64) (ends, closes bool) {
	b, found := node.Graph.backfillAt(t - node.Slide + 1)
	ends = found && b.Until != 0 && b.Until <= t && !node.Graph.HoldsAt(t)
	return ends, ends && b.Closes
}

// nextBackfillEdge returns the node's next batch in which one begins or ends, or Never.
func (s *scheduler) nextBackfillEdge(node *Node) int64 {
	done := clock.Floor(s.position, node.Slide)
	switch b, found := s.graph.backfillAt(done + 1); {
	case !found || !node.hasWatermark():
	case b.After >= done:
		return clock.Ceil(b.After+1, node.Slide)
	case b.Until != 0:
		return clock.Ceil(b.Until, node.Slide)
	}
	return clock.Never
}

func (g *Graph) isBackfilling() bool {
	return len(g.backfills) > 0 && g.backfills[len(g.backfills)-1].Until == 0
}

// beginBackfill starts one if this run is one. If it is not, and the last was cut
// short, that still covers all that is stored.
func (r *run) beginBackfill() error {
	g := r.graph
	switch open := g.isBackfilling(); {
	case open && !r.Backfill:
		r.backend.Logger().Warn("a backfill was cut short; it ends, with its last windows open, after the records that are stored now", "job", r.job.Name)
		return r.endBackfill(r.lastInput(), false)
	case open || !r.Backfill || !slices.ContainsFunc(g.nodes, (*Node).hasWatermark):
		return nil
	}
	return r.setBackfills(append(slices.Clone(g.backfills), jobs.Backfill{After: r.lastDecided()}))
}

// lastDecided returns the batch after which a new backfill can begin.
func (r *run) lastDecided() int64 {
	if all := r.graph.backfills; len(all) > 0 {
		return max(r.published(), all[len(all)-1].Until)
	}
	return r.published()
}

func (r *run) endBackfill(after int64, closes bool) error {
	all := slices.Clone(r.graph.backfills)
	last := &all[len(all)-1]
	last.Until, last.Closes = clock.Ceil(max(after, r.published(), last.After+1), r.graph.interval)+r.graph.interval, closes
	return r.setBackfills(all)
}

func (r *run) setBackfills(all []jobs.Backfill) error {
	r.graph.backfills = all
	return r.amend("a backfill", func(record *jobs.Record) { record.Backfills = all })
}

// finishBackfill is for the end of a drain, and returns the last batch that is then left to run.
func (r *run) finishBackfill() (last int64, err error) {
	g := r.graph
	if g.isBackfilling() {
		err = r.endBackfill(r.position, r.CloseWindows)
	} else if slices.ContainsFunc(g.nodes, (*Node).hasWatermark) && slices.ContainsFunc(g.nodes, func(node *Node) bool { return node.pending().Doubts }) {
		// No witness will come. The end of a backfill, here of no batch at all, has such dates believed.
		after := r.lastDecided()
		err = r.setBackfills(append(slices.Clone(g.backfills), jobs.Backfill{After: after, Until: after + g.interval}))
	}
	for _, node := range g.nodes {
		if len(g.backfills) > 0 && node.hasWatermark() {
			last = max(last, clock.Ceil(g.backfills[len(g.backfills)-1].Until, node.Slide))
		}
	}
	return last, err
}
