package weir

import (
	"context"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
)

// A Retention says how much of a stream to keep. The zero value keeps it all.
type Retention struct {
	// MaxAge removes records this long after they were stored.
	MaxAge time.Duration
	// MaxBytes removes the oldest records while the stream's compressed blocks
	// take more.
	MaxBytes int64
}

// SetRetention stores a stream's retention, and creates the stream if need be.
// The store applies it in the background from then on, but keeps the records
// that any job, running or not, or any consumer has yet to process.
func (s *Store) SetRetention(ctx context.Context, stream string, r Retention) error {
	if err := backend.CheckName("stream", stream); err != nil {
		return err
	}
	if r.MaxBytes < 0 || r.MaxAge != 0 && r.MaxAge < time.Millisecond {
		return fault.New(ErrInvalid, "a retention needs an age of at least 1 ms and a positive size, or 0 for no limit")
	}
	retention := backend.Retention{Age: r.MaxAge.Milliseconds(), Bytes: uint64(r.MaxBytes)}
	return s.backend().SetRetention(ctx, stream, retention)
}

// SetMaxBytes stores a cap on the compressed blocks of all streams together, or
// lifts it with 0. Over the cap, the oldest blocks go: first those that no job or
// consumer needs, and then others too, whose readers end with ErrGap.
func (s *Store) SetMaxBytes(ctx context.Context, maxBytes int64) error {
	if maxBytes < 0 {
		return fault.New(ErrInvalid, "a size cap must be positive, or 0 for none")
	}
	return s.backend().SetMaxBytes(ctx, uint64(maxBytes))
}

// Trim removes a stream's records up to and including a time, except those that
// a job or consumer has yet to process, and returns how many once their disk space is free.
// It works on a disk that is too full for appends.
func (s *Store) Trim(ctx context.Context, stream string, through time.Time) (records uint64, err error) {
	if err := backend.CheckName("stream", stream); err != nil {
		return 0, err
	}
	if err := s.backend().Settle(ctx, backend.Settling{Streams: []string{stream}}); err != nil {
		return 0, err
	}
	trimmed, err := s.backend().Trim(ctx, backend.TrimRequest{Stream: stream, Through: through.UnixMilli()})
	for _, t := range trimmed {
		if t.Stream == stream {
			records = t.Records
		}
	}
	return records, err
}

// RemoveStream removes a stream with its records, settings, consumers, cursors and
// sequence numbers. Its name can then be used again, from offset 0, and a read that
// follows it ends with ErrNotFound. Its space is freed as after a trim.
//
// It returns ErrInUse if a job reads the stream by name, if one that reads it by a
// pattern has yet to process some of it, or if a receiver on this node feeds it. It
// raises the store's format version to 2.
func (s *Store) RemoveStream(ctx context.Context, stream string) error {
	return s.backend().RemoveStream(ctx, stream)
}
