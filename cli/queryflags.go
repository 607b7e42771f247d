package cli

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"
	_ "time/tzdata" // --tz must work where the system has no zones

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/query"
)

// queryFlags are QUERY, with the flags that say how to compute and show it.
type queryFlags struct {
	query     query.Query
	sql       string
	json, csv bool
	workers   int
	memory    int
	cmd       *cobra.Command
}

var queryFlagNames = query.FlagNames

const queryHelp = `A QUERY filters records (--grep, --where), groups them (--words, --key) and
aggregates each group (--agg, --total, --top) in each batch or window (--window,
--slide). Windows follow the time at which records were stored or, with
--time-field, the records' own time.

A FIELD is a named group of --grep, _file, _host, or by the format:
  jsonl       a dotted path
  csv, w3c    a column
  logfmt      a name; a duration such as 18ms is a number of seconds
  access-log  client user time method path query protocol status bytes referer agent
  syslog      time host app pid severity facility message
  container   time stream log, and the fields of JSON or logfmt in the log
Records that are left out are counted on standard error.

Results are a table on a terminal, tab-separated columns (start, end, key,
value) in a pipe, JSON Lines with --json and CSV with --csv.`

const timeHelp = `A time is RFC 3339, a date (midnight UTC), a date and time such as
'2026-01-05 10:00' (in the query's --tz, or UTC), now or a duration ago (-1h).`

const yearUsage = "the `year` of the first time that has none, or as 2025-12 the first of the twelve months that hold them all"

func (f *queryFlags) addQueryFlags(cmd *cobra.Command) {
	flags, q := cmd.Flags(), &f.query
	flags.Var(durationValue(&q.Batch), "batch", "batch interval (default 1s)")
	flags.StringVar(&q.Grep, "grep", "", "keep only the records that match this `regexp`; its named groups are fields")
	flags.StringArrayVar(&q.Where, "where", nil, "keep only the records with `'FIELD OP VALUE'`, where OP is = != < <= > >= (repeatable)")
	flags.BoolVar(&q.Words, "words", false, "group by each whitespace-separated word")
	flags.StringVar(&q.Key, "key", "", "group by this `FIELD`")
	flags.StringVar(&q.Agg, "agg", "", "the `aggregate`: count, sum:FIELD, min:FIELD, max:FIELD or avg:FIELD (default count)")
	flags.Var(durationValue(&q.Window), "window", "window length; without --time-field, a multiple of --batch (default: each batch alone)")
	flags.Var(durationValue(&q.Slide), "slide", "time between windows; without --time-field, a multiple of --batch (default: --window)")
	flags.BoolVar(&q.Total, "total", false, "keep running totals, with a row whenever one changes")
	flags.Var(countValue(&q.Top), "top", "keep the N largest of each window, or of all totals")
	flags.StringVar(&q.TimeField, "time-field", "", "make windows on the time in this `FIELD`, or in several, as date,time")
	flags.StringVar(&q.Year, "year", "", yearUsage)
	flags.StringVar(&q.WeekStart, "week-start", "", "the `day` on which windows of weeks start, such as monday (default thursday)")
	flags.StringVar(&q.TimeLayout, "time-layout", "", "that time's Go `layout`, such as '02/01/2006 15:04' (default: any that is unambiguous)")
	flags.StringVar(&q.TZ, "tz", "", "the `zone` of times that name none, and of the midnight at which day windows start (default UTC)")
	flags.Var(&parsedValue[*time.Duration]{target: &q.Lateness, parse: query.ParseLateness, kind: "duration"}, "lateness",
		"how long a window waits for records that are out of order (default: 1m in a live run, else for ever)")
	flags.StringVar(&q.Decimal, "decimal", "", "the decimal `mark` of numbers in text, . or , (default: as the values show)")
	flags.BoolVar(&f.json, "json", false, "write JSON Lines")
	flags.BoolVar(&f.csv, "csv", false, "write the results as CSV")
	flags.Var(countValue(&f.workers), "workers", "partitions to compute at once (default: one for each core)")
	flags.Var(&parsedValue[int]{target: &f.memory, parse: parseMemory, kind: "size"}, "memory",
		"how much of totals and windows of event time to keep in memory, with the rest on disk (default 128MiB)")
	f.cmd = cmd
	for _, name := range queryFlagNames {
		if flag := flags.Lookup(name); name != "where" && flag.Value.Type() != "bool" {
			flag.Value = onceValue{flag.Value, &flag.Changed, repeatAdvice[name]}
		}
	}
}

var repeatAdvice = map[string]string{
	"grep": "; 'A|B' matches either, and --where repeats",
	"key":  "; a query groups by one field",
	"agg":  "; run one query for each aggregate",
}

// A onceValue refuses a second value, which would silently replace the first.
type onceValue struct {
	pflag.Value
	given  *bool
	advice string
}

func (v onceValue) Set(text string) error {
	if *v.given {
		return errors.New("give this flag only once" + v.advice)
	}
	return v.Value.Set(text)
}

// placeBounds reads the times that name no zone in that of q, which for a job is known only once the store is open.
func (f *queryFlags) placeBounds(c *console, q query.Query) error {
	place := func(name string) query.Bound {
		if !f.cmd.Flags().Changed(name) {
			return query.Bound{}
		}
		v := f.cmd.Flags().Lookup(name).Value.(*timeValue)
		if warning := q.Place(name, &v.Bound); warning != "" {
			c.warn("%s", warning)
		}
		return v.Bound
	}
	for _, prefix := range []string{"", "events-"} {
		if err := query.CheckRange(prefix, place(prefix+"from"), place(prefix+"to")); err != nil {
			return err
		}
	}
	return nil
}

var errJSONAndCSV = usageError("--json and --csv both name the format of the results; leave out one (--format names that of the input)")

func (f *queryFlags) checkFormat() error {
	if f.json && f.csv {
		return errJSONAndCSV
	}
	return nil
}

// checkQuery compiles the query for no stream in particular, so it needs no store.
func (f *queryFlags) checkQuery() error {
	if err := f.checkFormat(); err != nil {
		return err
	}
	q := f.query
	q.Stream = cmp.Or(q.Stream, "any")
	_, _, err := q.Compile(adHocJob, query.Options{Workers: f.workers})
	return err
}

// replayHistory computes a query that no job remembers over what is stored.
func (f *queryFlags) replayHistory(ctx context.Context, c *console, s store, q query.Query, oneResult bool, replay dstream.ReplayOptions) error {
	format, stdout := f.results(c)
	options := query.Options{Workers: f.workers, Memory: f.memory, Whole: format, Partial: format, OneResult: oneResult}
	leftOut, err := q.Replay(ctx, s.public(), adHocJob, stdout, options, replay)
	if err != nil {
		return err
	}
	return endResults(c, stdout, leftOut)
}

// replayStored reads records as the job's live run would, so that it gives the same rows.
func (f *queryFlags) replayStored(ctx context.Context, c *console, s store, name string, q query.Query, replay dstream.ReplayOptions) error {
	format, stdout := f.results(c)
	if q.Forward {
		if f.csv {
			return usageError("--csv does not apply to job %q, which forwards records as they are; leave it out", name)
		}
		format, stdout = query.JSON, c
		if c.terminal {
			format = query.Columns
		}
	}
	plan, job, err := q.Compile(name, query.Options{
		Workers: f.workers, Memory: f.memory, Whole: format, Partial: format, Final: true, EventsFrom: replay.EventsFrom, EventsTo: replay.EventsTo,
	})
	if err != nil {
		return err
	}
	replay.EventsFrom, replay.EventsTo = time.Time{}, time.Time{} // the plan selects
	if err := job.Replay(ctx, s.public(), stdout, replay); err != nil {
		return err
	}
	if err := plan.Misfit(); err != nil {
		c.warn("%v", err)
	}
	return endResults(c, stdout, plan.LeftOut())
}

func parseMemory(text string) (int, error) {
	size, ok := parseSize(text)
	if !ok {
		return 0, errors.New("use a size such as 500MB or 2GiB")
	}
	return int(min(size, math.MaxInt)), nil
}
