package vec

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/base/fault"
)

// ParseDecimal reads a number with an optional sign, point and exponent. The scale is
// how many decimals were written, trailing zeros included.
func ParseDecimal(text string) (d Decimal, scale int, err error) {
	s, negative := cutSign(trimSpace(text))
	whole, s := cutDigits(s)
	var fraction string
	if strings.HasPrefix(s, ".") {
		fraction, s = cutDigits(s[1:])
	}
	exponent := 0
	if s != "" && s[0]|0x20 == 'e' {
		exponent, err = strconv.Atoi(s[1:])
		s = ""
	}
	if err != nil || s != "" || len(whole)+len(fraction) == 0 {
		return Decimal{}, 0, syntaxError(Numeric, text)
	}
	whole = strings.TrimLeft(whole, "0")
	if exponent < -2*MaxDigits || exponent > 2*MaxDigits || len(whole)+len(fraction) > 4*MaxDigits {
		return Decimal{}, 0, errTooManyDigits
	}
	scale = len(fraction) - exponent
	if d = decimalOfDigits(whole, fraction, scale); negative {
		d = d.Neg()
	}
	return d, min(max(scale, 0), MaxDigits), d.Check()
}

// decimalOfDigits takes its coefficient from two runs of digits, one after the other.
func decimalOfDigits(first, second string, scale int) Decimal {
	if len(first)+len(second)-min(scale, 0) >= len(powersOfTen) {
		coef, _ := new(big.Int).SetString("0"+first+second, 10)
		return adopt(coef, scale)
	}
	coef := digitsValue(first)*powersOfTen[len(second)] + digitsValue(second)
	return Decimal{small: coef * powersOfTen[max(-scale, 0)], scale: max(scale, 0)}
}

// DecimalOfFloat keeps 15 significant digits, as PostgreSQL's cast does.
func DecimalOfFloat(f float64) (Decimal, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return Decimal{}, fault.New(fault.ErrInvalid, "cannot convert %s to numeric; keep it as double precision", appendFloat(nil, f))
	}
	var buffer [32]byte
	d, _, err := ParseDecimal(String(strconv.AppendFloat(buffer[:0], f, 'e', 14, 64)))
	return d.trim(), err
}

// Float64 returns the nearest double, which is infinite if d is beyond them all.
func (d Decimal) Float64() float64 {
	if d.large == nil && magnitude(d.small) < 1<<53 && d.scale < len(powersOfTen) {
		return float64(d.small) / float64(powersOfTen[d.scale]) // both are exact, so this rounds once
	}
	f, _ := strconv.ParseFloat(d.String(), 64)
	return f
}

// appendDigits appends the coefficient without its sign.
func (d Decimal) appendDigits(dst []byte) []byte {
	if d.large != nil {
		return append(dst, strings.TrimPrefix(d.large.String(), "-")...)
	}
	return strconv.AppendUint(dst, magnitude(d.small), 10)
}

// String returns d without trailing zeros.
func (d Decimal) String() string { return string(d.Append(nil, Type{})) }

// Append appends d without an exponent, and with zeros up to the scale of its type.
func (d Decimal) Append(dst []byte, t Type) []byte {
	if d.scale > t.Scale {
		d = d.trim()
	}
	if d.Sign() < 0 {
		dst = append(dst, '-')
	}
	var buffer [24]byte
	digits := d.appendDigits(buffer[:0])
	whole := max(len(digits)-d.scale, 0)
	if dst = append(dst, digits[:whole]...); whole == 0 {
		dst = append(dst, '0')
	}
	if d.scale == 0 && t.Scale <= 0 {
		return dst
	}
	dst = appendZeros(append(dst, '.'), d.scale-len(digits))
	return appendZeros(append(dst, digits[whole:]...), t.Scale-d.scale)
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

// appendKey appends 0x80 for zero. A positive value 0.DIGITS * 10^e, with no zero first or
// last among its digits, is 0x81, e as AppendInt writes it, a byte for each pair of digits
// (their value plus one; an odd last digit is paired with 0), and then 0x00. A negative
// value is the key of its magnitude with every bit flipped.
func (d Decimal) appendKey(dst []byte) []byte {
	if d.Sign() == 0 {
		return append(dst, tagZero)
	}
	var buffer [24]byte
	start, digits := len(dst), d.appendDigits(buffer[:0])
	dst = AppendInt(append(dst, tagZero+1), int64(len(digits)-d.scale))
	digits = append(bytes.TrimRight(digits, "0"), '0')
	for i := 0; i+1 < len(digits); i += 2 {
		dst = append(dst, 10*(digits[i]-'0')+digits[i+1]-'0'+1)
	}
	dst = append(dst, 0)
	if d.Sign() < 0 {
		flip(dst[start:])
	}
	return dst
}

func flip(key []byte) {
	for i := range key {
		key[i] = ^key[i]
	}
}

func readDecimalKey(key string) (d Decimal, rest string) {
	if key[0] == tagZero {
		return Decimal{}, key[1:]
	}
	var mask byte
	if key[0] < tagZero {
		mask = 0xff
	}
	var head [9]byte
	n := copy(head[:], key[1:])
	for i := range head {
		head[i] ^= mask
	}
	exponent, after := ReadInt(String(head[:n]))
	var buffer [24]byte
	digits, i := buffer[:0], 1+n-len(after)
	for ; key[i] != mask; i++ {
		pair := key[i] ^ mask - 1
		digits = append(digits, '0'+pair/10, '0'+pair%10)
	}
	digits = bytes.TrimSuffix(digits, []byte("0"))
	if d = decimalOfDigits(String(digits), "", len(digits)-int(exponent)); mask != 0 {
		d = d.Neg()
	}
	return d, key[i+1:]
}
