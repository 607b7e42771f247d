// Package query compiles streamctl's QUERY flags into a job, and encodes that
// job's rows. A query's stored form is part of a job's checkpoint, and its rows
// must replay byte for byte, so neither may change within a version.
package query

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/weir/weir/internal/fault"
)

const version = 1

// DefaultBatch is the batch interval of a query that names none.
const DefaultBatch = time.Second

// A Query counts the records or words of a stream. Each field but Stream is
// the flag of the same name, and zero if the flag is absent.
type Query struct {
	Stream string        `json:"stream"`
	Batch  time.Duration `json:"batch"`
	Grep   string        `json:"grep,omitempty"`
	Words  bool          `json:"words,omitempty"`
	Window time.Duration `json:"window,omitempty"`
	Slide  time.Duration `json:"slide,omitempty"`
	Total  bool          `json:"total,omitempty"`
	Top    int           `json:"top,omitempty"`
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
	case q.Window < 0 || q.Window%q.Batch != 0:
		return invalid("--window %v is not a multiple of --batch %v; change one of them", q.Window, q.Batch)
	case q.Slide < 0 || q.Slide%q.Batch != 0:
		return invalid("--slide %v is not a multiple of --batch %v; change one of them", q.Slide, q.Batch)
	case q.Total && q.Slide != q.Window:
		return invalid("--total counts each record once, so its windows cannot slide; leave out --slide")
	case q.Top < 0:
		return invalid("--top is %d, but must be at least 1", q.Top)
	}
	return nil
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
	add(q.Grep != "", " --grep '%s'", strings.ReplaceAll(q.Grep, "'", `'\''`))
	add(q.Words, " --words")
	add(q.Window != 0, " --window %v", q.Window)
	add(q.Slide != q.Window, " --slide %v", q.Slide)
	add(q.Total, " --total")
	add(q.Top != 0, " --top %d", q.Top)
	return flags.String()
}
