package query

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/base/logformat"
)

// FlagNames are the flags of a QUERY. The first is the only one that also applies to SQL and to a list of batches.
var FlagNames = []string{
	"batch", "grep", "where", "words", "key", "agg", "window", "slide", "total", "top",
	"time-field", "time-layout", "tz", "lateness", "decimal", "year", "week-start",
}

// On is the text of a flag that takes no value, where it is given.
const On = "on"

func (q *Query) textFlag(name string) *string {
	return map[string]*string{
		"grep": &q.Grep, "key": &q.Key, "agg": &q.Agg, "time-field": &q.TimeField, "time-layout": &q.TimeLayout,
		"tz": &q.TZ, "decimal": &q.Decimal, "year": &q.Year, "week-start": &q.WeekStart,
	}[name]
}

// SetFlag gives q one of FlagNames, from a text that is not empty. That of "where" has a condition on each line.
func (q *Query) SetFlag(name, text string) (err error) {
	switch name {
	case "batch":
		q.Batch, err = ParseInterval(text)
	case "window":
		q.Window, err = ParseInterval(text)
	case "slide":
		q.Slide, err = ParseInterval(text)
	case "lateness":
		q.Lateness, err = ParseLateness(text)
	case "top":
		q.Top, err = ParseCount(text)
	case "words":
		q.Words = true
	case "total":
		q.Total = true
	case "where":
		q.Where = slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	default:
		*q.textFlag(name) = text
	}
	if err != nil {
		return invalid("--%s %q: %v", name, text, err)
	}
	return nil
}

// Flag returns the text from which SetFlag gives a flag the value that it has in q, or "" if that is the default.
func (q Query) Flag(name string) string {
	switch name {
	case "batch":
		return textIf(cmp.Or(q.Batch, DefaultBatch) != DefaultBatch, FormatDuration(q.Batch))
	case "window":
		return textIf(q.Window != 0, FormatDuration(q.Window))
	case "slide":
		return textIf(q.Slide != 0 && q.Slide != q.Window, FormatDuration(q.Slide))
	case "lateness":
		if q.Lateness == nil {
			return ""
		}
		return FormatDuration(*q.Lateness)
	case "top":
		return textIf(q.Top != 0, strconv.Itoa(q.Top))
	case "words":
		return textIf(q.Words, On)
	case "total":
		return textIf(q.Total, On)
	case "where":
		return strings.Join(q.Where, "\n")
	}
	return *q.textFlag(name)
}

func textIf(given bool, text string) string {
	if given {
		return text
	}
	return ""
}

// CheckFormatName refuses a value of --format that names none.
func CheckFormatName(format string) error {
	if format != "" && !slices.Contains(logformat.Names(), strings.ToLower(format)) {
		return invalid("there is no --format %q; use %s", format, logformat.List())
	}
	return nil
}

// ReadAs returns the format in which to read a stream that is stored, given that of --format.
func ReadAs(given, stream, stored string) (string, error) {
	switch given = strings.ToLower(given); {
	case given == "" || given == stored:
		return stored, nil
	case logformat.IsTable(given) || logformat.IsTable(stored):
		return "", invalid("stream %q cannot be read as %s, since the rows of csv and w3c get their columns as they are stored; "+
			"store the text again with --format %[2]s", stream, given)
	}
	return given, CheckFormatName(given)
}

// FormatDuration is the inverse of ParseDuration, in the largest unit that d is a whole number of.
func FormatDuration(d time.Duration) string {
	for i, unit := range []time.Duration{day, time.Hour, time.Minute} {
		if d > 0 && d%unit == 0 {
			return strconv.FormatInt(int64(d/unit), 10) + "dhm"[i:i+1]
		}
	}
	return d.String()
}
