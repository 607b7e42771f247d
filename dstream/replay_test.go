package dstream_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

// terse shortens the times in saved rows to seconds, and drops the quotes.
var terse = strings.NewReplacer("2026-01-01T00:00:", "", `"time":`, "", `Z"`, "", `"`, "", "\n", " ").Replace

func TestOpenWindowsArePartialAndStayOpen(t *testing.T) {
	var out jsonRows
	job := plainJob(func(g *dstream.Graph) {
		dstream.Save(dstream.CountByValueAndWindow(g.Lines("in"), dstream.Window{Length: seconds(4), Slide: seconds(2), Name: "w"}), "out", &out)
	})
	h := weirtest.New(t)
	playBatches(h, "a", "a", "b")
	const (
		closed = "{02,key:a,value:2} "
		open   = "{04,key:a,value:2,partial:true} {04,key:b,value:1,partial:true} {06,key:b,value:1,partial:true} "
	)
	wantEqual(t, "replay", terse(replayText(t, h, job, dstream.ReplayOptions{})), closed+open)
	for range 2 {
		var partial strings.Builder
		wantNoError(t, job.Drain(t.Context(), h.Store(), dstream.DrainOptions{Partial: &partial}))
		wantEqual(t, "preview", terse(partial.String()), open)
		wantEqual(t, "sink", terse(textBetween(&out, origin, atSecond(59))), closed)
	}
	playBatches(h, "b", "", "")
	wantNoError(t, job.Drain(t.Context(), h.Store(), dstream.DrainOptions{}))
	wantEqual(t, "sink", terse(textBetween(&out, origin, h.Now())), closed+"{04,key:a,value:2} {04,key:b,value:2} {06,key:b,value:2} ")
}

func TestPreviewLeavesEventWindowsOpen(t *testing.T) {
	var out weirtest.Collector[dstream.WindowResult[string, trace]]
	job := plainJob(func(g *dstream.Graph) {
		results, _ := dstream.ReduceByEventWindow(dstream.TryMap(g.Lines("in"), parseTracedEvent), dstream.EventWindow{Name: "w", Length: seconds(10)}, joinTraces)
		saved(results, "out", &out)
	})
	h := weirtest.New(t)
	playBatches(h, "1,a,1")
	var partial strings.Builder
	wantNoError(t, job.Drain(t.Context(), h.Store(), dstream.DrainOptions{Partial: &partial}))
	wantEqual(t, "partial rows", strings.Count(partial.String(), `"partial":true`), 1)
	wantEqual(t, "replay", replayText(t, h, job, dstream.ReplayOptions{}), partial.String())
	playBatches(h, "2,a,2", "10,a,3")
	wantNoError(t, job.Drain(t.Context(), h.Store(), dstream.DrainOptions{}))
	wantEqual(t, "windows", len(out.Rows()), 1)
	wantEqual(t, "events", out.Rows()[0].Value.IDs, "1;2;")
}

func TestReplayMarksTheOpenBatchPartial(t *testing.T) {
	h := weirtest.New(t)
	playBatches(h, "a")
	h.Append("in", "b")
	job := plainJob(func(g *dstream.Graph) { dstream.Save(g.Lines("in"), "out", nil) })
	wantEqual(t, "replay", terse(replayText(t, h, job, dstream.ReplayOptions{})), "{01,value:a} {02,value:b,partial:true} ")
}

type sinkFunc[T any] func(context.Context, dstream.Output) (dstream.Tx[T], error)

func (f sinkFunc[T]) Begin(ctx context.Context, out dstream.Output) (dstream.Tx[T], error) {
	return f(ctx, out)
}

func TestReplayChangesNothing(t *testing.T) {
	h := weirtest.New(t)
	var live jsonRows
	h.Start(plainJob(func(g *dstream.Graph) {
		dstream.Save(dstream.RunningCountByValue(g.Lines("in"), "counts").Rows, "out", &live)
	}))
	playBatches(h, "a", "a bad", "a")
	before := jobRecord(t, h)

	changed := dstream.NewJob("job", dstream.Options{DeadLetters: "dead"}, func(g *dstream.Graph) {
		words := dstream.TryMap(g.Lines("in"), rejectBad)
		counts := dstream.RunningCountByValue(dstream.Union(words, words), "counts").Rows
		dstream.Save(counts, "out", sinkFunc[[]byte](func(context.Context, dstream.Output) (dstream.Tx[[]byte], error) { panic("a sink was called") }))
		dstream.Save(counts, "chained", dstream.StreamSink("next"))
		dstream.ForeachRDD(counts, func(context.Context, dstream.Batch, dstream.RDD[wordCount]) error { panic("ForeachRDD was called") })
	})
	options := dstream.ReplayOptions{From: atSecond(2)}
	wantEqual(t, "warm", terse(replayText(t, h, changed, options)), "{03,key:a,value:6} {03,key:a,value:6} ")
	options.Cold, options.Output = true, "out"
	wantEqual(t, "cold", terse(replayText(t, h, changed, options)), "{03,key:a,value:2} ")

	wantEqual(t, "record", jobRecord(t, h), before)
	wantEqual(t, "streams", append(h.Records("dead"), h.Records("next")...), nil)
	playBatches(h, "a")
	wantEqual(t, "live", terse(textBetween(&live, atSecond(3), h.Now())), "{04,key:a,value:4} ")
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestReplayErrors(t *testing.T) {
	h := weirtest.New(t)
	job := plainJob(func(g *dstream.Graph) { dstream.Save(g.Lines("in"), "out", nil) })
	replay := func(job *dstream.Job, options dstream.ReplayOptions) error {
		return job.Replay(t.Context(), h.Store(), io.Discard, options)
	}
	wantError(t, replay(job, dstream.ReplayOptions{}), weir.ErrNotFound, `"in"`)
	playBatches(h, "a")
	wantError(t, replay(job, dstream.ReplayOptions{Output: "other"}), weir.ErrNotFound, `"other"`)
	wantError(t, replay(job, dstream.ReplayOptions{Committed: true}), weir.ErrNotFound, `no job "job"`)
	wantError(t, replay(plainJob(func(g *dstream.Graph) { dstream.Print(g.Lines("in"), io.Discard, 1) }), dstream.ReplayOptions{}), weir.ErrInvalid, "no named output")
	wantError(t, job.Replay(t.Context(), h.Store(), brokenWriter{}, dstream.ReplayOptions{}), io.ErrClosedPipe)
	wantError(t, job.Run(t.Context(), h.Store()), weir.ErrInvalid, "no sink")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, job.Replay(ctx, h.Store(), io.Discard, dstream.ReplayOptions{}), context.Canceled)
}

func TestReplayReportsProgress(t *testing.T) {
	h := weirtest.New(t)
	playBatches(h, "a b", "", "c")
	var reports [][2]uint64
	replayText(t, h, plainJob(func(g *dstream.Graph) { dstream.Save(g.Lines("in"), "out", nil) }), dstream.ReplayOptions{
		Progress: func(done, total uint64) { reports = append(reports, [2]uint64{done, total}) },
	})
	wantEqual(t, "reports", reports, [][2]uint64{{2, 3}, {3, 3}})
}

func TestDrainGivesUpWithItsContext(t *testing.T) {
	h := weirtest.New(t)
	h.Append("in", "a") // its batch never ends, as the clock stands still
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	var out jsonRows
	err := plainJob(func(g *dstream.Graph) { dstream.Save(g.Lines("in"), "out", &out) }).Drain(ctx, h.Store(), dstream.DrainOptions{})
	if !errors.Is(err, context.DeadlineExceeded) || len(out.Rows()) > 0 {
		t.Errorf("got %v and rows %q", err, out.Rows())
	}
}
