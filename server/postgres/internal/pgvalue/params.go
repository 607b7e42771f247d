package pgvalue

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

const (
	codeNotUTF8       sqlstate.Code = "22021"
	codeInvalidBinary sqlstate.Code = "22P03"
)

// A Param is the type in which a client sends a parameter. The zero value leaves that open.
type Param struct {
	Type pgcatalog.Type
	// Array is for a list of values of that type, as in x = ANY($1).
	Array bool
}

// ParamOf reports false for a type whose values weir cannot hold.
func ParamOf(oid uint32) (Param, bool) {
	if t, found := pgcatalog.TypeByArrayOID(oid); found {
		return Param{Type: t, Array: true}, true
	}
	t, found := pgcatalog.TypeByOID(oid)
	return Param{Type: t}, found || oid == 0
}

// OID is the inverse of ParamOf.
func (p Param) OID() uint32 {
	if p.Array {
		return p.Type.ArrayOID
	}
	return p.Type.OID
}

// ConstType returns the type of its constants, or of an array's elements.
func (p Param) ConstType() vec.Type {
	return vec.Type{Kind: p.Type.Kind, Zoneless: p.Type.OID == pgtype.TimestampOID}
}

// Decode returns the constant of a parameter, which is NULL if data is nil.
func (p Param) Decode(isBinary bool, data []byte) (_ *expr.Expr, err error) {
	if p.Array {
		return p.decodeArray(isBinary, data)
	}
	v := &vec.Vector{Type: p.ConstType()}
	if data == nil {
		return expr.Null(v.Type), nil
	}
	v.Resize(1)
	if isBinary {
		err = readBinary(v, p.Type, data)
	} else {
		err = readText(v, string(data))
	}
	if err != nil {
		return nil, err
	}
	return expr.Const(string(vec.AppendText(nil, v, 0)), v.Type), nil
}

func (p Param) decodeArray(isBinary bool, data []byte) (_ *expr.Expr, err error) {
	if data == nil {
		return bind.ArrayParam(nil, p.ConstType()), nil
	}
	literal := string(data)
	if isBinary {
		literal, err = readArray(p.Type, data)
	} else if Clean(literal) != literal {
		err = errNotUTF8
	}
	return bind.ArrayParam(&literal, p.ConstType()), err
}

var errNotUTF8 = fault.New(codeNotUTF8, "the text has a NUL byte or invalid UTF-8")

func readText(v *vec.Vector, text string) error {
	if Clean(text) != text {
		return errNotUTF8
	}
	return fault.Mark(sqlstate.InvalidText, vec.Parse(v, 0, text))
}

func readBinary(v *vec.Vector, t pgcatalog.Type, data []byte) error {
	if t.Size > 0 && t.Kind != vec.Text && len(data) != int(t.Size) {
		return malformed(t)
	}
	switch t.Kind {
	case vec.Bool:
		v.Ints[0] = int64(min(data[0], 1))
	case vec.Int:
		v.Ints[0] = signed(data)
		if t.OID == pgtype.OIDOID {
			v.Ints[0] &= math.MaxUint32
		}
	case vec.Float:
		return readFloat(v, data)
	case vec.Timestamp:
		return setTime(v, signed(data), epochMicros, 1)
	case vec.Date:
		return setTime(v, signed(data), epochDays, vec.MicrosPerDay)
	case vec.Interval:
		v.Spans[0] = vec.Span{Micros: signed(data[:8]), Days: int32(signed(data[8:12])), Months: int32(signed(data[12:]))}
	case vec.Numeric:
		return readNumeric(v, t, data)
	default:
		if t.OID != pgtype.JSONBOID {
			return readText(v, string(data))
		} else if len(data) == 0 || data[0] != jsonbVersion {
			return malformed(t)
		}
		return readText(v, string(data[1:]))
	}
	return nil
}

func malformed(t pgcatalog.Type) error {
	return fault.New(codeInvalidBinary, "incorrect binary data format for type %s", t.SQLName)
}

// signed reads a big-endian integer of up to 8 bytes.
func signed(data []byte) int64 {
	n := int64(int8(data[0]))
	for _, b := range data[1:] {
		n = n<<8 | int64(b)
	}
	return n
}

// readFloat takes a real by its shortest digits, so that 0.1 is the same in both formats.
func readFloat(v *vec.Vector, data []byte) (err error) {
	if len(data) == 8 {
		v.Floats[0] = math.Float64frombits(binary.BigEndian.Uint64(data))
		return nil
	}
	narrow := math.Float32frombits(binary.BigEndian.Uint32(data))
	v.Floats[0], err = strconv.ParseFloat(strconv.FormatFloat(float64(narrow), 'g', -1, 32), 64)
	return err
}

// setTime takes a count of units, of so many microseconds each, from an epoch.
func setTime(v *vec.Vector, n, epoch, unit int64) error {
	if n < vec.MinTime/unit-epoch || n > vec.MaxTime/unit-epoch {
		return fault.New(sqlstate.TimeOutOfRange, "the time is outside the years 1 to 9999")
	}
	v.Ints[0] = n + epoch
	return nil
}

var numericScanner = pgtype.NumericCodec{}.PlanScan(nil, pgtype.NumericOID, pgtype.BinaryFormatCode, new(pgtype.Numeric))

func readNumeric(v *vec.Vector, t pgcatalog.Type, data []byte) error {
	// The header has the number of digits in base 10,000, the place of the first, the sign and the scale.
	const headerBytes, most = 8, 2 * vec.MaxDigits
	if len(data) < headerBytes {
		return malformed(t)
	}
	if place := signed(data[2:4]); len(data) > most || max(place, -place) > most/4 || signed(data[6:8]) > most { // these would take long to read
		return fault.New(sqlstate.OutOfRange, "a numeric has at most %d digits before its point, and as many after", vec.MaxDigits)
	}
	var n pgtype.Numeric
	switch err := numericScanner.Scan(data, &n); {
	case err != nil:
		return malformed(t)
	case n.NaN || n.InfinityModifier != pgtype.Finite:
		return fault.New(sqlstate.OutOfRange, "a numeric cannot be NaN or infinite; pass a float")
	}
	return readText(v, fmt.Sprintf("%de%d", n.Int, n.Exp))
}
