package record

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/logformat"
)

var (
	// ErrAmbiguous matches the error for a text with two readings. That error
	// names the text and the setting that chooses between them.
	ErrAmbiguous = errors.New("ambiguous value")
	// ErrNotNumber is the error for a text that is no number, such as "NA".
	ErrNotNumber = errors.New("not a number")
)

// Numbers reads numbers as people and spreadsheets write them: with thousands
// marks, a currency sign, or a minus that trails or is a pair of parentheses.
// NaN, infinities, hexadecimal and percentages (is 5% 5 or 0.05?) are not numbers.
// It is safe for concurrent use.
type Numbers struct {
	// Decimal is the decimal mark, '.' or ','. If it is 0, each text speaks for
	// itself, except that "1.234" has a decimal point and "1,234" is ambiguous.
	Decimal rune
	// Durations reads the likes of 18ms and 1m2s as seconds.
	Durations bool
}

// Parse returns the value of text, ErrNotNumber, or an error that matches
// [ErrAmbiguous].
func (n Numbers) Parse(text string) (float64, error) {
	if n.Decimal != ',' && isPlainNumber(text) {
		return parseFloat(text)
	}
	if n.Durations {
		if seconds, ok := logformat.Seconds(text); ok {
			return seconds, nil
		}
	}
	v, ok := splitNumeral(text)
	if !ok {
		return 0, ErrNotNumber
	}
	switch point, comma := n.Decimal != ',' && v.fits('.'), n.Decimal != '.' && v.fits(','); {
	case point && comma && strings.Contains(v.digits, ","):
		return 0, fault.New(ErrAmbiguous,
			"the comma in %q may mark decimals or thousands; pass %v , if it marks decimals, or %[2]v . if it marks thousands", text, fault.Decimal)
	case point:
		return v.value('.')
	case comma:
		return v.value(',')
	}
	return 0, ErrNotNumber
}

// DecimalMark returns the only decimal mark with which text is a number: ',' for
// "12,5" and "1.234.567", '.' for "12.5" and "1,234,567". It returns 0 if both
// would do, as for "12" and "1.234", or neither.
func DecimalMark(text string) rune {
	if strings.IndexByte(text, '.') < 0 && strings.IndexByte(text, ',') < 0 {
		return 0
	}
	v, ok := splitNumeral(text)
	switch point := v.fits('.'); {
	case !ok || point == v.fits(','):
		return 0
	case point:
		return '.'
	}
	return ','
}

func isPlainNumber(text string) bool {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return whole != "" && allDigits(whole) && allDigits(fraction)
}

func parseFloat(text string) (float64, error) {
	v, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, ErrNotNumber
	}
	return v, nil
}

// A numeral is the text of a number without its sign and currency.
type numeral struct {
	negative bool
	digits   string // with their marks
	exponent string // such as "e-3"
}

func splitNumeral(text string) (v numeral, ok bool) {
	const minuses = "-\u2212"
	signs, currencies := 0, 0
	var opened, closed bool
	for text != "" && !isDigit(text[0]) && text[0] != '.' && text[0] != ',' {
		r, size := utf8.DecodeRuneInString(text)
		text = text[size:]
		switch {
		case r == '+':
			signs++
		case r == '(' || strings.ContainsRune(minuses, r):
			signs, v.negative, opened = signs+1, true, r == '('
		case unicode.Is(unicode.Sc, r):
			currencies++
		case !unicode.IsSpace(r):
			return v, false
		}
	}
	for text != "" && !isDigit(text[len(text)-1]) && text[len(text)-1] != '.' {
		r, size := utf8.DecodeLastRuneInString(text)
		text = text[:len(text)-size]
		switch {
		case r == ')' && !closed:
			closed = true
		case strings.ContainsRune(minuses, r):
			signs, v.negative = signs+1, true
		case unicode.Is(unicode.Sc, r):
			currencies++
		case !unicode.IsSpace(r):
			return v, false
		}
	}
	v.digits = text
	if signs > 1 || currencies > 1 || opened != closed {
		return v, false
	}
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		v.digits, v.exponent = text[:i], text[i:]
		power := text[i+1:]
		if power != "" && (power[0] == '+' || power[0] == '-') {
			power = power[1:]
		}
		return v, power != "" && allDigits(power)
	}
	return v, true
}

// fits reports whether v is a number if mark is the decimal mark.
func (v numeral) fits(mark byte) bool {
	whole, fraction, _ := strings.Cut(v.digits, string(mark))
	if whole == "" && fraction == "" || !allDigits(fraction) {
		return false
	}
	return allDigits(whole) || v.exponent == "" && isGrouped(whole)
}

// isGrouped reports whether whole is digits in groups of three, or in India's
// groups of two before the last three.
func isGrouped(whole string) bool {
	first := countDigits(whole)
	mark, size := utf8.DecodeRuneInString(whole[first:])
	if first == 0 || first > 3 || whole[0] == '0' || !strings.ContainsRune(",.' \u2019\u00a0\u202f\u2009", mark) {
		return false
	}
	separator, rest := whole[first:first+size], whole[first:]
	width := countDigits(rest[size:])
	if width != 3 && (width != 2 || mark != ',' || first > 2) {
		return false
	}
	for {
		var ok bool
		if rest, ok = strings.CutPrefix(rest, separator); !ok {
			return false
		}
		n := countDigits(rest)
		if rest = rest[n:]; rest == "" {
			return n == 3
		} else if n != width {
			return false
		}
	}
}

func (v numeral) value(mark byte) (float64, error) {
	plain := make([]byte, 0, 32)
	if v.negative {
		plain = append(plain, '-')
	}
	for i := range len(v.digits) {
		if c := v.digits[i]; c == mark {
			plain = append(plain, '.')
		} else if isDigit(c) {
			plain = append(plain, c)
		}
	}
	return parseFloat(string(append(plain, v.exponent...)))
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func allDigits(text string) bool { return countDigits(text) == len(text) }

// countDigits returns how many digits text starts with.
func countDigits(text string) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}
