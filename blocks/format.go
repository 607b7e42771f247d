package blocks

import (
	"encoding/binary"
	"hash/crc32"
	"iter"
	"slices"

	"github.com/weir/weir/internal/base/fault"
)

// MaxBytes is the size at which a block closes early. Only a block that holds
// one larger append exceeds it.
const MaxBytes = 1 << 20

const (
	// A block has the least version that can hold it.
	plainVersion  = 1
	formatVersion = 2
	checksumSize  = 4
	// maxBodyBytes is well above the largest append with its lengths, and keeps
	// a size field from causing a large allocation.
	maxBodyBytes = 16 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Builder gathers the records of one block, up to 16 MiB in all. The zero
// value is empty.
type Builder struct {
	data    []byte
	lengths []byte
	meta    []byte // has an entry for each of the first metas records
	metas   int
	records int
}

// Add copies a record into the block.
func (b *Builder) Add(record []byte) {
	b.data = append(b.data, record...)
	b.lengths = binary.AppendUvarint(b.lengths, uint64(len(record)))
	b.records++
}

// AddAll is Add for each record, but makes room only once.
func (b *Builder) AddAll(records [][]byte) {
	size := 0
	for _, record := range records {
		size += len(record) + 2 // Encode puts the lengths there too
	}
	data, lengths := slices.Grow(b.data, size), b.lengths
	for _, record := range records {
		data, lengths = append(data, record...), binary.AppendUvarint(lengths, uint64(len(record)))
	}
	b.data, b.lengths, b.records = data, lengths, b.records+len(records)
}

// AddWithMeta copies a record and its metadata, whose bytes mean nothing here.
// Empty metadata is none.
func (b *Builder) AddWithMeta(record, meta []byte) {
	if len(meta) > 0 {
		b.padMeta()
		b.meta = append(binary.AppendUvarint(b.meta, uint64(len(meta))), meta...)
		b.metas++
	}
	b.Add(record)
}

func (b *Builder) padMeta() {
	b.meta, b.metas = append(b.meta, make([]byte, b.records-b.metas)...), b.records
}

// Block returns the records so far. It shares the builder's memory until Reset.
func (b *Builder) Block() Block {
	return Block{data: b.data, lengths: b.lengths, meta: b.meta, records: b.records}
}

// Len returns the number of records.
func (b *Builder) Len() int { return b.records }

// Bytes returns the sum of the records' lengths.
func (b *Builder) Bytes() int { return len(b.data) }

// Size returns the size of the body before compression: the records, their
// lengths and their metadata.
func (b *Builder) Size() int { return len(b.data) + len(b.lengths) + len(b.meta) }

// Reset empties the builder and keeps its memory.
func (b *Builder) Reset() {
	*b = Builder{data: b.data[:0], lengths: b.lengths[:0], meta: b.meta[:0]}
}

// Encode appends the block to dst. Auto means Zstd here.
func (b *Builder) Encode(dst []byte, codec Codec) []byte {
	const tooSmallToCompress = 64
	version := byte(plainVersion)
	if b.metas > 0 {
		version = formatVersion
		b.padMeta()
	}
	body := append(append(b.data, b.lengths...), b.meta...)
	b.data = body[:len(b.data)]
	if len(body) < tooSmallToCompress {
		codec = None
	} else if codec == Auto {
		codec = Zstd
	}
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0, version, byte(codec))
	for _, n := range []int{b.records, len(b.data), len(body)} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	if version > plainVersion {
		dst = binary.AppendUvarint(dst, uint64(len(b.meta)))
	}
	dst = codec.compress(dst, body)
	binary.LittleEndian.PutUint32(dst[start:], crc32.Checksum(dst[start+checksumSize:], castagnoli))
	return dst
}

// A Block is a decoded block.
type Block struct {
	data    []byte
	lengths []byte
	meta    []byte // may end before the records do
	records int
}

// Verify checks a block's checksum without decompressing it.
func Verify(encoded []byte) error {
	if len(encoded) < checksumSize+2 ||
		binary.LittleEndian.Uint32(encoded) != crc32.Checksum(encoded[checksumSize:], castagnoli) {
		return damaged("wrong checksum")
	}
	return nil
}

// Decode checks and decompresses a block. The result shares no memory with
// encoded. Damage gives an error that matches weir.ErrCorrupt.
func Decode(encoded []byte) (Block, error) { return Block{}.Recycle(encoded) }

// Recycle is [Decode] into the memory of b, whose records must no longer be in use.
func (b Block) Recycle(encoded []byte) (Block, error) {
	if err := Verify(encoded); err != nil {
		return Block{}, err
	}
	version, codec, rest := encoded[checksumSize], Codec(encoded[checksumSize+1]), encoded[checksumSize+2:]
	if version > formatVersion {
		return Block{}, fault.New(fault.ErrNewerFormat,
			"block format version %d is newer than %d, the latest that this weir reads; upgrade weir", version, formatVersion)
	}
	var sizes [4]int
	for i := range sizes {
		if i == 3 && version <= plainVersion {
			break
		}
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > maxBodyBytes {
			return Block{}, damaged("size out of range")
		}
		sizes[i], rest = int(size), rest[n:]
	}
	records, dataSize, bodySize := sizes[0], sizes[1], sizes[2]
	body, err := codec.decompress(b.data[:0], rest, bodySize)
	if err != nil {
		return Block{}, damaged(err.Error())
	}
	metaStart := bodySize - sizes[3]
	if dataSize > metaStart || !lengthsAddUp(body[dataSize:metaStart], records, dataSize) || !metaAddsUp(body[metaStart:], records) {
		return Block{}, damaged("record lengths do not add up")
	}
	return Block{data: body[:dataSize], lengths: body[dataSize:metaStart], meta: body[metaStart:], records: records}, nil
}

func metaAddsUp(meta []byte, records int) bool {
	if len(meta) == 0 {
		return true
	}
	for range records {
		length, n := binary.Uvarint(meta)
		if n <= 0 || length > uint64(len(meta)-n) {
			return false
		}
		meta = meta[n+int(length):]
	}
	return len(meta) == 0
}

func lengthsAddUp(lengths []byte, records, dataSize int) bool {
	for range records {
		length, n := binary.Uvarint(lengths)
		if n <= 0 || length > uint64(dataSize) {
			return false
		}
		dataSize, lengths = dataSize-int(length), lengths[n:]
	}
	return dataSize == 0 && len(lengths) == 0
}

func damaged(reason string) error {
	return fault.New(fault.ErrCorrupt, "damaged block: %s", reason)
}

// Len returns the number of records.
func (b Block) Len() int { return b.records }

// All yields the records in order. They share one allocation, so keeping one
// keeps the whole block in memory.
func (b Block) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		data, lengths := b.data, b.lengths
		for len(lengths) > 0 {
			length, n := binary.Uvarint(lengths)
			if !yield(data[:length:length]) {
				return
			}
			data, lengths = data[length:], lengths[n:]
		}
	}
}

// HasMeta reports whether any record has metadata.
func (b Block) HasMeta() bool { return len(b.meta) > 0 }

// WithMeta is All with each record's metadata, which is empty if it has none.
func (b Block) WithMeta() iter.Seq2[[]byte, []byte] {
	return func(yield func(record, meta []byte) bool) {
		rest := b.meta
		for record := range b.All() {
			length, n := binary.Uvarint(rest)
			end := n + int(length)
			if !yield(record, rest[n:end:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}
