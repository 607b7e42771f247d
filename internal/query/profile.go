package query

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
)

// A Glance is what the first records of a stream suggest for a query.
type Glance struct {
	// Format, unless "", is one that fits them better than the query's.
	Format string
	// Fields are those that they have in that format, and TimeField the likeliest to be their own time.
	Fields    []string
	TimeField string
}

// Glance reads the start of the stream. It suggests another format only if mayReformat.
func (q Query) Glance(ctx context.Context, store *weir.Store, mayReformat bool) (g Glance, _ error) {
	const mostRecords, mostBytes, mostFields = 100, 1 << 20, 200
	var samples []dstream.Record
	err := readSome(ctx, store, q.Stream, 0, mostRecords, mostBytes, func(m weir.Message) {
		samples = append(samples, dstream.Record{Text: string(m.Data), Offset: m.Offset, Time: m.Stored})
	})
	if err != nil {
		return g, err
	}
	if other := otherFormat(q.Format, samples); other != "" && mayReformat {
		if _, err := ReadAs(other, q.Stream, q.Format); err == nil {
			g.Format, q.Format = other, other
		}
	}
	for _, sample := range samples {
		row, _ := formatsByName[q.Format].Parse(sample.Text)
		for _, name := range row.Names() {
			if len(g.Fields) < mostFields && !slices.Contains(g.Fields, name) {
				g.Fields = append(g.Fields, name)
			}
		}
	}
	g.TimeField = q.likeliestTime(g.Fields, samples)
	return g, nil
}

var (
	timeName     = regexp.MustCompile(`(?i)(^|[.@_])(time|timestamp|datetime|ts|t)$`)
	timelikeName = regexp.MustCompile(`(?i)time|date|when|created|(^|[._])at$`)
)

// likeliestTime returns the best-named field in which nearly every sample has a time, or "".
func (q Query) likeliestTime(fields []string, samples []dstream.Record) string {
	candidates := slices.Clone(fields)
	named := func(name string) bool {
		return slices.ContainsFunc(fields, func(f string) bool { return strings.EqualFold(f, name) })
	}
	if named("date") && named("time") {
		candidates = append([]string{"date,time"}, candidates...)
	}
	rank := func(name string) int {
		switch {
		case name == "date,time" || timeName.MatchString(name):
			return 0
		case timelikeName.MatchString(name):
			return 1
		}
		return 2
	}
	slices.SortStableFunc(candidates, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	for _, name := range candidates {
		timeOf, err := Query{Format: q.Format, TimeField: name}.timeReader()
		timed := 0
		for i := 0; err == nil && i < len(samples); i++ {
			// Any large number could pass for a Unix time, so one needs a name that says so.
			if r, ok := timeOf(samples[i], nil); ok && (rank(name) < 2 || !numberSyntax.MatchString(r.text)) {
				timed++
			}
		}
		if timed > 0 && 10*timed >= 8*len(samples) {
			return name
		}
	}
	return ""
}

// A Coverage says which times the records of a stream have in the query's time field.
type Coverage struct {
	// Earliest and Latest are zero if none has a time.
	Earliest, Latest time.Time
	// Span is that of all but the earliest and the latest hundredth, which a stray date does not widen.
	Span time.Duration
	// Sampled means that the stream is too long to read here, and the times are those of places all through it.
	Sampled bool
	// Live means that nearly all were stored within an hour of their own time.
	Live bool
}

// Coverage takes each record by itself, whatever the query's conditions.
func (q Query) Coverage(ctx context.Context, store *weir.Store, stream backend.Stream) (c Coverage, _ error) {
	const mostRecords, mostBytes, places = 200_000, 32 << 20, 32
	timeOf, err := q.timeReader()
	if err != nil {
		return c, err
	}
	var times []time.Time
	prompt := 0
	note := func(m weir.Message) {
		if r, ok := timeOf(recordOf(m), m.Headers); ok {
			if times = append(times, r.at); m.Stored.Sub(r.at).Abs() < time.Hour {
				prompt++
			}
		}
	}
	records := stream.Next - stream.First
	if c.Sampled = records > mostRecords || stream.Bytes > mostBytes; !c.Sampled {
		err = readSome(ctx, store, q.Stream, stream.First, mostRecords, 2*mostBytes, note)
	}
	each := min(max(mostBytes/places/max(stream.Bytes/max(records, 1), 1), 1), 1000, records)
	for i := uint64(0); c.Sampled && err == nil && i < places; i++ {
		err = readSome(ctx, store, q.Stream, stream.First+(records-each)*i/(places-1), int(each), mostBytes, note)
	}
	if n := len(times); n > 0 {
		slices.SortFunc(times, time.Time.Compare)
		c.Earliest, c.Latest, c.Span, c.Live = times[0], times[n-1], times[n-1-n/100].Sub(times[n/100]), 10*prompt >= 9*n
	}
	return c, err
}

// readSome reads from an offset on, until it has had so many records or bytes.
func readSome(ctx context.Context, store *weir.Store, stream string, offset uint64, records, bytes int, take func(weir.Message)) error {
	for m, err := range store.ReadMessages(ctx, stream, weir.ReadOptions{Offset: offset, SkipGaps: true}) {
		if err != nil {
			return err
		}
		take(m)
		if records, bytes = records-1, bytes-len(m.Data); records <= 0 || bytes <= 0 {
			break
		}
	}
	return nil
}
