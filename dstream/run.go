package dstream

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/weir/weir/internal/checkpoint"
	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/fsm"
	"github.com/weir/weir/internal/node"
)

// catchUpCommits is how often a job that is behind commits. One that is live
// commits every batch.
const catchUpCommits = time.Second

// A run is a job from one start to the first error.
type run struct {
	scheduler
	stop     context.Context // ends before the scheduler's, by stopGrace
	id       string
	draining bool

	sinks   []delivery
	letters *outlet[[]byte]

	committed     int64
	committedAt   time.Time
	commits       uint64
	staged        uint64
	streamOutputs map[string]int64

	outline    []node.Operator
	unreported []node.BatchReport
	caughtUp   bool // whether it has reported that
}

// State implements state.Base with the state that this run has committed.
func (r *run) State(ctx context.Context, q fsm.StateQuery) (fsm.StatePage, error) {
	q.Run = r.id
	return r.backend.State(ctx, q)
}

func (r *run) execute(options DrainOptions) error {
	defer func() {
		for _, sink := range r.sinks {
			sink.abort()
		}
	}()
	if err := r.start(); err != nil {
		return err
	}
	if options.After != nil {
		live, end := context.WithCancel(r.stop)
		defer end()
		go func() {
			select {
			case <-options.After:
				end()
			case <-live.Done():
			}
		}()
		if err := cmp.Or(r.follow(live, clock.Never), r.stop.Err()); err != nil {
			return err
		}
	}
	if err := r.backend.Settle(r.ctx, node.Settling{Streams: r.graph.streams()}); err != nil {
		return err
	}
	if err := r.watch(r.ctx, node.Watch{}); err != nil {
		return err
	}
	if err := cmp.Or(r.follow(r.stop, max(r.lastInput(), r.view.Now)), r.stop.Err()); err != nil || options.Partial == nil {
		return err
	}
	return r.print(options.Partial, "", func(*printer) error {
		return r.preview(clock.Never, func(b *batch) error {
			b.Partial = true
			return r.evaluate(b)
		})
	})
}

// start registers the run, and brings the graph to where the checkpoint is.
func (r *run) start() (err error) {
	name := r.job.name
	if r.graph, err = r.job.newGraph(); err != nil {
		return err
	}
	g := r.graph
	for _, out := range g.outputs {
		if out.name != "" && out.sink == nil {
			return fault.New(fault.ErrInvalid, "job %q: output %q has no sink, so the job can only be replayed", name, out.name)
		}
	}
	// The seal fixes the first batch of a job whose streams are still empty.
	if err := r.watch(r.stop, node.Watch{Lead: true, Seal: true}); err != nil {
		return err
	}
	register := &fsm.Register{Job: name, Run: r.id, Definition: g.definition(r.job.options.Query), SkipGaps: r.job.options.SkipGaps}
	if err := r.backend.Submit(r.ctx, fsm.Command{Register: register}); err != nil {
		return err
	}
	record, err := r.backend.Job(r.ctx, name)
	if err != nil {
		return err
	}
	maps.Copy(r.streamOutputs, record.Outputs)
	r.starts = map[string]uint64{}
	for _, stream := range g.streams() {
		if r.starts[stream] = record.Starts[stream]; r.gaps == node.FailAtGaps { // a run that skips tells of each gap
			r.starts[stream] = max(r.starts[stream], record.Skipped[stream])
		}
	}
	if err := r.startSinks(record); err != nil {
		return err
	}

	everyOutput := func(*output) bool { return true }
	g.activateOutputs(everyOutput)
	if err := r.begin(r, max(r.floorAt(record.Committed), record.First-g.interval)); err != nil {
		return err
	}
	g.activate(func(op *operator) bool { return op.active && op.length > 0 && !op.saved })
	if err := r.runThrough(record.Committed, false, func(b *batch) error { return cmp.Or(r.stop.Err(), r.evaluate(b)) }); err != nil {
		return err
	}
	g.activateOutputs(everyOutput)
	r.position, r.committed, r.committedAt = record.Committed, record.Committed, time.Now()
	r.outline = g.outline()
	r.send(node.JobReport{})
	r.backend.Logger().Info("job started", "job", name, "after", clock.Time(record.Committed))
	return r.choosePatience()
}

// floorAt returns the last batch that a start from a checkpoint does not read.
func (r *run) floorAt(committed int64) int64 {
	g := r.graph
	return clock.Ceil(g.inputNeededFrom(committed+1, true), g.interval) - g.interval
}

func (r *run) startSinks(record checkpoint.Record) error {
	outputs := r.graph.outputs
	if stream := r.job.options.DeadLetters; stream != "" {
		r.letters = &outlet[[]byte]{sink: StreamSink(stream)}
		outputs = append(outputs[:len(outputs):len(outputs)], &output{name: deadLetterOutput, sink: r.letters})
	}
	for _, out := range outputs {
		if out.sink == nil {
			continue
		}
		r.sinks = append(r.sinks, out.sink)
		id := Output{Epoch: r.view.Header.Epoch, Job: record.Name, Name: out.name}
		if err := out.sink.start(r.ctx, id, clock.Time(record.Committed)); err != nil {
			return err
		}
	}
	return nil
}

// follow runs each batch once it is sealed, until none is left up to end or
// until live ends. All that it has run is then committed.
func (r *run) follow(live context.Context, end int64) error {
	for live.Err() == nil {
		t, err := r.next(false)
		switch {
		case err != nil:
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
	w := node.Watch{Until: t, Seal: true, Job: r.job.name, Past: map[string]uint64{}}
	for _, in := range r.graph.inputs {
		if len(in.queue) == 0 || in.queue[0].Offset >= in.head.Next {
			w.Past[in.stream] = in.head.Next
		}
	}
	return r.watch(ctx, w)
}

func (r *run) process(t int64) error {
	b, started := r.newBatch(t), time.Now()
	err := r.evaluate(b)
	if err == nil && r.letters != nil {
		err = sendLetters(b, r.letters)
	}
	if err != nil {
		return err
	}
	if r.measure(b, started); time.Since(r.committedAt) >= catchUpCommits || r.graph.stateIsLarge() {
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
	commit := checkpoint.Commit{Number: r.commits + 1, Batch: r.position, Floor: r.floorAt(r.position), State: r.graph.takeChanges(), Outputs: r.streamOutputs}
	if err := r.backend.Submit(r.ctx, fsm.Command{Commit: &fsm.Commit{Job: r.job.name, Run: r.id, Commit: commit}}); err != nil {
		return err
	}
	r.commits, r.committed, r.committedAt = commit.Number, r.position, time.Now()
	return nil
}
