package query

import (
	"context"
	"fmt"
	"sort"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/logformat"
)

// A timeline is what the order of a log's records says of times that lack a year or a zone. It
// takes a pass of its own, so only a query over stored history has one, and never a job.
type timeline struct {
	// years has the years to add to a record's arrival, from each offset on.
	years []yearStep
	// turns returns the runs of records in a repeated hour that show where the clocks went back.
	turns func() []turn
	// warning, unless "", tells of years that were inferred.
	warning string
}

type yearStep struct {
	offset uint64
	years  int
}

// A turn is the offsets [from, to), of which those from back on are in the second of two hours.
type turn struct{ from, back, to uint64 }

// A timedRecord has the time that its text gives by itself.
type timedRecord struct {
	offset      uint64
	at, arrival time.Time
	reading     *reading
	text        string
}

// timeReader returns a function that finds the time of a record, whatever its other fields. That is for one goroutine.
func (q Query) timeReader() (func(dstream.Record, []weir.Header) (timedRecord, bool), error) {
	x, err := newExtractor(Query{Format: q.Format, Grep: q.Grep, TimeField: q.TimeField, TimeLayout: q.TimeLayout, TZ: q.TZ, Year: q.Year})
	if err != nil {
		return nil, err
	}
	if !x.hasGroups {
		x.grep = nil
	}
	r, t := x.newReading(), newTally(x)
	return func(source dstream.Record, headers []weir.Header) (timedRecord, bool) {
		if r.begin(t, source, headers); x.time == none || !r.open() {
			return timedRecord{}, false
		}
		text := r.get(x.time).Text
		at, err := x.times.Parse(text, r.arrival())
		return timedRecord{source.Offset, at, r.arrival(), r, text}, err == nil
	}, nil
}

// eachTime visits the records that have a time, until visit returns false.
func eachTime(ctx context.Context, store *weir.Store, q Query, visit func(timedRecord) bool) error {
	timeOf, err := q.timeReader()
	if err != nil {
		return err
	}
	for m, err := range store.ReadMessages(ctx, q.Stream, weir.ReadOptions{SkipGaps: true}) {
		if err != nil {
			return err
		}
		if r, ok := timeOf(recordOf(m), m.Headers); ok && !visit(r) {
			break
		}
	}
	return nil
}

func newTimeline(ctx context.Context, store *weir.Store, q Query) (*timeline, error) {
	line := &timeline{turns: sync.OnceValue(func() []turn { return findTurns(ctx, store, q) })}
	if year, _ := q.year(); year.Month != 0 {
		return line, nil
	}
	return line, line.findYears(ctx, store, q)
}

// findYears looks for the steps back by most of a year that a log takes where it passes the end of the twelve
// months that its times are put in. Under --year the first record has the right year, and otherwise the latest.
func (l *timeline) findYears(ctx context.Context, store *weir.Store, q Query) error {
	const sample = 1000
	least := logformat.NearlyAYear // without the flag, the log must go on within a month
	if q.Year != "" {
		least = 270 * day
	}
	var first, last timedRecord
	var leapDay, earliest, latest time.Time
	years, dated := 0, 0
	err := eachTime(ctx, store, q, func(r timedRecord) bool {
		if !logformat.LacksYear(r.reading.times.Parse, r.text, r.at) {
			dated++
			return dated < sample || !first.at.IsZero()
		} else if r.arrival.Sub(r.at) > 366*day { // February 29, which no year nearby has
			leapDay = r.at
			return true
		} else if first.at.IsZero() {
			first, last, earliest, latest = r, r, r.at, r.at
		} else if r.arrival.Sub(first.arrival) > day { // a live log, in which arrivals tell the years
			l.years, years = nil, 0
			return false
		}
		before := years
		if step := r.at.Sub(last.at); step < -least {
			years++
		} else if step > 358*day || step > least && years > 0 { // a straggler, or the end of a wrong clock
			years--
		}
		if at := r.at.AddDate(years, 0, 0); at.Before(earliest) {
			earliest = at
		} else if at.After(latest) {
			latest = at
		}
		if last = r; years != before {
			l.years = append(l.years, yearStep{r.offset, years})
		}
		return true
	})
	const otherwise = "; pass --year YYYY-MM if all lie in the twelve months from then on"
	switch {
	case q.Year == "" && l.years != nil && !latest.Before(earliest.AddDate(1, 0, 0)): // as well several logs as a long one
		l.warning = fmt.Sprintf("the times have no year and are put in the last twelve months, so record %d is nearly a year from the one before it; for one long log, pass --year",
			l.years[0].offset+1)
		l.years, years = nil, 0
	case q.Year == "" && !leapDay.IsZero():
		l.warning = fmt.Sprintf("the times have no year, and February 29 is put in %d, perhaps apart from the others; pass --year", leapDay.Year())
	case years == 0:
	case q.Year == "":
		l.warning = fmt.Sprintf("the times have no year, and to keep the records together the first is put in %d", first.at.Year()-max(years, 0)) + otherwise
	default:
		l.warning = fmt.Sprintf("record %d is taken to be in another year than the one before it", l.years[0].offset+1) + otherwise
	}
	if q.Year == "" && years > 0 {
		l.years = append([]yearStep{{}}, l.years...)
		for i := range l.years {
			l.years[i].years -= years
		}
	}
	return err
}

// forget leaves each record to itself.
func (l *timeline) forget() {
	if l.years != nil {
		l.warning = "the times have no year, and this engine puts each in the last twelve months, which tears the log apart"
	}
	l.years, l.turns = nil, func() []turn { return nil }
}

func (l *timeline) yearsAt(offset uint64) int {
	if i := sort.Search(len(l.years), func(i int) bool { return l.years[i].offset > offset }); i > 0 {
		return l.years[i-1].years
	}
	return 0
}

// findTurns takes a run only if it follows earlier times and steps back just once, or is an hourly series.
// Years that the timeline adds are not known here, so for those it finds none.
func findTurns(ctx context.Context, store *weir.Store, q Query) (turns []turn) {
	const leastStep = 15 * time.Minute // less is a straggler
	var (
		run             turn
		first, last     time.Time
		count, backs    int
		inOrder, hourly bool
	)
	end := func() {
		if count == 2 && hourly && first.Equal(last) {
			run.back, backs = run.to-1, 1
		}
		if backs == 1 && inOrder {
			turns = append(turns, run)
		}
		count, backs = 0, 0
	}
	// The query reads the same records, and reports what fails.
	_ = eachTime(ctx, store, q, func(r timedRecord) bool {
		earlier, _, repeated := r.reading.repeatedHour(r.text, r.at)
		if !repeated || r.at.Sub(last).Abs() > day {
			end()
		}
		if repeated {
			if count++; count == 1 {
				run.from, first, inOrder, hourly = r.offset, r.at, !r.at.Before(last), earlier.Sub(last) == time.Hour
			} else if last.Sub(r.at) >= leastStep {
				run.back, backs = r.offset, backs+1
			}
			run.to = r.offset + 1
		}
		last = r.at
		return true
	})
	end()
	return turns
}

// isSecond reports which of two hours a record is in, if the order tells.
func (l *timeline) isSecond(offset uint64) (second, known bool) {
	turns := l.turns()
	i := sort.Search(len(turns), func(i int) bool { return turns[i].to > offset })
	if i == len(turns) || offset < turns[i].from {
		return false, false
	}
	return offset >= turns[i].back, true
}
