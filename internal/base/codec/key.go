package codec

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/weir/weir/internal/base/fault"
)

// Key is the order-preserving encoding of the key type K.
type Key[K comparable] struct {
	schema Schema
	parts  []part
}

// A part is a scalar or a byte array somewhere in a Go value.
type part struct {
	kind         kind
	offset, size uintptr // in memory
}

// NewKey returns the codec of K, which must be made of strings, bools, integers,
// floats, arrays and structs.
func NewKey[K comparable]() (*Key[K], error) {
	t := reflect.TypeFor[K]()
	root, err := describeKey(t, "")
	if err != nil {
		return nil, fault.New(fault.ErrInvalid, "%s cannot be a key: %w", t, err)
	}
	return &Key[K]{schema: Schema{*root}, parts: appendParts(nil, t, 0, false)}, nil
}

func describeKey(t reflect.Type, path string) (*node, error) {
	if n, ok := scalar(t); ok {
		return n, nil
	}
	switch t.Kind() {
	case reflect.Array:
		if t.Elem().Kind() == reflect.Uint8 {
			return &node{kind: kindByteArray, size: t.Len()}, nil
		}
		elem, err := describeKey(t.Elem(), path+"[]")
		return &node{kind: kindArray, size: t.Len(), elem: elem}, err
	case reflect.Struct:
		if t.ConvertibleTo(timeType) {
			return nil, refuse(path, "is a time, and equal times can differ under ==; use its UnixMilli()")
		}
		n := &node{kind: kindStruct}
		for f := range t.Fields() {
			if f.Name == "_" {
				continue
			}
			typ, err := describeKey(f.Type, join(path, f.Name))
			if err != nil {
				return nil, err
			}
			n.fields = append(n.fields, field{name: f.Name, typ: typ})
		}
		return n, nil
	case reflect.Interface:
		return nil, refuse(path, "is an interface; use a concrete type, such as a string")
	case reflect.Complex64, reflect.Complex128:
		return nil, refuse(path, "is a complex number, which has no order; use a struct of two floats")
	}
	return nil, refuse(path, "is a %s, which is compared by address; use a string, a number or a struct of those", t)
}

func refuse(path, format string, args ...any) error {
	return fmt.Errorf("%s %s", subject(path), fmt.Sprintf(format, args...))
}

// appendParts lists, in order, the parts that lie in a t itself at offset.
func appendParts(parts []part, t reflect.Type, offset uintptr, onlyStrings bool) []part {
	n, isScalar := scalar(t)
	switch {
	case t.Size() == 0:
	case isScalar:
		if n.kind == kindString || !onlyStrings {
			parts = append(parts, part{n.kind, offset, t.Size()})
		}
	case t.Kind() == reflect.Array && t.Elem().Kind() == reflect.Uint8 && !onlyStrings:
		parts = append(parts, part{kindByteArray, offset, t.Size()})
	case t.Kind() == reflect.Array:
		each := appendParts(nil, t.Elem(), offset, onlyStrings)
		for i := range uintptr(t.Len()) {
			for _, p := range each {
				parts = append(parts, part{p.kind, p.offset + i*t.Elem().Size(), p.size})
			}
		}
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			if f.Name != "_" {
				parts = appendParts(parts, f.Type, offset+f.Offset, onlyStrings)
			}
		}
	}
	return parts
}

// IsString reports whether K's kind is string, so that a key is its own encoding.
func (c *Key[K]) IsString() bool { return c.schema.root.kind == kindString }

// Schema describes K.
func (c *Key[K]) Schema() Schema { return c.schema }

// Append appends the encoding of *k to dst. It allocates only to grow dst.
func (c *Key[K]) Append(dst []byte, k *K) []byte {
	if c.IsString() {
		return append(dst, *(*string)(unsafe.Pointer(k))...)
	}
	for _, p := range c.parts {
		at := unsafe.Add(unsafe.Pointer(k), p.offset)
		switch p.kind {
		case kindString:
			dst = appendString(dst, *(*string)(at))
		case kindInt:
			dst = appendInt(dst, signExtend(load(at, p.size), p.size))
		case kindUint:
			dst = appendUint(dst, load(at, p.size))
		case kindFloat:
			if p.size == 4 {
				dst = appendFloat(dst, float64(*(*float32)(at)))
			} else {
				dst = appendFloat(dst, *(*float64)(at))
			}
		default: // a bool or a byte array is its own encoding
			dst = append(dst, unsafe.Slice((*byte)(at), p.size)...)
		}
	}
	return dst
}

// Decode is the inverse of Append. If IsString, the key shares memory with
// encoded; otherwise it shares none. Errors match fault.ErrCorrupt.
func (c *Key[K]) Decode(encoded string) (K, error) {
	var k, zero K
	if c.IsString() {
		*(*string)(unsafe.Pointer(&k)) = encoded
		return k, nil
	}
	r := keyReader{rest: encoded}
	for _, p := range c.parts {
		at := unsafe.Add(unsafe.Pointer(&k), p.offset)
		switch p.kind {
		case kindString:
			*(*string)(at) = r.string()
		case kindBool:
			*(*bool)(at) = r.bool()
		case kindInt:
			store(at, p.size, uint64(r.int(8*int(p.size))))
		case kindUint:
			store(at, p.size, r.uint(8*int(p.size)))
		case kindFloat:
			if p.size == 4 {
				*(*float32)(at) = float32(r.float(32))
			} else {
				*(*float64)(at) = r.float(64)
			}
		default:
			copy(unsafe.Slice((*byte)(at), p.size), r.take(int(p.size)))
		}
	}
	if err := r.finish(c.schema); err != nil {
		return zero, err
	}
	return k, nil
}

func signExtend(v uint64, size uintptr) int64 {
	unused := 64 - 8*size
	return int64(v<<unused) >> unused
}

func load(at unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 8:
		return *(*uint64)(at)
	case 4:
		return uint64(*(*uint32)(at))
	case 2:
		return uint64(*(*uint16)(at))
	}
	return uint64(*(*uint8)(at))
}

func store(at unsafe.Pointer, size uintptr, v uint64) {
	switch size {
	case 8:
		*(*uint64)(at) = v
	case 4:
		*(*uint32)(at) = uint32(v)
	case 2:
		*(*uint16)(at) = uint16(v)
	default:
		*(*uint8)(at) = uint8(v)
	}
}

// A KeyEncoder encodes one key after another without allocating. It is for one goroutine.
type KeyEncoder[K comparable] struct {
	keys *Key[K]
	key  K // on the stack, it would escape
	buf  []byte
}

// NewEncoder returns an encoder.
func (c *Key[K]) NewEncoder() *KeyEncoder[K] { return &KeyEncoder[K]{keys: c} }

// Encode returns prefix and then the encoding of key, valid until the next call.
func (e *KeyEncoder[K]) Encode(prefix []byte, key K) string {
	e.key = key
	e.buf = e.keys.Append(append(e.buf[:0], prefix...), &e.key)
	return unsafe.String(unsafe.SliceData(e.buf), len(e.buf))
}
