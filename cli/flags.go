package cli

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/sink"
)

// queryFlags are QUERY, with the flags that say how to compute and show it.
type queryFlags struct {
	query   query.Query
	json    bool
	workers int
}

var queryFlagNames = []string{"batch", "grep", "words", "window", "slide", "total", "top"}

const queryHelp = `A QUERY is any of --batch, --grep, --words, --window, --slide, --total and --top.
It counts records, or words, in each batch or window of the time at which they
were stored. Results are a table on a terminal, tab-separated columns (start,
end, key, value) in a pipe, and JSON Lines with --json.`

func (f *queryFlags) addQueryFlags(cmd *cobra.Command) {
	flags, q := cmd.Flags(), &f.query
	flags.Var((*durationValue)(&q.Batch), "batch", "batch interval (default 1s)")
	flags.StringVar(&q.Grep, "grep", "", "keep only the records that match this `regexp`")
	flags.BoolVar(&q.Words, "words", false, "count each whitespace-separated word")
	flags.Var((*durationValue)(&q.Window), "window", "window length, a multiple of --batch (default: each batch alone)")
	flags.Var((*durationValue)(&q.Slide), "slide", "time between windows, a multiple of --batch (default: --window)")
	flags.BoolVar(&q.Total, "total", false, "keep running totals, with a row whenever one changes")
	flags.Var((*countValue)(&q.Top), "top", "keep the N largest of each window, or of all totals")
	flags.BoolVar(&f.json, "json", false, "write JSON Lines")
	flags.Var((*countValue)(&f.workers), "workers", "partitions to compute at once (default: one for each core)")
}

// checkQuery compiles the query for no stream in particular, so it needs no store.
func (f *queryFlags) checkQuery() error {
	q := f.query
	q.Stream = cmp.Or(q.Stream, "any")
	_, err := q.Job(adHocJob, f.workers, query.Output{Sink: sink.Writer(io.Discard)})
	return err
}

// firstGiven returns the first of the named flags that the user gave, or "".
func firstGiven(cmd *cobra.Command, names ...string) string {
	if i := slices.IndexFunc(names, cmd.Flags().Changed); i >= 0 {
		return names[i]
	}
	return ""
}

// refuseFlags fails if the user gave a flag that would have no effect.
func refuseFlags(cmd *cobra.Command, why string, names ...string) error {
	if name := firstGiven(cmd, names...); name != "" {
		return usageError("--%s does not apply %s; leave it out", name, why)
	}
	return nil
}

// A countValue is a flag for a number from 1 up.
type countValue int

func (v *countValue) Type() string   { return "N" }
func (v *countValue) String() string { return strconv.Itoa(int(*v)) }

func (v *countValue) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return errors.New("use a whole number from 1 up")
	}
	*v = countValue(n)
	return nil
}

// A durationValue is a flag for a positive duration.
type durationValue time.Duration

func (v *durationValue) Type() string { return "duration" }

func (v *durationValue) String() string {
	if *v == 0 {
		return ""
	}
	return time.Duration(*v).String()
}

func (v *durationValue) Set(text string) error {
	d, err := parseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("use a positive number with a unit, such as 200ms, 30s, 5m, 1h or 7d")
	}
	*v = durationValue(d)
	return nil
}

var days = regexp.MustCompile(`[0-9.]+d`)

// parseDuration reads Go's durations, and d for 24 hours.
func parseDuration(text string) (time.Duration, error) {
	return time.ParseDuration(days.ReplaceAllStringFunc(text, func(part string) string {
		return strings.Repeat(strings.TrimSuffix(part, "d")+"h", 24) // exact, and checked for overflow
	}))
}

// A timeValue is a flag for a time.
type timeValue struct{ time.Time }

func (v *timeValue) Type() string { return "time" }

func (v *timeValue) String() string {
	if v.IsZero() {
		return ""
	}
	return query.FormatTime(v.Time)
}

func (v *timeValue) Set(text string) error {
	if ago, err := parseDuration(text); err == nil && strings.HasPrefix(text, "-") {
		v.Time = time.Now().Add(ago)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			v.Time = t
			return nil
		}
	}
	return errors.New("use RFC 3339 (2026-01-05T10:00:00Z), a date (2026-01-05) or a duration ago (-1h)")
}
