package overview

import (
	"context"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

const (
	// rateSpan is the time over which a stream's present rate is measured.
	rateSpan = 10_000
	// storingTime is how long a block is given to be stored before its time is counted.
	storingTime = 250
)

type stream struct {
	weir.StreamStats
	// Rate is in records a second, over the last rateSpan.
	Rate float64
	// Records leaves out those that are trimmed or erased. AtMost means that it may include some
	// erased ones, since the store does not say how many of those it has trimmed.
	Records uint64
	AtMost  bool

	// trimmed is the time after which no record has been trimmed.
	trimmed int64
}

func newStream(stats weir.StreamStats, trimmed int64) stream {
	s := stream{StreamStats: stats, Records: stats.Next - min(max(stats.First, stats.Erased), stats.Next), trimmed: trimmed}
	s.AtMost = s.First > 0 && s.Erased > 0 && s.Records > 0
	return s
}

// storedThrough returns the latest time up to which every block has been stored.
func (d *service) storedThrough(now int64) int64 {
	return clock.Floor(now-storingTime, d.BlockInterval)
}

// streams gives every stream its rate. One that is quiet costs no look-up.
func (d *service) streams(ctx context.Context, all []weir.StreamStats, now int64) (streams []stream, _ error) {
	var trimmed []string
	for _, s := range all {
		if s.First > 0 {
			trimmed = append(trimmed, s.Name)
		}
	}
	view, err := d.Backend.Watch(ctx, backend.Watch{Streams: trimmed})
	if err != nil {
		return nil, err
	}
	end := d.storedThrough(now)
	for _, stats := range all {
		s := newStream(stats, view.Streams[stats.Name].Trimmed)
		start := max(end-clock.Ceil(rateSpan, d.BlockInterval), s.trimmed) // retention may be shorter than the span
		if s.Rate, err = d.newCounter(stats).rate(ctx, start, end); err != nil {
			return nil, err
		}
		streams = append(streams, s)
	}
	return streams, nil
}

// A counter counts a stream's records up to times that never go back, with one look-up at most
// for each, however many blocks lie between.
type counter struct {
	backend backend.Backend
	stream  weir.StreamStats
	// next is the first block after the last time that was asked for.
	next backend.BlockRef
}

func (d *service) newCounter(s weir.StreamStats) *counter {
	return &counter{backend: d.Backend, stream: s}
}

// through returns the offset of the first record after a time.
func (c *counter) through(ctx context.Context, t int64) (_ uint64, err error) {
	if c.next.Time > t {
		return c.next.Offset, nil
	}
	end := backend.BlockRef{Time: clock.Never, Offset: max(c.stream.Next, c.next.End())}
	if t >= c.stream.Newest.UnixMilli() {
		c.next = end
		return end.Offset, nil
	}
	if c.next, err = backend.FirstBlockAfter(ctx, c.backend, c.stream.Name, t); c.next.Records == 0 {
		c.next = end
	}
	return c.next.Offset, err
}

// rate returns the records a second in (start, end].
func (c *counter) rate(ctx context.Context, start, end int64) (float64, error) {
	before, err := c.through(ctx, start)
	if err != nil || end <= start {
		return 0, err
	}
	after, err := c.through(ctx, end)
	return float64(after-min(before, after)) / clock.Duration(end-start).Seconds(), err
}
