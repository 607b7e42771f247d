package query

import (
	"strings"
	"time"

	"github.com/weir/weir/internal/base/logformat"
)

const day = 24 * time.Hour

func (q Query) year() (year logformat.Year, err error) {
	if q.Year != "" {
		if year, err = logformat.ParseYear(q.Year); err != nil {
			err = invalid("--year is %q; %v", q.Year, err)
		}
	}
	return year, err
}

func (q Query) weekStart() (_ time.Weekday, given bool) {
	for weekday := range time.Saturday + 1 {
		if name := weekday.String(); strings.EqualFold(q.WeekStart, name) || strings.EqualFold(q.WeekStart, name[:3]) {
			return weekday, true
		}
	}
	return 0, false
}

func (q Query) slidesByWeeks() bool { return q.TimeField != "" && q.Slide > 0 && q.Slide%(7*day) == 0 }

// zone returns the place or fixed offset that TZ names.
func (q Query) zone() (*time.Location, error) {
	if at, err := time.Parse("-07:00", q.TZ); err == nil {
		_, offset := at.Zone()
		return time.FixedZone(q.TZ, offset), nil
	}
	zone, err := time.LoadLocation(q.TZ)
	if err != nil || q.TZ == "Local" { // a stored query must mean the same everywhere
		return nil, invalid("--tz %q is not a time zone; use a name such as Europe/Berlin or UTC, or an offset such as +05:30", q.TZ)
	}
	return zone, nil
}

// Zone returns the zone that TZ names, and UTC if it names none.
func (q Query) Zone() *time.Location {
	if zone, err := q.zone(); err == nil {
		return zone
	}
	return time.UTC
}
