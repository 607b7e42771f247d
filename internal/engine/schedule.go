package engine

import (
	"context"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
)

// maxIdleBatches bounds the empty batches that a job runs for a stretch in
// which the store did nothing: 12 days of 1 s batches. It skips a longer one,
// as left by a clock that jumps years ahead. The store records such leaps, so
// every run and replay skips the same batches.
const maxIdleBatches = 1 << 20

// A scheduler takes a graph through the batches in which anything can happen.
type scheduler struct {
	ctx context.Context
	// hurry, unless nil, ends before ctx. The steps that close windows and fire timers
	// can take any time for little input, so a job that stops does not wait for them.
	hurry   context.Context
	job     *Job
	graph   *Graph
	backend backend.Backend
	gaps    backend.Gaps
	// starts holds the offsets before which the job has never had a use for a stream.
	starts map[string]uint64
	joined map[string]int64 // as in the job's record
	// removed is that of the job's record, read after view, if the graph has patterns.
	// It is zero once it has been checked.
	removed jobs.RemovedInput
	backlog backlog

	// position is the last batch that is done. No input has a block at or before
	// it left, and no operator has seen a later one.
	//
	// Invariant: graph.interval divides position, and position <= view.Header.Sealed
	// except in a preview.
	position int64
	// stepFailed means that the last error was an operator's.
	stepFailed bool

	view     backend.View
	viewedAt time.Time
	leaps    []backend.Leap
	settling int64 // graph.settlingTime
}

// open makes an input start after position.
func (s *scheduler) open(in *Input) {
	in.backend, in.gaps = s.backend, s.gaps
	in.query = backend.BlockQuery{Stream: in.stream, Offset: s.starts[in.stream], After: s.position}
	if in.joined = s.joinedAt(in.stream); in.joined > s.position {
		in.query.After = 0
	}
	if !in.named {
		in.query.Limit = matchedPageBlocks
	}
	s.backlog.valid = false
}

// watch waits as w says, and takes in the view that results.
func (s *scheduler) watch(ctx context.Context, w backend.Watch) error {
	w.Streams, w.Patterns = s.graph.streams, s.graph.patterns
	view, err := s.backend.Watch(ctx, w)
	if err == nil && view.Header.LastLeap != s.view.Header.LastLeap {
		longest := min(s.graph.interval, clock.Never/maxIdleBatches) * maxIdleBatches
		s.leaps, err = s.backend.Leaps(s.ctx, backend.LeapQuery{LongerThan: longest})
	}
	if err == nil && len(w.Patterns) > 0 {
		err = s.match(view)
	}
	if err != nil {
		return err
	}
	for _, in := range s.graph.inputs {
		in.forgetAfter(s.view.Header.Sealed)
		in.head = view.Streams[in.stream]
	}
	s.view, s.viewedAt, s.backlog.valid = view, time.Now(), false
	return nil
}

// lastInput returns the batch that holds the last record seen, or 0.
func (s *scheduler) lastInput() (last int64) {
	for _, in := range s.graph.inputs {
		last = max(last, clock.Ceil(in.head.LastTime, s.graph.interval), s.joined[in.stream])
	}
	return last
}

// next returns the next batch that has input or in which an operator is due, or
// Never. When closing, only an operator that holds rows back is due.
func (s *scheduler) next(closing bool) (int64, error) {
	next := clock.Never
	for _, node := range s.graph.nodes {
		switch pending := node.pending(); {
		case closing && pending.Open, !closing && pending.EveryBatch:
			next = min(next, s.slideAt(node, 0))
		case !closing:
			next = min(next, s.timeout(node, pending))
		}
	}
	if err := s.checkRemoved(); err != nil {
		return 0, err
	}
	if err := s.backlog.refresh(s.ctx, s.graph.inputs); err != nil {
		return 0, err
	}
	return min(next, clock.Ceil(s.backlog.nextTime(), s.graph.interval)), nil
}

// timeout returns the next batch in which a timer, a watermark or a backfill makes a node due, or Never.
func (s *scheduler) timeout(node *Node, pending Pending) int64 {
	next := s.nextBackfillEdge(node)
	if pending.Timer != 0 {
		next = min(next, s.slideAt(node, pending.Timer))
	}
	if pending.EventTimer != 0 && !s.graph.HoldsAt(s.slideAt(node, pending.EventTimer)) {
		next = min(next, s.slideAt(node, pending.EventTimer))
	}
	return next
}

// slideAt returns a node's first slide from t on that is not done. It passes
// over a leap, once the windows before it have emptied.
func (s *scheduler) slideAt(node *Node, t int64) int64 {
	t = clock.Ceil(max(t, s.position+1), node.Slide)
	for _, leap := range s.leaps {
		if t > leap.From+s.settling && t < leap.To {
			t = clock.Ceil(leap.To, node.Slide)
		}
	}
	return t
}

func (s *scheduler) newBatch(t int64) *Batch {
	return &Batch{Job: s.job, Ctx: s.ctx, Time: clock.Time(t), End: t}
}

// evaluate runs the batch that next has returned.
func (s *scheduler) evaluate(b *Batch) (err error) {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	s.graph.Rules1 = b.End <= s.graph.Rules1Through
	if s.graph.current, err = s.backlog.advance(s.ctx, b.End); err != nil {
		return err
	}
	for _, node := range s.graph.nodes {
		if node.isTimed() && b.End%node.step == 0 {
			node.Operator.(Timed).Begin(b)
		}
	}
	for _, node := range s.graph.nodes {
		if node.Active && node.Operator != nil && b.End%node.step == 0 {
			if b.label, b.hurry = node.Label, nil; node.hasWatermark() {
				b.hurry = s.hurry
			}
			if err := Protect(func() error { return node.Operator.Step(b) }); err != nil {
				s.stepFailed = true
				return b.Blame(node.Label, err)
			}
		}
	}
	s.position = b.End
	return s.graph.budget.WarmBusy(s.ctx)
}

// runThrough has do evaluate each batch that is due, up to end.
func (s *scheduler) runThrough(end int64, closing bool, do func(*Batch) error) error {
	for {
		t, err := s.next(closing)
		if err != nil || t > end || t == clock.Never {
			return err
		}
		b := s.newBatch(t)
		b.Closing = closing
		if err := do(b); err != nil {
			return err
		}
	}
}

// preview runs on past the input, but not past end, until every window is empty.
func (s *scheduler) preview(end int64, do func(*Batch) error) error {
	return s.runThrough(min(end, s.position+s.settling), true, do)
}
