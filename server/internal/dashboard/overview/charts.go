package overview

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

const (
	maxCharted = 50 // streams, and jobs
	// leastStep is the shortest part of a step that gives a rate.
	leastStep = 1000
)

// ranges are the spans that the page offers, with steps that the store's history can fill.
var ranges = []struct{ span, step int64 }{
	{60_000, 1000}, {300_000, 2000}, {900_000, 5000}, {3_600_000, 20_000}, {86_400_000, 600_000},
}

// A grid has Points steps of time. The first is (Start, Start+Step], and the last holds the present.
type grid struct {
	Start, Step int64
	Points      int
}

// newGrid covers the least range that holds span, or else the longest, less the steps that end by since.
func newGrid(now, span, since, blockInterval int64) grid {
	i := 0
	for i < len(ranges)-1 && ranges[i].span < span {
		i++
	}
	step := clock.Ceil(ranges[i].step, blockInterval) // or steps would differ in their number of blocks
	end := clock.Ceil(now, step)
	start := min(clock.Floor(max(now-ranges[i].span, since), step), end-step)
	return grid{Start: start, Step: step, Points: int((end - start) / step)}
}

func (g grid) end(point int) int64 { return g.Start + int64(point+1)*g.Step }

// A series has a value for each point of a grid, or nil where there is none.
type series []*float32

// charts has Input in records a second by stream, from the index of blocks, and the rest in
// milliseconds by job, from the node's history.
type charts struct {
	grid
	Input, Processing, Delay, Lag map[string]series
}

func (d *service) charts(ctx context.Context, g grid, streams []stream, now int64) (*charts, error) {
	c := &charts{g, map[string]series{}, map[string]series{}, map[string]series{}, map[string]series{}}
	past, err := d.Backend.History(ctx, backend.HistoryQuery{Start: g.Start, Step: g.Step, Points: g.Points, Charted: maxCharted})
	if err != nil {
		return nil, err
	}
	for _, j := range past.Jobs {
		addSeries(c.Processing, j.Job, j.Processing)
		addSeries(c.Delay, j.Job, j.Delay)
		addSeries(c.Lag, j.Job, j.Lag)
	}
	busiest := slices.SortedStableFunc(slices.Values(streams), func(a, b stream) int {
		return cmp.Or(cmp.Compare(b.Rate, a.Rate), b.Newest.Compare(a.Newest))
	})
	for _, s := range busiest[:min(len(busiest), maxCharted)] {
		if c.Input[s.Name], err = d.inputRates(ctx, g, s, d.storedThrough(now)); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func addSeries(to map[string]series, name string, values []float32) {
	if values == nil {
		return
	}
	to[name] = make(series, len(values))
	for i := range values {
		if values[i] != backend.NoValue {
			to[name][i] = &values[i]
		}
	}
}

// inputRates measures the step under way as far as it has got, and one that is partly trimmed by what remains.
func (d *service) inputRates(ctx context.Context, g grid, s stream, through int64) (series, error) {
	rates, counts := make(series, g.Points), d.newCounter(s.StreamStats)
	for i := range rates {
		start, end := max(g.end(i-1), s.trimmed), min(g.end(i), through)
		if end-start < leastStep {
			continue
		}
		rate, err := counts.rate(ctx, start, end)
		if err != nil {
			return nil, err
		}
		rates[i] = new(float32(rate))
	}
	return rates, nil
}
