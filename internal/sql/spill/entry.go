package spill

import (
	"encoding/binary"

	"github.com/weir/weir/internal/sql/vec"
)

// An Entry is a value with its weight.
type Entry struct {
	Value  string
	Weight int64
}

// entryOverhead is the most that appendEntry adds to a key and a value.
const entryOverhead = 3 * binary.MaxVarintLen64

func appendEntry(dst, key, value []byte, weight int64) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(key)))
	dst = binary.AppendUvarint(dst, uint64(len(value)))
	dst = binary.AppendVarint(dst, weight)
	return append(append(dst, key...), value...)
}

func readEntry(data []byte) (key string, e Entry, rest []byte) {
	keySize, data := readUvarint(data)
	valueSize, data := readUvarint(data)
	zigzag, data := readUvarint(data)
	e = Entry{Value: vec.String(data[keySize : keySize+valueSize]), Weight: int64(zigzag>>1) ^ -int64(zigzag&1)}
	return vec.String(data[:keySize]), e, data[keySize+valueSize:]
}

func readUvarint(data []byte) (uint64, []byte) {
	if data[0] < 0x80 {
		return uint64(data[0]), data[1:]
	}
	x, size := binary.Uvarint(data)
	return x, data[size:]
}
