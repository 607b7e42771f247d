package weir

import (
	"context"
	"iter"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

// A Record is a stored record.
type Record struct {
	// Offset counts the stream's records from 0.
	Offset uint64
	// Time is that of the record's block: the end of the block interval in
	// which the store took it.
	Time time.Time
	// Data shares memory with the rest of its block. Clone it to keep it long.
	Data []byte
}

// ReadOptions select records. The zero value selects all that are stored.
type ReadOptions struct {
	// Offset is that of the first record to return.
	Offset uint64
	// From and To, unless zero, select the records with From < Time <= To.
	From, To time.Time
	// Follow waits for new records, and for the stream if it does not exist,
	// until To has passed or the context ends. It gets a record as soon as that is
	// acknowledged, with the time that its block is going to get; after a crash, or
	// beside a job's commit, the block may get a later one.
	Follow bool
	// SkipGaps goes on past records that are gone, and logs a warning. Otherwise
	// the read ends with ErrGap if it meets those that a repair has removed, or if
	// Offset or From asks for trimmed ones, or a trim overtakes it.
	SkipGaps bool
	// Key, unless nil, selects the messages with that key.
	Key []byte
	// Since and Before, unless zero, select the messages with Since <= time < Before,
	// by their own time or, if they have none, that of their block. Like Key, they
	// pass over the blocks that cannot match.
	Since, Before time.Time

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// Read yields the records of a stream in order, among them all that were
// acknowledged before the call. An error is the last thing that it yields.
// If a failed or full disk keeps the store from showing them all, Read yields
// those that it can, and then ErrFailed or ErrNoSpace.
//
// It leaves out erased records, so offsets may skip. A tombstone is an empty record.
func (s *Store) Read(ctx context.Context, stream string, options ReadOptions) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if !options.filter().IsZero() {
			for m, err := range s.ReadMessages(ctx, stream, options) {
				if !yield(Record{Offset: m.Offset, Time: m.Stored, Data: m.Data}, err) {
					return
				}
			}
			return
		}
		for block := range s.blocks(ctx, stream, options, nil) {
			if block.Err != nil {
				yield(Record{}, block.Err)
				return
			}
			record := Record{Time: clock.Time(block.Time)}
			for record.Offset, record.Data = range block.Decoded.Values() {
				if !yield(record, nil) {
					return
				}
			}
		}
	}
}

// ReadMessages is Read with each record's key, headers and own time, and with tombstones marked.
func (s *Store) ReadMessages(ctx context.Context, stream string, options ReadOptions) iter.Seq2[Message, error] {
	return messagesOf(s.blocks(ctx, stream, options, nil), options)
}

func messagesOf(blocks iter.Seq2[backend.ReadyBlock, uint64], options ReadOptions) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		for block := range blocks {
			if block.Err != nil {
				yield(Message{}, block.Err)
				return
			}
			for m := range block.Decoded.Messages(options.filter()) {
				if !yield(Message(m), nil) {
					return
				}
			}
		}
	}
}

func (o ReadOptions) filter() backend.Filter {
	return backend.Filter{Key: o.Key, Since: o.Since, Before: o.Before}
}

// blocks is given the Created of a consumer's stream, in which even an Offset of 0 is a place to start at.
func (s *Store) blocks(ctx context.Context, stream string, options ReadOptions, created *uint64) iter.Seq2[backend.ReadyBlock, uint64] {
	return func(yield func(backend.ReadyBlock, uint64) bool) {
		scan, err := s.startScan(ctx, stream, options)
		if err != nil {
			yield(backend.ReadyBlock{Err: err}, 0)
			return
		}
		scan.Hint, scan.Created, scan.Untrimmed = options.filter().Hint(), created, scan.Untrimmed && created == nil
		scan.Blocks(ctx, backend.Of(s))(yield)
	}
}

func (s *Store) startScan(ctx context.Context, stream string, options ReadOptions) (backend.Scan, error) {
	scan := backend.Scan{Through: clock.Never, Gaps: backend.Gaps(options.SkipGaps), Follow: options.Follow}
	if !options.From.IsZero() {
		scan.After = options.From.UnixMilli()
	}
	if !options.To.IsZero() {
		scan.Through = max(options.To.UnixMilli(), 1)
	}
	scan.Stream, scan.Offset, scan.Untrimmed = stream, options.Offset, options.Offset == 0 && scan.After == 0
	if err := backend.CheckName("stream", stream); err != nil {
		return scan, err
	}
	unsettled := s.backend().Settle(ctx, backend.Settling{Streams: []string{stream}})
	if !backend.OnlyReads(unsettled) {
		return scan, unsettled
	}
	// A store that has failed cannot settle, but what it has stays readable.
	scan.CaughtUp = func() error { return unsettled }
	return scan, nil
}
