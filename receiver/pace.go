package receiver

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir/weir"
)

const (
	// paceStep is the time that one append covers under a rate limit: short, so
	// that every block interval gets its share.
	paceStep = 10 * time.Millisecond
	// paceSlack is how far a receiver that woke late may catch up.
	paceSlack = 50 * time.Millisecond
)

// A pacer spreads the records of all receivers of a supervisor over time.
type pacer struct {
	limiter *rate.Limiter // nil without a limit
	quota   int
	lifted  <-chan struct{}
}

// newPacer returns a limit that holds until lifted is closed.
func newPacer(perSecond float64, lifted <-chan struct{}) pacer {
	if perSecond == 0 {
		return pacer{quota: weir.MaxAppendRecords}
	}
	recordsIn := func(d time.Duration) int { return int(min(max(perSecond*d.Seconds(), 1), weir.MaxAppendRecords)) }
	return pacer{limiter: rate.NewLimiter(rate.Limit(perSecond), recordsIn(paceSlack)), quota: recordsIn(paceStep), lifted: lifted}
}

func (p pacer) wait(ctx context.Context, records int) error {
	for p.limiter != nil && records > 0 {
		step := min(records, p.limiter.Burst())
		records -= step
		// Limiter.WaitN would fail early when ctx has a deadline.
		delay := p.limiter.ReserveN(time.Now(), step).Delay()
		if delay == 0 {
			continue
		}
		select {
		case <-time.After(delay):
		case <-p.lifted:
			return ctx.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return ctx.Err()
}
