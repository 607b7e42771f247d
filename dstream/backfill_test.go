package dstream_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

// drain lets time pass until a drain has ended.
func drain(t testing.TB, h *weirtest.Harness, job *dstream.Job, options dstream.DrainOptions) {
	t.Helper()
	ended := make(chan error)
	go func() { ended <- job.Drain(t.Context(), h.Store(), options) }()
	for {
		select {
		case err := <-ended:
			wantNoError(t, err)
			return
		case <-time.After(time.Millisecond):
			h.Advance(time.Second)
		}
	}
}

// history is everything that waits for event time, as text. Its seconds count from a year ago.
func history(out *weirtest.Collector[string]) *dstream.Job {
	yearAgo := int64(-365 * 86_400)
	return plainJob(func(g *dstream.Graph) {
		rows := dstream.MapValues(keysAndSeconds(g), func(second int64) int64 { return second + yearAgo })
		timed := timedSeconds(rows, 2, 0)
		count := func(n, _ int64) int64 { return n + 1 }
		own, lateOwn := countWindows(rows, dstream.EventWindow{Length: seconds(6), Slide: seconds(3), Lateness: seconds(2), ConfirmJumps: true})
		sessions, lateSessions := dstream.AggregateByEventWindow(timed, dstream.EventWindow{Name: "sessions", Gap: seconds(2)}, count, plus)
		groups, lateGroups := dstream.WindowJoin(timed, timed, dstream.EventWindow{Name: "groups", Length: seconds(4), Slide: seconds(1)})
		pairs, latePairs := dstream.LeftOuterIntervalJoin(timed, timed, dstream.Interval{Name: "pairs", From: seconds(1), To: seconds(4)})
		timers := dstream.Process(dstream.MapValues(pairs, func(dstream.Joined[int64, dstream.Optional[int64]]) int64 { return 0 }), dstream.ProcessSpec[string, int64, secondRow]{
			Name: "timers", InTimeOrder: true,
			OnRow: func(c *dstream.Call, _ string, _ int64, _ func(secondRow)) error {
				c.SetTimer(c.Time().Add(seconds(3)))
				return nil
			},
			OnTimer: func(_ *dstream.Call, key string, emit func(secondRow)) error {
				emit(secondRow{Key: key})
				return nil
			},
		})
		chained, lateChained := dstream.AggregateByEventWindow(timers, dstream.EventWindow{Name: "chained", Length: seconds(5)}, count, plus)
		saved(dstream.Union(labelled("own", own), labelled("sessions", sessions), labelled("groups", groups), labelled("pairs", pairs), labelled("chained", chained),
			labelled("late", lateOwn), labelled("late", lateSessions), labelled("late", lateGroups.Left), labelled("late", latePairs.Left), labelled("late", lateChained)), "out", out)
	})
}

func labelled[T any](name string, rows dstream.DStream[T]) textStream {
	return dstream.Cache(dstream.Map(rows, func(row T) string { return fmt.Sprint(name, " ", row) }))
}

// A backfill in any order, cut short or not and with or without a live run after it, gives
// each row that the same events give if they come live and in order.
func TestBackfillGivesWhatALiveRunWould(t *testing.T) {
	checkFewer(t, func(rt *rapid.T) {
		tb := propertyTB{t, rt}
		var words []string
		for second := range 40 {
			for _, key := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b"}), max(1-second, 0), 2, rapid.ID).Draw(rt, "keys") {
				words = append(words, fmt.Sprint(key, second+second/20*100_000))
			}
		}
		const flush = "z100100"
		goLive := func(h *weirtest.Harness, out *weirtest.Collector[string], words []string) {
			h.Start(history(out))
			playBatches(h, strings.Join(words, " "), flush)
			h.Advance(time.Minute)
			h.Stop()
		}
		var want, got weirtest.Collector[string]
		goLive(weirtest.New(tb), &want, words)

		h, old := weirtest.New(tb), len(words)
		options := dstream.DrainOptions{CloseWindows: rapid.Bool().Draw(rt, "close"), Backfill: true}
		if !options.CloseWindows {
			old = rapid.IntRange(1, len(words)).Draw(rt, "old")
		}
		for batch := range slices.Chunk(rapid.Permutation(words[:old]).Draw(rt, "order"), 7) {
			if playBatches(h, strings.Join(batch, " ")); rapid.IntRange(0, 3).Draw(rt, "cut short") == 3 {
				cutShort(tb, h, history(&got), options)
			}
		}
		drain(tb, h, history(&got), options)
		if h.Restart(); !options.CloseWindows {
			goLive(h, &got, words[old:])
		}
		wantSameRows(tb, "rows", got.Rows(), want.Rows())
		replayed := replayText(tb, h, history(nil), dstream.ReplayOptions{Committed: true})
		var written strings.Builder
		for _, b := range got.Batches() {
			for _, row := range b.Rows {
				fmt.Fprintf(&written, "{\"time\":%q,\"value\":%q}\n", b.Time.Format(time.RFC3339), row)
			}
		}
		wantEqual(tb, "replay", replayed, written.String())
	})
}

// cutShort stops a drain that has committed all that is stored, and is waiting for more.
func cutShort(t testing.TB, h *weirtest.Harness, job *dstream.Job, options dstream.DrainOptions) {
	ctx, cancel := context.WithCancel(t.Context())
	options.After = make(chan struct{})
	ended := make(chan error)
	go func() { ended <- job.Drain(ctx, h.Store(), options) }()
	for jobRecord(t, h).Committed < h.Now().UnixMilli() {
		runtime.Gosched()
	}
	cancel()
	wantError(t, <-ended, context.Canceled)
}

func TestClosingLeavesAFutureDateOpenAndLaterWindowsFree(t *testing.T) {
	var counts weirtest.Collector[int64]
	var late weirtest.Collector[secondRow]
	job := plainJob(func(g *dstream.Graph) {
		sums, tooLate := dstream.AggregateByEventWindow(timedSeconds(keysAndSeconds(g), 0, 0), dstream.EventWindow{Name: "w", Length: seconds(10)}, plus, plus)
		saved(dstream.Map(sums, func(r dstream.WindowResult[string, int64]) int64 { return r.Value }), "sums", &counts)
		saved(tooLate, "late", &late)
	})
	h := weirtest.New(t)
	for _, words := range []string{"a11 a999999999 a1", "a12 a21"} {
		playBatches(h, words)
		drain(t, h, job, dstream.DrainOptions{CloseWindows: true})
	}
	wantEqual(t, "sums", counts.Rows(), []int64{1, 11, 21})
	wantEqual(t, "late", late.Rows(), []secondRow{{Key: "a", Value: 12}})
}

func TestLiveRunEndsABackfillThatWasCutShort(t *testing.T) {
	var out weirtest.Collector[string]
	h := weirtest.New(t)
	playBatches(h, "a30")
	cutShort(t, h, history(&out), dstream.DrainOptions{Backfill: true})
	playBatches(h, "a60", "a1")
	h.Start(history(&out))
	playBatches(h, "", "a2")
	rows := strings.Join(out.Rows(), "\n")
	wantEqual(t, "sessions, and late rows of all five kinds but the last", [2]int{strings.Count(rows, "sessions"), strings.Count(rows, "late")}, [2]int{2, 4})
}

func TestRecomputedBatchesCloseTheSameWindows(t *testing.T) {
	var out weirtest.Collector[int64]
	job := plainJob(func(g *dstream.Graph) {
		counts, _ := countWindows(keysAndSeconds(g), dstream.EventWindow{Length: seconds(10), Patient: true})
		saved(dstream.Map(counts, func(r dstream.WindowResult[string, int64]) int64 { return int64(secondOf(r.End)) }), "ends", &out)
	})
	h := weirtest.New(t)
	h.Start(job)
	playBatches(h, "a1", "a11")
	h.Stop()
	playBatches(h, "a21")
	drain(t, h, job, dstream.DrainOptions{CloseWindows: true})
	wantNoError(t, dstream.ResetJob(t.Context(), h.Store(), "job"))
	drain(t, h, job, dstream.DrainOptions{})
	h.Start(job)
	playBatches(h, "a31 a41")
	wantEqual(t, "windows", out.Rows(), []int64{10, 20, 30, 40})
	wantEqual(t, "replayed rows", strings.Count(replayText(t, h, job, dstream.ReplayOptions{Committed: true, To: atSecond(2)}), "\n"), 1)
}
