package vec

import (
	"errors"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/base/fault"
)

// Parse sets row i as PostgreSQL's input function for the vector's type would. A text is
// not copied. After an error the row has some value, and is NULL if it was before.
func Parse(v *Vector, i int, text string) (err error) {
	switch v.Type.Kind {
	case Bool:
		v.Ints[i], err = parseBool(text)
	case Int:
		v.Ints[i], err = parseInt(text)
	case Numeric:
		v.Decimals[i], err = parseNumeric(text, v.Type)
	case Float:
		v.Floats[i], err = parseFloat(text)
	case Timestamp:
		v.Ints[i], err = parseTimestamp(text)
	case Date:
		v.Ints[i], err = parseDate(text)
	case Interval:
		v.Spans[i], err = parseSpan(text)
	case JSON:
		var canonical []byte
		canonical, err = CanonicalJSON(make([]byte, 0, len(text)+len(text)/4), text)
		v.Texts[i] = String(canonical)
	default:
		v.Texts[i] = text
	}
	if err == nil && len(v.Nulls) > 0 {
		v.Nulls[i] = false
	}
	return err
}

var examples = [...]string{
	Bool: "true or false", Int: "-42", Numeric: "-1234.5", Float: "-1234.5", Timestamp: "2025-01-31 23:59:59+00",
	Date: "2025-01-31", Interval: "1 day 2 hours", JSON: `{"a": [1, "b"]}`,
}

func syntaxError(k Kind, text string) error {
	return fault.New(fault.ErrInvalid, "invalid input syntax for type %s: %s; write it like %s", k, excerpt(text), examples[k])
}

func rangeError(k Kind, text string) error {
	return fault.New(fault.ErrInvalid, "value %s is out of range for type %s", excerpt(text), k)
}

// excerpt quotes the start of a text for a message.
func excerpt(text string) string {
	const most = 80
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return strconv.Quote(text)
}

func parseBool(text string) (int64, error) {
	switch strings.ToLower(trimSpace(text)) {
	case "t", "tr", "tru", "true", "y", "ye", "yes", "on", "1":
		return 1, nil
	case "f", "fa", "fal", "fals", "false", "n", "no", "of", "off", "0":
		return 0, nil
	}
	return 0, syntaxError(Bool, text)
}

func parseInt(text string) (int64, error) {
	x, err := strconv.ParseInt(trimSpace(text), 10, 64)
	switch {
	case err == nil:
		return x, nil
	case errors.Is(err, strconv.ErrRange):
		return 0, rangeError(Int, text)
	}
	return 0, syntaxError(Int, text)
}

func parseNumeric(text string, t Type) (Decimal, error) {
	d, _, err := ParseDecimal(text)
	if err != nil {
		return Decimal{}, err
	}
	return d.Fit(t)
}

func parseFloat(text string) (float64, error) {
	f, err := strconv.ParseFloat(trimSpace(text), 64)
	switch {
	case errors.Is(err, strconv.ErrRange), err == nil && f == 0 && hasNonzeroDigit(text):
		return 0, rangeError(Float, text)
	case err != nil, strings.IndexByte(text, '_') >= 0:
		return 0, syntaxError(Float, text)
	}
	return f, nil
}

// hasNonzeroDigit tells a number that is too small for a double from zero.
func hasNonzeroDigit(number string) bool {
	rest := strings.TrimLeft(trimSpace(number), "+-0.")
	return rest != "" && isDigit(rest[0])
}

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 }
func isSpace(c byte) bool  { return c == ' ' || c-'\t' <= '\r'-'\t' }

func trimSpace(s string) string {
	for s != "" && isSpace(s[0]) {
		s = s[1:]
	}
	for s != "" && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func cutSign(s string) (rest string, negative bool) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[1:], s[0] == '-'
	}
	return s, false
}

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	return s[:i], s[i:]
}

func cutLetters(s string) (letters, rest string) {
	i := 0
	for i < len(s) && isLetter(s[i]) {
		i++
	}
	return s[:i], s[i:]
}

// digitsValue reads up to 18 digits.
func digitsValue(digits string) (x int64) {
	for i := range len(digits) {
		x = 10*x + int64(digits[i]-'0')
	}
	return x
}
