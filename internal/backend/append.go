package backend

import (
	"bytes"
	"context"
	"slices"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/base/fault"
)

// An Entry is one append.
type Entry struct {
	Stream  string
	Records [][]byte
	// Meta is nil, or has the metadata of each record; see Message.AppendMeta.
	Meta  [][]byte
	Claim Claim
	// Awaited says that the caller has nothing to do but wait for the ack, so
	// Append may use its goroutine to sync the log.
	Awaited bool
}

// An Ack is the outcome of an append that may still be in flight.
type Ack interface {
	// Wait returns a nil error once the append is durable.
	Wait(ctx context.Context) (duplicate bool, err error)
	// Offset waits until the offset of its first record is known. It never is for a
	// duplicate, nor always in a cluster of format version 1.
	Offset(ctx context.Context) (offset uint64, known bool, err error)
}

// A PositionQuery names a producer, a source or both.
type PositionQuery struct{ Stream, Producer, Source string }

// The limits of one append.
const (
	MaxAppendBytes   = 4 << 20
	MaxAppendRecords = 1 << 20
	maxProducerBytes = 256
	maxSourceBytes   = 4 << 10
	MaxCursorBytes   = 64 << 10
)

// Check refuses an entry that no store would take.
func (e Entry) Check() error {
	if err := CheckName("stream", e.Stream); err != nil {
		return err
	}
	size := e.RecordBytes()
	switch c := e.Claim; {
	case e.Meta != nil && (len(e.Meta) != len(e.Records) || slices.ContainsFunc(e.Meta, isNoMessage)):
		return fault.New(fault.ErrInvalid, "the metadata of an append does not fit its records")
	case size > MaxAppendBytes || len(e.Records) > MaxAppendRecords:
		return fault.New(fault.ErrTooLarge, "an append of %d bytes in %d records is over the limit of 4 MiB and %d records; split it",
			size, len(e.Records), MaxAppendRecords)
	case len(c.Producer) > maxProducerBytes || len(c.Source) > maxSourceBytes || max(len(c.From), len(c.To)) > MaxCursorBytes:
		return fault.New(fault.ErrTooLarge, "a producer name may have %d bytes, a source name %d and a cursor %d",
			maxProducerBytes, maxSourceBytes, MaxCursorBytes)
	case (c.Producer == "") != (c.Sequence == 0):
		return fault.New(fault.ErrInvalid, "a producer name and a sequence number, counting from 1, go together")
	case c.Source == "" && len(c.From)+len(c.To) > 0:
		return fault.New(fault.ErrInvalid, "a cursor needs the name of its source")
	}
	return nil
}

func isNoMessage(meta []byte) bool { return len(meta) > 0 && meta[0] >= isErased }

// AddTo adds the records to a block.
func (e Entry) AddTo(b *blocks.Builder) {
	if e.Meta == nil {
		b.AddAll(e.Records)
		return
	}
	for i, record := range e.Records {
		b.AddWithMeta(record, e.Meta[i])
	}
}

// RecordBytes returns the size of the records and their metadata.
func (e Entry) RecordBytes() (size int64) {
	for _, record := range e.Records {
		size += int64(len(record))
	}
	for _, meta := range e.Meta {
		size += int64(len(meta))
	}
	return size
}

// A Claim is what an append says of its place: its number in a producer's
// sequence, the stretch of a source that it covers, and the offset that it expects.
type Claim struct {
	Producer string  `cbor:"1,keyasint,omitempty"`
	Sequence uint64  `cbor:"2,keyasint,omitempty"`
	Source   string  `cbor:"3,keyasint,omitempty"`
	From     []byte  `cbor:"4,keyasint,omitempty"`
	To       []byte  `cbor:"5,keyasint,omitempty"`
	Expect   *uint64 `cbor:"6,keyasint,omitempty"`
}

// A Position is where a producer and a source stand in a stream, and where that ends.
type Position struct {
	Sequence uint64
	Cursor   []byte
	Next     uint64 `cbor:",omitempty"`
}

// IsZero reports whether the append claims nothing.
func (c Claim) IsZero() bool { return c.Producer == "" && c.Source == "" && c.Expect == nil }

// Clone returns a claim with its own cursors.
func (c Claim) Clone() Claim {
	c.From, c.To = bytes.Clone(c.From), bytes.Clone(c.To)
	if c.Expect != nil {
		c.Expect = new(*c.Expect)
	}
	return c
}

// Judge gives the verdict on an append: store it, drop it as a duplicate, or
// refuse it.
func (c Claim) Judge(at Position) (duplicate bool, refusal error) {
	if c.Producer != "" {
		if c.Sequence <= at.Sequence {
			return true, nil
		}
		if c.Sequence != at.Sequence+1 {
			return false, fault.New(fault.ErrSequence,
				"producer %q sent sequence number %d, but %d is expected; send again from there", c.Producer, c.Sequence, at.Sequence+1)
		}
	}
	if c.Source != "" && !bytes.Equal(c.From, at.Cursor) {
		return false, fault.New(fault.ErrCursor,
			"source %q does not continue from its stored cursor; is something else reading it into the same stream?", c.Source)
	}
	if c.Expect != nil && *c.Expect != at.Next {
		return false, fault.New(fault.ErrOffset, "the append expects offset %d, but the stream's next is %d; read on, and decide again", *c.Expect, at.Next)
	}
	return false, nil
}

// PartSeparator joins the name of a source and that of a part of it with a
// cursor of its own, such as one file of a directory.
const PartSeparator = "\x00"
