package codec

import (
	"bytes"
	"math"
	"reflect"
	"sync"
	"unsafe"

	"github.com/fxamacker/cbor/v2"

	"github.com/weir/weir/internal/base/fault"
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
	// DropsZones, unless nil, says when to write times as the first release did,
	// with only their offsets.
	DropsZones func() bool
	// DropsFields has Decode pass over fields that V lacks.
	DropsFields bool

	schema    Schema
	flat      *flatPlan // nil unless V is flat
	shares    bool
	hasTime   bool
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
	c := &Value[V]{schema: Schema{*root}, guarded: guarded{}, hasBinary: root.contains(kindBinary), hasTime: root.contains(kindTime)}
	c.flat, c.shares = planFlat(t, root), Shares[V]()
	if !c.guarded.mark(root, false) {
		c.guarded = nil
	}
	c.scratch.New = func() any { return new(scratch[V]) }
	return c, nil
}

// Schema describes V.
func (c *Value[V]) Schema() Schema { return c.schema }

// HasTime reports whether a V can hold a time.Time.
func (c *Value[V]) HasTime() bool { return c.hasTime }

// Append appends the encoding of v to dst. It fails, returning dst as it was,
// for a value that would not come back: one that is cyclic, nested over 4096
// levels or larger than 1 GiB, a NaN map key, or a time outside RFC 3339.
func (c *Value[V]) Append(dst []byte, v V) ([]byte, error) {
	if c.flat != nil {
		if extended, ok := c.flat.append(dst, unsafe.Pointer(&v)); ok {
			return extended, nil
		}
	}
	return c.appendAny(dst, &v, c.DropsZones)
}

// appendAny is Append by way of the cbor package.
func (c *Value[V]) appendAny(dst []byte, v *V, dropsZones func() bool) ([]byte, error) {
	s := c.scratch.Get().(*scratch[V])
	s.value = *v
	extended, err := c.encode(dst, s, dropsZones)
	if err == nil {
		dst = extended
	}
	var zero V
	s.value = zero
	s.buf.Reset()
	c.scratch.Put(s)
	return dst, err
}

func (c *Value[V]) encode(dst []byte, s *scratch[V], dropsZones func() bool) (_ []byte, err error) {
	hasZone := false
	if c.guarded != nil {
		g := guard{guarded: c.guarded}
		err = g.check(&c.schema.root, reflect.ValueOf(&s.value).Elem(), 0)
		hasZone = g.sawZone
	}
	if err == nil {
		err = encMode.MarshalToBuffer(&s.value, &s.buf)
	}
	switch {
	case err != nil:
	case s.buf.Len() > maxBytes:
		return nil, fault.New(fault.ErrTooLarge, "cannot save a %s of over 1 GiB; spread it over more keys", reflect.TypeFor[V]())
	case hasZone && (dropsZones == nil || !dropsZones()):
		dst, err = c.schema.addZones(dst, s.buf.Bytes(), reflect.ValueOf(&s.value).Elem())
	default:
		dst = append(dst, s.buf.Bytes()...)
	}
	if err != nil {
		return nil, fault.New(fault.ErrInvalid, "cannot save a %s: %w", reflect.TypeFor[V](), err)
	}
	return dst, nil
}

// Decode reads what Append wrote under a schema that c's schema Reads. The
// result shares no memory with data. Errors match fault.ErrCorrupt, but for a
// zone that the machine lacks.
func (c *Value[V]) Decode(data []byte) (V, error) {
	if c.flat != nil {
		var v V
		if c.flat.decode(data, unsafe.Pointer(&v)) {
			return v, nil
		}
	}
	return c.decodeAny(data)
}

// decodeAny is Decode by way of the cbor package, which moves v to the heap.
func (c *Value[V]) decodeAny(data []byte) (V, error) {
	var v, zero V
	err := c.schema.checkShape(data)
	if err != nil && c.DropsFields {
		data = c.schema.withoutUnknown(data)
		err = c.schema.checkShape(data)
	}
	if err != nil {
		return zero, err
	}
	plain, hasZones := data, c.hasTime && bytes.IndexByte(data, ']') >= 0
	if hasZones {
		plain, err = c.schema.withoutZones(data)
	} else if c.hasBinary {
		plain = bytes.Clone(data) // an UnmarshalBinary may keep its argument
	}
	if err == nil {
		err = decMode.Unmarshal(plain, &v)
	}
	if err != nil {
		return zero, c.schema.mismatch(err)
	}
	if hasZones {
		if err := c.schema.setZones(data, reflect.ValueOf(&v).Elem()); err != nil {
			return zero, err
		}
	}
	return v, nil
}

// Copy returns a V that no change to v can reach: v itself unless Shares[V],
// and otherwise v encoded and decoded, which fails as Append and Decode do.
// Times keep their zones whatever DropsZones says, since a copy is not stored.
func (c *Value[V]) Copy(v V) (V, error) {
	if !c.shares {
		return v, nil
	}
	var data []byte
	var ok bool
	if c.flat != nil {
		data, ok = c.flat.append(nil, unsafe.Pointer(&v))
	}
	if !ok {
		var err error
		if data, err = c.appendAny(nil, &v, nil); err != nil {
			var zero V
			return zero, err
		}
	}
	return c.Decode(data)
}
