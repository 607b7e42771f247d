package replay

import (
	"context"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/server/internal/dashboard/page"
)

// A profile tells what a stream covers by each of its clocks, as a form would read it.
type profile struct {
	Records uint64
	Zone    string
	Fields  []string
	// Stored is nil for a stream without records.
	Stored *period
	// TimeField is the form's or, if that has none, the likeliest. Own is nil if no record has a time there.
	TimeField string
	Own       *period
	// Format, unless "", is one that the records need in order to have those fields.
	Format string
	// Defaults are the fields of a form that fits the stream.
	Defaults map[string]string
}

type period struct {
	First, Last moment
	Sampled     bool `json:",omitempty"`
}

func (s *service) profile(ctx context.Context, f *form) (*profile, error) {
	q, _ := f.query("grep", "time-field", "time-layout", "tz", "year") // these are any text
	stream, err := s.stream(ctx, f.text("stream"))
	if err != nil {
		return nil, err
	}
	q.Stream = stream.Name
	if q.Format, err = query.ReadAs(f.text("format"), stream.Name, stream.Format); err != nil {
		return nil, err
	}
	glance, err := q.Glance(ctx, s.Store, !f.has("format") && !f.has("time-field"))
	if err != nil {
		return nil, err
	}
	if q.TimeField == "" {
		q.TimeField = glance.TimeField
	}
	if glance.Format != "" {
		q.Format = glance.Format
	}
	zone := q.Zone()
	p := &profile{Records: stream.Next - stream.First, Zone: zone.String(), Format: glance.Format, TimeField: page.Visible(q.TimeField, page.MaxKeyBytes)}
	for _, name := range glance.Fields {
		p.Fields = append(p.Fields, page.Visible(name, page.MaxKeyBytes))
	}
	if stream.Blocks > 0 {
		p.Stored = &period{First: momentOf(clock.Time(stream.FirstTime), zone), Last: momentOf(clock.Time(stream.LastTime), zone)}
	}
	var own query.Coverage
	if q.TimeField != "" {
		if own, err = q.Coverage(ctx, s.Store, stream); err != nil {
			return nil, err
		}
	}
	if !own.Earliest.IsZero() {
		p.Own = &period{momentOf(own.Earliest, zone), momentOf(own.Latest, zone), own.Sampled}
	}
	p.Defaults = defaults(stream, p, own)
	return p, nil
}

// defaults take the records' own time unless that is about when they were stored. The time of storing
// then gives the same picture, and lets a replay read only the end of a long stream.
func defaults(stream backend.Stream, p *profile, own query.Coverage) map[string]string {
	const quickRecords = 2_000_000
	fields := map[string]string{"format": p.Format}
	span, least := clock.Duration(stream.LastTime-stream.FirstTime), 10*time.Second
	switch {
	case p.Stored == nil:
		span = 0
	case p.Own != nil && !own.Live:
		fields["time-field"], span, least = p.TimeField, own.Span, max(own.Span/time.Duration(max(p.Records, 1)), time.Second)
	case p.Records > quickRecords && span > time.Minute:
		span = max(span/time.Duration(p.Records/quickRecords+1), time.Minute)
		fields["from"] = clock.Time(stream.LastTime).Add(-span).UTC().Truncate(time.Minute).Format("2006-01-02 15:04Z07:00")
	}
	window := windowFor(span, least)
	if fields["window"] = query.FormatDuration(window); window == week && fields["time-field"] != "" {
		fields["week-start"] = "monday"
	}
	return fields
}

const day, week = 24 * time.Hour, 7 * 24 * time.Hour

// windowFor returns a round length that gives a chart enough points, and not too many.
func windowFor(span, least time.Duration) time.Duration {
	const mostWindows = 400
	for _, length := range []time.Duration{time.Second, 10 * time.Second, time.Minute, 10 * time.Minute, time.Hour, day, week} {
		if length >= least && span/length <= mostWindows {
			return length
		}
	}
	return 30 * day
}
