package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/query"
)

// adHocJob is a name that no store remembers.
const adHocJob = "dashboard.query"

type replayResult struct {
	Command, Zone string
	// Windows are in order, and Keys by rank. A row is a place in each of them, and a value.
	Windows []window
	Keys    []string
	Rows    [][3]float64
	// AllRows and AllKeys also count those that did not fit.
	AllRows, AllKeys int
	// Ranking names the measure by which the keys come first, after an adjective. Figures has that of the first keys,
	// unless it would mislead.
	Ranking string
	Figures []float64
	// Slide is the time between windows. Holds means that a key keeps its value until its next row.
	Slide int64
	Holds bool
	// Stopped says why the windows end early, if they do.
	Stopped string
	// Warnings are those of streamctl.
	Warnings []string
}

type window struct {
	Start, End moment
	// Lacks, unless "", says why the window does not have all of its records.
	Lacks string `json:",omitempty"`
}

// A request is a replay of a stream.
type request struct {
	query   query.Query
	stream  backend.Stream
	options dstream.ReplayOptions
}

// replayFlags are those that the form has beside a QUERY.
var replayFlags = []string{"format", "from", "to", "cold", "skip-gaps"}

func (s *service) request(ctx context.Context, f *form) (r request, err error) {
	if r.query, err = f.query(query.FlagNames...); err != nil {
		return r, err
	}
	if err := r.query.Check(); err != nil {
		return r, err
	}
	from, to, err := f.bounds(r.query, "")
	if err != nil {
		return r, err
	}
	r.options = dstream.ReplayOptions{From: from.Time, To: to.Time, Cold: f.has("cold"), SkipGaps: f.has("skip-gaps")}
	if r.stream, err = s.stream(ctx, f.text("stream")); err != nil {
		return r, err
	}
	r.query.Stream = r.stream.Name
	r.query.Format, err = query.ReadAs(f.text("format"), r.stream.Name, r.stream.Format)
	return r, err
}

func (s *service) replay(ctx context.Context, f *form) (*replayResult, error) {
	r, err := s.request(ctx, f)
	if err != nil {
		return nil, err
	}
	q, rows := r.query, newCollector(s.limits.heldBytes)
	options := query.Options{Workers: spareCores(), Whole: query.Quoted, Partial: query.Quoted}
	leftOut, err := q.Replay(ctx, s.Store, adHocJob, wire.EachLine(rows.add), options, r.options)
	f.warnings.Add(leftOut...)
	result := &replayResult{
		Command: s.replayCommand(f), Zone: q.Zone().String(), Warnings: f.warnings.All(),
		Slide: cmp.Or(q.Slide, q.Window, q.Batch, query.DefaultBatch).Milliseconds(), Holds: q.Total && q.Top == 0,
	}
	switch {
	case errors.Is(err, errFull):
		result.Stopped = "It has more rows and keys than this page can rank. Set Top, filter the records or lengthen the window."
	case err != nil && outOfTime(ctx):
		result.Stopped = fmt.Sprintf("It was stopped after %v. The command below has no limit of time.", s.limits.time)
	case err != nil:
		return nil, err
	}
	if result.Stopped != "" {
		rows.dropLastWindow()
	}
	result.fill(rows, r, s.limits.rows)
	return result, nil
}

func (s *service) replayCommand(f *form) string {
	words := f.words(slices.Concat([]string{"stream"}, query.FlagNames, replayFlags)...)
	if !slices.ContainsFunc(query.FlagNames, f.has) {
		words = append(words, "--agg", "count") // without any flag of a query, it would print the records
	}
	return s.command("replay", words...)
}

// lacks says why a window has only some of its records, or returns "".
func (r request) lacks(w span) string {
	from, to := r.options.From, r.options.To
	startsEarly, endsLate := !from.IsZero() && w.start.Before(from), !to.IsZero() && w.end.After(to)
	if r.query.TimeField == "" { // From and To then select whole batches, and a replay reads as far back as their windows do
		batch := cmp.Or(r.query.Batch, query.DefaultBatch)
		startsEarly, endsLate = startsEarly && r.options.Cold && from.Sub(w.start) >= batch, false
	}
	switch {
	case startsEarly && endsLate:
		return "cut by From and To"
	case startsEarly:
		return "cut by From"
	case endsLate:
		return "cut by To"
	case r.query.TimeField == "" && r.stream.First > 0 && w.start.Before(clock.Time(r.stream.Trimmed)):
		return "cut by a trim"
	case w.open:
		return "still open"
	}
	return ""
}

// A span is the window of a row.
type span struct {
	start, end time.Time
	open       bool
}
