package weir

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/fsm"
	"github.com/weir/weir/internal/node"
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
	// until To has passed or the context ends.
	Follow bool
	// SkipGaps goes on past records that are gone, and logs a warning. Otherwise
	// the read ends with ErrGap if it meets those that a repair has removed, or if
	// Offset or From asks for trimmed ones, or a trim overtakes it.
	SkipGaps bool

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// Read yields the records of a stream in order, among them all that were
// acknowledged before the call. An error is the last thing that it yields.
// If a failed or full disk keeps the store from showing them all, Read yields
// those that it can, and then ErrFailed or ErrNoSpace.
func (s *Store) Read(ctx context.Context, stream string, options ReadOptions) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		r := reader{backend: s.backend(), yield: yield, gaps: node.Gaps(options.SkipGaps), to: clock.Never, query: fsm.BlockQuery{Stream: stream, Offset: options.Offset}}
		if !options.From.IsZero() {
			r.query.After = options.From.UnixMilli()
		}
		if !options.To.IsZero() {
			r.to = max(options.To.UnixMilli(), 1)
		}
		if err := r.run(ctx, options.Follow); err != nil && !errors.Is(err, errReadDone) {
			yield(Record{}, err)
		}
	}
}

var errReadDone = errors.New("read is done")

type reader struct {
	backend node.Backend
	query   fsm.BlockQuery
	gaps    node.Gaps
	to      int64
	yield   func(Record, error) bool
}

func (r *reader) run(ctx context.Context, follow bool) error {
	stream := r.query.Stream
	if err := node.CheckName("stream", stream); err != nil {
		return err
	}
	watch := node.Watch{Streams: []string{stream}}
	// A store that has failed cannot settle, but what it has stays readable.
	unsettled := r.backend.Settle(ctx, node.Settling{Streams: watch.Streams})
	if unsettled != nil && !node.OnlyReads(unsettled) {
		return unsettled
	}
	r.query.Untrimmed = r.query.Offset == 0 && r.query.After == 0
	for {
		view, err := r.backend.Watch(ctx, watch)
		if err != nil {
			return err
		}
		head, exists := view.Streams[stream]
		if !exists && !follow {
			return cmp.Or(unsettled, node.NoSuchStream(stream))
		}
		if err := cmp.Or(r.readUpTo(ctx, head), unsettled); err != nil || !follow || view.Header.Sealed >= r.to {
			return err
		}
		watch.Past, watch.Until, watch.Seal = map[string]uint64{stream: head.Next}, r.to, true
	}
}

func (r *reader) readUpTo(ctx context.Context, head fsm.Stream) error {
	refs := node.Until(r.gaps.Blocks(ctx, r.backend, r.query), head.Next, r.to)
	for block := range r.gaps.ReadAhead(ctx, r.backend, r.query.Stream, refs) {
		if r.query.Untrimmed && !block.Lost && errors.Is(block.Err, ErrGap) {
			continue // the stream's start has moved on since the page was read
		} else if err := cmp.Or(block.Err, ctx.Err()); err != nil {
			return err
		}
		r.query.Untrimmed = false
		record := Record{Offset: block.Offset, Time: clock.Time(block.Time)}
		for record.Data = range block.All {
			if record.Offset >= r.query.Offset && !r.yield(record, nil) {
				return errReadDone
			}
			record.Offset++
		}
	}
	if head.LastTime > r.to {
		return errReadDone
	}
	r.query.Offset, r.query.Untrimmed = max(r.query.Offset, head.Next), false
	return nil
}
