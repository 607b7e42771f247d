package partition

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// A Row is an entry whose value sorts as the row does, ties included:
//
//	| vec.AppendOrder | vec.AppendRow | length of the first part |
//
// The length is one byte, or four bytes and then longOrder.
type Row = spill.Entry

const longOrder = 0xff

// EndValue completes the value of row i. The last orderSize bytes of dst are its order.
func EndValue(dst []byte, orderSize int, columns []*vec.Vector, i int) []byte {
	dst = vec.AppendRow(dst, columns, i)
	if orderSize < longOrder {
		return append(dst, byte(orderSize))
	}
	return append(binary.BigEndian.AppendUint32(dst, uint32(orderSize)), longOrder)
}

func orderSize(value string) int {
	last := len(value) - 1
	if value[last] != longOrder {
		return int(value[last])
	}
	return int(binary.BigEndian.Uint32(vec.Bytes(value[last-4:])))
}

// Order returns the part of a value that its peers share.
func Order(value string) string { return value[:orderSize(value)] }

// Time returns the timestamp that a value's order starts with, ascending.
func Time(value string) int64 {
	t, _ := vec.ReadInt(value)
	return t
}

// Read sets row i from a value, whose memory its texts share.
func Read(columns []*vec.Vector, i int, value string) {
	vec.ReadRow(columns, i, value[orderSize(value):])
}

// Sum sorts rows in place. Equal ones become one, or none if their weights cancel.
func Sum(rows []Row) []Row {
	slices.SortFunc(rows, func(a, b Row) int { return strings.Compare(a.Value, b.Value) })
	n := 0
	for _, r := range rows {
		if n > 0 && rows[n-1].Value == r.Value {
			n--
			r.Weight += rows[n].Weight
		}
		if r.Weight != 0 {
			rows[n] = r
			n++
		}
	}
	return rows[:n]
}

// Chunk returns rows as one stored value. Each is a varint weight, a uvarint length and its value.
func Chunk(rows []Row) []byte {
	size := 0
	for _, r := range rows {
		size += len(r.Value) + 3
	}
	chunk := make([]byte, 0, size)
	for _, r := range rows {
		chunk = binary.AppendUvarint(binary.AppendVarint(chunk, r.Weight), uint64(len(r.Value)))
		chunk = append(chunk, r.Value...)
	}
	return chunk
}

// ReadChunk appends the rows of a chunk, whose memory they share.
func ReadChunk(dst []Row, chunk []byte) []Row {
	for f := Fields(chunk); len(f) > 0; {
		weight := f.Int()
		dst = append(dst, Row{Weight: weight, Value: vec.String(f.Bytes())})
	}
	return dst
}

// Fit returns how many of the first rows, up to most, belong in one chunk. It is at least one.
func Fit(rows []Row, most int) int {
	const chunkBytes = 64 << 10
	n, size := 0, 0
	for n < min(most, len(rows)) && size < chunkBytes {
		size += len(rows[n].Value)
		n++
	}
	return n
}

// Fields is the unread rest of a stored value.
type Fields []byte

// Int reads a varint.
func (f *Fields) Int() int64 {
	x, size := binary.Varint(*f)
	*f = (*f)[size:]
	return x
}

// Bytes reads what AppendBytes wrote.
func (f *Fields) Bytes() []byte {
	n, size := binary.Uvarint(*f)
	field := (*f)[size:][:n:n]
	*f = (*f)[size+int(n):]
	return field
}

// AppendBytes appends a field after its length.
func AppendBytes(dst, field []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}
