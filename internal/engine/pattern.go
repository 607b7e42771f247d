package engine

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

// A stream that matches becomes an input with the first view that shows it. No
// block comes at or before a view's seal, and a batch runs only once a view has it
// sealed, so a run and a replay find the same streams in each batch.

// matchedPageBlocks bounds the references that are queued for each matching stream,
// since there may be thousands.
const matchedPageBlocks = 128

// AddPattern adds a node that reads every stream that matches.
func (g *Graph) AddPattern(pattern string) *Node {
	node := g.add(fmt.Sprintf("inputs %q", pattern), g.interval)
	node.Check(backend.CheckPattern(pattern))
	if !slices.Contains(g.patterns, pattern) {
		g.patterns = append(g.patterns, pattern)
	}
	node.pattern = pattern
	return node
}

func (node *Node) reads(in *Input) bool {
	return node.input == in || node.isPattern() && jobs.Matches([]string{node.pattern}, in.stream)
}

func (node *Node) isPattern() bool { return node.pattern != "" }

// WritesTo notes that the node's rows go to a stream of the job's store.
func (node *Node) WritesTo(stream string) { node.target = stream }

// checkTargets makes a graph invalid that would read its own rows by a pattern.
func (g *Graph) checkTargets() {
	g.fail("dead letters", g.checkTarget(g.Job.DeadLetters))
	for _, node := range g.nodes {
		node.Check(g.checkTarget(node.target))
	}
}

func (g *Graph) checkTarget(stream string) error {
	if stream == "" || !jobs.Matches(g.patterns, stream) {
		return nil
	}
	return fault.New(fault.ErrInvalid, "the job writes to stream %q, and would read that again by its patterns %q; "+
		"write to a stream that does not match", stream, g.patterns)
}

// match gives each stream of a new view an input, and drops those of removed streams.
func (s *scheduler) match(view backend.View) error {
	if err := s.checkHolder(view); err != nil {
		return err
	}
	if view.Header.Removal != s.view.Header.Removal {
		record, err := s.backend.Job(s.ctx, s.job.Name)
		if err != nil {
			return err
		}
		s.removed = record.Removed
	}
	g, kept := s.graph, make(map[string]bool, len(s.graph.inputs))
	g.inputs = slices.DeleteFunc(g.inputs, func(in *Input) bool {
		head, exists := view.Streams[in.stream]
		if in.named || exists && head.Created == in.head.Created {
			kept[in.stream] = true
			return false
		}
		delete(s.starts, in.stream)
		return true
	})
	for stream := range view.Streams {
		if !kept[stream] {
			in := &Input{stream: stream}
			s.open(in)
			g.inputs = append(g.inputs, in)
		}
	}
	if len(g.inputs) > len(kept) {
		slices.SortFunc(g.inputs, byStream) // so that errors and warnings do not vary
	}
	return nil
}

// checkHolder refuses the first release, whose views pass over patterns.
func (s *scheduler) checkHolder(view backend.View) error {
	if view.Header.Version >= format.V2 {
		return nil
	}
	info, err := s.backend.Info(s.ctx)
	if err == nil && info.Format == 0 {
		return fault.New(fault.ErrOlderMember, "job %q reads streams by a pattern, which the process that holds the store cannot serve; upgrade it", s.job.Name)
	}
	return err
}

// removedAfter returns an ErrGap if a removed stream had records after position.
func (s *scheduler) removedAfter(position int64) error {
	if s.removed.LastTime <= position {
		return nil
	}
	return backend.RemovedGap(s.removed)
}

// awaitMatching is await for a job with patterns.
func (r *run) awaitMatching(ctx context.Context, w backend.Watch) error {
	seen := r.view.Header
	if w.Until <= clock.Ceil(max(seen.Latest, seen.Sealed+1), r.graph.interval) {
		// No input can come before that batch, so the store need not look through
		// all its streams at each change.
		if _, err := r.backend.Watch(ctx, backend.Watch{Until: w.Until, Seal: true, Job: w.Job}); err != nil {
			return err
		}
		w = backend.Watch{}
	} else {
		w.Removal = &seen.Removal
		for _, in := range r.graph.inputs {
			if in.hasNext() {
				w.Past[in.stream] = math.MaxUint64 // or it would pass for a new stream
			}
		}
	}
	return r.watch(ctx, w)
}

// checkRemoved tells, once, of a removed stream whose records are yet to be read: the
// size cap had emptied it, or new code has a longer window.
func (s *scheduler) checkRemoved() error {
	err := s.removedAfter(s.position)
	s.removed = jobs.RemovedInput{}
	return s.gaps.Skip(s.backend, err)
}
