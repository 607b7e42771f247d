package pgvalue

import (
	"strings"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/sqlstate"
)

// maxArrayBytes bounds the literal, as a few bytes can be a very long number.
const maxArrayBytes = 16 << 20

var escapeElement = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// readArray returns the literal of an array in the binary format, whose numbers have 4 bytes each.
//
//	| dimensions | flags | OID of the elements | { count | first subscript }... | { length, or -1 for NULL | bytes }... |
func readArray(t pgcatalog.Type, data []byte) (string, error) {
	const emptyBytes, headerBytes = 12, 20
	if len(data) == emptyBytes && signed(data[:4]) == 0 {
		return "{}", nil
	}
	if len(data) < headerBytes || signed(data[8:12]) != int64(t.OID) {
		return "", malformed(t)
	}
	if signed(data[:4]) != 1 || signed(data[16:20]) != 1 {
		return "", fault.New(sqlstate.NotSupported, "an array must have one dimension, and count from 1")
	}
	var literal strings.Builder
	rest, separator := data[headerBytes:], ""
	for range signed(data[12:16]) {
		element, after, err := cutElement(t, rest)
		if err != nil {
			return "", err
		}
		literal.WriteString(separator + element)
		if literal.Len() > maxArrayBytes {
			return "", fault.New(fault.ErrTooLarge, "the array is over %d MiB as text", maxArrayBytes>>20)
		}
		rest, separator = after, ","
	}
	if len(rest) > 0 {
		return "", malformed(t)
	}
	return "{" + literal.String() + "}", nil
}

func cutElement(t pgcatalog.Type, data []byte) (literal string, rest []byte, _ error) {
	if len(data) < 4 {
		return "", nil, malformed(t)
	}
	size, rest := signed(data[:4]), data[4:]
	if size == -1 {
		return "NULL", rest, nil
	} else if size < 0 || size > int64(len(rest)) {
		return "", nil, malformed(t)
	}
	value, err := Param{Type: t}.Decode(true, rest[:size])
	if err != nil {
		return "", nil, err
	}
	return `"` + escapeElement.Replace(*value.Value) + `"`, rest[size:], nil
}
