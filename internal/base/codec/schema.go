package codec

import (
	"fmt"
	"go/token"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/base/fault"
)

// Schema describes the structure of a key or value type. It holds no type
// names, except of types that marshal themselves. Get one from a codec or from
// ParseSchema: the zero value describes nothing.
type Schema struct{ root node }

type kind uint8

const (
	kindInvalid kind = iota
	kindBool
	kindInt
	kindUint
	kindFloat
	kindString
	kindTime
	kindBigInt
	kindBinary    // a type with MarshalBinary
	kindBytes     // []byte
	kindByteArray // [size]byte
	kindArray
	kindSlice
	kindMap
	kindPointer
	kindStruct
	kindOuter // a recursive type: the node that encloses this one by size levels
)

type node struct {
	kind   kind
	size   int    // bits of a number, length of an array, levels of kindOuter
	name   string // of kindBinary
	key    *node  // of kindMap
	elem   *node  // what a container holds, or what kindOuter stands for
	fields []field
}

type field struct {
	name  string
	typ   *node
	index []int // as for reflect.Value.FieldByIndex; nil in a parsed schema
}

// leaves are the nodes that one word describes.
var leaves = map[string]node{
	"bool": {kind: kindBool}, "string": {kind: kindString},
	"time": {kind: kindTime}, "bigint": {kind: kindBigInt},
	"int8": {kind: kindInt, size: 8}, "uint8": {kind: kindUint, size: 8},
	"int16": {kind: kindInt, size: 16}, "uint16": {kind: kindUint, size: 16},
	"int32": {kind: kindInt, size: 32}, "uint32": {kind: kindUint, size: 32},
	"int64": {kind: kindInt, size: 64}, "uint64": {kind: kindUint, size: 64},
	"float32": {kind: kindFloat, size: 32}, "float64": {kind: kindFloat, size: 64},
}

// scalar describes a bool, number or string, the same on every machine.
func scalar(t reflect.Type) (*node, bool) {
	word := t.Kind().String()
	switch t.Kind() {
	case reflect.Int:
		word = "int64"
	case reflect.Uint, reflect.Uintptr:
		word = "uint64"
	}
	n, ok := leaves[word]
	return &n, ok
}

func (n *node) resolve() *node {
	if n.kind == kindOuter {
		return n.elem
	}
	return n
}

func (n *node) field(name string) *node {
	for _, f := range n.fields {
		if f.name == name {
			return f.typ
		}
	}
	return nil
}

// contains reports whether n or a node below it is of kind k.
func (n *node) contains(k kind) bool {
	if n == nil {
		return false
	}
	if n.kind == k || n.kind == kindOuter {
		return n.kind == k
	}
	inField := slices.ContainsFunc(n.fields, func(f field) bool { return f.typ.contains(k) })
	return inField || n.key.contains(k) || n.elem.contains(k)
}

// String returns the stored form, such as struct{Count int64; Last time}.
// In a recursive type, ^2 stands for the type two levels out. Two key types are
// compatible only if their forms are equal.
func (s Schema) String() string { return s.root.String() }

func (n *node) String() string {
	switch n.kind {
	case kindBinary:
		return fmt.Sprintf("binary(%s)", strconv.QuoteToASCII(n.name))
	case kindBytes:
		return "[]byte"
	case kindByteArray:
		return fmt.Sprintf("[%d]byte", n.size)
	case kindArray:
		return fmt.Sprintf("[%d]%s", n.size, n.elem)
	case kindSlice:
		return "[]" + n.elem.String()
	case kindMap:
		return fmt.Sprintf("map[%s]%s", n.key, n.elem)
	case kindPointer:
		return "*" + n.elem.String()
	case kindOuter:
		return fmt.Sprintf("^%d", n.size)
	case kindStruct:
		parts := make([]string, len(n.fields))
		for i, f := range n.fields {
			name := f.name
			if !token.IsIdentifier(name) {
				name = strconv.QuoteToASCII(name)
			}
			parts[i] = name + " " + f.typ.String()
		}
		return "struct{" + strings.Join(parts, "; ") + "}"
	}
	for word, leaf := range leaves {
		if leaf.kind == n.kind && leaf.size == n.size {
			return word
		}
	}
	return "invalid"
}

// Reads returns nil if values written under old decode under s with nothing
// lost: struct fields may be added or reordered, and numbers may get wider.
// Otherwise the error names the field and matches fault.ErrIncompatible.
func (s Schema) Reads(old Schema) error {
	return comparison{met: map[[2]*node]bool{}}.reads(&s.root, &old.root, "")
}

// ReadsShared is Reads for only the fields that both have.
func (s Schema) ReadsShared(old Schema) error {
	return comparison{met: map[[2]*node]bool{}, dropsFields: true}.reads(&s.root, &old.root, "")
}

type comparison struct {
	met         map[[2]*node]bool // so that recursive types end
	dropsFields bool
}

func (c comparison) reads(n, old *node, path string) error {
	n, old = n.resolve(), old.resolve()
	if c.met[[2]*node{n, old}] || n.widens(old) {
		return nil
	}
	c.met[[2]*node{n, old}] = true
	if n.kind != old.kind || n.size != old.size || n.name != old.name {
		return fault.New(fault.ErrIncompatible, "%s changed from %s to %s", subject(path), old, n)
	}
	for _, f := range old.fields {
		now, path := n.field(f.name), join(path, f.name)
		if now == nil && c.dropsFields {
			continue
		} else if now == nil {
			return fault.New(fault.ErrIncompatible, "%s was removed or renamed", subject(path))
		}
		if err := c.reads(now, f.typ, path); err != nil {
			return err
		}
	}
	if old.key != nil {
		if err := c.reads(n.key, old.key, path+"[key]"); err != nil {
			return err
		}
	}
	if old.elem == nil {
		return nil
	}
	if old.kind != kindPointer {
		path += "[]"
	}
	return c.reads(n.elem, old.elem, path)
}

func (n *node) widens(old *node) bool {
	switch n.kind {
	case kindInt:
		return n.size > old.size && (old.kind == kindInt || old.kind == kindUint)
	case kindUint, kindFloat:
		return n.size > old.size && old.kind == n.kind
	}
	return false
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// subject names the part of a type at path, to start a sentence.
func subject(path string) string {
	switch {
	case path == "":
		return "the type"
	case path[0] == '[':
		return "element " + path
	}
	return "field " + path
}
