// Package clock provides store time, which follows the wall clock but never
// goes back and never stalls, over a real or a manual source.
//
// Throughout weir, a store time is a count of milliseconds since the Unix epoch.
package clock

import (
	"context"
	"math"
	"sync"
	"time"
)

// Never is later than every store time.
const Never int64 = math.MaxInt64

// Ceil returns the least multiple of step that is not before t.
func Ceil(t, step int64) int64 {
	if t > Never-step {
		return Never
	}
	return Floor(t+step-1, step)
}

// Floor returns the greatest multiple of step that is not after t.
func Floor(t, step int64) int64 {
	return t - ((t%step)+step)%step
}

// Time converts a store time, in UTC.
func Time(t int64) time.Time { return time.UnixMilli(t).UTC() }

// Within reports whether from <= t < to, where a zero time sets no bound.
func Within(t, from, to time.Time) bool {
	return (from.IsZero() || !t.Before(from)) && (to.IsZero() || t.Before(to))
}

// Duration converts a length of store time.
func Duration(d int64) time.Duration { return time.Duration(d) * time.Millisecond }

// A Source is a wall clock and a monotonic one.
type Source interface {
	Read() (wall time.Time, monotonic time.Duration)
	// Alarm closes the channel once the monotonic clock reaches at, or sooner
	// if the wall clock may have been stepped.
	Alarm(at time.Duration) (rung <-chan struct{}, cancel func())
}

// Store is store time. It is safe for concurrent use.
type Store struct {
	source Source

	mu sync.Mutex
	// Store time is the monotonic reading plus offset, which only grows.
	offset time.Duration
}

// NewStore returns store time over source, or over the system's clocks if nil.
func NewStore(source Source) *Store {
	if source == nil {
		source = system{start: time.Now()}
	}
	return &Store{source: source}
}

// Now returns the store time.
func (s *Store) Now() int64 {
	now, _ := s.read(0)
	return now.Milliseconds()
}

// Raise moves store time forward to t, if it is earlier.
func (s *Store) Raise(t int64) { s.read(Duration(t)) }

// Alarm closes the channel by store time t. It may ring early, so callers
// read Now and set it again.
func (s *Store) Alarm(t int64) (rung <-chan struct{}, cancel func()) {
	const longest = 24 * time.Hour // keeps the arithmetic in range for Never
	now, monotonic := s.read(0)
	t = min(t, (now + longest).Milliseconds())
	rung, cancel = s.source.Alarm(monotonic + Duration(t) - now)
	if s.Now() >= t { // the wall clock may have been stepped before the alarm was set
		cancel()
		return s.source.Alarm(monotonic)
	}
	return rung, cancel
}

func (s *Store) read(floor time.Duration) (now, monotonic time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wall, monotonic := s.source.Read()
	s.offset = max(s.offset, time.Duration(wall.UnixNano())-monotonic, floor-monotonic)
	return monotonic + s.offset, monotonic
}

type system struct{ start time.Time }

// stepCheck bounds how long a step of the wall clock, or a suspend, goes unnoticed.
const stepCheck = 10 * time.Second

func (s system) Read() (time.Time, time.Duration) {
	now := time.Now()
	return now, now.Sub(s.start)
}

func (s system) Alarm(at time.Duration) (<-chan struct{}, func()) {
	rung := make(chan struct{})
	timer := time.AfterFunc(min(at-time.Since(s.start), stepCheck), func() { close(rung) })
	return rung, func() { timer.Stop() }
}

// Sleep waits for d on the system's clock, and returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// HasFired reports whether a channel that is only ever closed has been.
func HasFired(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
