package scan

import (
	"math"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/base/rawjson"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/record"
)

// shortInteger reads an optional minus and up to 18 digits, which cannot overflow.
func shortInteger(text string) (x int64, ok bool) {
	sign := int64(1)
	if text != "" && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	if text == "" || len(text) > 18 {
		return 0, false
	}
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		x = 10*x + int64(digit)
	}
	return sign * x, true
}

func (c *column) setNumber(i int, from cell) bool {
	text, ok := from.Text, from.Kind == number
	if from.Kind == plainText {
		text, ok = plainNumber(&c.scratch, from.Text, c.field.DecimalMark)
	}
	if !ok && c.durations {
		var seconds float64
		seconds, ok = logformat.Seconds(from.Text)
		text = strconv.FormatFloat(seconds, 'f', -1, 64)
	}
	kind := c.values.Type.Kind
	switch {
	case !ok:
		return kind == vec.Float && isNotFinite(from.Text) && vec.Parse(c.values, i, from.Text) == nil
	case kind != vec.Int:
		return vec.Parse(c.values, i, text) == nil
	}
	d, _, err := vec.ParseDecimal(text)
	c.values.Ints[i], ok = d.Int64()
	return err == nil && ok && d.Cmp(d.Trunc(0)) == 0
}

func isNotFinite(text string) bool {
	text = strings.TrimLeft(text, "+-")
	return text == "NaN" || strings.EqualFold(text, "inf") || strings.EqualFold(text, "infinity")
}

// plainNumber respells what record.Numbers reads as a sign, digits, a point and an exponent,
// so that none of its digits is lost. The result may be in the buffer.
func plainNumber(buffer *[]byte, text, decimalMark string) (plain string, ok bool) {
	if decimalMark != "," && rawjson.SkipNumber(text, 0) == len(text) {
		return text, true
	}
	mark := rune(rawjson.At(decimalMark, 0))
	f, err := record.Numbers{Decimal: mark}.Parse(text)
	if err != nil {
		return "", false
	}
	if mark == 0 {
		if mark = record.DecimalMark(text); mark == 0 {
			mark = '.'
		}
	}
	out := (*buffer)[:0]
	if math.Signbit(f) {
		out = append(out, '-')
	}
	for i := range len(text) {
		switch c := text[i]; {
		case rune(c) == mark:
			out = append(out, '.')
		case isDigit(c), c|0x20 == 'e', c == '-' && rawjson.At(text, i-1)|0x20 == 'e':
			out = append(out, c)
		}
	}
	*buffer = out
	return vec.String(out), true
}
