// Package pgvalue has SQL's values as PostgreSQL's protocol carries them, in its text and binary formats.
package pgvalue

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/vec"
)

const (
	// Times and dates count from the year 2000.
	epochDays   = 10957
	epochMicros = epochDays * vec.MicrosPerDay
	// jsonbVersion comes before the text of a jsonb.
	jsonbVersion = 1

	maxRowBytes = 64 << 20
)

var errLongRow = fault.New(fault.ErrTooLarge, "a row of the result is over %d MiB; select fewer or shorter values", maxRowBytes>>20)

// Formats has none if all values are text, one for all, or one for each.
type Formats []int16

// Fit reports whether they are valid for n values.
func (f Formats) Fit(n int) bool {
	isOther := func(format int16) bool { return format != pgproto3.TextFormat && format != pgproto3.BinaryFormat }
	return (len(f) <= 1 || len(f) == n) && !slices.ContainsFunc(f, isOther)
}

// IsBinary reports whether value i is.
func (f Formats) IsBinary(i int) bool {
	return len(f) > 0 && f[min(i, len(f)-1)] == pgproto3.BinaryFormat
}

// Clean replaces what no client expects in a text, which is invalid UTF-8 and NUL, with U+FFFD.
func Clean(text string) string {
	if utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 {
		return text
	}
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// Describe returns the message that comes before rows.
func Describe(columns []vec.Column, formats Formats) *pgproto3.RowDescription {
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, c := range columns {
		t := pgcatalog.TypeOf(c.Type)
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(Clean(c.Name)), DataTypeOID: t.OID, DataTypeSize: t.Size, TypeModifier: pgcatalog.Modifier(c.Type),
		}
		if formats.IsBinary(i) {
			fields[i].Format = pgproto3.BinaryFormat
		}
	}
	return &pgproto3.RowDescription{Fields: fields}
}

// Rows are DataRow messages, end to end. Each length counts itself, and is -1 for a NULL value.
//
//	| 'D' | length 4B | values 2B | { length of the bytes 4B | bytes }... |
type Rows []byte

// Append adds row i of a batch.
func (r Rows) Append(b *vec.Batch, i int, formats Formats) (_ Rows, err error) {
	start := len(r) + 1
	r = binary.BigEndian.AppendUint16(append(r, 'D', 0, 0, 0, 0), uint16(len(b.Columns)))
	for place, v := range b.Columns {
		r = binary.BigEndian.AppendUint32(r, math.MaxUint32)
		if v.IsNull(i) {
			continue
		}
		at := len(r)
		if !formats.IsBinary(place) {
			r = appendText(r, v, i)
		} else if r, err = appendBinary(r, v, i); err != nil {
			return nil, err
		}
		if len(r)-start > maxRowBytes {
			return nil, errLongRow
		}
		binary.BigEndian.PutUint32(r[at-4:], uint32(len(r)-at))
	}
	binary.BigEndian.PutUint32(r[start:], uint32(len(r)-start))
	return r, nil
}

// Take removes the first rows, up to a limit unless that is 0, and returns them with their number.
func (r *Rows) Take(limit int) (taken []byte, n int) {
	end := 0
	for ; end < len(*r) && (limit == 0 || n < limit); n++ {
		end += 1 + int(binary.BigEndian.Uint32((*r)[end+1:]))
	}
	taken, *r = (*r)[:end], (*r)[end:]
	return taken, n
}

func appendText(dst []byte, v *vec.Vector, i int) []byte {
	switch v.Type.Kind {
	case vec.Bool:
		if v.IsTrue(i) {
			return append(dst, 't')
		}
		return append(dst, 'f')
	case vec.Text, vec.JSON, vec.Unknown:
		return append(dst, Clean(v.Texts[i])...)
	}
	return vec.AppendText(dst, v, i)
}

func appendBinary(dst []byte, v *vec.Vector, i int) ([]byte, error) {
	order := binary.BigEndian
	switch v.Type.Kind {
	case vec.Bool:
		return append(dst, byte(v.Ints[i])), nil
	case vec.Int:
		return order.AppendUint64(dst, uint64(v.Ints[i])), nil
	case vec.Float:
		return order.AppendUint64(dst, math.Float64bits(v.Floats[i])), nil
	case vec.Timestamp:
		return order.AppendUint64(dst, uint64(v.Ints[i]-epochMicros)), nil
	case vec.Date:
		return order.AppendUint32(dst, uint32(v.Ints[i]-epochDays)), nil
	case vec.Interval:
		span := v.Spans[i]
		return order.AppendUint32(order.AppendUint32(order.AppendUint64(dst, uint64(span.Micros)), uint32(span.Days)), uint32(span.Months)), nil
	case vec.Numeric:
		return appendNumeric(dst, v, i)
	case vec.JSON:
		dst = append(dst, jsonbVersion)
	}
	return appendText(dst, v, i), nil
}

var numericEncoder = pgtype.NumericCodec{}.PlanEncode(nil, pgtype.NumericOID, pgtype.BinaryFormatCode, pgtype.Numeric{})

// appendNumeric goes by the text, so that both formats have the same digits after the point.
func appendNumeric(dst []byte, v *vec.Vector, i int) ([]byte, error) {
	whole, fraction, _ := strings.Cut(string(vec.AppendText(nil, v, i)), ".")
	digits, _ := new(big.Int).SetString(whole+fraction, 10)
	return numericEncoder.Encode(pgtype.Numeric{Int: digits, Exp: -int32(len(fraction)), Valid: true}, dst)
}
