package query

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// A Bound is the value of a flag such as --from. The zero Bound sets no limit.
type Bound struct {
	time.Time
	// IsDate says that the text had no time of day, and so means midnight UTC.
	IsDate bool
	// wall, unless zero, is a time of day that named no zone, read in UTC.
	wall time.Time
}

// Parsing takes a fraction after the seconds of any of these.
var clockLayouts = []string{"2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02 15:04:05", "2006-01-02 15:04"}

// ReadBound reads the value of --from or --to. A time of day without an offset is in UTC until [Query.Place] says otherwise.
func ReadBound(text string) (Bound, error) {
	text = strings.Join(strings.Fields(text), " ")
	if strings.EqualFold(text, "now") {
		return Bound{Time: time.Now()}, nil
	}
	if ago, err := ParseDuration(text); err == nil && strings.HasPrefix(text, "-") {
		return Bound{Time: time.Now().Add(ago)}, nil
	}
	if t, err := time.Parse(time.DateOnly, text); err == nil {
		return Bound{Time: t, IsDate: true}, nil
	}
	for _, layout := range clockLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return Bound{Time: t, wall: t}, nil
		}
		for _, offset := range []string{"Z07:00", " Z07:00"} {
			if t, err := time.Parse(layout+offset, text); err == nil {
				return Bound{Time: t}, nil
			}
		}
	}
	return Bound{}, errors.New("use RFC 3339 (2026-01-05T10:00:00Z), a date (2026-01-05), a date and time (2026-01-05 10:00), now or a duration ago (-1h)")
}

// ParseBound is ReadBound where there is no query, and so no zone but UTC.
func ParseBound(text string) (t time.Time, isDate bool, err error) {
	b, err := ReadBound(text)
	return b.Time, b.IsDate, err
}

// NamesNoZone reports whether [Query.Place] may move the bound.
func (b Bound) NamesNoZone() bool { return !b.wall.IsZero() }

// Place reads a bound in the query's zone if it is a time of day that names none. A date stays
// midnight UTC. For those who expect otherwise, it returns a warning that names the flag.
func (q Query) Place(flag string, b *Bound) (warning string) {
	t := b.wall
	if b.IsDate {
		t = b.Time
	} else if !b.NamesNoZone() {
		return ""
	}
	local := time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), q.Zone())
	if !b.IsDate {
		b.Time = local
	} else if !local.Equal(t) {
		return fmt.Sprintf("--%s %s is midnight UTC, whatever --tz says; for local midnight, write --%[1]s %[3]s",
			flag, t.Format(time.DateOnly), local.Format(time.RFC3339))
	}
	return ""
}

// CheckRange refuses bounds in the wrong order. Prefix is what the names of their flags have before "from" and "to".
func CheckRange(prefix string, from, to Bound) error {
	if !to.IsZero() && from.After(to.Time) {
		return invalid("--%sfrom %s is after --%[1]sto %[3]s; swap them", prefix, FormatTime(from.Time), FormatTime(to.Time))
	}
	return nil
}
