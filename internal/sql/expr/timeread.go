package expr

import (
	"errors"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/sql/vec"
)

// A timePart is something that to_timestamp reads.
type timePart uint8

const (
	unreadable timePart = iota
	partIgnored
	partYear
	partMonth
	partDay
	partDayOfYear
	partHour
	partHour12
	partNoon
	partMinute
	partSecond
	partFraction
	partZoneHours
	partZoneMinutes
	timeParts
)

// A timeReader reads texts in a format. As in PostgreSQL, it is lenient about spaces and
// separators, and about a text that ends early or goes on.
type timeReader struct {
	format string
	items  []formatItem
	has    [timeParts]bool

	// Of the text in hand:
	rest   string
	values [timeParts]int64
	west   bool
}

func newTimeReader(format string) (*timeReader, error) {
	items, err := parseTimeFormat(format)
	if err != nil {
		return nil, err
	}
	r := &timeReader{format: format, items: items}
	for _, item := range items {
		switch {
		case item.timePattern == nil:
		case item.part == unreadable:
			return nil, invalid("format pattern %q is only supported in to_char; use YYYY, MM, DD, HH24, MI, SS, US and TZH:TZM", item.name)
		case r.has[item.part] && item.part != partIgnored:
			return nil, invalid("format %q reads the field of %q twice; minutes are MI, and the month is MM", format, item.name)
		default:
			r.has[item.part] = true
		}
	}
	if !r.has[partYear] {
		return nil, invalid("format %q has no year; add YYYY to it, and a year to the text with ||", format)
	}
	return r, nil
}

func (r *timeReader) timestamp(s string) (int64, error) {
	date, clock, err := r.read(s)
	if err != nil {
		return 0, err
	}
	return checkTime(date*day + clock)
}

// read returns the date as written, and the time from its start in UTC.
func (r *timeReader) read(s string) (date, clock int64, err error) {
	r.rest, r.values, r.west = s, [timeParts]int64{}, false
	if err := r.scan(s); err != nil {
		return 0, 0, invalid("cannot read %.80q with the format %q: %w; make the format match the text", s, r.format, err)
	}
	date, dateOK := r.date()
	clock, clockOK := r.clock()
	if !dateOK || !clockOK {
		return 0, 0, invalid("date/time field value out of range: %.80q; check it against the format %q", s, r.format)
	}
	return date, clock, nil
}

const spaces = " \t\n\r\v\f"

// isSeparator is true of a space, and of ASCII other than letters and digits.
func isSeparator(c byte) bool { return c != 0 && c < 0x7f && !isLetter(c) && !isDigit(c) }

func (r *timeReader) skipSpaces() int {
	before := len(r.rest)
	r.rest = strings.TrimLeft(r.rest, spaces)
	return before - len(r.rest)
}

func (r *timeReader) scan(s string) error {
	extra := 0 // how many more characters the text has had than the format since the last field
	for k := 0; k < len(r.items) && r.rest != ""; k++ {
		item := &r.items[k]
		if item.timePattern != nil || k == 0 {
			extra += r.skipSpaces()
		}
		switch {
		case item.timePattern != nil:
			// A minus sign that was passed over as a separator is the zone's.
			if item.part == partZoneHours && extra > 0 {
				r.west = s[len(s)-len(r.rest)-1] == '-'
			}
			if err := r.field(item, r.items[k+1:]); err != nil {
				return err
			}
			extra = r.skipSpaces()
		case !item.quoted && isSeparator(item.literal[0]):
			if isSeparator(byteAt(r.rest, 0)) {
				r.rest = r.rest[1:]
			} else {
				extra--
			}
		case extra > 0:
			extra--
		default:
			r.rest = r.rest[offset(r.rest, 1):]
		}
	}
	return nil
}

func (r *timeReader) field(item *formatItem, following []formatItem) error {
	width := item.width
	switch {
	case item.part == partZoneHours || item.part == partZoneMinutes:
		if sign := byteAt(r.rest, 0); item.part == partZoneHours && (sign == '+' || sign == '-') {
			r.west, r.rest = sign == '-', r.rest[1:]
		}
		width = 2
	case item.words != nil:
		return r.word(item)
	}
	digits := 0
	for isDigit(byteAt(r.rest, digits)) {
		digits++
	}
	if !item.unpadded && item.ordinal == "" && startsWithDigit(following) {
		if digits < width {
			return errors.New("too few digits for " + item.name)
		}
		digits = width
	}
	value, err := strconv.ParseInt(r.rest[:digits], 10, 32)
	if err != nil || item.part == partFraction && digits > fractionDigits(item) {
		return errors.New("invalid value for " + item.name)
	}
	r.values[item.part] = item.adjust(value, digits)
	r.rest = r.rest[min(digits+len(item.ordinal), len(r.rest)):]
	return nil
}

func fractionDigits(item *formatItem) int {
	if item.name == "MS" {
		return 3
	}
	return 6
}

// startsWithDigit reports whether nothing separates a number from what follows it.
func startsWithDigit(items []formatItem) bool {
	if len(items) == 0 {
		return false
	}
	if next := items[0]; next.timePattern != nil {
		return next.words == nil || next.part == partZoneMinutes
	}
	return isDigit(byteAt(items[0].literal, 0))
}

// adjust makes microseconds of a fraction, and of a short year the one nearest to 2020.
func (item *formatItem) adjust(value int64, digits int) int64 {
	switch {
	case item.part == partFraction:
		step := item.step
		return (value*powerOfTen(6-digits) + step/2) / step * step
	case item.part != partYear || item.width == 4 || digits >= 4:
		return value
	case value < 70 || value >= 100 && value < 520:
		return value + 2000
	case value < 100:
		return value + 1900
	}
	return value + 1000
}

func (r *timeReader) word(item *formatItem) error {
	for k, word := range item.words {
		if len(r.rest) >= len(word) && strings.EqualFold(r.rest[:len(word)], word) {
			r.values[item.part], r.rest = int64(k)+bit(item.part == partMonth), r.rest[len(word):]
			return nil
		}
	}
	return errors.New("invalid value for " + item.name)
}

func (r *timeReader) date() (date int64, ok bool) {
	v := &r.values
	date, err := makeDate(v[partYear], max(v[partMonth], 1), max(v[partDay], 1))
	if err != nil || v[partDayOfYear] == 0 || v[partMonth] > 0 && v[partDay] > 0 {
		return date, err == nil
	}
	date = vec.DaysOf(int(v[partYear]), 1, int(v[partDayOfYear]))
	return date, date < vec.DaysOf(int(v[partYear])+1, 1, 1)
}

func (r *timeReader) clock() (clock int64, ok bool) {
	v := &r.values
	hours := v[partHour] + v[partHour12]
	if r.has[partNoon] || r.has[partHour12] {
		if hours > 12 {
			return 0, false
		}
		hours = hours%12 + 12*v[partNoon]
	}
	east := v[partZoneHours]*hour + v[partZoneMinutes]*minute
	if r.west {
		east = -east
	}
	ok = hours < 24 && v[partMinute] < 60 && v[partSecond] < 60 && v[partZoneHours] < 16 && v[partZoneMinutes] < 60
	return hours*hour + v[partMinute]*minute + v[partSecond]*second + v[partFraction] - east, ok
}
