// Package wire encodes weir's own metadata, on disk and on the control socket,
// as deterministic CBOR. Stored structs number their fields, so that a field
// can be added without a new format version.
package wire

import (
	"math"

	"github.com/fxamacker/cbor/v2"

	"github.com/weir/weir/internal/fault"
)

// Strings travel as byte strings, because names and cursors need not be UTF-8.
var (
	encoder = must(cbor.EncOptions{
		Sort:   cbor.SortCoreDeterministic,
		String: cbor.StringToByteString,
		Time:   cbor.TimeRFC3339Nano,
	}.EncMode())
	decoder = must(cbor.DecOptions{
		MaxArrayElements:    math.MaxInt32,
		MaxMapPairs:         math.MaxInt32,
		ByteStringToString:  cbor.ByteStringToStringAllowed,
		ByteStringToTime:    cbor.ByteStringToTimeAllowed,
		FieldNameByteString: cbor.FieldNameByteStringAllowed,
	}.DecMode())
)

// Encode returns the bytes of v, one of weir's plain structs.
func Encode[T any](v T) []byte { return must(encoder.Marshal(v)) }

// Decode is the inverse of Encode. The result shares no memory with data.
func Decode[T any](data []byte) (T, error) {
	var v T
	if err := decoder.Unmarshal(data, &v); err != nil {
		return v, fault.New(fault.ErrCorrupt, "damaged %T: %w", v, err)
	}
	return v, nil
}

// must is for errors that depend only on weir's own types and constants.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
