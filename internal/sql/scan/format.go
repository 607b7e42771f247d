// Package scan turns a stream's records into rows, and finds the columns that they have.
//
// A format cuts a record into cells, and a column gives its cells a type. A value that does
// not fit its column is NULL, and an unreadable record is left out; both are counted as
// misfits. Which records are readable never depends on the columns that are asked for.
package scan

import (
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/base/rawjson"
	"github.com/weir/weir/internal/sql/plan"
)

// anyName is the format of a declared table whose stream does not say what its records are. Stored plans hold it.
const anyName = "any"

// A format is one way for records to hold fields.
type format interface {
	// fields finds the columns in a sample of records.
	fields(records []string) []plan.Field
	// newReader returns a reader with a cell for each field.
	newReader(fields []plan.Field) reader
}

// A reader is for one goroutine.
type reader interface {
	// read sets the cells, which start out absent, and reports whether the record is in the format.
	read(record string, cells []cell) bool
}

// formatNamed returns nil for a name that this release does not know.
func formatNamed(name string) format {
	if log := logformat.Find(name); log != nil {
		return logFormat{log}
	}
	return map[string]format{
		logformat.Lines:     linesFormat{},
		logformat.JSONL:     objectFormat{},
		logformat.CSV:       objectFormat{csv: true},
		logformat.AccessLog: accessLogFormat{},
		anyName:             anyFormat{},
	}[name]
}

// A cell is what a record has for a field.
type cell = rawjson.Cell

const (
	absent      = rawjson.Absent
	plainText   = rawjson.PlainText
	escapedText = rawjson.EscapedText
	number      = rawjson.Number
	boolean     = rawjson.Boolean
	composite   = rawjson.Composite
)
