package spark

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

// Lengths of time, in microseconds.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = vec.MicrosPerDay
)

// spanOf is the interval that the difference of two timestamps gives.
func spanOf(micros int64) vec.Span { return vec.Span{Days: int32(micros / day), Micros: micros % day} }

func midnight(date string) string { return "(" + date + " * " + long(day) + ")" }
func dayOf(t string) string {
	return fmt.Sprintf("((%[1]s - pmod(%[1]s, %[2]s)) div %[2]s)", t, long(day))
}

func within(x string, least, most int64, kind string) string {
	return fmt.Sprintf("IF(%[1]s < %s OR %[1]s > %[3]s, %s, %[1]s)", x, long(least), long(most), raise(kind+" out of range; years run from 1 to 9999"))
}

func checkedTime(t string) string { return within(t, vec.MinTime, vec.MaxTime, "timestamp") }
func checkedDate(d string) string { return within(d, vec.MinTime/day, vec.MaxTime/day, "date") }

func constantSpan(e *expr.Expr) (_ vec.Span, constant bool) {
	if e.Op != expr.OpConst || e.Type.Kind != vec.Interval || e.Value == nil {
		return vec.Span{}, false
	}
	v, err := expr.Eval(e)
	if err != nil {
		return vec.Span{}, false
	}
	return v.Spans[0], true
}

// length takes a month as 30 days.
func (p *printer) length(s vec.Span) string {
	days, micros := s.Length()
	if max(days, -days) >= math.MaxInt64/day {
		return p.refuse("an interval of %d days", days)
	}
	return long(days*day + micros)
}

// exactLength is that of a constant which has no months.
func (p *printer) exactLength(e *expr.Expr, user string) string {
	s := p.constant(e, user).Spans[0]
	if s.Months != 0 {
		return p.refuse("%s with an interval of months or years", user)
	}
	return p.length(s)
}

// time has the functions of times that no template can give.
func (p *printer) time(e *expr.Expr, row []value) (_ value, found bool) {
	arg := func(i int) string { return p.value(e.Args[i], row).sql }
	checked := func(sql string) (value, bool) { return timestamp(p.fill(checkedTime("$1"), sql)), true }
	switch signature(e) {
	case "+(timestamptz, interval)", "-(timestamptz, interval)":
		return checked(p.shift(arg(0), e.Op, e.Args[1], row))
	case "date_bin(interval, timestamptz, timestamptz)":
		stride := p.exactLength(e.Args[0], e.Op)
		unfit := raise("stride must be greater than zero; give date_bin an interval such as 5 minutes")
		return checked(p.fill("$1 - pmod($1 - $2, IF($3 > 0, $3, "+unfit+"))", arg(1), arg(2), stride))
	case "date_trunc(text, timestamptz)":
		return checked(p.truncate(p.unit(e), arg(1)))
	case "timezone(text, timestamptz)":
		return checked(p.fill("$1 + "+p.zoneOffset(e), arg(1)))
	case "from_zone(text, timestamptz)":
		return checked(p.instant(p.zoneOffset(e), arg(1)))
	case "extract(text, timestamptz)", "extract(text, date)", "extract(text, interval)":
		return p.field(e, p.value(e.Args[1], row)), true
	case "date_part(text, timestamptz)", "date_part(text, interval)":
		exact := p.field(e, p.value(e.Args[1], row))
		return value{sql: p.fill(templates["cast(numeric) to double precision"], exact.sql), kind: vec.Float}, true
	case "to_char(timestamptz, text)":
		return value{sql: p.toChar(arg(0), p.textArgument(e, 1, "")), kind: vec.Text}, true
	}
	return value{}, false
}

func (p *printer) shift(t, sign string, by *expr.Expr, row []value) string {
	s, constant := constantSpan(by)
	if !constant {
		return t + " " + sign + " " + p.value(by, row).sql
	}
	if s.Months != 0 {
		t = fmt.Sprintf("unix_micros(timestampadd(MONTH, %s(%d), timestamp_micros(%s)))", sign, s.Months, t)
	}
	return t + " " + sign + " " + p.length(vec.Span{Days: s.Days, Micros: s.Micros})
}

func (p *printer) unit(e *expr.Expr) string { return expr.UnitName(p.textArgument(e, 0, "")) }

var unitLengths = map[string]int64{"microseconds": 1, "milliseconds": 1000, "second": second, "minute": minute, "hour": hour, "day": day, "week": 7 * day}

func (p *printer) truncate(unit, t string) string {
	const monday = 4 * day
	if length, fixed := unitLengths[unit]; fixed {
		return p.fill("$1 - pmod($1 - $2, $3)", t, long(monday), long(length))
	}
	if !slices.Contains([]string{"month", "quarter", "year"}, unit) {
		return p.refuse("date_trunc to a %s", unit)
	}
	return "unix_micros(date_trunc('" + unit + "', timestamp_micros(" + t + ")))"
}

// clockPart counts the steps that $1 is into a cycle.
func clockPart(step, cycle int64) string {
	return "(pmod($1, " + long(cycle) + ") div " + long(step) + ")"
}

// timeFields and spanFields give each unit as a whole number, which fieldScales may then divide.
var (
	timeFields = map[string]string{
		"epoch": "$1", "microseconds": clockPart(1, minute), "milliseconds": clockPart(1, minute), "second": clockPart(1, minute),
		"minute":     clockPart(minute, hour),
		"hour":       clockPart(hour, day),
		"day":        "day(timestamp_micros($1))",
		"week":       "weekofyear(timestamp_micros($1))",
		"month":      "month(timestamp_micros($1))",
		"quarter":    "quarter(timestamp_micros($1))",
		"year":       "year(timestamp_micros($1))",
		"decade":     "(year(timestamp_micros($1)) div 10)",
		"century":    "((year(timestamp_micros($1)) + 99) div 100)",
		"millennium": "((year(timestamp_micros($1)) + 999) div 1000)",
		"dow":        "(dayofweek(timestamp_micros($1)) - 1)",
		"isodow":     "(weekday(timestamp_micros($1)) + 1)",
		"doy":        "dayofyear(timestamp_micros($1))",
		"isoyear":    "extract(YEAROFWEEK FROM timestamp_micros($1))",
	}
	spanFields = map[string]string{
		"epoch": "$1", "microseconds": "$1 % " + long(minute), "milliseconds": "$1 % " + long(minute), "second": "$1 % " + long(minute),
		"minute": "$1 % " + long(hour) + " div " + long(minute),
		"hour":   "$1 % " + long(day) + " div " + long(hour),
		"day":    "$1 div " + long(day),
	}
	fieldScales = map[string]int{"epoch": 6, "second": 6, "milliseconds": 3}
)

func (p *printer) field(e *expr.Expr, of value) value {
	unit, fields := p.unit(e), timeFields
	switch of.kind {
	case vec.Date:
		of.sql = midnight(of.sql)
	case vec.Interval:
		fields = spanFields
	}
	if fields[unit] == "" {
		return p.decimal(p.refuse("%s of %s from %s", e.Op, unit, of.kind), 0)
	}
	whole, scale := p.decimal(p.fill(fields[unit], of.sql), 0), fieldScales[unit]
	if scale == 0 {
		return whole
	}
	return p.decimal(whole.sql+" * "+p.decimal(fmt.Sprintf("'1e-%d'", scale), scale).sql, scale)
}

// A period is a stretch in which a zone has one offset. Both are in microseconds.
type period struct{ start, offset int64 }

// instant takes a wall time that occurs twice as the later, and one that is skipped at the earlier offset.
func (p *printer) instant(offset, wall string) string {
	return p.let(wall, func(wall string) string {
		return p.let(p.fill(offset, wall+" + "+long(day)), func(after string) string {
			return p.fill("$1 - IF($2 = $3, $2, $4)", wall, after, p.fill(offset, wall+" - "+after), p.fill(offset, wall+" - "+long(day)))
		})
	})
}

// zoneOffset returns a template for the offset at $1. It spells out those that weir knows, since Java has a database of its own.
func (p *printer) zoneOffset(e *expr.Expr) string {
	name := p.textArgument(e, 0, "")
	zone, err := expr.Location(name)
	if err != nil {
		return p.refuse("the time zone %q", name)
	}
	horizon := time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC)
	var periods []period
	at := time.UnixMicro(vec.MinTime).In(zone)
	for at.Before(horizon) {
		_, offset := at.Zone()
		periods = append(periods, period{at.UnixMicro(), int64(offset) * second})
		_, end := at.ZoneBounds()
		if end.IsZero() {
			return offsetAt(periods)
		}
		if !end.After(at) { // Go ends a leap year a day early where it follows a rule
			end = at.Add(24 * time.Hour)
		}
		at = end
	}
	tooLate := beyond("a zone whose offset changes takes times before the year 2100")
	return "IF($1 >= " + long(horizon.UnixMicro()) + ", " + tooLate + ", " + offsetAt(periods) + ")"
}

// offsetAt is a binary search for $1.
func offsetAt(periods []period) string {
	half := len(periods) / 2
	if half == 0 {
		return long(periods[0].offset)
	}
	return "IF($1 < " + long(periods[half].start) + ", " + offsetAt(periods[:half]) + ", " + offsetAt(periods[half:]) + ")"
}
