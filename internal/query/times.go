package query

import (
	"time"

	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/record"
)

// arrival returns the time by which a record's times get the year that they lack.
func (r *reading) arrival() time.Time {
	arrival := r.Time
	if !r.yearEnd.IsZero() {
		arrival = r.yearEnd
	}
	if r.timeline != nil && r.timeline.years != nil {
		return arrival.AddDate(r.timeline.yearsAt(r.Offset), 0, 0)
	}
	return arrival
}

func (r *reading) timeOf(column int, v record.Value) (time.Time, *problem) {
	times := r.times
	if column != r.time {
		times.Layout = ""
	}
	at, err := times.Parse(v.Text, r.arrival())
	if err != nil {
		return at, r.problem(noTime, column, v, err)
	} else if column != r.time {
		return at, nil
	}
	if !r.tally.timed.Load() {
		r.tally.timed.Store(true)
	}
	if r.timeline == nil && r.yearEnd.IsZero() {
		r.noteOld(v.Text, at)
	}
	if times.Zone == time.UTC {
		return at, nil
	}
	first, second, repeated := r.repeatedHour(v.Text, at)
	if r.repeated = repeated; repeated && r.timeline != nil {
		if isSecond, known := r.timeline.isSecond(r.Offset); known {
			if at, r.repeated = first, false; isSecond {
				at = second
			}
		}
	}
	return at, nil
}

// noteOld looks at the first time that is nearly a year old, as the start of an older log would be.
func (r *reading) noteOld(text string, at time.Time) {
	const nearlyAYear = int64(logformat.NearlyAYear / time.Second)
	if !r.tally.sawOld.Load() && r.Time.Unix()-at.Unix() > nearlyAYear && !r.tally.sawOld.Swap(true) && logformat.LacksYear(r.times.Parse, text, at) {
		r.tally.yearless.offer(r.Offset, text)
	}
}

// repeatedHour returns both readings of a time that the zone's clocks show twice.
func (r *reading) repeatedHour(text string, at time.Time) (first, second time.Time, repeated bool) {
	if r.plainFrom <= at.Unix() && at.Unix() < r.plainTo {
		return at, at, false
	}
	local := at.In(r.times.Zone)
	start, end := local.ZoneBounds()
	_, offset := local.Zone()
	var before, after time.Duration // how far the clocks went back at start, and go back at end
	r.plainFrom, r.plainTo = at.Unix(), at.Unix()+int64(100*365*day/time.Second)
	if !start.IsZero() {
		_, earlier := start.Add(-time.Second).Zone()
		before = time.Duration(max(earlier-offset, 0)) * time.Second
		r.plainFrom = start.Add(before).Unix()
	}
	if !end.IsZero() {
		_, later := end.Zone()
		after = time.Duration(max(offset-later, 0)) * time.Second
		r.plainTo = end.Add(-after).Unix()
	}
	if first, second = at.Add(-before), at; at.Unix() >= r.plainTo {
		first, second = at, at.Add(after)
	} else if at.Unix() >= r.plainFrom {
		return at, at, false
	}
	elsewhere := r.times
	elsewhere.Zone = noOnesZone
	other, err := elsewhere.Parse(text, r.arrival())
	return first, second, err == nil && !other.Equal(at)
}

// noOnesZone shows whether a text names its own.
var noOnesZone = time.FixedZone("", 1)
