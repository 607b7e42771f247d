package dstream

import (
	stdencoding "encoding"
	"encoding/json"
	"reflect"

	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/base/fault"
)

// A rowCodec encodes rows so that equal ones have the same bytes.
type rowCodec[T any] struct {
	append func(dst []byte, row T) ([]byte, error)
	decode func(encoded []byte) (T, error)
}

// newRowCodec encodes plain data as state is, which loses nothing, and other rows as JSON.
func newRowCodec[T any]() (rowCodec[T], error) {
	if values, err := codec.NewValue[T](); err == nil {
		return rowCodec[T]{values.Append, values.Decode}, nil
	}
	if field, found := hiddenField(reflect.TypeFor[T](), map[reflect.Type]bool{}); found {
		return rowCodec[T]{}, fault.New(fault.ErrInvalid, "rows of type %v cannot be compared, since %s is unexported; "+
			"export it, or give its type MarshalJSON and UnmarshalJSON methods", reflect.TypeFor[T](), field)
	}
	return rowCodec[T]{
		append: func(dst []byte, row T) ([]byte, error) {
			encoded, err := json.Marshal(&row)
			return append(dst, encoded...), err
		},
		decode: func(encoded []byte) (row T, err error) {
			if err := json.Unmarshal(encoded, &row); err != nil {
				return row, fault.New(fault.ErrInvalid, "a row that differs, %.200s, cannot be read back as a %v: %v", encoded, reflect.TypeFor[T](), err)
			}
			return row, nil
		},
	}, nil
}

// hiddenField names a field within t that JSON would leave out without being told to.
func hiddenField(t reflect.Type, seen map[reflect.Type]bool) (name string, found bool) {
	if p := reflect.PointerTo(t); seen[t] || p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[stdencoding.TextMarshaler]()) {
		return "", false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return hiddenField(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if f.Name == "_" || f.Tag.Get("json") == "-" {
				continue
			}
			if !f.IsExported() && (!f.Anonymous || f.Type.Kind() != reflect.Struct) {
				return t.String() + "." + f.Name, true
			}
			if name, found = hiddenField(f.Type, seen); found {
				return name, true
			}
		}
	}
	return "", false
}
