package expr

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/sql/vec"
)

func numberFormats() []overload {
	p := argument(1, parseNumberFormat)
	exact := func(n *node, f *numberFormat, i int32, d vec.Decimal) error {
		f.digits = d.Round(len(f.fraction)).Append(f.digits[:0], numericType(len(f.fraction), true))
		return n.setText(i, f.append(n.arena))
	}
	return []overload{
		prepared("to_char", on(vec.Int, vec.Text), vec.Text, p, func(n *node, f *numberFormat, i int32) error {
			return exact(n, f, i, vec.DecimalOf(n.int(0, i)))
		}),
		prepared("to_char", on(vec.Numeric, vec.Text), vec.Text, p, func(n *node, f *numberFormat, i int32) error {
			return exact(n, f, i, n.args[0].Decimals[i])
		}),
		prepared("to_char", on(vec.Float, vec.Text), vec.Text, p, func(n *node, f *numberFormat, i int32) error {
			x := n.args[0].Floats[i]
			if math.IsNaN(x) || isInf(x) {
				return invalid("to_char cannot write %g; guard it with CASE, or cast it to text", x)
			}
			f.digits = strconv.AppendFloat(f.digits[:0], x, 'f', len(f.fraction), 64)
			return n.setText(i, f.append(n.arena))
		}),
	}
}

var numberFormatSyntax = regexp.MustCompile(`^(FM)?([$ ]*)([90][90,]{0,999})?(?:(\.)([90]{0,999}))?([% ]*)$`)

// A numberFormat has places for digits: at a 9 a leading zero is a space, and from the first 0 on it is written.
type numberFormat struct {
	unpadded, point                 bool
	prefix, whole, fraction, suffix string
	digits                          []byte // the number in hand, with as many decimals as fraction
}

func parseNumberFormat(format string) (*numberFormat, error) {
	parts := numberFormatSyntax.FindStringSubmatch(strings.NewReplacer("G", ",", "D", ".").Replace(strings.ToUpper(format)))
	if parts == nil || parts[3] == "" {
		return nil, invalid("number format %q is not supported; use FM, 9, 0, commas and a point, as in 'FM999,990.00'", format)
	}
	return &numberFormat{
		unpadded: parts[1] != "", prefix: parts[2], whole: parts[3], point: parts[4] != "", fraction: parts[5], suffix: parts[6],
	}, nil
}

func (f *numberFormat) append(dst []byte) []byte {
	digits, negative := bytes.CutPrefix(f.digits, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	if string(whole) == "0" && len(fraction) > 0 {
		whole = nil
	}
	places := len(f.whole) - strings.Count(f.whole, ",")
	overflow := len(whole) > places
	if overflow {
		whole, fraction = bytes.Repeat([]byte("#"), places), bytes.Repeat([]byte("#"), len(fraction))
	}
	dst = f.appendWhole(append(dst, f.prefix...), whole, places, negative)
	if f.unpadded && !overflow {
		kept := max(len(bytes.TrimRight(fraction, "0")), strings.LastIndexByte(f.fraction, '0')+1)
		fraction = fraction[:kept]
		if len(whole)+kept == 0 && !strings.Contains(f.whole, "0") {
			dst = append(dst, '0')
		}
	}
	if f.point && (f.unpadded || f.fraction != "") {
		dst = append(append(dst, '.'), fraction...)
	}
	return append(dst, f.suffix...)
}

// appendWhole writes what comes before the point. The sign, or a space for it, is next to the first digit.
func (f *numberFormat) appendWhole(dst, whole []byte, places int, negative bool) []byte {
	k := 0
	for ; k < len(f.whole) && (f.whole[k] == ',' || f.whole[k] == '9' && places > len(whole)); k++ {
		places -= int(bit(f.whole[k] == '9'))
		if !f.unpadded {
			dst = append(dst, ' ')
		}
	}
	if negative {
		dst = append(dst, '-')
	} else if !f.unpadded {
		dst = append(dst, ' ')
	}
	for _, c := range []byte(f.whole[k:]) {
		switch {
		case c == ',':
			dst = append(dst, c)
			continue
		case places > len(whole):
			dst = append(dst, '0')
		default:
			dst = append(dst, whole[len(whole)-places])
		}
		places--
	}
	return dst
}
