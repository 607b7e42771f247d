package expr

import (
	"math"

	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

// Lengths of time, in microseconds.
const (
	millisecond = 1000
	second      = 1000 * millisecond
	minute      = 60 * second
	hour        = 60 * minute
	day         = vec.MicrosPerDay
)

var (
	errTimeRange = coded(sqlstate.TimeOutOfRange, "timestamp out of range; years run from 1 to 9999")
	errDateRange = coded(sqlstate.TimeOutOfRange, "date out of range; years run from 1 to 9999")
	errSpanRange = coded(sqlstate.TimeOutOfRange, "interval out of range; its months and its days each end near 2 billion")
	errBinMonths = invalid("timestamps cannot be binned into intervals containing months or years; use date_trunc, or a number of days")
	errBinStride = invalid("stride must be greater than zero; give date_bin an interval such as '5 minutes'")
)

func timeArithmetic() []overload {
	return []overload{
		fn2("+", times, spans, times, func(t int64, s vec.Span) (int64, error) { return shift(t, s, 1) }),
		fn2("-", times, spans, times, func(t int64, s vec.Span) (int64, error) { return shift(t, s, -1) }),
		total2("-", times, times, spans, func(a, b int64) vec.Span { return vec.Span{Days: int32((a - b) / day), Micros: (a - b) % day} }),
		fn2("+", dates, ints, dates, func(d, n int64) (int64, error) { return checkDate(d + n) }),
		fn2("-", dates, ints, dates, func(d, n int64) (int64, error) { return checkDate(d - n) }),
		total2("-", dates, dates, ints, func(a, b int64) int64 { return a - b }),
		fn2("+", spans, spans, spans, addSpans),
		fn2("-", spans, spans, spans, subtractSpans),
		fn1("neg", spans, spans, func(s vec.Span) (vec.Span, error) { return subtractSpans(vec.Span{}, s) }),
		fn1("interval_key", spans, spans, spanKey).neverFails(),
		fn2("*", spans, floats, spans, multiplySpan),
		fn2("/", spans, floats, spans, divideSpan),
		commuted("+", vec.Interval, vec.Timestamp, vec.Timestamp),
		commuted("+", vec.Int, vec.Date, vec.Date),
		commuted("*", vec.Float, vec.Interval, vec.Interval),
		fn3("date_bin", spans, times, times, times, dateBin),
		fn3("make_date", ints, ints, ints, dates, makeDate),
		fn1("to_timestamp", floats, times, fromEpoch),
		fn2("timezone", spans, times, times, atOffset),
		prepared("timezone", on(vec.Text, vec.Timestamp), vec.Timestamp, argument(0, loadZone), func(n *node, z *zone, i int32) (err error) {
			t := n.int(1, i)
			n.out.Ints[i], err = checkTime(t + z.offsetAt(t))
			return err
		}),
		fn2("from_zone", spans, times, times, func(east vec.Span, wall int64) (int64, error) {
			east.Micros = -east.Micros
			return atOffset(east, wall)
		}),
		prepared("from_zone", on(vec.Text, vec.Timestamp), vec.Timestamp, argument(0, loadZone), func(n *node, z *zone, i int32) (err error) {
			n.out.Ints[i], err = checkTime(z.instant(n.int(1, i)))
			return err
		}),
	}
}

// checkTime and checkDate may be given a sum that has wrapped round: it is far out of range.
func checkTime(t int64) (int64, error) {
	if t < vec.MinTime || t > vec.MaxTime {
		return 0, errTimeRange
	}
	return t, nil
}

func checkDate(d int64) (int64, error) {
	if d < vec.MinTime/day || d > vec.MaxTime/day {
		return 0, errDateRange
	}
	return d, nil
}

func daysInMonth(y, m int) int { return int(vec.DaysOf(y+m/12, m%12+1, 1) - vec.DaysOf(y, m, 1)) }

// shift adds or subtracts an interval: first its months, which stop at the end of a shorter month, and then the rest.
func shift(t int64, s vec.Span, sign int64) (int64, error) {
	days := dayOf(t)
	clock := t - days*day
	if s.Months != 0 {
		y, m, d := vec.Civil(days)
		months := int64(y*12+m-1) + sign*int64(s.Months)
		y, m = int(floorDiv(months, 12)), int(floorMod(months, 12))+1
		days = vec.DaysOf(y, m, min(d, daysInMonth(y, m)))
	}
	days += sign * (int64(s.Days) + s.Micros/day)
	if _, err := multiplyInts(days, 2*day); err != nil {
		return 0, errTimeRange
	}
	return checkTime(days*day + clock + sign*(s.Micros%day))
}

func makeSpan(months, days, micros int64, err error) (vec.Span, error) {
	s := vec.Span{Months: int32(months), Days: int32(days), Micros: micros}
	if err != nil || int64(s.Months) != months || int64(s.Days) != days {
		return s, errSpanRange
	}
	return s, nil
}

// spanKey returns the same interval for all that are equal. As sum(DISTINCT) shows it,
// it has the form of a difference of times, with months only if the days overflow.
func spanKey(s vec.Span) (vec.Span, error) {
	days, micros := s.Length()
	if days < 0 && micros > 0 {
		days, micros = days+1, micros-day
	}
	if days == int64(int32(days)) {
		return vec.Span{Days: int32(days), Micros: micros}, nil
	}
	months := min(max(days/30, math.MinInt32), math.MaxInt32)
	rest := min(max(days-30*months, math.MinInt32), math.MaxInt32)
	return vec.Span{Months: int32(months), Days: int32(rest), Micros: (days-30*months-rest)*day + micros}, nil
}

func addSpans(a, b vec.Span) (vec.Span, error) {
	micros, err := addInts(a.Micros, b.Micros)
	return makeSpan(int64(a.Months)+int64(b.Months), int64(a.Days)+int64(b.Days), micros, err)
}

func subtractSpans(a, b vec.Span) (vec.Span, error) {
	micros, err := subtractInts(a.Micros, b.Micros)
	return makeSpan(int64(a.Months)-int64(b.Months), int64(a.Days)-int64(b.Days), micros, err)
}

func multiplySpan(s vec.Span, f float64) (vec.Span, error) {
	return wholeSpan(float64(s.Months)*f, float64(s.Days)*f, float64(s.Micros)*f)
}

func divideSpan(s vec.Span, f float64) (vec.Span, error) {
	if f == 0 {
		return s, errDivideZero
	}
	return wholeSpan(float64(s.Months)/f, float64(s.Days)/f, float64(s.Micros)/f)
}

// wholeSpan carries a fraction of a month down as 30 days, and one of a day as 24 hours.
// The conversions to float64 forbid fused operations, so that all processors agree.
func wholeSpan(months, days, micros float64) (vec.Span, error) {
	if fits := math.Abs(months) <= math.MaxInt32 && math.Abs(days) <= math.MaxInt32; !fits {
		return vec.Span{}, errSpanRange
	}
	sixPlaces := func(f float64) float64 { return math.RoundToEven(f*1e6) / 1e6 }
	wholeMonths, monthPart := math.Modf(months)
	wholeDays, dayPart := math.Modf(days)
	carried := sixPlaces(monthPart * 30)
	seconds := sixPlaces((dayPart + carried - math.Trunc(carried)) * 86400)
	more := math.Trunc(seconds / 86400)
	rest, err := floatToInt(micros + float64((seconds-more*86400)*1e6))
	return makeSpan(int64(wholeMonths), int64(wholeDays+math.Trunc(carried)+more), rest, err)
}

func dateBin(stride vec.Span, t, origin int64) (int64, error) {
	if stride.Months != 0 {
		return 0, errBinMonths
	}
	size, err := multiplyInts(int64(stride.Days), day)
	if err == nil {
		size, err = addInts(size, stride.Micros)
	}
	switch {
	case err != nil:
		return 0, errSpanRange
	case size <= 0:
		return 0, errBinStride
	}
	return checkTime(t - floorMod(t-origin, size))
}

func makeDate(y, m, d int64) (int64, error) {
	if y < 1 || y > 9999 || m < 1 || m > 12 || d < 1 || d > int64(daysInMonth(int(y), int(m))) {
		return 0, invalid("date field value out of range: %d-%02d-%02d; give a day that exists, in the years 1 to 9999", y, m, d)
	}
	return vec.DaysOf(int(y), int(m), int(d)), nil
}

// fromEpoch rounds as PostgreSQL does, which counts from the year 2000.
func fromEpoch(seconds float64) (int64, error) {
	const year2000 = 946_684_800
	t, err := floatToInt((seconds - year2000) * second)
	if err == nil {
		t, err = checkTime(t + year2000*second)
	}
	if err != nil {
		return 0, invalid("timestamp out of range: %g; to_timestamp takes seconds, so divide milliseconds by 1000.0", seconds)
	}
	return t, nil
}

func atOffset(east vec.Span, t int64) (int64, error) {
	if east.Months != 0 || east.Days != 0 {
		return 0, invalid("interval time zone must not include months or days; give hours and minutes, such as '05:30'")
	}
	return shift(t, vec.Span{Micros: east.Micros / second * second}, 1)
}
