package overview

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

const (
	maxPoints  = 150
	maxCharted = 50 // streams, and jobs
	minStep    = 1000
	minSpan    = 60_000
	maxSpan    = 86_400_000
	// storingTime is how long a block is given to be stored before its step is charted.
	storingTime = 250
)

// A grid has Points steps of time. The first is (Start, Start+Step].
type grid struct {
	Start, Step int64
	Points      int
}

// newGrid covers the span before now, less the steps that end by since.
func newGrid(now, span, since, blockInterval int64) grid {
	span = min(max(span, minSpan), maxSpan)
	step := clock.Ceil(max(span/maxPoints, minStep), blockInterval) // or steps would differ in their number of blocks
	end := clock.Floor(now-storingTime, step)
	start := min(clock.Floor(max(end-span, since), step), end-step)
	return grid{Start: start, Step: step, Points: int((end - start) / step)}
}

func (g grid) end(point int) int64 { return g.Start + int64(point+1)*g.Step }

// A series has a value for each point of a grid, or nil where there is none.
type series []*float64

// history is worked out on demand from block indexes and the jobs' recent
// batches, so nothing is sampled while nobody looks. Input is in records a
// second by stream, and the rest in milliseconds by job.
type history struct {
	grid
	Input, Processing, Delay, Lag map[string]series
}

func (d *service) history(ctx context.Context, g grid, streams []weir.StreamStats, jobs []job) (h history, err error) {
	h = history{g, map[string]series{}, map[string]series{}, map[string]series{}, map[string]series{}}
	streams = slices.SortedStableFunc(slices.Values(streams), func(a, b weir.StreamStats) int { return b.Newest.Compare(a.Newest) })
	for _, stream := range streams[:min(len(streams), maxCharted)] {
		if h.Input[stream.Name], err = d.inputRate(ctx, g, stream); err != nil {
			return h, err
		}
	}
	for _, j := range jobs[:min(len(jobs), maxCharted)] {
		h.Processing[j.Name] = longest(g, j.recent, func(b backend.BatchReport) time.Duration { return b.Processing })
		h.Delay[j.Name] = longest(g, j.recent, func(b backend.BatchReport) time.Duration { return b.SchedulingDelay })
		if h.Lag[j.Name], err = d.lag(ctx, g, j); err != nil {
			return h, err
		}
	}
	return h, nil
}

// A seeker finds a stream's first block after times that never go back, with
// one look-up at most for each, however many blocks lie between.
type seeker struct {
	backend backend.Backend
	stream  string
	found   backend.BlockRef
}

// after returns a block at the time Never if there is none.
func (s *seeker) after(ctx context.Context, t int64) (_ backend.BlockRef, err error) {
	if s.found.Time <= t {
		s.found, err = backend.FirstBlockAfter(ctx, s.backend, s.stream, t)
		if s.found.Records == 0 {
			s.found.Time = clock.Never
		}
	}
	return s.found, err
}

func (d *service) inputRate(ctx context.Context, g grid, stream weir.StreamStats) (series, error) {
	rates, blocks := make(series, g.Points), seeker{backend: d.Backend, stream: stream.Name}
	var before uint64
	for i := -1; i < g.Points; i++ {
		next, err := blocks.after(ctx, g.end(i))
		if err != nil {
			return nil, err
		}
		if next.Time == clock.Never {
			next.Offset = max(stream.Next, before)
		}
		trimmed := stream.First > 0 && (stream.Oldest.IsZero() || g.end(i-1) < stream.Oldest.UnixMilli())
		if i >= 0 && !trimmed {
			rates[i] = new(float64(next.Offset-before) / clock.Duration(g.Step).Seconds())
		}
		before = next.Offset
	}
	return rates, nil
}

func finished(b backend.BatchReport) int64 {
	return b.Time.Add(b.SchedulingDelay + b.Processing).UnixMilli()
}

// longest goes by when batches finished, so that a job that catches up shows in the present.
func longest(g grid, batches []backend.BatchReport, measure func(backend.BatchReport) time.Duration) series {
	values := make(series, g.Points)
	for _, b := range batches {
		if t := finished(b); t > g.Start && t <= g.end(g.Points-1) {
			i, value := (t-g.Start-1)/g.Step, float64(measure(b).Microseconds())/1000
			if values[i] == nil || *values[i] < value {
				values[i] = &value
			}
		}
	}
	return values
}

// lag is the age of the oldest uncommitted record at the end of each step. It
// comes from the blocks that wait, so it rises while a job reports nothing.
func (d *service) lag(ctx context.Context, g grid, j job) (series, error) {
	var inputs []*seeker
	for _, stream := range j.Streams {
		inputs = append(inputs, &seeker{backend: d.Backend, stream: stream})
	}
	lags := make(series, g.Points)
	for i := range lags {
		t := g.end(i)
		committed, known := j.committedAt(t)
		if !known {
			continue
		}
		var lag int64
		for _, input := range inputs {
			oldest, err := input.after(ctx, committed)
			if err != nil {
				return nil, err
			}
			lag = max(lag, t-oldest.Time)
		}
		lags[i] = new(float64(lag))
	}
	if last := &lags[g.Points-1]; *last == nil { // as when another node runs it
		*last = new(float64(j.Lag.Milliseconds()))
	}
	return lags, nil
}

// committedAt returns the last batch that the job had committed at a time.
func (j job) committedAt(t int64) (batch int64, known bool) {
	done, _ := slices.BinarySearchFunc(j.recent, t+1, func(b backend.BatchReport, t int64) int { return cmp.Compare(finished(b), t) })
	switch {
	case j.Committed.IsZero():
		return 0, true
	case done == len(j.recent):
		return j.Committed.UnixMilli(), j.Committed.UnixMilli() <= t
	case done == 0:
		return 0, false
	}
	return j.recent[done-1].Time.UnixMilli(), true
}
