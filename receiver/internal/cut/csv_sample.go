package cut

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/record"
)

// csvDelimiters is in order of preference: a comma is the likeliest to be text.
const csvDelimiters = "\t;|,"

// A csvSample is one of the first rows of a text, read with some delimiter.
type csvSample struct {
	start, end   int
	delimiter    rune
	fields       []string
	filled       int   // fields that are not empty
	alternatives int   // other delimiters that split it too
	comment      bool  // starts with "# " or the like
	prose        bool  // has a space after a comma
	err          error // if its quotes are unbalanced; it is then one line and one field
}

// line returns nil at the end of a text that does not grow.
func (h *csvSearch) line(at int) ([]byte, error) {
	if at > 2*maxLineBytes {
		return nil, h.text.invalid(at, "is 8 MiB into the text, and no table has begun; remove what is above the header")
	}
	line, err := h.text.line(at)
	if errors.Is(err, io.EOF) && !h.text.growing {
		return nil, nil
	}
	return line, err
}

func (h *csvSearch) delimiters() string {
	if h.format.Delimiter != 0 {
		return string(h.format.Delimiter)
	}
	return csvDelimiters
}

// sample returns the first row from an offset on that is not blank, or nil. If
// delimiter is 0, it takes the one that gives the most fields.
func (h *csvSearch) sample(at int, delimiter rune) (*csvSample, error) {
	for {
		line, err := h.line(at)
		if line == nil {
			return nil, err
		}
		if len(bytes.TrimSpace(line)) == 0 {
			at += len(line)
			continue
		}
		var row *csvSample
		if delimiter != 0 {
			row, err = h.parse(at, delimiter)
		} else {
			row, err = h.widest(at)
		}
		if err != nil || row.filled > 0 {
			return row, err
		}
		at = row.end
	}
}

func (h *csvSearch) widest(at int) (best *csvSample, err error) {
	splits := 0
	for _, delimiter := range h.delimiters() {
		row, err := h.parse(at, delimiter)
		if err != nil {
			return nil, err
		}
		if len(row.fields) > 1 {
			splits++
		}
		// A row that nothing splits gets the last, the comma.
		if best == nil || len(row.fields) > len(best.fields) || len(best.fields) == 1 {
			best = row
		}
	}
	best.alternatives = max(splits-1, 0)
	return best, nil
}

// withWidth returns row under a delimiter that gives it width fields, if any does.
func (h *csvSearch) withWidth(row *csvSample, width int) (*csvSample, error) {
	for _, delimiter := range h.delimiters() {
		if len(row.fields) == 1 {
			break
		}
		if other, err := h.parse(row.start, delimiter); err != nil || width > 1 && len(other.fields) == width {
			return other, err
		}
	}
	return row, nil
}

// pair returns row and the next one, or nil for that, under the delimiter that
// gives both the same and the most fields. Failing that, each has its own.
func (h *csvSearch) pair(row *csvSample) (first, next *csvSample, err error) {
	for _, delimiter := range h.delimiters() {
		a, err := h.parse(row.start, delimiter)
		if err != nil {
			return nil, nil, err
		}
		if len(a.fields) < 2 || first != nil && len(a.fields) <= len(first.fields) {
			continue
		}
		b, err := h.sample(a.end, delimiter)
		if err != nil {
			return nil, nil, err
		}
		if b != nil && len(b.fields) == len(a.fields) {
			first, next = a, b
		}
	}
	if first != nil {
		return first, next, nil
	}
	next, err = h.sample(row.end, 0)
	return row, next, err
}

func (h *csvSearch) parse(at int, delimiter rune) (*csvSample, error) {
	if h.parsers[delimiter] == nil {
		h.parsers[delimiter] = newCSVParser(h.text, delimiter, h.format.Quotes)
	}
	fields, end, err := h.parsers[delimiter].row(at, 0)
	if err != nil && !errors.Is(err, errCSVQuote) {
		return nil, err
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(h.text.unread()[at:end]), utf8Mark))
	row := &csvSample{start: at, end: end, delimiter: delimiter, fields: slices.Clone(fields), err: err}
	if err != nil {
		row.fields = []string{text}
	}
	for _, field := range row.fields {
		if field != "" {
			row.filled++
		}
	}
	row.prose = delimiter == ',' && strings.Contains(text, ", ")
	row.comment = text == "#" || strings.HasPrefix(text, "# ") && !strings.HasPrefix(text, "# of ") ||
		strings.HasPrefix(text, "##") || strings.HasPrefix(text, "// ") || strings.HasPrefix(text, "#") && row.filled == 1
	return row, nil
}

// A csvKind is what a field looks like.
type csvKind int

const (
	csvWords csvKind = iota
	csvYear
	csvNumber
	csvTime
)

func csvKindOf(field string) csvKind {
	if v, err := (record.Numbers{}).Parse(field); err == nil && len(field) == 4 && v >= 1800 && v <= 2200 {
		return csvYear
	} else if !errors.Is(err, record.ErrNotNumber) {
		return csvNumber
	}
	anyYear := time.Date(2000, time.December, 31, 0, 0, 0, 0, time.UTC)
	if _, err := (record.Times{}).Parse(field, anyYear); !errors.Is(err, record.ErrNotTime) {
		return csvTime
	}
	return csvWords
}

func (r *csvSample) kind(column int) csvKind {
	if r == nil || column >= len(r.fields) {
		return csvWords
	}
	return csvKindOf(r.fields[column])
}

func (r *csvSample) hasValues() bool { return r.isData(nil) || slices.Contains(r.fields, "NA") }

// isData reports whether r cannot be the header of next, which may be nil. Dates
// above numbers, and several years, may name the columns of a wide table.
func (r *csvSample) isData(next *csvSample) bool {
	years, yearsBelow := 0, 0
	for i := range r.fields {
		switch kind, below := r.kind(i), next.kind(i); {
		case kind == csvNumber, kind == csvTime && below != csvNumber && below != csvYear && (i == 0 || below == csvTime || next == nil):
			return true
		case kind == csvYear:
			years++
			if below == csvYear {
				yearsBelow++
			}
		}
	}
	return years == 1 || years > 0 && yearsBelow == years
}

// isCommaNumber reports whether r is rather one number like 12,5 than two fields.
func (r *csvSample) isCommaNumber() bool {
	return r.delimiter == ',' && r.filled == 2 && len(r.fields) == 2 && !r.prose && csvKindOf(strings.Join(r.fields, ",")) == csvNumber
}
