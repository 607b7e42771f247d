package query

import (
	"bytes"
	"encoding/csv"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/internal/base/wire"
)

// A Format is a way to write a row.
type Format int

// The formats.
const (
	JSON    Format = iota
	Columns        // start, end, key, value and maybe "partial", with tabs between
	CSV            // the columns of CSVHeader
	Quoted         // Columns with the key as a Go string, which loses no byte
)

// CSVHeader is the line that goes before rows in the format CSV.
const CSVHeader = "start,end,key,value,partial\n"

// An encoder writes rows without allocating. It is safe for concurrent use.
type encoder struct {
	whole, partial Format
	latest         atomic.Pointer[rowStart]
}

// bounds describe the window of a row.
type bounds struct {
	start, end time.Time
	partial    bool
}

// A rowStart is what all rows of a window have before their key.
type rowStart struct {
	window bounds
	text   string
}

func (e *encoder) append(dst []byte, window bounds, key string, value float64) []byte {
	format := e.whole
	if window.partial {
		format = e.partial
	}
	dst = append(dst, e.start(window, format)...)
	switch format {
	case Columns, Quoted:
		if format == Quoted {
			dst = strconv.AppendQuote(dst, key)
		} else {
			dst = AppendText(dst, key)
		}
		dst = AppendNumber(append(dst, '\t'), value)
		if window.partial {
			dst = append(dst, "\tpartial"...)
		}
		return dst
	case CSV:
		dst = AppendNumber(append(appendCell(dst, key), ','), value)
		return strconv.AppendBool(append(dst, ','), window.partial)
	}
	dst = AppendNumber(append(wire.AppendJSON(dst, key), `,"value":`...), value)
	if window.partial {
		dst = append(dst, `,"partial":true`...)
	}
	return append(dst, '}')
}

func (e *encoder) start(window bounds, format Format) string {
	if latest := e.latest.Load(); latest != nil && latest.window == window {
		return latest.text
	}
	start, end := FormatTime(window.start), FormatTime(window.end)
	text := `{"start":"` + start + `","end":"` + end + `","key":`
	switch format {
	case Columns, Quoted:
		text = start + "\t" + end + "\t"
	case CSV:
		text = start + "," + end + ","
	}
	e.latest.Store(&rowStart{window, text})
	return text
}

// AppendNumber writes the fewest digits that identify v, with an exponent only
// where JavaScript would use one.
func AppendNumber(dst []byte, v float64) []byte {
	switch size := math.Abs(v); {
	case size < maxExactInteger && v == math.Trunc(v):
		return strconv.AppendInt(dst, int64(v), 10)
	case size < 1e-6 || size >= 1e21:
		return strconv.AppendFloat(dst, v, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, v, 'f', -1, 64)
}

// IsFormula reports whether a spreadsheet would take a cell of CSV for one.
func IsFormula(text string) bool {
	start := strings.TrimLeft(text, " ")
	return start != "" && strings.ContainsAny(start[:1], "=+-@\t\r") && text != "-" && !numberSyntax.MatchString(text)
}

// appendCell puts an apostrophe before a formula.
func appendCell(dst []byte, text string) []byte {
	if IsFormula(text) {
		text = "'" + text
	}
	if !strings.ContainsAny(text, "\",\r\n\t ") {
		return append(dst, text...)
	}
	buffer := bytes.NewBuffer(dst)
	_ = csv.NewWriter(buffer).WriteAll([][]string{{text}}) // a Buffer does not fail
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

// FormatTime returns RFC 3339 in UTC, with a fraction only if t has one.
func FormatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// AppendText appends s with Go's escapes for whatever a terminal would obey
// rather than show, and for bytes that are not UTF-8.
func AppendText(dst []byte, s string) []byte {
	copied := 0
	for i := 0; i < len(s); {
		if c := s[i]; ' ' <= c && c <= '~' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if size == 1 || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			var scratch [16]byte
			quoted := strconv.AppendQuoteToASCII(scratch[:0], s[i:i+size])
			dst = append(append(dst, s[copied:i]...), quoted[1:len(quoted)-1]...)
			copied = i + size
		}
		i += size
	}
	return append(dst, s[copied:]...)
}
