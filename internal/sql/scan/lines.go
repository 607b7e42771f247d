package scan

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/base/rawjson"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// An anyFormat reads each record as a JSON object, which may be a row of CSV, or else as a line of an access log.
type anyFormat struct{}

func (anyFormat) fields(records []string) []plan.Field {
	for _, f := range []format{objectFormat{}, accessLogFormat{}} {
		if holdsMost(f, records) {
			return f.fields(records)
		}
	}
	return nil
}

// holdsMost reports whether a format reads some of the records, and at least half of those that are not blank.
func holdsMost(f format, records []string) bool {
	const mostTried = 1000
	r, tried, read := f.newReader(nil), 0, 0
	for i := 0; i < len(records); i += 1 + len(records)/mostTried {
		if !isBlank(records[i]) {
			tried++
		}
		if r.read(records[i], nil) {
			read++
		}
	}
	return read > 0 && 2*read >= tried
}

func (anyFormat) newReader(fields []plan.Field) reader {
	return anyReader{objectFormat{csv: true}.newReader(fields), accessLogFormat{}.newReader(fields)}
}

type anyReader struct{ object, accessLog reader }

func (r anyReader) read(record string, cells []cell) bool {
	if strings.HasPrefix(trimRecord(record), "{") {
		return r.object.read(record, cells)
	}
	return r.accessLog.read(record, cells)
}

// A linesFormat makes a row of every record, even a blank one. Its column is line, and
// where the lines are of anyFormat it has their fields as hidden columns.
type linesFormat struct{}

const lineColumn = "line"

func (linesFormat) fields(records []string) []plan.Field {
	line := plan.Field{Column: vec.Column{Name: lineColumn, Type: vec.Of(vec.Text)}, Line: true}
	return append([]plan.Field{line}, hideBesideLine(anyFormat{}.fields(records))...)
}

// hideBesideLine hides fields, and drops those whose names every table of lines has.
func hideBesideLine(fields []plan.Field) (hidden []plan.Field) {
	for _, f := range fields {
		if !strings.EqualFold(f.Name, lineColumn) && !isMetaName(f.Name) {
			f.Hidden = true
			hidden = append(hidden, f)
		}
	}
	return hidden
}

func (linesFormat) newReader(fields []plan.Field) reader {
	var r linesReader
	if slices.ContainsFunc(fields, func(f plan.Field) bool { return len(f.Path) > 0 }) {
		r.inner = anyFormat{}.newReader(fields)
	}
	for i, f := range fields {
		if f.Line {
			r.whole = append(r.whole, i)
		}
	}
	return r
}

type linesReader struct {
	inner reader // nil if no field is within a line
	whole []int
}

func (r linesReader) read(line string, cells []cell) bool {
	if r.inner != nil && !r.inner.read(line, cells) {
		clear(cells)
	}
	for _, i := range r.whole {
		if cells[i].Kind == absent && cells[i].Match != rawjson.Exact {
			cells[i] = cell{Text: line, Kind: plainText}
		}
	}
	return true
}

func isBlank(record string) bool { return trimRecord(record) == "" }
