package control

import (
	"context"
	"time"

	"github.com/weir/weir/internal/base/format"
)

// A client with receivers sends a pulse every pulseInterval, since the session of a process that
// is suspended or cut off stays open. Its receivers are unresponsive after missedPulses in a row.
const pulseInterval, missedPulses = 2 * time.Second, 5

// sendPulses returns once l or the client has ended.
func (c *client) sendPulses(l *link) {
	ticks := time.NewTicker(pulseInterval)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
		case <-l.ended:
			return
		case <-c.life.Done():
			return
		}
		if c.hasSources() {
			ctx, cancel := context.WithTimeout(c.life, missedPulses*pulseInterval)
			_, _ = pulseMethod.call(ctx, l, nothing{}) // the next may get through
			cancel()
		}
	}
}

func (c *client) hasSources() bool {
	if c.lock(c.life) != nil {
		return false
	}
	defer c.unlock()
	return len(c.sources) > 0
}

// awaitEnd returns once ctx has ended. It counts ticks and not time, so that a holder that was
// itself suspended blames nobody. A client of the first release sends no pulses.
func (s *session) awaitEnd(ctx context.Context, reads format.Version, ticks <-chan time.Time) {
	for {
		select {
		case <-ticks:
			if reads >= format.V2 {
				s.changeSilence(ctx, func(ticks int) int { return ticks + 1 })
			}
		case <-ctx.Done():
			return
		}
	}
}

func (s *session) pulse(ctx context.Context, _ nothing) error {
	s.changeSilence(ctx, func(int) int { return 0 })
	return nil
}

func (s *session) changeSilence(ctx context.Context, change func(ticks int) int) {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	was := s.isSilent()
	if s.silence = change(s.silence); s.isSilent() == was {
		return
	}
	for key := range s.reports {
		_ = s.publish(ctx, key) // never fails
	}
}

// isSilent is false for the host, which is nil.
func (s *session) isSilent() bool { return s != nil && s.silence > missedPulses }
