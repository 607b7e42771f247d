// Package sparksql computes a query of streamctl on Apache Spark, as SQL over
// the records that package export writes.
//
// A job gives the rows that package query would, or none. What a flag asks for
// and SQL cannot say is refused by [Prepare]. A value that Spark might read
// differently is called foreign, and fails the job with the name of the flag.
// Users' text reaches Spark only as the value of a named parameter.
package sparksql

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/query/export"
)

// A Span is the flags of replay that select a part of history.
type Span struct {
	From, To       time.Time
	Cold, SkipGaps bool
}

// A Job is a query that is ready to be exported, submitted and read, in that order.
type Job struct {
	store    backend.Backend
	plan     *query.Plan
	query    query.Query
	span     Span
	program  program
	verdicts map[string]verdict
	sealed   int64 // the last batch time that can get no more records
}

// A program is what the driver gets of a job.
type program struct {
	// Input is the export's directory, whose files make the table "exported".
	Input  string            `json:"input"`
	Views  []view            `json:"views"`
	Notes  string            `json:"notes"`
	Rows   string            `json:"rows"`
	Params map[string]string `json:"params"`
	// Fatal lists the verdicts in Notes that make Rows pointless.
	Fatal []string `json:"fatal"`
	// Output is the file for the results.
	Output string `json:"output"`
}

// A view is computed once, for the statements after it.
type view struct {
	Name string `json:"name"`
	SQL  string `json:"sql"`
}

// Prepare translates q. It reads the start of the stream, as a local replay
// does, to check the fields and settle decimal marks.
func Prepare(ctx context.Context, store backend.Backend, q query.Query, span Span) (*Job, error) {
	options := query.Options{IgnoresOrder: true}
	if q.TimeField != "" {
		options.From, options.To = span.From, span.To
	}
	plan, err := q.Plan(options)
	if err != nil {
		return nil, err
	}
	if err := plan.Survey(ctx, backend.As[weir.Store](store)); err != nil {
		return nil, err
	}
	j := &Job{store: store, plan: plan, query: q.Canonical(), span: span}
	j.program, j.verdicts, err = translate(plan.Outline(), span)
	return j, err
}

// Check returns the refusal that Prepare would, and needs no store.
func Check(q query.Query) error {
	plan, err := q.Plan(query.Options{})
	if err == nil {
		_, _, err = translate(plan.Outline(), Span{})
	}
	return err
}

func translate(o query.Outline, span Span) (program, map[string]verdict, error) {
	if err := requireUTF8(o.Query); err != nil {
		return program{}, nil, err
	}
	if o.Unsupported != "" {
		return program{}, nil, refusal(o.Unsupported, "only weir reads it")
	}
	t := &translator{Outline: o, span: span, verdicts: map[string]verdict{}}
	t.params, t.names = map[string]string{}, map[expr]int{}
	t.zone = t.builder.zone(o.Zone)
	readings, err := t.readings()
	if err != nil {
		return program{}, nil, err
	}
	p, last := program{Views: []view{{"readings", readings}}, Params: t.params, Fatal: []string{}}, expr("readings")
	if o.Query.Lateness != nil {
		p.Views, last = append(p.Views, view{"judged", t.judged()}), "judged"
	}
	p.Notes, p.Rows = t.notes(last), t.rows(last)
	for label, v := range t.verdicts {
		if v.flag != "" {
			p.Fatal = append(p.Fatal, label)
		}
	}
	return p, t.verdicts, nil
}

// Explain returns the statements and their parameters, as SQL with comments.
func (j *Job) Explain() string {
	var text strings.Builder
	p := j.program
	for _, v := range p.Views {
		fmt.Fprintf(&text, "-- The view %s\n%s;\n\n", v.Name, v.SQL)
	}
	fmt.Fprintf(&text, "-- Records that are left out\n%s;\n\n-- Results\n%s;\n", p.Notes, p.Rows)
	if len(p.Params) > 0 {
		text.WriteString("\n-- Parameters, as JSON strings\n")
	}
	for _, name := range slices.Sorted(maps.Keys(p.Params)) {
		fmt.Fprintf(&text, "-- :%s = %s\n", name, wire.AppendJSON(nil, p.Params[name]))
	}
	return text.String()
}

// Export writes the records that the job needs to dir, which must be absolute
// and hold nothing else.
func (j *Job) Export(ctx context.Context, dir string, progress func(done, total uint64)) error {
	// Sealing the present tells closed windows from open ones.
	watch := backend.Watch{Streams: []string{j.query.Stream}, Seal: true}
	state, err := j.store.Watch(ctx, watch)
	if backend.OnlyReads(err) {
		watch.Seal = false
		state, err = j.store.Watch(ctx, watch)
	}
	if err != nil {
		return err
	}
	j.sealed, j.program.Input = state.Header.Sealed, dir
	o := export.Options{Stream: j.query.Stream, Gaps: backend.Gaps(j.span.SkipGaps), Progress: progress}
	o.From, o.To = j.blockRange()
	if head := state.Streams[o.Stream]; head.First > 0 && o.From.IsZero() {
		j.store.Logger().Warn("earlier records are trimmed, so the first windows and all totals lack them",
			"stream", o.Stream, "through", clock.Time(head.Trimmed))
	}
	_, err = export.Write(ctx, j.store, dir, o)
	return err
}

// blockRange returns the bounds of the blocks that bear on the rows.
func (j *Job) blockRange() (after, through time.Time) {
	q, batch := j.query, j.query.Batch.Milliseconds()
	if q.TimeField != "" { // any block may hold any event time
		return after, through
	}
	if !j.span.To.IsZero() {
		through = clock.Time(clock.Floor(j.span.To.UnixMilli(), batch))
	}
	switch from := j.span.From.UnixMilli(); {
	case j.span.From.IsZero():
	case j.span.Cold:
		after = clock.Time(clock.Floor(from, batch))
	case q.Total:
		after = clock.Time(0) // unlike no bound, this asks for trimmed records too
	default:
		firstEnd := clock.Ceil(from+1, cmp.Or(q.Slide, q.Batch).Milliseconds())
		after = clock.Time(firstEnd).Add(-cmp.Or(q.Window, q.Batch))
	}
	return after, through
}

// requireUTF8 is needed because parameters travel as JSON, which would alter other bytes.
func requireUTF8(q query.Query) error {
	for _, flag := range [][2]string{{"--where", strings.Join(q.Where, " ")}, {"--key", q.Key}, {"--agg", q.Agg}, {"--time-field", q.TimeField}} {
		if !utf8.ValidString(flag[1]) {
			return refusal(flag[0], "it is not UTF-8")
		}
	}
	return nil
}
