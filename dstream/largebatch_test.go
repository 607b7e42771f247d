package dstream_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

// A pass ends after 16 blocks or 64K rows, or 16K entries that are due.
const (
	largeBlocks, largeKeys = 18, 9001
	largeBatch             = 4 * time.Second
)

type numberRow = dstream.Pair[int, int]

// largeTime is the event time of row n: an even millisecond below 3000, in no order.
func largeTime(n int) int { return n * 7919 % 1500 * 2 }

// storeLarge stores the numbers below rows in one batch, and lets two more pass.
func storeLarge(t *testing.T, rows int) *weirtest.Harness {
	h, lines := weirtest.New(t), make([]string, rows)
	for n := range lines {
		lines[n] = strconv.Itoa(n)
	}
	for block := range slices.Chunk(lines, rows/largeBlocks+1) {
		h.Append("in", block...)
		h.Advance(blockInterval)
	}
	h.Advance(3 * largeBatch)
	return h
}

// largeRows has a watermark that passes no row in the first batch, and all in the second.
func largeRows(g *dstream.Graph) dstream.DStream[numberRow] {
	return dstream.KeyBy(dstream.WithEventTime(dstream.TryMap(g.Lines("in"), strconv.Atoi), dstream.EventTime[int]{
		Name: "time", Time: func(n int) time.Time { return atMilli(largeTime(n)) }, Lateness: seconds(3), Idle: largeBatch,
	}), func(n int) int { return n % largeKeys })
}

// runLarge returns the rows of a run, which another with little memory and one worker must repeat exactly.
func runLarge[T comparable](t *testing.T, rows int, build func(dstream.DStream[numberRow]) dstream.DStream[T]) []T {
	var ample, tight weirtest.Collector[T]
	h := storeLarge(t, rows)
	h.Start(
		dstream.NewJob("ample", dstream.Options{Batch: largeBatch, Workers: 8}, func(g *dstream.Graph) { saved(build(largeRows(g)), "out", &ample) }),
		dstream.NewJob("tight", dstream.Options{Batch: largeBatch, Workers: 1, Memory: 64 << 10}, func(g *dstream.Graph) { saved(build(largeRows(g)), "out", &tight) }),
	)
	if !slices.EqualFunc(ample.Batches(), tight.Batches(), func(a, b weirtest.Batch[T]) bool { return a.Time.Equal(b.Time) && slices.Equal(a.Rows, b.Rows) }) {
		t.Fatalf("the rows depend on workers or memory: %d and %d", len(ample.Rows()), len(tight.Rows()))
	}
	return ample.Rows()
}

func valuesByKey(rows []numberRow) (values [largeKeys][]int) {
	for _, r := range rows {
		values[r.Key] = append(values[r.Key], r.Value)
	}
	return values
}

func TestProcessKeepsEachKeysOrderAcrossPasses(t *testing.T) {
	const rows, again = 76_000, 501
	list := dstream.ListState[int]{Name: "list"}
	got := valuesByKey(runLarge(t, rows, func(in dstream.DStream[numberRow]) dstream.DStream[numberRow] {
		return dstream.Process(in, dstream.ProcessSpec[int, int, numberRow]{
			Name: "p", State: []dstream.ProcessState{list},
			OnRow: func(c *dstream.Call, _, n int, _ func(numberRow)) error {
				if list.Append(c, n); n < 2*largeKeys {
					c.SetTimer(c.Time())
				}
				return nil
			},
			OnTimer: func(c *dstream.Call, key int, emit func(numberRow)) error {
				for n := range list.All(c) {
					emit(numberRow{Key: key, Value: n})
				}
				if list.Clear(c); milliOf(c.Time())%2 == 0 {
					c.SetTimer(c.Time().Add(millis(again)))
				}
				emit(numberRow{Key: key, Value: milliOf(c.Time())})
				return nil
			},
		})
	}))
	for key := range largeKeys {
		var want []int
		for n := key; n < rows; n += largeKeys {
			want = append(want, n)
		}
		a, b := largeTime(want[0]), largeTime(want[1])
		wantEqual(t, fmt.Sprint("rows and timers of key ", key), got[key], append(want, slices.Sorted(slices.Values([]int{a, b, a + again, b + again}))...))
	}
}

func TestIntervalJoinMatchesOnceAcrossPasses(t *testing.T) {
	const rows, from, to = 20_000, 100, 2200
	got := valuesByKey(runLarge(t, rows, func(in dstream.DStream[numberRow]) dstream.DStream[numberRow] {
		out, _ := dstream.LeftOuterIntervalJoin(in, in, dstream.Interval{Name: "j", From: millis(from), To: millis(to)})
		return dstream.MapValues(out, func(j dstream.Joined[int, dstream.Optional[int]]) int {
			if !j.Right.Present {
				return -j.Left
			}
			return j.Left*rows + j.Right.Value
		})
	}))
	for key := range largeKeys {
		var want []int
		for l := key; l < rows; l += largeKeys {
			before := len(want)
			for r := key; r < rows; r += largeKeys {
				if after := largeTime(r) - largeTime(l); from <= after && after <= to {
					want = append(want, l*rows+r)
				}
			}
			if len(want) == before {
				want = append(want, -l)
			}
		}
		wantEqual(t, fmt.Sprint("matches of key ", key), slices.Sorted(slices.Values(got[key])), slices.Sorted(slices.Values(want)))
	}
}

// Process gives rows while its input still comes, but a Union keeps the order of its arguments.
func TestUnionOfAProcessAndItsInput(t *testing.T) {
	const rows = 180
	for _, sign := range []int{1, -1} {
		got := runLarge(t, rows, func(in dstream.DStream[numberRow]) dstream.DStream[bool] {
			first, second := in, dstream.Process(in, dstream.ProcessSpec[int, int, numberRow]{Name: "p", OnRow: func(_ *dstream.Call, key, n int, emit func(numberRow)) error {
				emit(numberRow{Key: key, Value: -n - 1})
				return nil
			}})
			if sign < 0 {
				first, second = second, first
			}
			unique, _ := dstream.Deduplicate(dstream.Union(first, second), "first", time.Millisecond)
			return dstream.Map(unique, func(r numberRow) bool { return r.Value >= 0 })
		})
		wantEqual(t, "whether each first row is of the input", got, slices.Repeat([]bool{sign > 0}, rows))
	}
}

func TestManyKeysSumAlikeInLittleMemory(t *testing.T) {
	const rows = 3 * largeKeys
	type sum = dstream.Pair[int, float64]
	add := func(total float64, n int) float64 { return total + newTrace(n).Sum }
	windows := runLarge(t, rows, func(in dstream.DStream[numberRow]) dstream.DStream[dstream.WindowResult[int, float64]] {
		few := dstream.KeyBy(dstream.Map(in, func(r numberRow) int { return r.Value }), func(n int) int { return n % 1009 })
		out, _ := dstream.AggregateByEventWindow(few, dstream.EventWindow{Name: "w", Length: seconds(3), Slide: millis(300)}, add, func(a, b float64) float64 { return a + b })
		return out
	})
	distinct := map[[2]int]bool{}
	for n := range rows {
		for back := range 10 {
			distinct[[2]int{n % 1009, largeTime(n)/300 - back}] = true
		}
	}
	wantEqual(t, "windows", len(windows), len(distinct))

	var got, want [largeKeys]float64
	for n := range rows {
		want[n%largeKeys] = add(want[n%largeKeys], n)
	}
	for _, r := range runLarge(t, rows, func(in dstream.DStream[numberRow]) dstream.DStream[sum] {
		return dstream.MapWithState(in, dstream.StateSpec{Name: "sums"}, func(key, n int, s *dstream.State[float64], emit func(sum)) error {
			total, _ := s.Get()
			s.Set(add(total, n))
			emit(sum{Key: key, Value: add(total, n)})
			return nil
		}).Rows
	}) {
		got[r.Key] = r.Value
	}
	wantEqual(t, "running sums", got, want)
}

func TestCancellingAReplayEndsAHugeStep(t *testing.T) {
	const cancelAt = 1000
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var calls atomic.Int64
	h, spec := weirtest.New(t), ticking(false)
	tick := spec.OnTimer
	spec.OnTimer = func(c *dstream.Call, key string, emit func(string)) error {
		if calls.Add(1) == cancelAt {
			cancel()
		}
		return tick(c, key, emit)
	}
	playBatches(h, "b1 b1 a-2000000")
	job := plainJob(func(g *dstream.Graph) {
		dstream.Save(dstream.Process(timedSeconds(keysAndSeconds(g), 0, 0), spec), "out", nil)
	})
	wantError(t, job.Replay(ctx, h.Store(), io.Discard, dstream.ReplayOptions{}), context.Canceled)
	if calls.Load() > 100*cancelAt {
		t.Errorf("%d timers fired", calls.Load())
	}
}
