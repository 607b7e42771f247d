package record

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/base/rawjson"
)

// A Reader reads the same fields of many records. It gives what [Format.Parse] and
// [Row.Get] do, several times as fast where JSON objects have the keys of the one
// before. It is for one goroutine.
type Reader struct {
	format Format
	parser *logformat.Parser // nil unless records are first made objects
	fields []Field
	dotted []bool
	row    Row

	picker rawjson.Picker
	cells  []rawjson.Cell
	picked bool // the cells are the row's
}

// NewReader returns a reader of fields in records of this format.
func (f Format) NewReader(fields ...Field) *Reader {
	r := &Reader{format: f, fields: slices.Clone(fields), cells: make([]rawjson.Cell, len(fields))}
	if r.parser = f.newParser(); r.parser != nil {
		r.format = CSV
	}
	for _, field := range fields {
		r.dotted = append(r.dotted, strings.Contains(field.name, "."))
	}
	r.picker = rawjson.Picker{Targets: r.targetsOf, KeepFirst: true}
	return r
}

func (r *Reader) targetsOf(quoted string) (targets []rawjson.Target) {
	key := gjson.Parse(quoted).Str
	for i, f := range r.fields {
		switch {
		case key == f.name && (r.format == CSV || f.path != "" && !r.dotted[i]):
			targets = append(targets, rawjson.Target{Slot: i, Match: rawjson.Exact})
		case r.format == CSV && sameColumn(key, f.name):
			targets = append(targets, rawjson.Target{Slot: i, Match: rawjson.Loose})
		}
	}
	return targets
}

// Read moves on to a record, and reports whether it is in the format. If not, it has no fields.
func (r *Reader) Read(text string) (ok bool) {
	clear(r.cells)
	if r.parser != nil {
		text, _ = r.parser.Object(text) // "" is no row
	}
	if r.picked = r.format != AccessLog && r.picker.Pick(text, r.cells); r.picked {
		r.row.format, r.row.json = r.format, text
		return true
	}
	r.row, ok = r.format.Parse(text)
	return ok
}

// Get returns what the record has for the reader's field of that index.
func (r *Reader) Get(field int) Value {
	c := &r.cells[field]
	switch {
	case !r.picked || c.Match == rawjson.NoMatch && r.dotted[field]:
		return r.row.Get(r.fields[field])
	case c.Match == rawjson.NoMatch:
		return Value{}
	case c.Kind == rawjson.Absent:
		return Value{Kind: Null}
	case c.Kind == rawjson.Number:
		return Value{Number, c.Text}
	case c.Kind == rawjson.EscapedText:
		return Value{Text, gjson.Parse(c.Text).Str}
	}
	return Value{Text, c.Text}
}

// Row returns the record, for its other fields. It is valid until the next Read.
func (r *Reader) Row() *Row { return &r.row }
