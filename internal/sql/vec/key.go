package vec

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
	"unsafe"
)

// A value's key starts with a tag, and no key is the start of another.
//
//	NULL       0xff, or 0x00 where it sorts first
//	integer    0x80+n for one that is not negative, or 0x7f-n, then its n low bytes
//	float      0x01, then 8 bytes
//	text       0x01, its bytes with 00 as 00 ff, then 00 01
//	numeric    0x01, then Decimal.appendKey
//	interval   as integers: its length in days, the rest in microseconds, months and days
//
// A row is the same but for text, which is a uvarint of its length plus one, or 0 for
// NULL, and then its bytes.
const (
	tagNullFirst = 0x00
	tagValue     = 0x01
	tagZero      = 0x80
	tagNull      = 0xff

	// MicrosPerDay is the length of a day in UTC.
	MicrosPerDay = 24 * 60 * 60 * 1_000_000
)

// An Order is one term of an ORDER BY.
type Order struct {
	Column     int  `json:"column"`
	Descending bool `json:"descending,omitzero"`
	NullsFirst bool `json:"nullsFirst,omitzero"`
}

// AppendKey appends row i as bytes that sort as its values do, with NULLs last.
func AppendKey(dst []byte, columns []*Vector, i int) []byte {
	for _, v := range columns {
		dst = v.AppendKey(dst, i)
	}
	return dst
}

// AppendOrder appends bytes that sort as row i does in an order. They cannot be decoded.
func AppendOrder(dst []byte, columns []*Vector, order []Order, i int) []byte {
	for _, o := range order {
		v, start := columns[o.Column], len(dst)
		switch {
		case v.IsNull(i) && o.NullsFirst:
			dst = append(dst, tagNullFirst)
			continue
		case v.IsNull(i):
			dst = append(dst, tagNull)
			continue
		case v.Type.Kind == Interval:
			dst = appendLength(dst, v.Spans[i])
		default:
			dst = v.AppendKey(dst, i)
		}
		for j := start; o.Descending && j < len(dst); j++ {
			dst[j] = ^dst[j]
		}
	}
	return dst
}

// AppendRow appends row i in a form that is quicker than a key, and does not sort by text.
func AppendRow(dst []byte, columns []*Vector, i int) []byte {
	for _, v := range columns {
		switch {
		case len(v.Texts) == 0:
			dst = v.AppendKey(dst, i)
		case v.IsNull(i):
			dst = append(dst, 0)
		default:
			dst = append(binary.AppendUvarint(dst, uint64(len(v.Texts[i])+1)), v.Texts[i]...)
		}
	}
	return dst
}

// AppendKey appends the key of one value.
func (v *Vector) AppendKey(dst []byte, i int) []byte {
	if v.IsNull(i) {
		return append(dst, tagNull)
	}
	switch v.Type.Kind {
	case Float:
		return binary.BigEndian.AppendUint64(append(dst, tagValue), floatKey(v.Floats[i]))
	case Text, JSON, Unknown:
		return appendTextKey(dst, v.Texts[i])
	case Numeric:
		return v.Decimals[i].appendKey(append(dst, tagValue))
	case Interval:
		s := v.Spans[i]
		return AppendInt(AppendInt(appendLength(dst, s), int64(s.Months)), int64(s.Days))
	}
	return AppendInt(dst, v.Ints[i])
}

// AppendInt appends the key of an integer.
func AppendInt(dst []byte, x int64) []byte {
	n := (bits.Len64(uint64(x^(x>>63))) + 7) / 8
	tag := byte(tagZero+n) ^ byte(x>>63)
	dst = binary.BigEndian.AppendUint64(append(dst, tag), uint64(x)<<(64-8*n))
	return dst[:len(dst)-8+n]
}

// ReadInt is the inverse of AppendInt.
func ReadInt(key string) (x int64, rest string) {
	sign := ^(int64(int8(key[0])) >> 7)
	n := int(key[0]^byte(sign)) - tagZero
	if len(key) > 8 {
		return sign<<(8*uint(n)) | int64(binary.BigEndian.Uint64(Bytes(key)[1:9])>>(64-8*uint(n))), key[1+n:]
	}
	x = sign
	for _, b := range []byte(key[1 : 1+n]) {
		x = x<<8 | int64(b)
	}
	return x, key[1+n:]
}

// appendLength counts a month as 30 days, as PostgreSQL does when it compares intervals.
func appendLength(dst []byte, s Span) []byte {
	days, micros := s.Length()
	return AppendInt(AppendInt(dst, days), micros)
}

// Length returns whole days, of which a month has 30, and the microseconds beyond them.
func (s Span) Length() (days, micros int64) {
	days, micros = 30*int64(s.Months)+int64(s.Days)+s.Micros/MicrosPerDay, s.Micros%MicrosPerDay
	if micros < 0 {
		return days - 1, micros + MicrosPerDay
	}
	return days, micros
}

// floatKey makes -0 the same as 0, and puts NaN after infinity.
func floatKey(f float64) uint64 {
	switch {
	case math.IsNaN(f):
		return math.MaxUint64
	case f >= 0:
		return math.Float64bits(f) | 1<<63
	}
	return ^math.Float64bits(f)
}

func appendTextKey(dst []byte, s string) []byte {
	dst = append(dst, tagValue)
	for zero := strings.IndexByte(s, 0); zero >= 0; zero = strings.IndexByte(s, 0) {
		dst, s = append(append(dst, s[:zero]...), 0, 0xff), s[zero+1:]
	}
	return append(append(dst, s...), 0, 1)
}

// ReadKey sets row i from the start of what AppendKey wrote. Texts may share its memory.
func ReadKey(columns []*Vector, i int, key string) (rest string) {
	for _, v := range columns {
		key = v.ReadKey(i, key)
	}
	return key
}

// ReadRow is ReadKey for what AppendRow wrote.
func ReadRow(columns []*Vector, i int, row string) (rest string) {
	for _, v := range columns {
		if len(v.Texts) == 0 {
			row = v.ReadKey(i, row)
			continue
		}
		n, size := uint64(row[0]), 1
		if n >= 0x80 {
			n, size = binary.Uvarint(Bytes(row))
		}
		if row = row[size:]; n == 0 {
			v.SetNull(i)
			continue
		}
		if len(v.Nulls) > 0 {
			v.Nulls[i] = false
		}
		v.Texts[i], row = row[:n-1], row[n-1:]
	}
	return row
}

// ReadKey sets row i from the key of one value.
func (v *Vector) ReadKey(i int, key string) (rest string) {
	if key[0] == tagNull {
		v.SetNull(i)
		return key[1:]
	}
	if len(v.Nulls) > 0 {
		v.Nulls[i] = false
	}
	switch v.Type.Kind {
	case Float:
		u := binary.BigEndian.Uint64(Bytes(key[1:9]))
		v.Floats[i] = math.Float64frombits(u ^ (1<<63 | ^uint64(int64(u)>>63)))
		return key[9:]
	case Text, JSON, Unknown:
		v.Texts[i], rest = readTextKey(key[1:])
	case Numeric:
		v.Decimals[i], rest = readDecimalKey(key[1:])
	case Interval:
		v.Spans[i], rest = readSpanKey(key)
	default:
		v.Ints[i], rest = ReadInt(key)
	}
	return rest
}

func readTextKey(key string) (text, rest string) {
	end, escaped := strings.IndexByte(key, 0), false
	for key[end+1] != 1 {
		end, escaped = end+2+strings.IndexByte(key[end+2:], 0), true
	}
	if escaped {
		return strings.ReplaceAll(key[:end], "\x00\xff", "\x00"), key[end+2:]
	}
	return key[:end], key[end+2:]
}

func readSpanKey(key string) (_ Span, rest string) {
	var parts [4]int64
	for i := range parts {
		parts[i], key = ReadInt(key)
	}
	length, micros, months, days := parts[0], parts[1], parts[2], parts[3]
	return Span{Months: int32(months), Days: int32(days), Micros: (length-30*months-days)*MicrosPerDay + micros}, key
}

// String views bytes as a string, for as long as they do not change.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes views a string as bytes that must not be changed.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
