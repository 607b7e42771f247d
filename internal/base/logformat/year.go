package logformat

import (
	"errors"
	"time"
)

// A Year places times that have none: in the twelve months from its Month on.
type Year struct {
	Number int
	// Month is 0 where the log's first record is to settle it.
	Month time.Month
}

// ParseYear reads the likes of 2025 and 2025-12.
func ParseYear(text string) (Year, error) {
	if t, err := time.Parse("2006-01", text); err == nil && t.Year() >= 1970 {
		return Year{t.Year(), t.Month()}, nil
	} else if t, err := time.Parse("2006", text); err == nil && t.Year() >= 1970 {
		return Year{Number: t.Year()}, nil
	}
	return Year{}, errors.New("use the year of the first record, such as 2025, or the first of the twelve months that hold the records, such as 2025-12")
}

// Arrival returns the time of arrival with which record.Times puts a time in that year.
func (y Year) Arrival(zone *time.Location) time.Time {
	const slack = 48 * time.Hour // that it allows a time to be ahead
	return time.Date(y.Number+1, max(y.Month, time.January), 1, 0, 0, 0, 0, zone).Add(-slack - 1)
}

// NearlyAYear is a step back that a log takes only where its times pass the end of their twelve months.
const NearlyAYear = 335 * 24 * time.Hour

// LacksYear reports whether parse, which made a time of a text, had to give it the year.
func LacksYear(parse func(text string, arrival time.Time) (time.Time, error), text string, at time.Time) bool {
	earlier, err := parse(text, at.AddDate(-1, 0, 0))
	return err == nil && !earlier.Equal(at)
}
