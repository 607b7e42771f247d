package scan

import (
	"strings"
	"time"

	"github.com/weir/weir/internal/base/rawjson"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/record"
)

// The values of plan.Field.DateOrder.
const (
	dayFirst   = "dmy"
	monthFirst = "mdy"
)

// A timeReader is a vec.TimeReader that reads only the seconds of a time in the minute of the one before.
type timeReader struct {
	all    vec.TimeReader
	words  [2]uint64 // the text of the minute
	minute int64
	known  bool
}

func (r *timeReader) read(s string) (micros int64, ok bool) {
	const minuteSize = len("2006-01-02T15:04")
	if len(s) < minuteSize {
		return 0, false
	}
	within, plain := readSeconds(s[minuteSize:])
	a, b := rawjson.Word(s), rawjson.Word(s[8:])
	if plain && r.known && a == r.words[0] && b == r.words[1] {
		return r.minute + within, true
	}
	if micros, ok = r.all.Read(s); ok && plain {
		r.words, r.minute, r.known = [2]uint64{a, b}, micros-within, true
	}
	return micros, ok
}

// readSeconds reads the likes of ":05" and ":05.123456Z".
func readSeconds(s string) (micros int64, ok bool) {
	if len(s) < 3 || s[0] != ':' || s[1]-'0' > 5 || !isDigit(s[2]) {
		return 0, false
	}
	micros = int64(s[1]-'0')*10e6 + int64(s[2]-'0')*1e6
	if s = s[3:]; s != "" && s[len(s)-1] == 'Z' {
		s = s[:len(s)-1]
	}
	if len(s) < 2 || len(s) > len(microsOfPlace) || s[0] != '.' {
		return micros, s == ""
	}
	for i := 1; i < len(s); i++ {
		if !isDigit(s[i]) {
			return 0, false
		}
		micros += int64(s[i]-'0') * microsOfPlace[i]
	}
	return micros, true
}

var microsOfPlace = [...]int64{1e6, 1e5, 1e4, 1e3, 100, 10, 1}

func (c *column) setTime(i int, from cell) bool {
	isDate := c.values.Type.Kind == vec.Date
	if isDate && len(from.Text) >= len(time.DateOnly) && from.Text[4] == '-' && vec.Parse(c.values, i, from.Text) == nil {
		return true // the date as it is written, whatever zone follows
	}
	t, err := readTime(from.Text, c.field.DateOrder, c.arrival)
	if err != nil {
		// PostgreSQL's rules read some more, such as 20250131, EST and Europe/Paris.
		return (isDate || from.Kind == plainText) && vec.Parse(c.values, i, from.Text) == nil
	}
	micros := t.Round(time.Microsecond).UnixMicro()
	if c.values.Ints[i] = micros; isDate {
		c.values.Ints[i] = (micros-vec.MinTime)/vec.MicrosPerDay + vec.MinTime/vec.MicrosPerDay
	}
	return vec.MinTime <= micros && micros <= vec.MaxTime
}

// readTime reads what record.Times does, and dates such as 03/04/2025 if the order or their numbers settle them.
func readTime(text, order string, arrival time.Time) (time.Time, error) {
	if d, ok := splitDate(text); ok {
		if order == "" {
			order = d.order()
		}
		switch {
		case order == monthFirst, d.first == d.second:
			text = d.year + "-" + d.first + "-" + d.second + d.rest
		case order == dayFirst:
			text = d.year + "-" + d.second + "-" + d.first + d.rest
		}
	}
	return record.Times{}.Parse(text, arrival)
}

// A yearLastDate is a text that starts like 03/04/2025, with slashes, dashes or dots.
type yearLastDate struct{ first, second, year, rest string }

func splitDate(text string) (d yearLastDate, ok bool) {
	d.first, text = cutDigits(strings.TrimSpace(text))
	if d.first == "" || len(d.first) > 2 || text == "" || !strings.Contains("/-.", text[:1]) {
		return d, false
	}
	separator := text[:1]
	d.second, text = cutDigits(text[1:])
	text, ok = strings.CutPrefix(text, separator)
	d.year, d.rest = cutDigits(text)
	return d, ok && d.second != "" && len(d.second) <= 2 && len(d.year) == 4
}

// order returns the only order in which d is a date, or "".
func (d yearLastDate) order() string {
	first, _ := shortInteger(d.first)
	second, _ := shortInteger(d.second)
	switch {
	case max(first, second) > 31:
	case first > 12 && second <= 12:
		return dayFirst
	case second > 12 && first <= 12:
		return monthFirst
	}
	return ""
}

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	return s[:i], s[i:]
}
