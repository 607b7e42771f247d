package codec

import (
	"bytes"
	"math"
	"reflect"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/weir/weir/internal/fault"
)

// The limits of one value. Within them, whatever encodes also decodes.
const (
	maxDepth = 4096
	maxBytes = 1 << 30
)

var (
	encMode = mustMode(cbor.EncOptions{
		Sort:          cbor.SortBytewiseLexical,
		ShortestFloat: cbor.ShortestFloatNone,
		NaNConvert:    cbor.NaNConvertNone,
		InfConvert:    cbor.InfConvertNone,
		BigIntConvert: cbor.BigIntConvertNone,
		Time:          cbor.TimeRFC3339Nano,
		NilContainers: cbor.NilContainerAsNull,
		OmitEmpty:     cbor.OmitEmptyGoValue,
		String:        cbor.StringToByteString,
		FieldName:     cbor.FieldNameToTextString,
	}.UserBufferEncMode())

	decMode = mustMode(cbor.DecOptions{
		DupMapKey:          cbor.DupMapKeyEnforcedAPF,
		MaxNestedLevels:    2 * maxDepth,
		MaxArrayElements:   math.MaxInt32,
		MaxMapPairs:        math.MaxInt32,
		IndefLength:        cbor.IndefLengthForbidden,
		FieldNameMatching:  cbor.FieldNameMatchingCaseSensitive,
		ByteStringToString: cbor.ByteStringToStringAllowed,
		ByteStringToTime:   cbor.ByteStringToTimeAllowed,
	}.DecMode())
)

// mustMode takes the result of constant options, so no input makes it panic.
func mustMode[M any](mode M, err error) M {
	if err != nil {
		panic(err)
	}
	return mode
}

// Value is the deterministic encoding of the state type V.
type Value[V any] struct {
	schema    Schema
	guarded   guarded
	hasBinary bool
	scratch   sync.Pool // of *scratch[V]
}

// scratch gives the encoder an addressable value without an allocation.
type scratch[V any] struct {
	value V
	buf   bytes.Buffer
}

// NewValue returns the codec of V, or says what of a V would be lost.
func NewValue[V any]() (*Value[V], error) {
	t := reflect.TypeFor[V]()
	root, err := describeValue(t, "", nil)
	if err != nil {
		return nil, fault.New(fault.ErrInvalid, "%s cannot be saved as state: %w", t, err)
	}
	c := &Value[V]{schema: Schema{*root}, guarded: guarded{}, hasBinary: root.contains(kindBinary)}
	if !c.guarded.mark(root, false) {
		c.guarded = nil
	}
	c.scratch.New = func() any { return new(scratch[V]) }
	return c, nil
}

// Schema describes V.
func (c *Value[V]) Schema() Schema { return c.schema }

// Append appends the encoding of v to dst. It fails, returning dst as it was,
// for a value that would not come back: one that is cyclic, nested over 4096
// levels or larger than 1 GiB, a NaN map key, or a time outside RFC 3339.
func (c *Value[V]) Append(dst []byte, v V) ([]byte, error) {
	s := c.scratch.Get().(*scratch[V])
	s.value = v
	err := c.encode(s)
	if err == nil {
		dst = append(dst, s.buf.Bytes()...)
	}
	var zero V
	s.value = zero
	s.buf.Reset()
	c.scratch.Put(s)
	return dst, err
}

func (c *Value[V]) encode(s *scratch[V]) (err error) {
	if c.guarded != nil {
		g := guard{guarded: c.guarded}
		err = g.check(&c.schema.root, reflect.ValueOf(&s.value).Elem(), 0)
	}
	if err == nil {
		err = encMode.MarshalToBuffer(&s.value, &s.buf)
	}
	if err != nil {
		return fault.New(fault.ErrInvalid, "cannot save a %s: %w", reflect.TypeFor[V](), err)
	}
	if s.buf.Len() > maxBytes {
		return fault.New(fault.ErrTooLarge, "cannot save a %s of over 1 GiB; spread it over more keys", reflect.TypeFor[V]())
	}
	return nil
}

// Decode reads what Append wrote under a schema that c's schema Reads. The
// result shares no memory with data. Errors match fault.ErrCorrupt.
func (c *Value[V]) Decode(data []byte) (V, error) {
	var v, zero V
	if err := c.schema.checkShape(data); err != nil {
		return zero, err
	}
	if c.hasBinary {
		data = bytes.Clone(data) // an UnmarshalBinary may keep its argument
	}
	if err := decMode.Unmarshal(data, &v); err != nil {
		return zero, c.schema.mismatch(err)
	}
	return v, nil
}
