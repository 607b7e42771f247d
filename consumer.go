package weir

import (
	"context"
	"crypto/rand"
	"iter"
	"math"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/backend"
)

// ConsumerOptions say where a new consumer starts: by default at the stream's first record.
type ConsumerOptions struct {
	// FromEnd starts it after the stream's last record.
	FromEnd bool

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// A Consumer keeps a reader's place in a stream, under a name and in the store.
// Retention keeps the records that it has not committed, until it is removed. It
// holds nothing open, so it needs no closing.
type Consumer struct {
	store   *Store
	id      backend.Consumer
	offset  atomic.Uint64
	created atomic.Uint64 // tells its stream from a later one of that name
}

// OpenConsumer resumes the consumer of a stream with that name, or makes it and
// if need be the stream. Whoever opened it before, on any node, gets ErrFenced from
// then on. A name is made like a stream's.
//
// It raises the store's format version to 2.
func (s *Store) OpenConsumer(ctx context.Context, stream, name string, options ConsumerOptions) (*Consumer, error) {
	c := &Consumer{store: s, id: backend.Consumer{Stream: stream, Name: name, Instance: rand.Text()}}
	start := uint64(0)
	if options.FromEnd {
		start = math.MaxUint64
	}
	if _, err := c.move(ctx, backend.OpenConsumer, start, nil); err != nil {
		return nil, err
	}
	return c, nil
}

// RemoveConsumer forgets a consumer, so that retention no longer waits for it.
func (s *Store) RemoveConsumer(ctx context.Context, stream, name string) error {
	c := &Consumer{store: s, id: backend.Consumer{Stream: stream, Name: name}}
	if _, err := backend.FindConsumer(ctx, s.backend(), stream, name); err != nil {
		return err // before the format version is raised for nothing
	}
	_, err := c.move(ctx, backend.RemoveConsumer, 0, nil)
	return err
}

// Offset returns that of the first record that is not committed.
func (c *Consumer) Offset() uint64 { return c.offset.Load() }

// Read is [Store.ReadMessages] from the consumer's offset, or from options.Offset
// if that is later. It commits nothing, and gets ErrNotFound once the stream is removed.
func (c *Consumer) Read(ctx context.Context, options ReadOptions) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		from := options
		from.Offset = max(from.Offset, c.Offset())
		messagesOf(c.store.blocks(ctx, c.id.Stream, from, new(c.created.Load())), from)(yield)
	}
}

// Commit stores that the records before the offset next are dealt with: after a
// message m, that is m.Offset+1. It does not go back, nor past the stream's end.
//
// Any entries are stored with it, all or none, as by [Store.AppendAll], and it
// must then move the consumer. After an error that leaves the outcome open, call it again
// with the same arguments: if the first call took effect, the second is a duplicate.
func (c *Consumer) Commit(ctx context.Context, next uint64, entries ...Entry) (Receipt, error) {
	return c.move(ctx, backend.CommitConsumer, next, entries)
}

// Seek moves the consumer, also back, to the nearest offset that the stream has.
func (c *Consumer) Seek(ctx context.Context, offset uint64) error {
	_, err := c.move(ctx, backend.SeekConsumer, offset, nil)
	return err
}

// SeekTime moves it to the first message at or after a time, as ReadOptions.Since
// selects them, or to the stream's end if there is none.
func (c *Consumer) SeekTime(ctx context.Context, t time.Time) error {
	offset, err := c.store.NextOffset(ctx, c.id.Stream) // first, so that no later match is passed over
	if err != nil {
		return err
	}
	for m, err := range c.store.ReadMessages(ctx, c.id.Stream, ReadOptions{Since: t, SkipGaps: true}) {
		if err != nil {
			return err
		}
		offset = min(offset, m.Offset)
		break
	}
	return c.Seek(ctx, offset)
}

func (c *Consumer) move(ctx context.Context, kind backend.MoveKind, offset uint64, entries []Entry) (Receipt, error) {
	m := backend.Move{Kind: kind, To: c.id, From: c.Offset()}
	m.To.Offset = offset
	done, err := c.store.transact(ctx, entries, &m)
	if err == nil {
		c.offset.Store(done.Position)
		c.created.Store(done.Created)
	}
	return Receipt{Offsets: done.Offsets, Duplicate: done.Duplicate}, err
}
