// Package wire encodes weir's own metadata, on disk and on the control socket,
// as deterministic CBOR. Stored structs number their fields.
package wire

import (
	"bytes"
	"errors"
	"math"

	"github.com/fxamacker/cbor/v2"

	"github.com/weir/weir/internal/base/fault"
)

// Strings travel as byte strings, because names and cursors need not be UTF-8.
var (
	encoder = must(cbor.EncOptions{
		Sort:   cbor.SortCoreDeterministic,
		String: cbor.StringToByteString,
		Time:   cbor.TimeRFC3339Nano,
	}.UserBufferEncMode())
	decoder       = newDecoder(cbor.ExtraDecErrorNone)
	strictDecoder = newDecoder(cbor.ExtraDecErrorUnknownField)
)

func newDecoder(extra cbor.ExtraDecErrorCond) cbor.DecMode {
	return must(cbor.DecOptions{
		ExtraReturnErrors:   extra,
		MaxArrayElements:    math.MaxInt32,
		MaxMapPairs:         math.MaxInt32,
		ByteStringToString:  cbor.ByteStringToStringAllowed,
		ByteStringToTime:    cbor.ByteStringToTimeAllowed,
		FieldNameByteString: cbor.FieldNameByteStringAllowed,
	}.DecMode())
}

// Encode returns the bytes of v, one of weir's plain structs.
func Encode[T any](v T) []byte { return must(encoder.Marshal(v)) }

// Append is Encode into the spare capacity of data, which saves copies of a large v.
func Append[T any](data []byte, v T) []byte {
	buffer := bytes.NewBuffer(data)
	return must(buffer, encoder.MarshalToBuffer(v, buffer)).Bytes()
}

// Decode is the inverse of Encode. The result shares no memory with data. It passes
// over fields that T lacks, so two releases can exchange reports.
func Decode[T any](data []byte) (T, error) { return decode[T](decoder, data) }

// DecodeStrict refuses such fields. It is for commands and what they store, where
// a field that is passed over would leave a store different from its replicas.
func DecodeStrict[T any](data []byte) (T, error) { return decode[T](strictDecoder, data) }

func decode[T any](mode cbor.DecMode, data []byte) (T, error) {
	var v T
	err := mode.Unmarshal(data, &v)
	if _, unknown := errors.AsType[*cbor.UnknownFieldError](err); unknown {
		return v, fault.New(fault.ErrNewerFormat, "%T has a field that this weir does not know; upgrade weir", v)
	} else if err != nil {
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
