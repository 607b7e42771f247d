package vec

import (
	"math"
	"strconv"
	"strings"
)

// A spanUnit is a length in months, days or microseconds.
type spanUnit struct{ months, days, micros int64 }

var spanUnits = func() map[string]spanUnit {
	units := map[string]spanUnit{}
	for names, unit := range map[string]spanUnit{
		"us usec usecs usecond useconds microsecond microseconds": {micros: 1},
		"ms msec msecs msecond mseconds millisecond milliseconds": {micros: 1000},
		"s sec secs second seconds":                               {micros: microsPerSecond},
		"m min mins minute minutes":                               {micros: microsPerMinute},
		"h hr hrs hour hours":                                     {micros: microsPerHour},
		"d day days":                                              {days: 1},
		"w week weeks":                                            {days: 7},
		"mon mons month months":                                   {months: 1},
		"y yr yrs year years":                                     {months: 12},
		"dec decs decade decades":                                 {months: 120},
		"c cent century centuries":                                {months: 1200},
		"mil mils millennium millennia":                           {months: 12000},
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = unit
		}
	}
	return units
}()

// A spanSum adds up the parts of an interval exactly, so that only the totals can overflow.
type spanSum struct {
	months, days, micros Decimal
	seen                 map[spanUnit]bool
}

// add returns false for a unit that is unknown or was used before. A fraction of a year
// rounds to months; one of a month, week or day passes down to days and microseconds.
func (s *spanSum) add(n Decimal, name string) bool {
	unit, ok := spanUnits[name]
	if !ok || s.seen[unit] {
		return false
	}
	s.seen[unit] = true
	months := n.Mul(DecimalOf(unit.months))
	if unit.months > 1 {
		months = roundToEven(months)
	}
	days := n.Mul(DecimalOf(unit.days)).Add(months.Sub(months.Trunc(0)).Mul(DecimalOf(30)))
	micros := n.Mul(DecimalOf(unit.micros)).Add(days.Sub(days.Trunc(0)).Mul(DecimalOf(MicrosPerDay)))
	s.months, s.days, s.micros = s.months.Add(months.Trunc(0)), s.days.Add(days.Trunc(0)), s.micros.Add(roundToEven(micros))
	return true
}

func roundToEven(d Decimal) Decimal {
	if half := (Decimal{small: 5, scale: 1}); d.Sub(d.Trunc(0)).Abs().Cmp(half) == 0 {
		return d.Mul(half).Round(0).Mul(DecimalOf(2))
	}
	return d.Round(0)
}

func parseSpan(text string) (Span, error) {
	sum, s := spanSum{seen: map[spanUnit]bool{}}, strings.ToLower(trimSpace(text))
	var ok bool
	if iso, is := strings.CutPrefix(s, "p"); is {
		ok = sum.readISO(iso)
	} else {
		ok = sum.readWords(strings.TrimPrefix(s, "@"))
	}
	if !ok || len(sum.seen) == 0 {
		return Span{}, syntaxError(Interval, text)
	}
	months, monthsFit := sum.months.Int64()
	days, daysFit := sum.days.Int64()
	micros, microsFit := sum.micros.Int64()
	if !monthsFit || !daysFit || !microsFit || max(months, days) > math.MaxInt32 || min(months, days) < math.MinInt32 {
		return Span{}, rangeError(Interval, text)
	}
	return Span{Months: int32(months), Days: int32(days), Micros: micros}, nil
}

// cutNumber cuts off a sign and what follows of digits and the bytes in more.
func cutNumber(s, more string) (number string, negative bool, rest string) {
	s, negative = cutSign(s)
	s = trimSpace(s)
	rest = strings.TrimLeft(s, "0123456789"+more)
	return s[:len(s)-len(rest)], negative, rest
}

// addText is add for a number that is yet to be read.
func (s *spanSum) addText(number string, negative bool, unit string) bool {
	n, _, err := ParseDecimal(number)
	if negative {
		n = n.Neg()
	}
	return err == nil && s.add(n, unit)
}

// readWords reads PostgreSQL's own forms, such as "1 day 02:03:04" and "1h30m ago".
func (s *spanSum) readWords(text string) bool {
	text, ago := strings.CutSuffix(text, " ago")
	for text = trimSpace(text); text != ""; {
		number, negative, rest := cutNumber(text, ".:")
		negative = negative != ago
		var ok bool
		switch {
		case strings.Contains(number, ":"):
			ok = s.addClock(number, negative)
		case strings.HasPrefix(rest, "-"):
			var months string
			months, rest = cutDigits(rest[1:])
			ok = isBelow(months, 12) && s.addText(number, negative, "y") && s.addText(months, negative, "mon")
		default:
			var unit string
			unit, rest = cutUnit(trimSpace(rest))
			ok = s.addText(number, negative, unit)
		}
		if !ok {
			return false
		}
		text = strings.TrimLeft(rest, ", \t\r\n")
	}
	return true
}

// cutUnit takes a number without a unit as seconds at the end, and as days before a clock.
func cutUnit(s string) (unit, rest string) {
	if s == "" {
		return "s", ""
	}
	if next, _, _ := cutNumber(s, ":"); strings.Contains(next, ":") {
		return "d", s
	}
	return cutLetters(s)
}

func isBelow(number string, limit float64) bool {
	f, err := strconv.ParseFloat(number, 64)
	return err == nil && f < limit
}

// addClock reads h:m, h:m:s or m:s.f.
func (s *spanSum) addClock(clock string, negative bool) bool {
	parts := strings.Split(clock, ":")
	switch {
	case len(parts) == 2 && strings.Contains(parts[1], "."):
		parts = []string{"0", parts[0], parts[1]}
	case len(parts) == 2:
		parts = append(parts, "0")
	}
	return len(parts) == 3 && !strings.Contains(parts[0]+parts[1], ".") && isBelow(parts[1], 60) && isBelow(parts[2], 61) &&
		s.addText(parts[0], negative, "h") && s.addText(parts[1], negative, "m") && s.addText(parts[2], negative, "s")
}

// readISO reads what follows the P of ISO 8601: 1Y2M3DT4H5M6S, or 0001-02-03T04:05:06.
func (s *spanSum) readISO(text string) bool {
	date, clock, _ := strings.Cut(text, "t")
	return s.readISOPart(date, "-", "ymwd", [3]string{"y", "mon", "d"}) && s.readISOPart(clock, ":", "hms", [3]string{"h", "m", "s"})
}

func (s *spanSum) readISOPart(text, separator, letters string, units [3]string) bool {
	if parts := strings.Split(text, separator); len(parts) == len(units) && !strings.ContainsAny(text, letters) {
		return s.addText(parts[0], false, units[0]) && s.addText(parts[1], false, units[1]) && s.addText(parts[2], false, units[2])
	}
	for text != "" {
		number, negative, rest := cutNumber(text, ".")
		if rest == "" || !strings.Contains(letters, rest[:1]) {
			return false
		}
		unit := rest[:1]
		if unit == "m" {
			unit = units[1]
		}
		if !s.addText(number, negative, unit) {
			return false
		}
		text = rest[1:]
	}
	return true
}

// appendSpan writes PostgreSQL's default style, where a positive part after a negative one has a plus.
func appendSpan(dst []byte, s Span) []byte {
	start, afterNegative := len(dst), false
	separate := func(negative bool) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if negative {
			dst = append(dst, '-')
		} else if afterNegative {
			dst = append(dst, '+')
		}
		afterNegative = negative
	}
	units := [...]string{" year", " mon", " day"}
	for i, n := range [...]int32{s.Months / 12, s.Months % 12, s.Days} {
		if n == 0 {
			continue
		}
		separate(n < 0)
		if dst = append(strconv.AppendUint(dst, magnitude(int64(n)), 10), units[i]...); n != 1 {
			dst = append(dst, 's')
		}
	}
	if s.Micros == 0 && len(dst) > start {
		return dst
	}
	separate(s.Micros < 0)
	return appendClock(dst, magnitude(s.Micros))
}
