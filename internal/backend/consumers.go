package backend

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/internal/base/fault"
)

// A Consumer is a named place in a stream. Retention keeps the records from there on.
type Consumer struct {
	Stream string `cbor:"1,keyasint"`
	Name   string `cbor:"2,keyasint"`
	// Offset is that of the next record to read.
	Offset uint64 `cbor:"3,keyasint"`
	// Instance identifies whoever opened it last. Moves from any other are refused.
	Instance string `cbor:"4,keyasint"`
}

// ConsumerInfo describes a consumer.
type ConsumerInfo struct {
	Stream, Name string
	Offset       uint64
	// Behind counts the stored records that it has not committed, and Lag is the
	// age in milliseconds of the oldest.
	Behind uint64
	Lag    int64
}

// A Move changes a consumer.
type Move struct {
	Kind MoveKind `cbor:"1,keyasint"`
	// To is the consumer afterwards, but see the kinds.
	To Consumer `cbor:"2,keyasint"`
	// From is the offset that a commit with appends expects.
	From uint64 `cbor:"3,keyasint,omitempty"`
}

// A MoveKind says what a Move does. The numbers are stored.
type MoveKind uint8

const (
	// OpenConsumer fences earlier instances. It makes the consumer and its stream if
	// need be, and only then uses the offset: the nearest that the stream has.
	OpenConsumer MoveKind = iota + 1
	// CommitConsumer moves it forward.
	CommitConsumer
	// SeekConsumer moves it to the nearest offset that the stream has.
	SeekConsumer
	// RemoveConsumer needs no instance.
	RemoveConsumer
)

func (m *Move) check() error {
	const maxInstanceBytes = 64
	if m.Kind < OpenConsumer || m.Kind > RemoveConsumer || len(m.To.Instance) > maxInstanceBytes {
		return fault.New(fault.ErrInvalid, "not a well-formed change to a consumer")
	}
	return cmp.Or(CheckName("stream", m.To.Stream), CheckName("consumer", m.To.Name))
}

// NoSuchConsumer is the error for naming a consumer that a stream does not have.
func NoSuchConsumer(stream, name string) error {
	return fault.New(fault.ErrNotFound, "stream %q has no consumer %q; `streamctl consumer list` shows those that there are", stream, name)
}

// FindConsumer returns a consumer as Info describes it.
func FindConsumer(ctx context.Context, b Backend, stream, name string) (ConsumerInfo, error) {
	if err := CatchUp(ctx, b); err != nil {
		return ConsumerInfo{}, err
	}
	info, err := b.Info(ctx)
	i := slices.IndexFunc(info.Consumers, func(c ConsumerInfo) bool { return c.Stream == stream && c.Name == name })
	if i < 0 {
		return ConsumerInfo{}, cmp.Or(err, NoSuchConsumer(stream, name))
	}
	return info.Consumers[i], err
}
