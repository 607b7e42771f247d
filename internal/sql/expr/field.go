package expr

import (
	"math/big"
	"strings"

	"github.com/weir/weir/internal/sql/vec"
)

// A field is a unit of extract and date_trunc. What is nil, it does not support.
type field struct {
	name string
	// ofTime and ofSpan give the field times 10^scale.
	ofTime func(t int64) int64
	ofSpan func(s vec.Span) int64
	scale  int
	// clock is true of a field that a date lacks.
	clock bool
	// A field truncates to a multiple of micros or of months, which for a time counts from the year firstYear.
	micros, months, firstYear int64
}

func yearOf(t int64) int64 {
	y, _, _ := vec.Civil(dayOf(t))
	return int64(y)
}

func monthOf(t int64) int64 {
	_, m, _ := vec.Civil(dayOf(t))
	return int64(m)
}

func dayOfMonth(t int64) int64 {
	_, _, d := vec.Civil(dayOf(t))
	return int64(d)
}

func dayOfYear(t int64) int64    { return dayOf(t) - vec.DaysOf(int(yearOf(t)), 1, 1) + 1 }
func quarterOf(t int64) int64    { return (monthOf(t) + 2) / 3 }
func centuryOf(t int64) int64    { return (yearOf(t) + 99) / 100 }
func millenniumOf(t int64) int64 { return (yearOf(t) + 999) / 1000 }
func hourOf(t int64) int64       { return floorMod(t, day) / hour }
func minuteOf(t int64) int64     { return floorMod(t, hour) / minute }
func microsOf(t int64) int64     { return floorMod(t, minute) }

// weekday has Sunday as 0, and isoWeekday as 7.
func weekday(t int64) int64    { return floorMod(dayOf(t)+4, 7) }
func isoWeekday(t int64) int64 { return floorMod(dayOf(t)+3, 7) + 1 }

// An ISO week belongs to the year of its Thursday.
func thursdayOf(t int64) int64 { return t + (4-isoWeekday(t))*day }
func isoYear(t int64) int64    { return yearOf(thursdayOf(t)) }
func isoWeek(t int64) int64    { return (dayOfYear(thursdayOf(t)) + 6) / 7 }

func spanMinutes(s vec.Span) int64 { return s.Micros % hour / minute }
func spanHours(s vec.Span) int64   { return s.Micros / hour }
func spanDays(s vec.Span) int64    { return int64(s.Days) }
func spanMonths(s vec.Span) int64  { return int64(s.Months % 12) }
func spanQuarter(s vec.Span) int64 { return int64(s.Months%12/3 + 1) }
func spanMicros(s vec.Span) int64  { return s.Micros % minute }

func spanYears(each int64) func(vec.Span) int64 {
	return func(s vec.Span) int64 { return int64(s.Months) / 12 / each }
}

// fields has each by its names, of which the first is its own.
var fields = fieldsByName(map[string]field{
	"microseconds microsecond us usec usecs": {ofTime: microsOf, ofSpan: spanMicros, clock: true, micros: 1},
	"milliseconds millisecond ms msec msecs": {ofTime: microsOf, ofSpan: spanMicros, scale: 3, clock: true, micros: millisecond},
	"second seconds s sec secs":              {ofTime: microsOf, ofSpan: spanMicros, scale: 6, clock: true, micros: second},
	"minute minutes m min mins":              {ofTime: minuteOf, ofSpan: spanMinutes, clock: true, micros: minute},
	"hour hours h hr hrs":                    {ofTime: hourOf, ofSpan: spanHours, clock: true, micros: hour},
	"day days d":                             {ofTime: dayOfMonth, ofSpan: spanDays, micros: day},
	"week weeks w":                           {ofTime: isoWeek, micros: 7 * day},
	"month months mon mons":                  {ofTime: monthOf, ofSpan: spanMonths, months: 1},
	"quarter qtr":                            {ofTime: quarterOf, ofSpan: spanQuarter, months: 3},
	"year years y yr yrs":                    {ofTime: yearOf, ofSpan: spanYears(1), months: 12},
	"decade decades":                         {ofTime: func(t int64) int64 { return yearOf(t) / 10 }, ofSpan: spanYears(10), months: 120},
	"century centuries":                      {ofTime: centuryOf, ofSpan: spanYears(100), months: 1200, firstYear: 1},
	"millennium millennia":                   {ofTime: millenniumOf, ofSpan: spanYears(1000), months: 12000, firstYear: 1},
	"dow":                                    {ofTime: weekday},
	"isodow":                                 {ofTime: isoWeekday},
	"doy":                                    {ofTime: dayOfYear},
	"isoyear":                                {ofTime: isoYear},
	"epoch":                                  {ofTime: func(t int64) int64 { return t }, scale: 6},

	"timezone timezone_hour timezone_minute": {ofTime: func(int64) int64 { return 0 }, clock: true},
})

func fieldsByName(list map[string]field) map[string]*field {
	named := map[string]*field{}
	for names, f := range list {
		f.name, _, _ = strings.Cut(names, " ")
		for name := range strings.FieldsSeq(names) {
			named[name] = &f
		}
	}
	return named
}

func lookUpField(name string, k vec.Kind, supports func(*field) bool) (*field, error) {
	f := fields[strings.ToLower(name)]
	switch {
	case f == nil:
		return nil, invalid("unit %q not recognized for type %s; give one such as year, month, day, hour, minute or second", name, k)
	case !supports(f):
		return nil, invalid("unit %q not supported for type %s; give one such as year, month or day", name, k)
	}
	return f, nil
}

func fieldArgument(k vec.Kind, supports func(*field) bool) preparer[*field] {
	return argument(0, func(name string) (*field, error) { return lookUpField(name, k, supports) })
}

func (f *field) truncates() bool { return f.micros > 0 || f.months > 0 }

func timeFields() []overload {
	ofTime := fieldArgument(vec.Timestamp, func(*field) bool { return true })
	ofDate := fieldArgument(vec.Date, func(f *field) bool { return !f.clock })
	ofSpan := fieldArgument(vec.Interval, func(f *field) bool { return f.ofSpan != nil || f.name == "epoch" })
	return []overload{
		extraction(ofTime, vec.Timestamp, func(f *field, v *vec.Vector, i int32) vec.Decimal { return f.decimal(f.ofTime(v.Ints[i])) }),
		extraction(ofDate, vec.Date, func(f *field, v *vec.Vector, i int32) vec.Decimal { return f.decimal(f.ofTime(v.Ints[i] * day)) }),
		extraction(ofSpan, vec.Interval, func(f *field, v *vec.Vector, i int32) vec.Decimal { return f.fromSpan(v.Spans[i]) }),
		prepared("date_part", on(vec.Text, vec.Timestamp), vec.Float, ofTime, func(n *node, f *field, i int32) error {
			n.out.Floats[i] = f.decimal(f.ofTime(n.int(1, i))).Float64()
			return nil
		}).safeIf(ofTime.constant),
		prepared("date_part", on(vec.Text, vec.Interval), vec.Float, ofSpan, func(n *node, f *field, i int32) error {
			n.out.Floats[i] = f.fromSpan(n.args[1].Spans[i]).Float64()
			return nil
		}).safeIf(ofSpan.constant),
		prepared("date_trunc", on(vec.Text, vec.Timestamp), vec.Timestamp, fieldArgument(vec.Timestamp, (*field).truncates),
			func(n *node, f *field, i int32) (err error) {
				n.out.Ints[i], err = checkTime(f.truncate(n.int(1, i)))
				return err
			}),
		prepared("date_trunc", on(vec.Text, vec.Interval), vec.Interval,
			fieldArgument(vec.Interval, func(f *field) bool { return f.truncates() && f.ofSpan != nil }),
			func(n *node, f *field, i int32) error {
				n.out.Spans[i] = f.truncateSpan(n.args[1].Spans[i])
				return nil
			}),
		prepared("date_trunc", on(vec.Text, vec.Timestamp, vec.Text), vec.Timestamp,
			preparer[zonedField]{first: 0, second: 2, prepare: newZonedField}, truncateInZone),
	}
}

func extraction(p preparer[*field], k vec.Kind, get func(f *field, v *vec.Vector, i int32) vec.Decimal) overload {
	return prepared("extract", on(vec.Text, k), vec.Numeric, p, func(n *node, f *field, i int32) error {
		n.out.Decimals[i] = get(f, n.args[1], i)
		return nil
	}).safeIf(p.constant).scaled(func(args []*Expr) (int, bool) {
		name, _ := args[0].literal()
		if f := fields[strings.ToLower(name)]; f != nil && k != vec.Date {
			return f.scale, true
		}
		return 0, k == vec.Date
	})
}

var (
	thousandth = vec.DecimalOfBig(big.NewInt(1), 3)
	millionth  = vec.DecimalOfBig(big.NewInt(1), 6)
)

func (f *field) decimal(n int64) vec.Decimal {
	switch f.scale {
	case 3:
		return vec.DecimalOf(n).Mul(thousandth)
	case 6:
		return vec.DecimalOf(n).Mul(millionth)
	}
	return vec.DecimalOf(n)
}

// fromSpan takes a year as 365.25 days and a month as 30 for the epoch.
func (f *field) fromSpan(s vec.Span) vec.Decimal {
	if f.ofSpan != nil {
		return f.decimal(f.ofSpan(s))
	}
	hours := int64(s.Months/12)*8766 + (int64(s.Months%12)*30+int64(s.Days))*24
	return vec.DecimalOf(hours * 3600).Add(f.decimal(s.Micros))
}

func (f *field) truncate(t int64) int64 {
	if f.micros > 0 {
		const monday = 4 * day
		return t - floorMod(t-monday, f.micros)
	}
	y, m, _ := vec.Civil(dayOf(t))
	months := int64(y*12 + m - 1)
	months -= floorMod(months-12*f.firstYear, f.months)
	return vec.DaysOf(int(floorDiv(months, 12)), int(floorMod(months, 12))+1, 1) * day
}

func (f *field) truncateSpan(s vec.Span) vec.Span {
	switch {
	case f.months > 0:
		return vec.Span{Months: s.Months - s.Months%int32(f.months)}
	case f.clock:
		s.Micros -= s.Micros % f.micros
	default:
		s.Micros = 0
	}
	return s
}

type zonedField struct {
	*field
	zone *zone
}

func newZonedField(unit, zoneName string) (z zonedField, err error) {
	if z.field, err = lookUpField(unit, vec.Timestamp, (*field).truncates); err == nil {
		z.zone, err = loadZone(zoneName)
	}
	return z, err
}

// truncateInZone keeps the offset of its argument within a day, so that an hour that repeats stays two hours.
func truncateInZone(n *node, z zonedField, i int32) (err error) {
	t := n.int(1, i)
	east := z.zone.offsetAt(t)
	if wall := z.truncate(t + east); z.clock {
		t = wall - east
	} else {
		t = z.zone.instant(wall)
	}
	n.out.Ints[i], err = checkTime(t)
	return err
}
