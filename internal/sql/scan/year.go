package scan

import (
	"cmp"
	"context"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/record"
)

// SetYear puts the times of a table that have no year in the twelve months from one on, which unless it is
// given is that of the first such time. With no year, it only casts doubt on a syslog that the usual rule tears apart.
func SetYear(ctx context.Context, b backend.Reader, s backend.Stream, t *plan.Table, year logformat.Year) (err error) {
	if year.Month == 0 && (year.Number != 0 || t.Format == logformat.Syslog) {
		var records []string
		if records, err = sample(ctx, b, s, clock.Never, lightSample); err != nil {
			return err
		}
		for i := range t.Fields {
			field := &t.Fields[i]
			if field.Type.Kind != vec.Timestamp || field.Meta != "" {
				continue
			}
			first, torn := surveyYears(formatNamed(t.Format).newReader([]plan.Field{*field}), records, clock.Time(s.LastTime))
			if year.Month = cmp.Or(year.Month, first); torn && year.Number == 0 {
				field.Doubt = "has times without a year, which are taken to be less than a year old, and so go back by nearly one; " +
					"name the year of the first with --year, or the table's option year"
			}
		}
	}
	if year.Number != 0 {
		t.Arrival = year.Arrival(time.UTC).UnixMilli()
	}
	return nil
}

// surveyYears returns the month of the first time without a year, and whether those step back by eleven months.
func surveyYears(r reader, records []string, arrival time.Time) (first time.Month, torn bool) {
	var last time.Time
	for _, text := range records {
		cells := make([]cell, 1)
		if !r.read(text, cells) {
			continue
		}
		at, err := record.Times{}.Parse(cells[0].Text, arrival)
		if err != nil {
			continue
		} else if !logformat.LacksYear(record.Times{}.Parse, cells[0].Text, at) {
			break
		}
		first, torn, last = cmp.Or(first, at.Month()), torn || last.Sub(at) > logformat.NearlyAYear, at
	}
	return first, torn
}
