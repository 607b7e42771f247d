package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/sink"
)

// sampleDelay is how long a new job's endless sources are stored before their columns are inferred.
const sampleDelay = time.Second

// runSQL runs the statement of --sql, or the one that the store remembers.
func (r *runner) runSQL(ctx context.Context, c *console, s store, record jobs.Record, sources []string) (failure error) {
	if err := r.refuseForSQL(); err != nil {
		return err
	}
	stream, err := r.streamOfSQL(ctx, s, record, sources)
	if err != nil {
		return err
	}
	out := query.Options{Sink: sink.Writer(c)}
	if r.out != "" {
		done, err := r.openOut(query.Query{}, &out)
		if err != nil {
			return err
		}
		defer func() { failure = cmp.Or(failure, done()) }()
	}
	report := &sqlReport{console: c}
	compile := func(ctx context.Context) (*dstream.Job, error) {
		job, err := s.database(c, database.Options{}).Job(ctx, r.job, r.sql, out.Sink, r.jobOptions(record, report))
		if errors.Is(err, dstream.ErrIncompatible) { // as for another query in flags
			return nil, fault.Mark(fault.ErrInvalid, err)
		} else if err != nil {
			return nil, err
		}
		report.job.Store(job)
		return job.Job, r.checkPlan(job, stream)
	}
	stopReporting := func() {}
	if !r.drain {
		stopReporting = inBackground(ctx, report.repeat)
	}
	err = r.storeAndComputeSQL(ctx, c, s, stream, sources, record.First == 0 && r.sql != "", compile)
	stopReporting()
	report.tell()
	if err == nil && r.drain && !r.closeWindows && !r.backfill && waitsForWatermark(report.job.Load().Plan) {
		c.warn("the last windows are still open, and give their rows once later records pass them; if these are all, add --close-windows")
	}
	return err
}

func (r *runner) jobOptions(record jobs.Record, report *sqlReport) dstream.Options {
	options := r.sqlOptions(record)
	options.SkipGaps, options.AcceptSinkAhead, options.AcceptSinkBehind = r.skipGaps, r.acceptSinkAhead, r.acceptSinkBehind
	options.OnBatch = report.count
	if r.savepointEvery != nil {
		options.SavepointEvery = *r.savepointEvery
	}
	return options
}

// streamOfSQL returns the stream that the sources and --retain are for, or "" if there is no need of one.
func (r *runner) streamOfSQL(ctx context.Context, s store, record jobs.Record, sources []string) (stream string, err error) {
	if stream = r.query.Stream; stream != "" || len(sources) == 0 && r.sources.limits.retention == nil {
		return stream, nil
	}
	if inputs := record.Definition.Streams; len(inputs) == 1 && record.First != 0 {
		return inputs[0], nil
	}
	return s.chooseStream(ctx, "")
}

// storeAndComputeSQL compiles a new statement only once the sources have given records,
// since the job keeps the columns that it starts with.
func (r *runner) storeAndComputeSQL(ctx context.Context, c *console, s store, stream string, sources []string, isNew bool,
	compile func(context.Context) (*dstream.Job, error),
) (err error) {
	var job *dstream.Job
	if !isNew || len(sources) == 0 {
		if job, err = compile(ctx); err != nil {
			return err
		}
	}
	if len(sources) > 0 {
		if _, err := r.sources.configureStream(ctx, s, stream, sources); err != nil {
			return err
		}
	}
	if job != nil {
		return r.storeAndCompute(ctx, c, s, stream, sources, job, nil)
	}
	tasks, ctx := errgroup.WithContext(ctx)
	ended := make(chan struct{})
	tasks.Go(func() error { return r.saveLimits(ctx, s, stream) })
	tasks.Go(func() error { return r.storeSources(ctx, c, s, stream, sources, ended) })
	tasks.Go(func() error {
		if err := r.awaitSample(ctx, c, s, stream, ended); err != nil {
			return err
		}
		job, err := compile(ctx)
		if err != nil && slices.Contains(sources, string(stdinSource)) { // which, unlike a file, has no cursor
			return fmt.Errorf("%w\nwhat was read from standard input is stored in stream %q; do not send it again", err, stream)
		} else if err != nil {
			return err
		}
		return r.compute(ctx, c, s, sources, job, dstream.DrainOptions{After: ended})
	})
	return tasks.Wait()
}

// awaitSample returns once the sources have ended or, in a live run, have been giving records for a while.
func (r *runner) awaitSample(ctx context.Context, c *console, s store, name string, ended <-chan struct{}) error {
	started, emptyUntil, told := time.Now(), time.Now(), false
	for !clock.HasFired(ended) && (r.drain || time.Since(emptyUntil) < sampleDelay) {
		stream, err := s.stream(ctx, name)
		if err != nil {
			return err
		}
		if stream.Next == 0 {
			emptyUntil = time.Now()
		}
		if !told && emptyUntil.Sub(started) > noticeDelay {
			c.tell("job %q starts once stream %q has records", r.job, name)
			told = true
		}
		if !clock.Sleep(ctx, 20*time.Millisecond) {
			return ctx.Err()
		}
	}
	return nil
}

// checkPlan holds the flags against what the statement reads and gives.
func (r *runner) checkPlan(job *database.Job, stream string) error {
	if inputs := job.Plan.Streams(); stream != "" && !slices.Contains(inputs, stream) {
		return usageError("job %q does not read stream %q; give --stream one that it reads: %s", r.job, stream, strings.Join(inputs, ", "))
	}
	for _, level := range r.rolling.PartitionBy {
		column := partitionColumns[level.Name]
		if !slices.ContainsFunc(job.Plan.Root.Columns, func(c vec.Column) bool { return c.Name == column }) {
			return usageError("--partition-by %s goes by a column named %s, which the result lacks; name one with AS %[2]s", level.Name, column)
		}
	}
	return nil
}
