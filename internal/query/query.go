// Package query compiles streamctl's QUERY flags into a job, and encodes that
// job's rows. A query's stored form is part of a job's checkpoint, and its rows
// must replay byte for byte, so neither may change within a version.
package query

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/base/fault"
)

const version = 1

// DefaultBatch is the batch interval of a query that names none.
const DefaultBatch = time.Second

// DefaultLateness is what a live job allows if its query names no lateness.
const DefaultLateness = time.Minute

// A Query aggregates the records or words of a stream. Each field but Stream,
// Forward and Format is the flag of the same name, and zero if the flag is absent.
type Query struct {
	Stream string        `json:"stream"`
	Batch  time.Duration `json:"batch"`
	Grep   string        `json:"grep,omitempty"`
	Words  bool          `json:"words,omitempty"`
	Window time.Duration `json:"window,omitempty"`
	Slide  time.Duration `json:"slide,omitempty"`
	Total  bool          `json:"total,omitempty"`
	Top    int           `json:"top,omitempty"`

	Where      []string       `json:"where,omitempty"`
	Key        string         `json:"key,omitempty"`
	Agg        string         `json:"agg,omitempty"`
	Decimal    string         `json:"decimal,omitempty"`
	TimeField  string         `json:"timeField,omitempty"`
	TimeLayout string         `json:"timeLayout,omitempty"`
	TZ         string         `json:"tz,omitempty"`
	Lateness   *time.Duration `json:"lateness,omitempty"`

	// Forward passes on the records themselves. Only Stream and Batch then apply.
	Forward bool `json:"forward,omitempty"`

	// Format is the stream's, or AnyFormat.
	Format string `json:"format,omitempty"`
}

type stored struct {
	Version int `json:"version"`
	Query
}

// Canonical returns the one spelling that all queries equal to q share.
func (q Query) Canonical() Query {
	q.Batch = cmp.Or(q.Batch, DefaultBatch)
	q.Slide = cmp.Or(q.Slide, q.Window)
	if q.Window == q.Batch && q.Slide == q.Batch {
		q.Window, q.Slide = 0, 0
	}
	if q.Agg == aggCount {
		q.Agg = ""
	}
	q.Where = slices.Clone(q.Where)
	for i, text := range q.Where {
		if c, err := parseCondition(text, q); err == nil {
			q.Where[i] = c.String()
		}
	}
	slices.Sort(q.Where)
	if !q.HasFields() || q.Format != formatCSV && q.Format != formatAccessLog && q.Format != AnyFormat {
		q.Format = "" // it would make no difference
	}
	return q
}

// Check says, in terms of flags, why q cannot run. It ignores Stream.
func (q Query) Check() error {
	q = q.Canonical()
	if _, err := regexp.Compile(q.Grep); err != nil {
		return invalid("--grep: %v; it takes RE2 syntax, in which \\ makes the next punctuation mark literal", err)
	}
	switch {
	case q.Batch < 0 || q.Batch%time.Millisecond != 0:
		return invalid("--batch is %v, but must be a whole number of milliseconds", q.Batch)
	case q.Window == 0 && q.Slide != 0:
		return invalid("--slide needs a --window to slide")
	case q.Window%time.Millisecond != 0 || q.Slide%time.Millisecond != 0:
		return invalid("--window and --slide must be whole numbers of milliseconds")
	case q.Window < 0 || q.TimeField == "" && q.Window%q.Batch != 0:
		return invalid("--window %v is not a multiple of --batch %v; change one of them", q.Window, q.Batch)
	case q.Slide < 0 || q.TimeField == "" && q.Slide%q.Batch != 0:
		return invalid("--slide %v is not a multiple of --batch %v; change one of them", q.Slide, q.Batch)
	case q.Total && q.Slide != q.Window:
		return invalid("--total counts each record once, so its windows cannot slide; leave out --slide")
	case q.Top < 0:
		return invalid("--top is %d, but must be at least 1", q.Top)
	case q.Words && q.Key != "":
		return invalid("--words and --key both say how to group; leave out one")
	case q.Decimal != "" && q.decimalMark() == 0:
		return invalid("--decimal is %q, but must be . or ,", q.Decimal)
	case q.TimeField == "" && (q.TimeLayout != "" || q.TZ != "" && !q.comparesTimes() || q.Lateness != nil):
		return invalid("--time-layout, --tz and --lateness apply to the records' own time; name its field with --time-field")
	}
	_, err := newExtractor(q)
	return err
}

// HasFields reports whether q reads fields, and so depends on the format of its stream.
func (q Query) HasFields() bool {
	return len(q.Where) > 0 || q.Key != "" || q.Agg != "" || q.TimeField != ""
}

func (q Query) comparesTimes() bool {
	return slices.ContainsFunc(q.Where, func(text string) bool {
		c, err := parseCondition(text, q)
		return c.Timed || err != nil // that error says more
	})
}

func (q Query) decimalMark() rune {
	if q.Decimal == "." || q.Decimal == "," {
		return rune(q.Decimal[0])
	}
	return 0
}

// zone returns the place or fixed offset that TZ names.
func (q Query) zone() (*time.Location, error) {
	if at, err := time.Parse("-07:00", q.TZ); err == nil {
		_, offset := at.Zone()
		return time.FixedZone(q.TZ, offset), nil
	}
	zone, err := time.LoadLocation(q.TZ)
	if err != nil || q.TZ == "Local" { // a stored query must mean the same everywhere
		return nil, invalid("--tz %q is not a time zone; use a name such as Europe/Berlin or UTC, or an offset such as +05:30", q.TZ)
	}
	return zone, nil
}

// LocalMidnight returns the start of a UTC date's day in the query's zone.
func (q Query) LocalMidnight(date time.Time) time.Time {
	zone, err := q.zone()
	if err != nil {
		return date
	}
	return time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone)
}

func invalid(format string, args ...any) error { return fault.New(fault.ErrInvalid, format, args...) }

// Stored returns the text from which Parse rebuilds q.
func (q Query) Stored() string {
	text, _ := json.Marshal(stored{version, q.Canonical()}) // these field types always marshal
	return string(text)
}

// Parse is the inverse of Stored. It refuses what it would not run in full.
func Parse(text string) (Query, error) {
	var s stored
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil || s.Version != version {
		return Query{}, fault.New(fault.ErrNewerFormat, "this streamctl cannot run the stored query %q; use the program that made the job, or a later one", text)
	}
	return s.Query, nil
}

// String returns q as flags, ready for a shell.
func (q Query) String() string {
	q = q.Canonical()
	var flags strings.Builder
	add := func(present bool, format string, args ...any) {
		if present {
			fmt.Fprintf(&flags, format, args...)
		}
	}
	add(true, "--stream %s --batch %v", q.Stream, q.Batch)
	addText := func(flag string, values ...string) {
		for _, value := range values {
			add(value != "", " --%s '%s'", flag, strings.ReplaceAll(value, "'", `'\''`))
		}
	}
	addText("grep", q.Grep)
	addText("where", q.Where...)
	addText("key", q.Key)
	addText("agg", q.Agg)
	addText("decimal", q.Decimal)
	addText("time-field", q.TimeField)
	addText("time-layout", q.TimeLayout)
	addText("tz", q.TZ)
	if q.Lateness != nil {
		add(true, " --lateness %v", *q.Lateness)
	}
	add(q.Words, " --words")
	add(q.Window != 0, " --window %v", q.Window)
	add(q.Slide != q.Window, " --slide %v", q.Slide)
	add(q.Total, " --total")
	add(q.Top != 0, " --top %d", q.Top)
	add(q.Forward, " --out kafka://…")
	return flags.String()
}
