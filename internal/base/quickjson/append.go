package quickjson

import (
	"encoding/base64"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/weir/weir/internal/base/rawjson"
)

// Append appends the value at v, which must be of the form's type. It declines a value that JSON
// cannot hold, and a string that is not UTF-8 or has a separator of lines or paragraphs.
func (f *Form) Append(dst []byte, v unsafe.Pointer) (_ []byte, ok bool) {
	switch f.kind {
	case reflect.String:
		return appendString(dst, *(*string)(v))
	case reflect.Bool:
		return strconv.AppendBool(dst, *(*bool)(v)), true
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		unused := 64 - 8*f.size
		return strconv.AppendInt(dst, int64(f.bits(v))<<unused>>unused, 10), true
	case reflect.Float32:
		return appendFloat(dst, float64(*(*float32)(v)), 32)
	case reflect.Float64:
		return appendFloat(dst, *(*float64)(v), 64)
	case reflect.Struct:
		return f.appendStruct(dst, v)
	case reflect.Array:
		return f.elem.appendAll(dst, v, f.length)
	case reflect.Pointer, reflect.Slice:
		return f.appendIndirect(dst, v)
	}
	return strconv.AppendUint(dst, f.bits(v), 10), true
}

func appendString(dst []byte, s string) (_ []byte, ok bool) {
	if rawjson.CountPlainASCII(s) == len(s) {
		return append(append(append(dst, '"'), s...), '"'), true
	}
	return rawjson.AppendQuoted(dst, s), utf8.ValidString(s) && !strings.Contains(s, "\u2028") && !strings.Contains(s, "\u2029")
}

// bits loads a number or a bool.
func (f *Form) bits(v unsafe.Pointer) uint64 {
	switch f.size {
	case 1:
		return uint64(*(*uint8)(v))
	case 2:
		return uint64(*(*uint16)(v))
	case 4:
		return uint64(*(*uint32)(v))
	}
	return *(*uint64)(v)
}

func appendFloat(dst []byte, x float64, bits int) (_ []byte, ok bool) {
	const exactInFloat32 = 1 << 24
	least, most := 1e-6, 1e21 // of those without an exponent
	if bits == 32 {
		least, most = float64(float32(least)), float64(float32(most))
	}
	switch size := math.Abs(x); {
	case x != 0 && size < exactInFloat32 && x == float64(int64(x)):
		return strconv.AppendInt(dst, int64(x), 10), true
	case x == 0 || least <= size && size < most:
		return strconv.AppendFloat(dst, x, 'f', -1, bits), true
	}
	dst = strconv.AppendFloat(dst, x, 'e', -1, bits)
	if end := len(dst) - 1; string(dst[end-2:end]) == "-0" { // 1e-07 is written 1e-7
		dst = append(dst[:end-1], dst[end])
	}
	return dst, !math.IsNaN(x) && !math.IsInf(x, 0)
}

func (f *Form) appendStruct(dst []byte, v unsafe.Pointer) (_ []byte, ok bool) {
	if f.isTime {
		dst, err := (*time.Time)(v).AppendText(append(dst, '"'))
		return append(dst, '"'), err == nil
	}
	dst = append(dst, '{')
	start := len(dst)
	for i := range f.fields {
		member := &f.fields[i]
		at := unsafe.Add(v, member.offset)
		if member.omitEmpty && member.form.isEmpty(at) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if dst, ok = member.form.Append(append(dst, member.lead...), at); !ok {
			return dst, false
		}
	}
	return append(dst, '}'), true
}

func (f *Form) isEmpty(v unsafe.Pointer) bool {
	switch f.kind {
	case reflect.Struct:
		return false
	case reflect.Array:
		return f.length == 0
	case reflect.String:
		return *(*string)(v) == ""
	case reflect.Slice:
		return len(*(*[]byte)(v)) == 0
	case reflect.Pointer:
		return *(*unsafe.Pointer)(v) == nil
	case reflect.Float32:
		return *(*float32)(v) == 0
	case reflect.Float64:
		return *(*float64)(v) == 0
	}
	return f.bits(v) == 0
}

func (f *Form) appendIndirect(dst []byte, v unsafe.Pointer) (_ []byte, ok bool) {
	switch to := *(*unsafe.Pointer)(v); {
	case to == nil:
		return append(dst, "null"...), true
	case f.kind == reflect.Pointer:
		return f.elem.Append(dst, to)
	case f.elem.kind == reflect.Uint8:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), *(*[]byte)(v)), '"'), true
	default:
		return f.elem.appendAll(dst, to, len(*(*[]byte)(v)))
	}
}

func (f *Form) appendAll(dst []byte, first unsafe.Pointer, n int) (_ []byte, ok bool) {
	dst = append(dst, '[')
	for i := range n {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, ok = f.Append(dst, unsafe.Add(first, uintptr(i)*f.size)); !ok {
			return dst, false
		}
	}
	return append(dst, ']'), true
}
