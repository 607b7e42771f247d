package backend

import (
	"time"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

// DefaultBlockInterval is Spark Streaming's.
const DefaultBlockInterval = 200 * time.Millisecond

// ProducerLifetime is how long an idle producer is remembered, at least.
const ProducerLifetime = 7 * 24 * time.Hour

// Header is the state of the store as a whole.
type Header struct {
	// Version only rises, and covers every command that has been applied.
	Version format.Version `cbor:"1,keyasint"`
	Epoch   string         `cbor:"2,keyasint"`
	Applied uint64         `cbor:"3,keyasint"`
	// Sealed <= Clock <= Latest.
	Sealed int64 `cbor:"4,keyasint"`
	// Clock is a time that store time is known to have reached.
	Clock int64 `cbor:"5,keyasint"`
	// Latest is the greatest time of any block or seal. No block goes before it.
	Latest int64 `cbor:"6,keyasint"`
	// Age grows with Latest, but by at most leapThreshold a step, so that a
	// clock that jumps ahead does not make everything old.
	Age        int64 `cbor:"7,keyasint"`
	ExpiredAge int64 `cbor:"8,keyasint"` // Age at the last Expire
	LastLeap   int64 `cbor:"9,keyasint"` // the end of the latest Leap
	// MaxBytes, unless 0, caps the StoredBytes of all streams together.
	MaxBytes uint64 `cbor:"10,keyasint,omitempty"`
	// TrimmedBytes counts the stored bytes of all blocks that were ever trimmed.
	TrimmedBytes uint64 `cbor:"11,keyasint,omitempty"`
	// Purge is the log index up to which each node must rid its files of the blocks
	// that were dropped, and Removal that of the last removal of a stream.
	Purge   uint64 `cbor:"12,keyasint,omitempty"`
	Removal uint64 `cbor:"13,keyasint,omitempty"`
	// Catalog is the catalog's revision.
	Catalog uint64 `cbor:"14,keyasint,omitempty"`
}

// ExpiryIsDue reports whether an Expire command is worth sending.
func (h Header) ExpiryIsDue() bool { return h.Age-h.ExpiredAge > ProducerLifetime.Milliseconds()/7 }

// A Leap is a stretch of over an hour with no block or seal strictly inside:
// the store was closed or idle, or the clock jumped.
type Leap struct {
	From int64 `cbor:"1,keyasint"`
	To   int64 `cbor:"2,keyasint"`
}

// Stream sums up a stream.
type Stream struct {
	Name   string `cbor:"1,keyasint"`
	Format string `cbor:"2,keyasint,omitempty"`
	// Next is the offset that the next record gets.
	Next        uint64 `cbor:"3,keyasint,omitempty"`
	Blocks      uint64 `cbor:"4,keyasint,omitempty"`
	Bytes       uint64 `cbor:"5,keyasint,omitempty"`
	StoredBytes uint64 `cbor:"6,keyasint,omitempty"`
	// FirstTime is that of its first block, or 0 without any. LastTime is that of
	// the last block that it has had.
	FirstTime int64 `cbor:"7,keyasint,omitempty"`
	LastTime  int64 `cbor:"8,keyasint,omitempty"`
	// The records before the offset First are trimmed, and Trimmed is the time
	// of the last of them. The counts above leave them out.
	First     uint64    `cbor:"9,keyasint,omitempty"`
	Trimmed   int64     `cbor:"10,keyasint,omitempty"`
	Retention Retention `cbor:"11,keyasint,omitzero"`
	// Created, a log index, tells it from an earlier stream of the same name. It is
	// 0 for one that was made in format version 1.
	Created uint64 `cbor:"12,keyasint,omitempty"`
	// Erased counts the records that were ever erased.
	Erased uint64 `cbor:"13,keyasint,omitempty"`
	// Open is the last partition, if a later block may join it.
	Open OpenPartition `cbor:"14,keyasint,omitzero"`
	// Unmerged, unless zero, covers the small blocks that are yet to be merged.
	Unmerged Stretch `cbor:"15,keyasint,omitzero"`
}

// An OpenPartition starts at Offset. Its Weight is that of its blocks.
type OpenPartition struct {
	Offset uint64 `cbor:"1,keyasint"`
	Weight int    `cbor:"2,keyasint"`
}

// A Stretch is the offsets [Start, End).
type Stretch struct {
	Start uint64 `cbor:"1,keyasint"`
	End   uint64 `cbor:"2,keyasint"`
}

// A Retention says how much of a stream to keep. A field of 0 sets no limit.
type Retention struct {
	Age   int64  `cbor:"1,keyasint,omitempty"`
	Bytes uint64 `cbor:"2,keyasint,omitempty"`
}

// A BlockRef places a block in its stream.
type BlockRef struct {
	Time    int64  `cbor:"1,keyasint"`
	Offset  uint64 `cbor:"2,keyasint"`
	Records int    `cbor:"3,keyasint"`
	Bytes   int    `cbor:"4,keyasint"`
	// Index is the log index under which the block's bytes lie.
	Index       uint64 `cbor:"5,keyasint"`
	StoredBytes int    `cbor:"6,keyasint"`
	// Dropped lists, in order, the records in those bytes that are not part of
	// the stream, because their append was a repeat or was refused.
	Dropped []Span `cbor:"7,keyasint,omitempty"`
	// Lost marks what a repair has left of a damaged block: its offsets and its
	// time, but no payload, Index or bytes.
	Lost bool `cbor:"8,keyasint,omitempty"`
	// Joins puts it in the same partition as the block before it.
	Joins bool `cbor:"9,keyasint,omitempty"`
	// Rewritten marks one that has replaced others, so its Index is out of order.
	Rewritten bool     `cbor:"10,keyasint,omitempty"`
	Contents  Contents `cbor:"11,keyasint,omitzero"`
}

// Weight is about the size of the block before compression.
func (b BlockRef) Weight() int { return b.Bytes + b.Contents.MetaBytes + b.Records }

// Join extends b by next, and reports true, if that belongs to the same partition.
// The result has no Index, and only ReadBlock can read it.
func (b *BlockRef) Join(next BlockRef) bool {
	if !next.Joins || next.Time != b.Time || next.Offset != b.End() || b.Lost || next.Lost {
		return false
	}
	b.Index, b.Dropped = 0, nil
	b.Records, b.Bytes, b.StoredBytes = b.Records+next.Records, b.Bytes+next.Bytes, b.StoredBytes+next.StoredBytes
	return true
}

// from returns the part of b from an offset on, like Join without an Index. Its sizes are estimates.
func (b BlockRef) from(offset uint64) BlockRef {
	if offset <= b.Offset {
		return b
	}
	left := int64(b.End() - offset)
	share := func(size int) int { return int(int64(size) * left / int64(b.Records)) }
	return BlockRef{Time: b.Time, Offset: offset, Records: int(left), Bytes: share(b.Bytes), StoredBytes: share(b.StoredBytes), Lost: b.Lost, Joins: true}
}

// End returns the offset after the block's last record.
func (b BlockRef) End() uint64 { return b.Offset + uint64(b.Records) }

// A Span is the records [Start, End) of an encoded block.
type Span struct {
	Start int `cbor:"1,keyasint"`
	End   int `cbor:"2,keyasint"`
}

// A BlockQuery selects the blocks of a stream that end after Offset and have a
// time after After.
type BlockQuery struct {
	Stream string
	Offset uint64
	After  int64
	Limit  int // 0 for a full page
	// Untrimmed leaves out the trimmed ones, which are otherwise an ErrGap.
	Untrimmed bool
	// Hint leaves out blocks that cannot match.
	Hint Hint `cbor:",omitzero"`
	// End, unless 0, leaves out blocks that start at or after it, which bounds the search for a Hint.
	End uint64 `cbor:",omitempty"`
	// Created, unless nil, is that of the stream that is meant. Another of its name, or none, is an error.
	Created *uint64 `cbor:",omitempty"`
}

// Check returns ErrNotFound if the query is for a stream that has been removed, and s now has its name.
func (q BlockQuery) Check(s Stream) error {
	if q.Created == nil || s.Name != "" && s.Created == *q.Created {
		return nil
	}
	return fault.New(fault.ErrNotFound, "the stream %q that was being read has been removed", q.Stream)
}

// Kept returns those records of the decoded block that belong to the stream.
func (b BlockRef) Kept(block blocks.Block) blocks.Block {
	if len(b.Dropped) == 0 {
		return block
	}
	var kept blocks.Builder
	i, dropped := 0, b.Dropped
	for record, meta := range block.WithMeta() {
		if len(dropped) > 0 && i == dropped[0].End {
			dropped = dropped[1:]
		}
		if len(dropped) == 0 || i < dropped[0].Start {
			kept.AddWithMeta(record, meta)
		}
		i++
	}
	return kept.Block()
}

// Gap is the error for needing the trimmed start of a stream.
func (s Stream) Gap() error {
	return fault.New(fault.ErrGap, "stream %q has a gap: its first %d records, stored up to %s, were trimmed",
		s.Name, s.First, clock.Time(s.Trimmed).Format(time.RFC3339Nano))
}

// Gap is the error for needing a Lost block.
func (b BlockRef) Gap(stream string) error {
	return fault.New(fault.ErrGap, "stream %q has a gap: the records at offsets %d to %d, stored at %s, were lost to damage",
		stream, b.Offset, b.End()-1, clock.Time(b.Time).Format(time.RFC3339Nano))
}
