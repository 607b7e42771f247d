// Package scan turns a stream's records into rows, and finds the columns that they have.
//
// A format cuts a record into cells, and a column gives its cells a type. A value that does
// not fit its column is NULL, and an unreadable record is left out; both are counted as
// misfits. Which records are readable never depends on the columns that are asked for.
package scan

import (
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/rawjson"
)

// The names of the formats. Stored plans hold them.
const (
	linesName     = "lines"
	jsonlName     = "jsonl"
	csvName       = "csv"
	accessLogName = "access-log"
	// anyName is for a declared table whose stream does not say what its records are.
	anyName = "any"
)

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

var formats = map[string]format{
	linesName:     linesFormat{},
	jsonlName:     objectFormat{},
	csvName:       objectFormat{csv: true},
	accessLogName: accessLogFormat{},
	anyName:       anyFormat{},
}

// A cell is what a record has for a field. Its text is part of the record.
type cell struct {
	text string
	kind cellKind
	// exact says that the key was spelt as the field spells it.
	exact bool
}

type cellKind uint8

const (
	absent      cellKind = iota // or JSON's null
	plainText                   // text as it is
	escapedText                 // a JSON string with escapes, in its quotes
	number                      // this and the rest are JSON
	boolean
	composite
)

func (c cell) isObject() bool { return c.kind == composite && c.text[0] == '{' }

// unescaped returns the cell as plainText, if it is escapedText.
func (c cell) unescaped() cell {
	if c.kind == escapedText {
		return cell{text: rawjson.Unquote(c.text), kind: plainText}
	}
	return c
}

// readCell reads the JSON value at i, within an object. It returns the place after it, or -1.
func readCell(s string, i int) (c cell, end int) {
	switch rawjson.At(s, i) {
	case '"':
		end, escaped := rawjson.SkipString(s, i)
		if escaped {
			return cell{text: s[i:end], kind: escapedText}, end
		} else if end < 0 {
			return cell{}, -1
		}
		return cell{text: s[i+1 : end-1], kind: plainText}, end
	case 'n':
		return cell{}, rawjson.SkipValue(s, i, 1)
	case 't', 'f':
		c.kind, end = boolean, rawjson.SkipValue(s, i, 1)
	case '{', '[':
		c.kind, end = composite, rawjson.SkipValue(s, i, 1)
	default:
		c.kind, end = number, rawjson.SkipNumber(s, i)
	}
	if end < 0 {
		return cell{}, -1
	}
	c.text = s[i:end]
	return c, end
}
