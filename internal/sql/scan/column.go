package scan

import (
	"cmp"
	"strings"
	"time"

	"github.com/weir/weir/internal/base/rawjson"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// A column gives cells the type of its field.
type column struct {
	field plan.Field
	// csv says that every cell is text, whatever it stands for.
	csv       bool
	durations bool  // are numbers of seconds
	yearEnd   int64 // see plan.Table.Arrival
	values    *vec.Vector
	misfit    Misfit

	times   timeReader
	arrival time.Time // from which a time without a year gets one
	arena   []byte    // the batch's texts that are not part of a record
	scratch []byte
}

func newColumn(f plan.Field, csv bool) column {
	return column{field: f, csv: csv, values: &vec.Vector{Type: f.Type}, misfit: Misfit{Column: f.Name, Type: f.Type}}
}

// fill sets the vector, which has its length, from the cells at one place in each row.
func (c *column) fill(p *pending, place int) {
	c.arena, c.arrival, c.misfit.Doubt = c.arena[:0], time.UnixMilli(cmp.Or(c.yearEnd, p.stored)), c.field.Doubt
	if c.field.Meta != "" {
		c.fillMeta(p)
		return
	}
	// Each loop has its type's usual case, and leaves the rest to convert.
	v, cells := c.values, p.cells[place:]
	switch v.Type.Kind {
	case vec.Int:
		for i := range v.Ints {
			from, done := &cells[i*p.width], true
			if v.Ints[i] = int64(from.Short); from.Short == 0 {
				v.Ints[i], done = shortInteger(from.Text)
			}
			if !done {
				c.convert(p, i, from)
			}
		}
	case vec.Text:
		for i := range v.Texts {
			from := &cells[i*p.width]
			if v.Texts[i] = from.Text; from.Kind != plainText {
				c.convert(p, i, from)
			}
		}
	case vec.Timestamp:
		for i := range v.Ints {
			from, done := &cells[i*p.width], false
			if v.Ints[i], done = c.times.read(from.Text); !done {
				c.convert(p, i, from)
			}
		}
	default:
		for i := range p.offsets {
			c.convert(p, i, &cells[i*p.width])
		}
	}
}

func (c *column) convert(p *pending, i int, from *cell) {
	if !c.set(i, *from) {
		c.setNull(i)
		c.misfit.count(p.offsets[i], from.Unescaped().Text)
	}
}

// setNull also drops what the row held, which may be a text whose bytes have changed since.
func (c *column) setNull(i int) {
	if c.values.SetNull(i); len(c.values.Texts) > 0 {
		c.values.Texts[i] = ""
	}
}

// set reports whether a cell fits. If so row i has its value, or is NULL for one that stands for none.
func (c *column) set(i int, from cell) bool {
	if from.Kind == escapedText {
		start := len(c.arena)
		c.arena = rawjson.AppendUnquoted(c.arena, from.Text)
		from = cell{Text: vec.String(c.arena[start:]), Kind: plainText}
	}
	kind := c.values.Type.Kind
	switch {
	case from.Kind == absent:
		c.setNull(i)
		return true
	case kind == vec.Text:
		c.values.Texts[i] = from.Text
		return true
	case kind == vec.JSON && from.Kind == plainText && !c.csv:
		c.scratch = rawjson.AppendQuoted(c.scratch[:0], from.Text)
		return c.setJSON(i, vec.String(c.scratch))
	case kind == vec.Float && from.Text == "NaN" && !c.csv: // as vec.AppendJSON writes it
	case from.Kind == plainText && isMissing(from.Text):
		c.setNull(i)
		return true
	}
	switch kind {
	case vec.Int, vec.Numeric, vec.Float:
		return c.setNumber(i, from)
	case vec.Timestamp, vec.Date:
		return c.setTime(i, from)
	case vec.JSON:
		return c.setJSON(i, from.Text)
	}
	return vec.Parse(c.values, i, from.Text) == nil
}

func (c *column) setJSON(i int, text string) bool {
	arena, err := vec.CanonicalJSON(c.arena, text)
	c.values.Texts[i], c.arena = vec.String(arena[len(c.arena):]), arena
	return err == nil
}

// isMissing reports whether a text is how some program writes that it has no number or time.
func isMissing(text string) bool {
	if text != "" && isDigit(text[0]) {
		return false
	}
	text = strings.TrimSpace(text)
	if len(text) > len("#N/A") {
		return false
	}
	for _, word := range [...]string{"", "NA", "N/A", "#N/A", "<NA>", "n.a.", "NaN", "NaT", "null", "none", "nil", `\N`, "-", "--", "–", "—"} {
		if strings.EqualFold(text, word) {
			return true
		}
	}
	return false
}

func isDigit(c byte) bool { return c-'0' <= 9 }
