package engine

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine/state"
)

// ReplayOptions are those of package dstream, which describes them.
type ReplayOptions struct {
	From, To                  time.Time
	Cold, Committed, SkipGaps bool
	Output                    string
	Progress                  func(done, total uint64)
	EventsFrom, EventsTo      time.Time
	Rebuild                   bool
}

// Replay recomputes the job over stored history, and writes its rows to w.
func (j *Job) Replay(ctx context.Context, b backend.Backend, w io.Writer, options ReplayOptions) (err error) {
	r := &replay{options: options, to: clock.Never}
	r.scheduler = scheduler{ctx: ctx, job: j, backend: backend.ForCaller(ctx, b), gaps: backend.Gaps(options.SkipGaps || j.SkipGaps)}
	if r.graph, err = j.newGraph(); err != nil {
		return err
	}
	r.graph.Replaying, r.graph.EventsFrom, r.graph.EventsTo = true, options.EventsFrom, options.EventsTo
	if !options.From.IsZero() {
		r.from = max(options.From.UnixMilli(), 0)
	}
	if !options.To.IsZero() {
		r.to = options.To.UnixMilli()
	}
	defer func() { err = errors.Join(err, r.scratch.Close()) }()
	return adviseOnGap(j.Name, r.print(w, options.Output, r.execute))
}

type replay struct {
	scheduler
	options  ReplayOptions
	from, to int64
	scratch  state.Scratch
	// savepoints are those that it could start from.
	savepoints []jobs.Savepoint
	first      int64 // the job's first batch, if it follows its record
	scheduled  bool  // whether the job takes savepoints
}

func (r *replay) execute(out *printer) error {
	first, end, err := r.bounds()
	if err != nil {
		return err
	}
	if started, err := r.startBefore(first); err != nil || !started {
		return err
	}
	do := func(b *Batch) error {
		b.Partial, out.muted = b.End > r.view.Header.Sealed, b.End <= r.from
		if err := r.evaluate(b); err != nil {
			return err
		}
		r.reportProgress()
		return nil
	}
	if err := r.runThrough(end, false, do); err != nil || r.options.Committed || r.to <= r.view.Header.Sealed {
		return err
	}
	// Time-outs that have fallen due since the last input are history, not a preview.
	for t := r.nextTimeout(); t <= r.view.Header.Sealed; t = r.nextTimeout() {
		if err := r.runThrough(t, false, do); err != nil {
			return err
		}
	}
	return r.preview(r.to, do)
}

// startBefore starts where the rows after From need it to, given the first batch with input.
func (r *replay) startBefore(first int64) (started bool, _ error) {
	position := max(r.startFor(r.from), clock.Ceil(first, r.graph.interval)-r.graph.interval)
	if len(r.savepoints) > 0 && r.options.From.IsZero() && r.trimmedAfter(position) != nil {
		r.from = max(r.from, r.savepoints[0].Job.Committed)
		r.backend.Logger().Warn("earlier records are trimmed, so the replay starts after the job's earliest savepoint", "job", r.job.Name, "after", clock.Time(r.from))
	}
	// A job that was started from another's savepoint has that before its first batch.
	if s, found := r.savepointFor(max(r.from, r.first-r.graph.interval)); found {
		if err := cmp.Or(r.checkRemovedHistory(r.resumeAt(s.Job)), r.checkHistory(r.resumeAt(s.Job))); err != nil {
			return false, err
		}
		return true, r.startAt(s)
	}
	if err := r.checkRemovedHistory(r.startFor(r.from)); err != nil || first == clock.Never {
		return false, err
	}
	if err := r.checkHistory(position); err != nil {
		return false, err
	}
	return true, r.start(position)
}

// nextTimeout returns the next batch in which keys time out or a stream turns idle, or Never.
func (r *replay) nextTimeout() int64 {
	next := clock.Never
	for _, node := range r.graph.nodes {
		next = min(next, r.timeout(node, node.pending()))
	}
	return next
}

// bounds returns the job's first batch, and the last one that is not a preview.
func (r *replay) bounds() (first, end int64, err error) {
	g := r.graph
	// A store that cannot write can neither settle nor seal, but is still worth reading.
	err = r.backend.Settle(r.ctx, backend.Settling{Streams: g.settled(), Patient: true})
	if err != nil && !backend.OnlyReads(err) {
		return 0, 0, err
	}
	record, streams, err := backend.JobWithInputs(r.ctx, r.backend, r.job.Name)
	if err != nil {
		return 0, 0, err
	}
	resumable := record.First != 0 && record.Definition.Interval == g.interval
	r.starts = map[string]uint64{}
	if resumable {
		maps.Copy(r.starts, record.Starts)
		r.followRecord(record)
		r.chooseRules(record)
		r.first, r.scheduled = record.First, record.Definition.SavepointEvery != 0
		if r.options.Committed { // earlier batches are another job's
			r.from = max(r.from, record.Outputs[jobs.ForkedNote])
		}
	}
	if r.options.Committed {
		switch {
		case record.Name == "":
			return 0, 0, backend.NoSuchJob(r.job.Name)
		case record.First == 0:
			return clock.Never, 0, nil
		case !resumable:
			return 0, 0, backend.Admit(record, streams, g.definition())
		}
		if err := r.watch(r.ctx, backend.Watch{}); err != nil {
			return 0, 0, err
		}
		return record.First, min(r.to, record.Committed), r.findSavepoints(record)
	}

	// Sealing the present tells closed windows from open ones.
	if err = r.watch(r.ctx, backend.Watch{Seal: true}); backend.OnlyReads(err) {
		err = r.watch(r.ctx, backend.Watch{})
	}
	if err == nil && resumable {
		err = r.findSavepoints(record)
	}
	if err != nil {
		return 0, 0, err
	}
	first = clock.Never
	for _, in := range g.inputs {
		if in.head.Name == "" && !slices.Contains(record.Definition.Streams, in.stream) {
			return 0, 0, backend.NoSuchStream(in.stream)
		} else if in.head.Blocks > 0 {
			first = min(first, in.head.FirstTime)
		}
		if in.head.First > r.starts[in.stream] && r.options.From.IsZero() && len(r.savepoints) == 0 {
			r.starts[in.stream] = in.head.First
			r.backend.Logger().Warn("earlier records are trimmed, so the first windows and all totals lack them",
				"stream", in.stream, "through", clock.Time(in.head.Trimmed))
		} else if in.head.First > r.starts[in.stream] && r.gaps == backend.FailAtGaps {
			first = 1 // it began earlier than its blocks show
		}
	}
	if resumable {
		first = min(first, record.First)
	}
	end = r.lastInput()
	if r.to != clock.Never {
		end = min(r.to, max(end, r.view.Header.Sealed))
	}
	return first, end, nil
}

func (r *replay) reportProgress() {
	if r.options.Progress != nil {
		r.options.Progress(r.backlog.total-r.backlog.unread, r.backlog.total)
	}
}

// A printer writes rows as lines.
type printer struct {
	w     *bufio.Writer
	muted bool
}

func (p *printer) print(rows [][]byte) (err error) {
	for i := 0; !p.muted && err == nil && i < len(rows); i++ {
		_, _ = p.w.Write(rows[i]) // the writer keeps its error
		err = p.w.WriteByte('\n')
	}
	return err
}

// print sends the rows of one named output, or of all, to w while body runs.
func (s *scheduler) print(w io.Writer, name string, body func(*printer) error) error {
	g := s.graph
	chosen := func(o *output) bool { return o.name != "" && (name == "" || o.name == name) }
	if g.Replaying && !slices.ContainsFunc(g.outputs, chosen) {
		if name != "" {
			return fault.New(fault.ErrNotFound, "job %q has no output %q", g.Job.Name, name)
		}
		return fault.New(fault.ErrInvalid, "job %q has no named output to replay; add one with Save", g.Job.Name)
	}
	if err := g.checkEventTimes(name); err != nil {
		return err
	}
	g.activateOutputs(chosen)
	out := &printer{w: bufio.NewWriterSize(w, 64<<10)}
	g.Printer = out.print
	return cmp.Or(body(out), out.w.Flush())
}

// start makes the batch after position the next, with empty state.
func (r *replay) start(position int64) error {
	r.begin(&r.scratch, position)
	return r.loadHolds()
}

// loadHolds has patient windows hold as in the job's own runs, or else throughout.
func (r *replay) loadHolds() error {
	for _, s := range r.graph.saved {
		switch {
		case !s.Patient:
		case !r.options.Committed:
			s.holds = []holdChange{{holds: true}}
		default:
			if err := r.followHolds(s); err != nil {
				return err
			}
		}
	}
	return nil
}
