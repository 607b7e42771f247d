package cli

import (
	"context"
	"time"
)

// watchInfo reports until ctx ends. It lets go of the store in between, so that
// it never keeps a program from opening it.
func (a *app) watchInfo(ctx context.Context, c *console, every time.Duration, asJSON bool) error {
	const shortest = 100 * time.Millisecond
	if every < shortest {
		return usageError("--every is %v, but must be at least %v", every, shortest)
	}
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	var rates rateMeter
	for first := true; ; first = false {
		r, err := a.readReport(ctx, c, false)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && first:
			return err
		case err != nil: // a node may be restarting
			c.warn("%v", err)
		default:
			rates.measure(r.Streams, time.Now())
			if err := showFrame(c, r, asJSON); err != nil {
				return err
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

func showFrame(c *console, r report, asJSON bool) error {
	const clearScreen = "\x1b[H\x1b[2J"
	frame := time.Now().UTC().Format(time.RFC3339) + "  " + r.String() + "\n"
	if c.terminal {
		frame = clearScreen + frame
	}
	return writeReport(c, asJSON, frame, r)
}

// A rateMeter remembers how many records each stream has ever had.
type rateMeter struct {
	at     time.Time
	totals map[string]uint64
}

// measure sets the streams' rates since the last call, if there was one.
func (m *rateMeter) measure(streams []streamReport, now time.Time) {
	totals := map[string]uint64{}
	for i, s := range streams {
		total := s.Trimmed + s.Records
		totals[s.Name] = total
		if m.totals != nil {
			streams[i].Rate = new(float64(total-min(m.totals[s.Name], total)) / now.Sub(m.at).Seconds())
		}
	}
	m.at, m.totals = now, totals
}
