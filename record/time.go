package record

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/weir/weir/internal/base/fault"
)

// ErrNotTime is the error for a text that is no time, or not in the layout.
var ErrNotTime = errors.New("not a time")

// Times reads times. It is safe for concurrent use.
type Times struct {
	// Layout is a layout of package time, or the unit of a number: "unix",
	// "unixms", "unixus", "unixns", or "excel" for a spreadsheet's serial days.
	// If it is empty, every spelling with only one reading is understood, such
	// as RFC 3339, RFC 1123, those of access logs and syslog, and Unix times.
	Layout string
	// Zone is the zone of times that name none, UTC by default. Its
	// abbreviations are the only ones known besides UTC and GMT.
	Zone *time.Location
}

// Parse returns the time of text in UTC, ErrNotTime, or an error that matches
// [ErrAmbiguous]. A time without a year gets the latest year that puts it at
// most two days after arrival, so for an old log pass the time of its end. One without
// a zone, in an hour that the clocks repeat, is taken as [time.Date] takes it.
func (t Times) Parse(text string, arrival time.Time) (time.Time, error) {
	if t.Layout == "" {
		if at, ok := parseISO(text, t.Zone); ok {
			return at, nil
		}
	}
	return t.parseAny(text, arrival)
}

func (t Times) parseAny(text string, arrival time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if !strings.ContainsAny(text, "0123456789") {
		return time.Time{}, ErrNotTime
	}
	var s stamp
	var err error
	switch unit := unixUnit(t.Layout); {
	case unit != 0:
		return parseUnix(text, unit)
	case t.Layout == serialLayout:
		s, err = parseSerial(text)
	case t.Layout != "":
		s, err = t.parseLayout(text)
	default:
		if c, ok := splitCount(text); ok {
			return t.guessCount(text, c, arrival)
		}
		s, err = parseSpelling(text)
	}
	if err != nil {
		return time.Time{}, err
	}
	return s.resolve(text, cmp.Or(t.Zone, time.UTC), arrival)
}

// A stamp is what a text says of a time.
type stamp struct {
	year                        int // 0 if it has none
	month, day                  int
	hour, minute, second, nanos int

	hasOffset    bool
	offset       int // seconds east of UTC
	abbreviation string
}

func stampOf(t time.Time) stamp {
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	return stamp{year: year, month: int(month), day: day, hour: hour, minute: minute, second: second, nanos: t.Nanosecond()}
}

func (s *stamp) in(zone *time.Location) time.Time {
	return time.Date(s.year, time.Month(s.month), s.day, s.hour, s.minute, s.second, s.nanos, zone)
}

// exists reports whether the calendar and the clock have s.
func (s *stamp) exists() bool {
	endOfDay := s.hour == 24 && s.minute == 0 && s.second == 0 && s.nanos == 0
	return 1 <= s.month && s.month <= 12 && s.day >= 1 && (s.hour < 24 || endOfDay) && s.minute < 60 && s.second <= 60 &&
		(s.day <= 28 || s.day <= time.Date(s.year, time.Month(s.month+1), 0, 0, 0, 0, 0, time.UTC).Day())
}

func (s stamp) resolve(text string, zone *time.Location, arrival time.Time) (time.Time, error) {
	if s.year != 0 {
		if !s.exists() {
			return time.Time{}, ErrNotTime
		}
		return s.instant(text, zone)
	}
	// The slack covers a wrong zone or clock. Leap years are up to eight apart.
	latest := arrival.Add(48 * time.Hour)
	for s.year = latest.Year() + 1; s.year >= latest.Year()-8; s.year-- {
		if !s.exists() {
			continue
		}
		if t, err := s.instant(text, zone); err != nil || !t.After(latest) {
			return t, err
		}
	}
	return time.Time{}, ErrNotTime
}

func (s *stamp) instant(text string, zone *time.Location) (time.Time, error) {
	switch {
	case s.hasOffset || isUTC(s.abbreviation):
		return s.in(time.UTC).Add(-time.Duration(s.offset) * time.Second), nil
	case s.abbreviation == "":
		return s.in(zone).UTC(), nil
	}
	// Other seasons are tried too, for the hour that a change of clocks repeats.
	for _, days := range [...]int{0, -1, 1, -120, 120} {
		if name, offset := s.in(zone).AddDate(0, 0, days).Zone(); strings.EqualFold(name, s.abbreviation) {
			return s.in(time.UTC).Add(-time.Duration(offset) * time.Second), nil
		}
	}
	return time.Time{}, fault.New(ErrAmbiguous,
		"the zone %s in %q is not one of %s, and abbreviations differ between countries; pass %v with the place that uses it, such as %[4]v America/New_York for EST",
		s.abbreviation, text, zone, fault.Zone)
}

func isUTC(name string) bool {
	return strings.EqualFold(name, "Z") || strings.EqualFold(name, "UTC") || strings.EqualFold(name, "GMT") || name == "UT"
}
