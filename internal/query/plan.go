package query

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/sink"
)

// Options say how a query is computed this time. They are not stored.
type Options struct {
	SkipGaps, AcceptSinkAhead, AcceptSinkBehind bool
	Workers                                     int // by default, one for each core
	Memory                                      int // as in dstream.Options
	SavepointEvery                              time.Duration
	// Sink, unless nil, gets the finished rows, in the format Whole. Partial is the
	// format of the rows whose window is still open.
	Sink           dstream.Sink[[]byte]
	Whole, Partial Format
	// Forward, unless nil, gets the messages of a query that forwards, in place of Sink.
	Forward dstream.Sink[weir.Message]

	// Strict stops at an ambiguous value, which is otherwise left out.
	Strict bool
	// Final says that no more records will come, so that no window of event time is partial.
	Final bool
	// Reported is the last batch whose records an earlier run has counted.
	Reported time.Time
	// From and To, unless zero, select the event times in [From, To).
	From, To time.Time
	// EventsFrom and EventsTo, unless zero, select the rows of the windows whose last
	// millisecond is in [EventsFrom, EventsTo). They change no row.
	EventsFrom, EventsTo time.Time
	// IgnoresOrder reads each record's time by itself, as a job and Spark do.
	IgnoresOrder bool
	// OneResult is for an input that lies in one batch. Event times then make no
	// windows, but only the start and end of the rows.
	OneResult bool
}

func (o Options) selectsEvents() bool { return !o.EventsFrom.IsZero() || !o.EventsTo.IsZero() }

// A Plan is a query that is ready to be computed once.
type Plan struct {
	query     Query
	options   Options
	extractor *extractor
	tally     *tally
	extent    extent
	format    string // the stream's, even if the query has no use for it
	sample    sample
	borrowed  []string // a warning for each decimal comma that other columns gave
}

// Plan checks and compiles q.
func (q Query) Plan(options Options) (*Plan, error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	if q.TimeField == "" && options.selectsEvents() {
		return nil, invalid("--events-from and --events-to select by the records' own time, and the query has no --time-field; select batches with --from and --to")
	}
	options.Sink = cmp.Or(options.Sink, sink.Writer(io.Discard))
	format := q.Format
	q = q.Canonical()
	x, err := newExtractor(q)
	if err != nil {
		return nil, err
	}
	x.from, x.to = options.From, options.To
	p := &Plan{query: q, options: options, extractor: x, tally: newTally(x), format: format}
	p.tally.strict, p.tally.after = options.Strict, options.Reported
	return p, nil
}

// Job returns the plan as the job of that name.
func (p *Plan) Job(name string) (*dstream.Job, error) {
	q, o := p.query, p.options
	options := dstream.Options{
		Batch: q.Batch, Workers: o.Workers, Memory: int64(o.Memory), SavepointEvery: o.SavepointEvery, Query: q.Stored(),
		SkipGaps: o.SkipGaps, AcceptSinkAhead: o.AcceptSinkAhead, AcceptSinkBehind: o.AcceptSinkBehind,
	}
	job := dstream.NewJob(name, options, func(g *dstream.Graph) {
		p.tally.restart()
		if q.Forward && o.Forward != nil {
			dstream.SaveRows(g.Messages(q.Stream), outputName, o.Forward)
			return
		} else if q.Forward {
			dstream.SaveAs(g.Messages(q.Stream), outputName, o.Whole.appendRecord, o.Sink)
			return
		}
		engine.Of(g).LendsRecords = true // tables copy their keys, and the tally its examples
		rows := &encoder{whole: o.Whole, partial: o.Partial}
		if q.TimeField != "" && !o.OneResult {
			dstream.SaveAs(p.selected(p.eventRows(g)), outputName, func(dst []byte, b dstream.Batch, row windowRow) ([]byte, error) {
				return rows.append(dst, bounds{row.Start, row.End, b.Partial && !o.Final}, row.Key, row.Value), p.mayWrite()
			}, o.Sink)
			return
		}
		span := cmp.Or(q.Window, q.Batch)
		dstream.SaveAs(p.batchRows(g), outputName, func(dst []byte, b dstream.Batch, row result) ([]byte, error) {
			window := bounds{b.Time.Add(-span), b.Time, b.Partial}
			if q.TimeField != "" {
				window = p.extent.bounds()
			}
			return rows.append(dst, window, row.Key, row.Value), p.mayWrite()
		}, o.Sink)
	})
	return job, job.Check()
}

// Compile returns a plan of q with its job.
func (q Query) Compile(name string, options Options) (*Plan, *dstream.Job, error) {
	plan, err := q.Plan(options)
	if err != nil {
		return nil, nil, err
	}
	job, err := plan.Job(name)
	return plan, job, err
}

// ErrMisfit marks an error of Replay for which the query, not the store, is to blame.
var ErrMisfit = errors.New("the query does not fit the records")

// Replay computes a query that no job remembers over what is stored, and writes
// its rows to w. It returns the lines of [Plan.LeftOut], also with an error.
func (q Query) Replay(ctx context.Context, store *weir.Store, name string, w io.Writer, options Options, replay dstream.ReplayOptions) ([]string, error) {
	options.Strict, options.Final = true, true
	if q.TimeField != "" { // the bounds then select events, which may be in any batch
		options.From, options.To = replay.From, replay.To
		replay.From, replay.To = time.Time{}, time.Time{}
	}
	plan, job, err := q.Compile(name, options)
	if err != nil {
		return nil, err
	}
	if err := plan.Survey(ctx, store); err != nil {
		return nil, fault.Mark(ErrMisfit, err)
	}
	err = job.Replay(ctx, store, w, replay)
	if ambiguity, found := errors.AsType[*AmbiguityError](err); found {
		err = fault.Mark(ErrMisfit, ambiguity) // without the names of operators, which mean nothing to a query's author
	} else if misfit := plan.Misfit(); err == nil && misfit != nil {
		err = fault.Mark(ErrMisfit, misfit)
	}
	return plan.LeftOut(), err
}

// appendRecord leaves a forwarded message's value as it is, except in the format for people.
func (f Format) appendRecord(dst []byte, _ dstream.Batch, m weir.Message) ([]byte, error) {
	if f == Columns {
		return AppendText(dst, string(m.Data)), nil
	}
	return append(dst, m.Data...), nil
}

// mayWrite holds back rows that rest on misread numbers.
func (p *Plan) mayWrite() error {
	if !p.options.Strict {
		return nil
	}
	return cmp.Or(p.tally.jsonArray(), p.mixedDecimals())
}
