package query

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/diff"
)

// CSVDiffHeader is the line that goes before differences in the format CSV.
const CSVDiffHeader = "diff,start,end,key,value\n"

// Side replays the plan's job for a comparison. A row's value is its window, key and
// number, in one form whatever the query. The query must not forward.
func (p *Plan) Side(ctx context.Context, store *weir.Store, job *dstream.Job, options dstream.ReplayOptions) diff.Side {
	if p.query.TimeField != "" {
		return side(ctx, store, job, options, func(r dstream.Row[windowRow]) windowRow { return r.Value })
	}
	span := cmp.Or(p.query.Window, p.query.Batch)
	return side(ctx, store, job, options, func(r dstream.Row[result]) windowRow {
		return windowRow{Start: r.Batch.Time.Add(-span), End: r.Batch.Time, Key: r.Value.Key, Value: r.Value.Value}
	})
}

func side[T any](ctx context.Context, store *weir.Store, job *dstream.Job, options dstream.ReplayOptions, written func(dstream.Row[T]) windowRow) diff.Side {
	return func(add func(diff.Row) error) error {
		var value []byte
		for row, err := range dstream.ReplayRows[T](ctx, store, job, options) {
			if err != nil {
				return err
			}
			value = pack(value[:0], written(row))
			if err := add(diff.Row{Batch: row.Batch.Time.UnixMilli(), Value: value}); err != nil {
				return err
			}
		}
		return nil
	}
}

func pack(dst []byte, r windowRow) []byte {
	if r.Value == 0 {
		r.Value = 0 // -0 is written as 0
	}
	for _, n := range [...]uint64{uint64(r.Start.UnixMilli()), uint64(r.End.UnixMilli()), math.Float64bits(r.Value)} {
		dst = binary.BigEndian.AppendUint64(dst, n)
	}
	return append(dst, r.Key...)
}

func unpack(value []byte) windowRow {
	number := func(i int) uint64 { return binary.BigEndian.Uint64(value[8*i:]) }
	return windowRow{Start: clock.Time(int64(number(0))), End: clock.Time(int64(number(1))), Value: math.Float64frombits(number(2)), Key: string(value[24:])}
}

// RowOf returns the row that a value of [Plan.Side] stands for.
func RowOf(value []byte) Row {
	r := unpack(value)
	return Row{Start: r.Start, End: r.End, Key: r.Key, Value: r.Value}
}

// AppendIdentity appends the window and key of a value of [Plan.Side], so that they sort in that order.
func AppendIdentity(dst, value []byte) []byte {
	start := len(dst)
	dst = append(append(dst, value[:16]...), value[24:]...)
	dst[start] ^= 0x80 // a time before 1970 is negative
	return dst
}

// Differences returns what appends a row of [Plan.Side] with its sign, and no line end.
func (f Format) Differences() func(dst []byte, sign int, value []byte) []byte {
	var (
		rows = &encoder{whole: f}
		text []byte
	)
	return func(dst []byte, sign int, value []byte) []byte {
		r := unpack(value)
		text = rows.append(text[:0], bounds{start: r.Start, end: r.End}, r.Key, r.Value)
		if f == CSV {
			return append(append(strconv.AppendInt(dst, int64(sign), 10), ','), bytes.TrimSuffix(text, []byte(",false"))...)
		}
		return f.AppendSigned(dst, sign, text)
	}
}

// AppendSigned appends a row's text after - or + and a tab or, in the format JSON, an
// object with "_diff" as its first member.
func (f Format) AppendSigned(dst []byte, sign int, text []byte) []byte {
	if f != JSON {
		return append(append(dst, "- +"[sign+1], '\t'), text...)
	}
	dst = strconv.AppendInt(append(dst, `{"_diff":`...), int64(sign), 10)
	members := bytes.TrimSpace(text[1:])
	if members[0] != '}' {
		dst = append(dst, ',')
	}
	return append(dst, members...)
}
