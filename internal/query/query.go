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
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/record"
)

// A query is stored with the least version that has its flags and its format.
const firstVersion, latestVersion = 1, 2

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
	Year       string         `json:"year,omitempty"`
	WeekStart  string         `json:"weekStart,omitempty"`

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
	if weekday, given := q.weekStart(); given {
		q.WeekStart = strings.ToLower(weekday.String())
	}
	readsText := logformat.TextOf(q.Format) != nil && (q.Grep != "" || q.Words)
	if !q.HasFields() && !readsText || formatsByName[q.Format] == record.JSON && q.Format != AnyFormat {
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
	case q.TimeField == "" && q.Year+q.WeekStart != "":
		return invalid("--year and --week-start apply to the records' own time; name its field with --time-field")
	}
	if _, given := q.weekStart(); q.WeekStart != "" && !given {
		return invalid("--week-start is %q, but must be a day such as monday", q.WeekStart)
	} else if given && !q.slidesByWeeks() {
		return invalid("--week-start is for windows that start every whole number of weeks, as with --window 7d")
	}
	_, err := newExtractor(q)
	return err
}

// CheckForJob refuses what only a query over stored history can do.
func (q Query) CheckForJob() error {
	if year, err := q.year(); err == nil && q.Year != "" && year.Month == 0 {
		return invalid("a job takes each record by itself, so --year needs the first of the twelve months that hold them, as in --year %s-01", q.Year)
	}
	return nil
}

// numbers returns how its fields spell them, as far as the flags and the format say.
func (q Query) numbers() record.Numbers {
	if logformat.Find(q.Format) != nil {
		return record.Numbers{Decimal: cmp.Or(q.decimalMark(), '.'), Durations: true}
	}
	return record.Numbers{Decimal: q.decimalMark()}
}

// NamesOrigin reports whether q reads the headers that say where a record came from.
func (q Query) NamesOrigin() bool {
	x, err := newExtractor(q)
	return err == nil && x.hasHeaders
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

func invalid(format string, args ...any) error { return fault.New(fault.ErrInvalid, format, args...) }

// Stored returns the text from which Parse rebuilds q.
func (q Query) Stored() string {
	s := stored{firstVersion, q.Canonical()}
	if logformat.Find(s.Format) != nil || s.Year+s.WeekStart != "" {
		s.Version = latestVersion
	}
	text, _ := json.Marshal(s) // these field types always marshal
	return string(text)
}

// Parse is the inverse of Stored. It refuses what it would not run in full.
func Parse(text string) (Query, error) {
	var s stored
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil || s.Version < firstVersion || s.Version > latestVersion {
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
	addText("year", q.Year)
	addText("week-start", q.WeekStart)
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
