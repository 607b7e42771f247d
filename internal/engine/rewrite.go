package engine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine/state"
)

var (
	errOtherState = errors.New("the stored input no longer leads to the job's state, as after a change of code or a reset of one operator")
	// errOtherCode marks the failure of an operator, as changed code may fail on old input.
	errOtherCode = errors.New("an operator failed")
)

// missingBatches are those that have rows after a sink's position.
type missingBatches struct {
	batches     int
	first, last int64
}

// findMissing computes, without writing, what a sink lacks up to a batch. If
// that would not be what the sink once had, it fails with ErrGap, errOtherState or errOtherCode.
func (r *run) findMissing(o *Outlet, record jobs.Record, through int64) (missing missingBatches, _ error) {
	for _, in := range r.graph.inputs {
		if o.reached > 0 && o.reached < record.First-r.graph.interval && record.Starts[in.stream] > 0 { // it has started over since
			return missing, backend.TrimmedSinceStart(jobs.Record{}, in.head)
		}
	}
	err := r.recompute(o, record, func(p *replay, sink *Outlet) error {
		sink.dryRun = func(batch int64) {
			if missing.batches == 0 {
				missing.first = batch
			}
			if batch <= through && batch > missing.last {
				missing.batches, missing.last = missing.batches+1, batch
			}
		}
		err := p.runThrough(record.Committed, false, func(b *Batch) error { return r.recomputeBatch(p, b) })
		if p.stepFailed {
			return fault.Mark(errOtherCode, err)
		} else if err != nil {
			return err
		}
		return r.compareState(p.graph)
	})
	return missing, err
}

// rewrite gives a sink its batches up to last, which the checkpoint has passed.
func (r *run) rewrite(o *Outlet, record jobs.Record, last int64) error {
	return r.recompute(o, record, func(p *replay, sink *Outlet) error {
		defer sink.abort()
		committedAt := time.Now()
		err := p.runThrough(last, false, func(b *Batch) error {
			if err := r.recomputeBatch(p, b); err != nil || time.Since(committedAt) < catchUpCommits {
				return err
			}
			committedAt = time.Now()
			return sink.commit(r.ctx, b.Time)
		})
		if err != nil {
			return err
		}
		return sink.commit(r.ctx, clock.Time(last))
	})
}

// recompute gives body a graph of its own, in which only one output runs, at
// the first batch that the rows after the sink's position depend on.
func (r *run) recompute(o *Outlet, record jobs.Record, body func(*replay, *Outlet) error) (err error) {
	p := &replay{scheduler: scheduler{ctx: r.ctx, job: r.job, backend: r.backend, gaps: backend.FailAtGaps, starts: maps.Clone(record.Starts)}}
	p.options.Committed = true
	if p.graph, err = r.job.newGraph(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.scratch.Close()) }()
	g := p.graph
	p.followRecord(record)
	i := slices.IndexFunc(g.outputs, func(out *output) bool { return out.name == o.id.Name && out.sink != nil })
	if i < 0 {
		return fmt.Errorf("job %q: its graph lacks output %q when it is built again", g.Job.Name, o.id.Name)
	}
	g.activateOutputs(func(out *output) bool { return out == g.outputs[i] })
	sink := g.outputs[i].sink
	sink.run, sink.id, sink.reached, sink.taken = r, o.id, o.reached, o.reached

	if err := p.watch(r.ctx, backend.Watch{}); err != nil {
		return err
	}
	if err := p.findSavepoints(record); err != nil {
		return err
	}
	position := max(p.startFor(o.reached), record.First-g.interval)
	if s, found := p.savepointFor(max(o.reached, record.First-g.interval)); found {
		err = p.startAt(s)
	} else if in := p.trimmedAfter(position); in != nil {
		err = in.head.Gap()
	} else {
		err = p.start(position)
	}
	if err != nil {
		return err
	}
	return body(p, sink)
}

func (r *run) recomputeBatch(p *replay, b *Batch) error {
	if err := r.stop.Err(); err != nil {
		return err
	}
	return p.evaluate(b)
}

// compareState checks the state that a graph has recomputed against the
// checkpoint's. Nothing else tells whether this is the code that first ran.
func (r *run) compareState(g *Graph) error {
	for _, node := range g.nodes {
		if !node.Active || !node.remembers() {
			continue
		}
		for _, s := range node.States {
			computed, err := digest(r.ctx, s.Table)
			if err != nil {
				return err
			}
			stored, err := digest(r.ctx, state.NewTable(r, g.Job.Name, s.name))
			if err != nil {
				return err
			}
			if !bytes.Equal(computed, stored) {
				return fmt.Errorf("%w (%s)", errOtherState, node.Label)
			}
		}
	}
	return nil
}

// digest sums up an operator's entries, open event windows and queue.
func digest(ctx context.Context, s *state.Table) ([]byte, error) {
	sum := sha256.New()
	add := func(key string, value []byte) error {
		_, err := fmt.Fprintf(sum, "%d %d %s%s", len(key), len(value), key, value)
		return err
	}
	if err := s.ScanEntries(ctx, add); err != nil {
		return nil, err
	}
	err := errors.Join(s.ScanPrefix(ctx, state.PrefixEvent, add), s.ScanPrefix(ctx, state.PrefixQueue, add))
	return sum.Sum(nil), err
}
