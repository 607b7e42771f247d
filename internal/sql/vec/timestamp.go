package vec

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/base/fault"
)

// A time is a date, then perhaps a time of day, then perhaps a zone. A date of numbers
// alone starts with its year, since nothing says whether 03/04/2025 is in March or April.
var timePatterns = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	const (
		weekday = `(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?`
		clock   = `(?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:\.(?P<fraction>\d*))?)?\s*(?P<half>[ap]m\b)?`
		zone    = `(?P<zone>[+-][\d:]+|[a-z][\w/+-]*)`
		rest    = `(?:(?:t|,?\s+|:)` + clock + `)?\s*` + zone + `?`
		compact = `(?:[t ](?P<hour>\d\d)(?P<minute>\d\d)(?:(?P<second>\d\d)(?:\.(?P<fraction>\d*))?)?)\s*` + zone + `?`
	)
	for _, pattern := range []string{
		`(?P<year>\d{4})[-/.](?P<month>\d\d?|[a-z]+)[-/.](?P<day>\d\d?)` + rest,
		`(?P<year>\d{4})-?(?P<month>\d\d)-?(?P<day>\d\d)` + compact,
		`(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)` + rest,
		`(?P<day>\d\d?)[-/ ]\s*(?P<month>[a-z]+)[-/, ]\s*(?P<year>\d{4})` + rest,
		`(?P<month>[a-z]+)[-/ ]\s*(?P<day>\d\d?)[-/, ]\s*(?P<year>\d{4})` + rest,
		`(?P<month>[a-z]+)\s+(?P<day>\d\d?)\s+` + clock + `\s+(?P<year>\d{4})\s*` + zone + `?`,
		`(?P<month>[a-z]+)\s+(?P<day>\d\d?)\s+` + clock + `\s+` + zone + `\s+(?P<year>\d{4})`,
	} {
		patterns = append(patterns, regexp.MustCompile(`(?i)^`+weekday+pattern+`$`))
	}
	return patterns
})

// maxTimeBytes keeps long texts from the patterns.
const maxTimeBytes = 128

func parseTimestamp(text string) (int64, error) {
	var r TimeReader
	if micros, ok := r.Read(text); ok {
		return micros, nil
	}
	_, micros, err := parseTime(Timestamp, text)
	if err == nil && (micros < MinTime || micros > MaxTime) {
		return 0, rangeError(Timestamp, text)
	}
	return micros, err
}

func parseDate(text string) (int64, error) {
	days, _, err := parseTime(Date, text)
	return days, err
}

// parseTime returns the date as it is written, and the instant.
func parseTime(k Kind, text string) (days, micros int64, err error) {
	s := trimSpace(text)
	if r := (TimeReader{}); len(s) == len(r.date) && s[4] == '-' && r.setDate(s) {
		return r.midnight / MicrosPerDay, r.midnight, nil
	}
	if strings.EqualFold(s, "epoch") {
		return 0, 0, nil
	}
	part := matchTime(s)
	if part == nil {
		return 0, 0, syntaxError(k, text)
	}
	days, isDate := dateOf(int(digitsValue(part("year"))), monthOf(part("month")), int(digitsValue(part("day"))))
	clock, isClock := clockOf(part)
	if !isDate || !isClock {
		return 0, 0, fault.New(fault.ErrInvalid, "date/time field value out of range: %s; write it like %s", excerpt(text), examples[k])
	}
	local := days*MicrosPerDay + clock
	offset, ok := zoneOffset(part("zone"), local)
	if !ok {
		return 0, 0, fault.New(fault.ErrInvalid,
			"time zone %s not recognized in %s; write an offset such as +02:00, or a name such as Europe/Paris", excerpt(part("zone")), excerpt(text))
	}
	return days, local - offset, nil
}

// matchTime returns a function that gives each part of a time by name, or nil if s is none.
func matchTime(s string) func(name string) string {
	if len(s) > maxTimeBytes {
		return nil
	}
	for _, pattern := range timePatterns() {
		if parts := pattern.FindStringSubmatch(s); parts != nil {
			return func(name string) string {
				if i := pattern.SubexpIndex(name); i >= 0 {
					return parts[i]
				}
				return ""
			}
		}
	}
	return nil
}

// monthOf returns 0 for a word that is no month.
func monthOf(s string) int {
	if isDigit(s[0]) {
		return int(digitsValue(s))
	}
	for m := time.January; m <= time.December; m++ {
		if name := m.String(); strings.EqualFold(s, name) || strings.EqualFold(s, name[:3]) {
			return int(m)
		}
	}
	if strings.EqualFold(s, "sept") {
		return int(time.September)
	}
	return 0
}

// clockOf allows 24:00:00 and a leap second, which run on into what follows.
func clockOf(part func(string) string) (micros int64, ok bool) {
	hour, minute, second := digitsValue(part("hour")), digitsValue(part("minute")), digitsValue(part("second"))
	if half := part("half"); half != "" {
		if hour > 12 {
			return 0, false
		}
		if hour %= 12; strings.EqualFold(half, "pm") {
			hour += 12
		}
	}
	micros = hour*microsPerHour + minute*microsPerMinute + second*microsPerSecond + fractionMicros(part("fraction"))
	return micros, minute <= 59 && second <= 60 && micros <= MicrosPerDay
}

// zoneHours has the abbreviations that are in wide use with one meaning.
var zoneHours = map[string]int64{
	"": 0, "Z": 0, "ZULU": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3,
	"HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
	"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "AKDT": -8, "AKST": -9, "HST": -10,
}

// zoneOffset returns how far a zone is ahead of UTC when its clocks show a time.
func zoneOffset(zone string, local int64) (micros int64, ok bool) {
	if hours, ok := zoneHours[strings.ToUpper(zone)]; ok {
		return hours * microsPerHour, true
	}
	if !isLetter(zone[0]) {
		return numericOffset(zone)
	}
	location := loadLocation(zone)
	if location == nil {
		return 0, false
	}
	at := func(instant int64) int64 {
		_, seconds := time.UnixMicro(instant).In(location).Zone()
		return int64(seconds) * microsPerSecond
	}
	// As in PostgreSQL, a time that occurs twice has the later offset, and one that is skipped the earlier.
	if after := at(local + MicrosPerDay); at(local-after) == after {
		return after, true
	}
	return at(local - MicrosPerDay), true
}

func numericOffset(zone string) (micros int64, ok bool) {
	digits, negative := cutSign(zone)
	parts := strings.Split(digits, ":")
	if n := len(digits); len(parts) == 1 && n > 2 {
		parts = []string{digits[:n-2], digits[n-2:]}
	}
	if len(parts) > 3 || slices.ContainsFunc(parts, func(p string) bool { return p == "" || len(p) > 2 || digitsValue(p) > 59 }) {
		return 0, false
	}
	unit := int64(microsPerHour)
	for _, part := range parts {
		micros += digitsValue(part) * unit
		unit /= 60
	}
	if negative {
		micros = -micros
	}
	return micros, digitsValue(parts[0]) <= maxOffsetHours
}

var locations sync.Map // of the names that exist, each to its *time.Location

// loadLocation takes only names such as Europe/Paris, so never "Local".
func loadLocation(name string) *time.Location {
	if known, ok := locations.Load(name); ok {
		return known.(*time.Location)
	}
	if !strings.Contains(name, "/") {
		return nil
	}
	name = strings.Clone(name)
	location, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	locations.Store(name, location)
	return location
}
