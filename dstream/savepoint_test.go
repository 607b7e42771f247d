package dstream_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/weirtest"
)

// everyKindOfState has an output for each kind, and counts the records that it reads.
func everyKindOfState(options dstream.Options, outs map[string]*jsonRows, read *atomic.Int64) *dstream.Job {
	return dstream.NewJob("job", options, func(g *dstream.Graph) {
		rows := dstream.Filter(keysAndSeconds(g), func(secondRow) bool { read.Add(1); return true })
		timed := timedSeconds(rows, 1, 4)
		sums := dstream.RunningReduceByKey(rows, "sums", plus).Rows
		sessions, _ := dstream.AggregateByEventWindow(timed, dstream.EventWindow{Name: "sessions", Gap: seconds(2)}, plus, plus)
		own, _ := countWindows(rows, dstream.EventWindow{Length: seconds(9), Slide: seconds(1), Idle: seconds(3)})
		pairs, _ := dstream.LeftOuterIntervalJoin(timed, timed, dstream.Interval{Name: "pairs", From: seconds(1), To: seconds(4)})
		dstream.Save(sums, "sums", outs["sums"])
		dstream.Save(dstream.ReduceByKeyAndWindow(sums, dstream.Window{Name: "named", Length: seconds(4)}, plus), "named", outs["named"])
		dstream.Save(dstream.RunningReduceByKey(dstream.ReduceByKeyAndWindow(rows, dstream.Window{Length: seconds(3)}, plus), "unnamed", plus).Rows, "unnamed", outs["unnamed"])
		dstream.Save(sessions, "sessions", outs["sessions"])
		dstream.Save(own, "own", outs["own"])
		dstream.Save(pairs, "pairs", outs["pairs"])
	})
}

func kindsOfState() map[string]*jsonRows {
	return map[string]*jsonRows{"sums": {}, "named": {}, "unnamed": {}, "sessions": {}, "own": {}, "pairs": {}}
}

func TestReplayFromASavepointGivesWhatWasWritten(t *testing.T) {
	checkFewer(t, func(rt *rapid.T) {
		const batches, every = 30, 5
		tb, outs, read := propertyTB{t, rt}, kindsOfState(), new(atomic.Int64)
		job := func() *dstream.Job {
			return everyKindOfState(dstream.Options{SavepointEvery: seconds(every), Memory: rapid.SampledFrom([]int64{0, 1, 4 << 10}).Draw(rt, "memory")}, outs, read)
		}
		h, stored := weirtest.New(tb), make([]int, batches+1)
		h.Start(job())
		for batch := 1; batch <= batches; batch++ {
			var words []string
			for range rapid.SampledFrom([]int{0, 0, 1, 4}).Draw(rt, "records") + max(2-batch, 0) {
				words = append(words, fmt.Sprint(rapid.SampledFrom([]string{"a", "b", "c"}).Draw(rt, "key"), batch+rapid.IntRange(-1, 2).Draw(rt, "skew")))
			}
			stored[batch] = stored[batch-1] + len(words)
			if playBatches(h, strings.Join(words, " ")); rapid.IntRange(0, 9).Draw(rt, "cut") == 9 {
				h.Restart()
			}
		}
		from, output := rapid.IntRange(2*every, batches).Draw(rt, "from"), rapid.SampledFrom(sortedKeys(outs)).Draw(rt, "output")
		start := from/every*every - 2 // the unnamed window looks back
		points, err := backend.Of(h.Store()).Savepoints(t.Context(), "job")
		wantNoError(tb, err)
		for _, s := range points {
			if second := secondOf(time.UnixMilli(s.Job.Committed)); second <= from {
				start = second - 2
			}
		}
		_, err = h.Store().Trim(t.Context(), "in", atSecond(start))
		wantNoError(tb, err)
		read.Store(0)
		got := replayText(tb, h, job(), dstream.ReplayOptions{Committed: true, From: atSecond(from), Output: output})
		wantEqual(tb, "replay", got, textBetween(outs[output], atSecond(from), h.Now()))
		if most := stored[batches] - stored[from/every*every-2]; read.Load() > int64(most) {
			rt.Fatalf("read %d records, of which %d follow the savepoint", read.Load(), most)
		}
	})
}

func TestReplayOfTrimmedHistorySaysWhereItCanStart(t *testing.T) {
	var totals jsonRows
	job := func(step int64) *dstream.Job {
		return dstream.NewJob("job", dstream.Options{SavepointEvery: seconds(2)}, func(g *dstream.Graph) {
			steps := dstream.MapValues(withOnes(g.Lines("in")), func(int64) int64 { return step })
			dstream.Save(dstream.RunningReduceByKey(steps, "totals", plus).Rows, "totals", &totals)
		})
	}
	h := weirtest.New(t)
	h.Start(job(1))
	playBatches(h, "a", "a", "a", "a", "a")
	last := func(options dstream.ReplayOptions) string {
		options.From = atSecond(4)
		return terse(replayText(t, h, job(10), options))
	}
	wantEqual(t, "changed code", last(dstream.ReplayOptions{}), "{05,key:a,value:14} ")
	wantEqual(t, "changed code, rebuilt", last(dstream.ReplayOptions{Rebuild: true}), "{05,key:a,value:50} ")

	trimThrough(t, h, atSecond(3))
	wantEqual(t, "all that can be replayed", replayText(t, h, job(1), dstream.ReplayOptions{Committed: true}), textBetween(&totals, atSecond(4), h.Now()))
	summary, err := dstream.Diff[wordCount](t.Context(), h.Store(), job(1), job(10), dstream.DiffOptions{}, nil)
	wantNoError(t, err)
	wantEqual(t, "rows of a diff", fmt.Sprint(summary.Same, summary.OnlyOld, summary.OnlyNew), "0 1 1")
	err = job(1).Replay(t.Context(), h.Store(), &strings.Builder{}, dstream.ReplayOptions{Committed: true, From: atSecond(3)})
	wantError(t, err, weir.ErrGap, "earliest savepoint", "00:00:04Z")
}

func TestQuietJobTakesOneSavepointAfterItsLastBatch(t *testing.T) {
	h := weirtest.New(t)
	h.Start(lineJob(dstream.Options{SavepointEvery: time.Minute}, func(in textStream) {
		dstream.Save(dstream.RunningCountByValue(in, "totals").Rows, "totals", &jsonRows{})
	}))
	for range 2 {
		playBatches(h, "a")
		h.Advance(time.Hour)
		h.Restart()
	}
	playBatches(h, "a")
	_, err := checkpoint.Save(t.Context(), h.Store(), "job", "named") // is no substitute
	wantNoError(t, err)
	h.Restart()
	h.Advance(time.Hour)
	points, err := backend.Of(h.Store()).Savepoints(t.Context(), "job")
	wantNoError(t, err)
	var batches []int
	for _, s := range points {
		batches = append(batches, secondOf(time.UnixMilli(s.Job.Committed)))
	}
	wantEqual(t, "savepoints", batches, []int{60, 3660, 7203, 7260})
}

func TestAddedInputIsNotWrittenAgainAfterARewind(t *testing.T) {
	var totals jsonRows
	job := func(name string, streams ...string) *dstream.Job {
		return dstream.NewJob(name, dstream.Options{NewInputsFromStart: true}, func(g *dstream.Graph) {
			all := g.Lines("in")
			for _, stream := range streams {
				all = dstream.Union(all, g.Lines(stream))
			}
			dstream.Save(dstream.RunningCountByValue(all, "totals").Rows, "totals", &totals)
		})
	}
	h := weirtest.New(t)
	h.Append("old", "x")
	h.Start(job("job"))
	playBatches(h, "a")
	h.Stop()
	before, err := checkpoint.Save(t.Context(), h.Store(), "job", "before")
	wantNoError(t, err)
	for range 2 {
		h.Start(job("job", "old"))
		playBatches(h, "a")
		h.Stop()
		wantNoError(t, checkpoint.Rewind(t.Context(), h.Store(), before, checkpoint.RewindOptions{}))
	}
	wantEqual(t, "rows", terse(textBetween(&totals, atSecond(1), h.Now())), "{02,key:a,value:2} {02,key:x,value:1} {03,key:a,value:3} ")

	wantNoError(t, checkpoint.Fork(t.Context(), h.Store(), before, "fork", checkpoint.ForkOptions{}))
	wantEqual(t, "what a fork has written", replayText(t, h, job("fork"), dstream.ReplayOptions{Committed: true}), "")
}
