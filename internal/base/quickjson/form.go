// Package quickjson writes values of the usual types with the very bytes that encoding/json
// gives without its escapes for HTML, but looks at a type only once and does not allocate.
// It declines all else, which is then for encoding/json to write or refuse.
package quickjson

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A Form says how to write a type. It is safe for concurrent use.
type Form struct {
	kind   reflect.Kind
	isTime bool
	size   uintptr
	elem   *Form // of a pointer, slice or array
	length int   // of an array
	fields []field
}

type field struct {
	name, lead string
	offset     uintptr
	omitEmpty  bool
	form       *Form
}

// FormOf returns nil for a type with a map, an interface or a marshaler other than time.Time,
// for one that holds itself, and for embedded fields and the rarer tags.
func FormOf(t reflect.Type) *Form { return formOf(t, nil) }

func formOf(t reflect.Type, enclosing []reflect.Type) *Form {
	f := &Form{kind: t.Kind(), size: t.Size(), isTime: t == reflect.TypeFor[time.Time]()}
	if f.isTime {
		return f
	}
	if slices.Contains(enclosing, t) || writesItself(t) {
		return nil
	}
	enclosing = append(enclosing, t)
	switch f.kind {
	case reflect.Struct:
		if !f.addFields(t, enclosing) {
			return nil
		}
	case reflect.Array:
		f.length = t.Len()
		fallthrough
	case reflect.Pointer, reflect.Slice:
		if f.elem = formOf(t.Elem(), enclosing); f.elem == nil {
			return nil
		}
	case reflect.Map, reflect.Interface, reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return nil
	}
	return f
}

// writesItself leaves it to the element to speak for a pointer.
func writesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]()) ||
		t == reflect.TypeFor[json.Number]()
}

func (f *Form) addFields(t reflect.Type, enclosing []reflect.Type) bool {
	for s := range t.Fields() {
		tag := s.Tag.Get("json")
		if s.Anonymous {
			return false
		} else if !s.IsExported() || tag == "-" {
			continue
		}
		name, option, _ := strings.Cut(tag, ",")
		if strings.ContainsFunc(name, isUnusual) || option != "" && option != "omitempty" {
			return false
		} else if name == "" {
			name = s.Name
		}
		form := formOf(s.Type, enclosing)
		if form == nil || slices.ContainsFunc(f.fields, func(o field) bool { return o.name == name }) {
			return false
		}
		f.fields = append(f.fields, field{name: name, lead: `"` + name + `":`, offset: s.Offset, omitEmpty: option != "", form: form})
	}
	return true
}

func isUnusual(r rune) bool {
	return (r|0x20 < 'a' || r|0x20 > 'z') && !strings.ContainsRune("0123456789_-.@$ ", r)
}
