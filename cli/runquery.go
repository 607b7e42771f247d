package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/sink"
)

// runQuery runs the job that the flags describe, or that the store remembers.
func (r *runner) runQuery(ctx context.Context, c *console, s store, sources []string) (failure error) {
	if err := refuseView(ctx, s.public(), r.job, "`streamctl serve` keeps that current, and REFRESH MATERIALIZED VIEW %s catches up now"); err != nil {
		return err
	}
	record, err := s.Job(ctx, r.job)
	if err != nil {
		return err
	}
	if r.sql != "" || isSQL(record.Definition.Query) && (record.First != 0 || firstGiven(r.cmd, queryFlagNames[1:]...) == "") {
		if len(sources) == 0 {
			if err := refuseFlags(r.cmd, "to SQL without a SOURCE; CREATE TABLE has the option format", "format"); err != nil {
				return err
			}
		}
		return r.runSQL(ctx, c, s, record, sources)
	}
	q, err := r.chooseQuery(ctx, s, record)
	if err != nil {
		return err
	}
	if err := q.CheckForJob(); err != nil {
		return err
	}
	if q.Forward && !r.toKafka() {
		return usageError("job %q forwards its stream to Kafka, which would miss what this run took; give it --out kafka://BROKERS/TOPIC", r.job)
	}
	if q.TimeField == "" {
		if err := refuseFlags(r.cmd, "without --time-field, since other windows go by the time at which records are stored", "backfill", "close-windows"); err != nil {
			return err
		}
	}
	var streamFormat string
	if len(sources) > 0 {
		streamFormat, err = r.sources.configureStream(ctx, s, q.Stream, sources)
	} else if streamFormat, err = r.expectStream(ctx, c, s, q.Stream); err == nil {
		streamFormat, err = query.ReadAs(r.sources.format, q.Stream, streamFormat)
	}
	if err != nil {
		return err
	}
	if record.First == 0 {
		q.Format = streamFormat
	} else if other := q; len(sources) == 0 && r.sources.format != "" {
		if other.Format = streamFormat; other.Stored() != q.Stored() {
			return usageError("job %q does not read its records as %s; leave out --format, use another name, or %s", r.job, streamFormat, resetAdvice(ctx, s.public(), r.job))
		}
	}

	format, stdout := r.results(c)
	options := query.Options{
		Sink: sink.Writer(stdout), Whole: format, Partial: format,
		Workers: r.workers, Memory: r.memory, Strict: r.drain, SkipGaps: r.skipGaps, Reported: clock.Time(record.Committed),
	}
	if options.SavepointEvery = clock.Duration(record.Definition.SavepointEvery); r.savepointEvery != nil {
		options.SavepointEvery = *r.savepointEvery
	}
	if r.out != "" {
		done, err := r.openOut(q, &options)
		if err != nil {
			return err
		}
		defer func() { failure = cmp.Or(failure, done()) }()
		options.Whole = query.JSON
		options.AcceptSinkAhead, options.AcceptSinkBehind = r.acceptSinkAhead, r.acceptSinkBehind
		if r.drain && q.TimeField != "" && q.Lateness == nil && !r.backfill && !r.closeWindows {
			c.warn("without --lateness, --drain keeps every window open for older records, so none reaches --out in this run; " +
				"add --close-windows if these are all, or --backfill if live records follow")
		}
	}
	plan, job, err := q.Compile(r.job, options)
	if err != nil {
		return err
	}
	report := &runReport{console: c, plan: plan}
	stopReporting := func() {}
	if !r.drain {
		stopReporting = inBackground(ctx, report.repeat)
	}
	err = r.storeAndCompute(ctx, c, s, q.Stream, sources, job, stdout)
	stopReporting()

	if cause := r.queryError(err, plan.Misfit(), record); cause != nil {
		if err == nil { // else the job has reported it
			_ = s.ReportJob(ctx, backend.JobReport{Job: r.job, Error: cause.Error()}) // the command fails anyway
		}
		return fmt.Errorf("%w\nto change the query, %s", cause, resetAdvice(ctx, s.public(), r.job))
	}
	report.misfit()
	report.leftOut()
	if err != nil || r.out != "" {
		return err
	}
	return endResults(c, stdout, nil)
}

// queryError picks from the end of a run what only another query can mend, or returns nil.
func (r *runner) queryError(runErr, misfit error, record jobs.Record) error {
	if ambiguity, found := errors.AsType[*query.AmbiguityError](runErr); found {
		return ambiguity // without the names of operators
	}
	// A job that resumes sees only some of the records, so it cannot tell that none has a field.
	_, ambiguous := errors.AsType[*query.AmbiguityError](misfit)
	if runErr == nil && r.drain && (record.First == 0 || ambiguous) {
		return misfit
	}
	return nil
}

// chooseQuery reconciles the flags with the query that the job has stored.
func (r *runner) chooseQuery(ctx context.Context, s store, record jobs.Record) (q query.Query, err error) {
	q = r.query
	q.Forward = r.mayForward()
	if record.Name == "" || isSQL(record.Definition.Query) { // which was then reset
		q.Stream, err = s.chooseStream(ctx, q.Stream)
		return q, err
	}
	if record.Definition.Query == "" {
		return q, usageError("job %q is Go code that this program does not have; start its application, or use another name", r.job)
	}
	stored, err := query.Parse(record.Definition.Query)
	if err != nil {
		return q, err
	}
	if firstGiven(r.cmd, queryFlagNames...) == "" {
		q = stored
	}
	if record.First != 0 && !stored.Forward {
		q.Forward = false // --batch alone is also how a job that counts may have been made
	}
	q.Stream, q.Format = cmp.Or(r.query.Stream, stored.Stream), stored.Format
	if wasReset := record.First == 0; !wasReset && q.Stored() != stored.Stored() {
		return q, usageError("job %q has another query: %v\nleave out the query to resume it, use another name, or %s",
			r.job, stored, resetAdvice(ctx, s.public(), r.job))
	}
	return q, nil
}

// expectStream catches a mistyped stream, which would leave the job silent.
func (r *runner) expectStream(ctx context.Context, c *console, s store, name string) (format string, _ error) {
	stream, err := s.settledStream(ctx, name)
	if errors.Is(err, weir.ErrNotFound) && !r.drain {
		if !r.serving.given() {
			c.warn("the store has no stream %q yet; waiting for records (to read standard input, add -)", name)
		}
		return query.AnyFormat, nil
	}
	return stream.Format, err
}

// A runReport tells what a running query leaves out, and nothing twice.
type runReport struct {
	console    *console
	plan       *query.Plan
	lastMisfit string
	lines      []string
}

// repeat reports a new kind of trouble at once, and rising counts now and then, until ctx ends.
func (r *runReport) repeat(ctx context.Context) {
	for last := time.Now(); clock.Sleep(ctx, time.Second); {
		r.misfit()
		if len(r.plan.LeftOut()) > len(r.lines) || time.Since(last) >= reminderInterval {
			r.leftOut()
			last = time.Now()
		}
	}
}

func (r *runReport) misfit() {
	if err := r.plan.Misfit(); err != nil && err.Error() != r.lastMisfit {
		r.lastMisfit = err.Error()
		r.console.warn("so far, %v", err)
	}
}

func (r *runReport) leftOut() {
	lines := r.plan.LeftOut()
	for _, line := range lines {
		if !slices.Contains(r.lines, line) {
			r.console.warn("%s", line)
		}
	}
	r.lines = lines
}
