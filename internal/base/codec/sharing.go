package codec

import (
	"reflect"
	"slices"
	"strings"
	"unsafe"
)

// Detacher returns a function that replaces each string in a V with a clone, so
// that it stops pinning the block it was cut from. It reaches through struct
// fields and arrays, but not through pointers, slices, maps or interfaces, whose
// contents others may share. Detacher returns nil if V holds no such string.
func Detacher[V any]() func(*V) {
	parts := appendParts(nil, reflect.TypeFor[V](), 0, true)
	if len(parts) == 0 {
		return nil
	}
	return func(v *V) {
		for _, p := range parts {
			s := (*string)(unsafe.Add(unsafe.Pointer(v), p.offset))
			*s = strings.Clone(*s)
		}
	}
}

// Shares reports whether a copy of a V can share memory with it that a function
// might change.
func Shares[V any]() bool { return shares(reflect.TypeFor[V]()) }

func shares(t reflect.Type) bool {
	if _, isScalar := scalar(t); isScalar || t == timeType {
		return false
	}
	switch t.Kind() {
	case reflect.Array:
		return shares(t.Elem())
	case reflect.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return shares(f.Type) })
	}
	return true
}
