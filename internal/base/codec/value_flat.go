package codec

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// A flatPlan encodes and decodes, without reflection, a type made of bools,
// numbers, strings, byte slices, times and structs of those. It writes the bytes
// that the cbor package would, and reads no others. It has no errors of its
// own: whatever it declines is left to that package.
type flatPlan struct {
	steps []flatStep
	tail  string // what follows the last step
	least int    // the length that no encoding is under
}

// A flatStep is one part of a value, after the map heads and names that lead to it.
type flatStep struct {
	lead string
	part
}

// planFlat returns the plan of t, which n describes, or nil if t is not flat.
func planFlat(t reflect.Type, n *node) *flatPlan {
	p := new(flatPlan)
	if !p.add(t, n, 0) {
		return nil
	}
	p.least = len(p.tail)
	for _, s := range p.steps {
		p.least += len(s.lead) + 1
	}
	return p
}

func (p *flatPlan) add(t reflect.Type, n *node, offset uintptr) bool {
	switch n.kind {
	case kindBool, kindInt, kindUint, kindFloat, kindString, kindBytes, kindTime:
		p.steps, p.tail = append(p.steps, flatStep{p.tail, part{n.kind, offset, t.Size()}}), ""
		return true
	case kindStruct:
		return p.addStruct(t, n, offset)
	}
	return false
}

func (p *flatPlan) addStruct(t reflect.Type, n *node, offset uintptr) bool {
	for f := range t.Fields() {
		if f.Anonymous || strings.Contains(f.Tag.Get("cbor")+f.Tag.Get("json"), ",") { // a tag may only rename
			return false
		}
	}
	key := func(f field) []byte { return append(appendHead(nil, majorText, uint64(len(f.name))), f.name...) }
	fields := slices.Clone(n.fields)
	slices.SortFunc(fields, func(a, b field) int { return bytes.Compare(key(a), key(b)) })
	p.tail += string(appendHead(nil, majorMap, uint64(len(fields))))
	for _, f := range fields {
		p.tail += string(key(f))
		if inner := t.Field(f.index[0]); !p.add(inner.Type, f.typ, offset+inner.Offset) {
			return false
		}
	}
	return true
}

// append appends the encoding of the value at v to dst. It declines a value that
// is too large, a time that has a zone or is out of range, and a float32 NaN.
func (p *flatPlan) append(dst []byte, v unsafe.Pointer) (_ []byte, ok bool) {
	start := len(dst)
	if cap(dst)-start < p.least {
		dst = slices.Grow(dst, p.room(v))
	}
	for i := range p.steps {
		s := &p.steps[i]
		at := unsafe.Add(v, s.offset)
		dst = append(dst, s.lead...)
		switch s.kind {
		case kindBool:
			dst = append(dst, cborFalse+*(*byte)(at))
		case kindInt:
			if n := signExtend(load(at, s.size), s.size); n < 0 {
				dst = appendHead(dst, majorNegative, uint64(^n))
			} else {
				dst = appendHead(dst, majorUint, uint64(n))
			}
		case kindUint:
			dst = appendHead(dst, majorUint, load(at, s.size))
		case kindFloat:
			switch {
			case s.size == 8:
				dst = binary.BigEndian.AppendUint64(append(dst, cborFloat64), *(*uint64)(at))
			case isNaN32(at):
				return nil, false
			default:
				dst = binary.BigEndian.AppendUint32(append(dst, cborFloat32), *(*uint32)(at))
			}
		case kindString:
			text := *(*string)(at)
			if len(text) > maxBytes {
				return nil, false
			}
			dst = append(appendHead(dst, majorBytes, uint64(len(text))), text...)
		case kindBytes:
			switch b := *(*[]byte)(at); {
			case b == nil:
				dst = append(dst, cborNull)
			case len(b) > maxBytes:
				return nil, false
			default:
				dst = append(appendHead(dst, majorBytes, uint64(len(b))), b...)
			}
		case kindTime:
			if dst, ok = appendUTC(dst, *(*time.Time)(at)); !ok {
				return nil, false
			}
		}
	}
	dst = append(dst, p.tail...)
	return dst, len(dst)-start <= maxBytes
}

// room returns about how long the encoding of the value at v can be, so that a
// buffer that has to grow does so once.
func (p *flatPlan) room(v unsafe.Pointer) int {
	n := p.least
	for _, s := range p.steps {
		switch at := unsafe.Add(v, s.offset); s.kind {
		case kindString:
			n += 4 + len(*(*string)(at))
		case kindBytes:
			n += 4 + len(*(*[]byte)(at))
		case kindTime:
			n += 1 + maxStamp
		default:
			n += int(s.size)
		}
		if n < 0 || n > maxBytes {
			return 0
		}
	}
	return n
}

// isNaN32 finds the floats whose bits the cbor package may change, as it takes
// them through a float64.
func isNaN32(at unsafe.Pointer) bool { return math.IsNaN(float64(*(*float32)(at))) }

// appendHead appends the shortest head of an item.
func appendHead(dst []byte, major byte, arg uint64) []byte {
	switch first := major << 5; {
	case arg < 24:
		return append(dst, first|byte(arg))
	case arg <= math.MaxUint8:
		return append(dst, first|24, byte(arg))
	case arg <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, first|25), uint16(arg))
	case arg <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(dst, first|26), uint32(arg))
	default:
		return binary.BigEndian.AppendUint64(append(dst, first|27), arg)
	}
}

const (
	// The Unix times of the starts of the years 0 and 10000.
	firstSecond, endSecond = -62167219200, 253402300800

	// The lengths of a time in UTC, up to its fraction and at most.
	stampSeconds = len("2006-01-02T15:04:05")
	maxStamp     = len("2006-01-02T15:04:05.999999999Z")
)

func appendUTC(dst []byte, t time.Time) (_ []byte, ok bool) {
	if sec := t.Unix(); t.Location() != time.UTC || sec < firstSecond || sec >= endSecond {
		return nil, false
	}
	if t.IsZero() {
		return append(dst, cborNull), true
	}
	var buf [maxStamp]byte
	text := t.AppendFormat(buf[:0], time.RFC3339Nano)
	return append(appendHead(dst, majorBytes, uint64(len(text))), text...), true
}

// decode sets the zero value at v from data, if append would have written
// exactly that. When it declines, the value may be partly set.
func (p *flatPlan) decode(data []byte, v unsafe.Pointer) bool {
	if len(data) > maxBytes {
		return false
	}
	for i := range p.steps {
		s := &p.steps[i]
		if len(data) <= len(s.lead) || string(data[:len(s.lead)]) != s.lead {
			return false
		}
		data = data[len(s.lead):]
		n := s.decode(data, unsafe.Add(v, s.offset))
		if n == 0 {
			return false
		}
		data = data[n:]
	}
	return string(data) == p.tail
}

// decode sets the part at from the first item of data, which is not empty. It
// returns the length of the item, or 0 to decline it.
func (p *part) decode(data []byte, at unsafe.Pointer) int {
	first := data[0]
	switch p.kind {
	case kindBool:
		if first == cborFalse || first == cborTrue {
			*(*bool)(at) = first == cborTrue
			return 1
		}
	case kindInt:
		if arg, n := readHead(data); first>>5 <= majorNegative && arg>>(8*p.size-1) == 0 {
			if first>>5 == majorNegative {
				arg = ^arg
			}
			store(at, p.size, arg)
			return n
		}
	case kindUint:
		if arg, n := readHead(data); first>>5 == majorUint && arg>>(8*p.size) == 0 {
			store(at, p.size, arg)
			return n
		}
	case kindFloat:
		if p.size == 8 && first == cborFloat64 && len(data) >= 9 {
			*(*uint64)(at) = binary.BigEndian.Uint64(data[1:])
			return 9
		}
		if p.size == 4 && first == cborFloat32 && len(data) >= 5 {
			if *(*uint32)(at) = binary.BigEndian.Uint32(data[1:]); !isNaN32(at) {
				return 5
			}
		}
	default:
		if first == cborNull && p.kind != kindString {
			return 1
		}
		size, n := readHead(data)
		if n == 0 || first>>5 != majorBytes || size > uint64(len(data)-n) {
			return 0
		}
		content := data[n : n+int(size)]
		switch {
		case p.kind == kindString:
			*(*string)(at) = string(content)
		case p.kind == kindBytes:
			*(*[]byte)(at) = append([]byte{}, content...)
		case !parseUTC(content, (*time.Time)(at)):
			return 0
		}
		return n + len(content)
	}
	return 0
}

// readHead returns the argument and the length of the head that starts data.
// The length is 0 unless appendHead would have written that head.
func readHead(data []byte) (arg uint64, n int) {
	var least uint64
	switch info := data[0] & 31; {
	case info < 24:
		return uint64(info), 1
	case info == 24 && len(data) >= 2:
		arg, n, least = uint64(data[1]), 2, 24
	case info == 25 && len(data) >= 3:
		arg, n, least = uint64(binary.BigEndian.Uint16(data[1:])), 3, 1<<8
	case info == 26 && len(data) >= 5:
		arg, n, least = uint64(binary.BigEndian.Uint32(data[1:])), 5, 1<<16
	case info == 27 && len(data) >= 9:
		arg, n, least = binary.BigEndian.Uint64(data[1:]), 9, 1<<32
	}
	if arg < least {
		return 0, 0
	}
	return arg, n
}

// parseUTC accepts only what appendUTC writes. The time package alone would also
// take an offset, a comma, a one-digit hour, and a padded or overlong fraction.
func parseUTC(text []byte, t *time.Time) bool {
	last := len(text) - 1
	if last < stampSeconds || last >= maxStamp || text[last] != 'Z' {
		return false
	}
	if last > stampSeconds && (text[stampSeconds] != '.' || text[last-1] == '0') {
		return false
	}
	return t.UnmarshalText(text) == nil && !t.IsZero()
}
