package dstream_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/weirtest"
)

func places(g *dstream.Graph, pattern string) dstream.DStream[string] {
	return dstream.Map(g.Matching(pattern), func(m dstream.StreamMessage) string {
		return fmt.Sprintf("%s/%d=%s", m.Stream, m.Offset, m.Data)
	})
}

func placesJob(pattern string, into *weirtest.Collector[string]) *dstream.Job {
	return plainJob(func(g *dstream.Graph) { saved(places(g, pattern), "out", into) })
}

func removeStream(t *testing.T, h *weirtest.Harness, stream string) {
	t.Helper()
	wantNoError(t, backendOf(h).RemoveStream(t.Context(), stream))
}

func TestPatternReadsStreamsMadeLater(t *testing.T) {
	h := weirtest.New(t)
	var (
		all, named weirtest.Collector[string]
		rows       jsonRows
	)
	job := plainJob(func(g *dstream.Graph) {
		saved(places(g, "log.*"), "all", &all)
		saved(g.Lines("log.m"), "named", &named)
		dstream.Save(dstream.Windowed(g.Matching("log.?"), dstream.Window{Length: seconds(3), Slide: seconds(3)}), "window", &rows)
	})
	h.Append("log.m", "1")
	h.Start(job)
	h.Append("other", "x")
	h.Advance(blockInterval)
	h.Append("log.a", "2")
	h.Advance(seconds(10) - blockInterval)
	h.Append("log.z", "3") // while it sleeps
	h.Advance(time.Second)
	h.Stop()
	h.Append("log.b", "4")
	h.Advance(time.Second)
	h.Append("log.long", "5")
	h.Append("log.m", "6")
	h.Advance(time.Second)
	h.Start(job)
	h.Restart()
	h.Advance(seconds(5))

	wantEqual(t, "rows", timeline(&all), "1:[log.a/0=2 log.m/0=1] 11:[log.z/0=3] 12:[log.b/0=4] 13:[log.long/0=5 log.m/1=6]")
	wantEqual(t, "by name", timeline(&named), "1:[1] 13:[6]")
	wantEqual(t, "first row", string(rows.Batches()[0].Rows[0]),
		`{"time":"2026-01-01T00:00:03Z","value":{"stream":"log.a","offset":0,"time":"2026-01-01T00:00:00.4Z","record":"2"}}`)
	wantEqual(t, "replay", replayText(t, h, job, dstream.ReplayOptions{Output: "window"}), textBetween(&rows, origin, atSecond(99)))
	stats, err := h.Store().Stats(t.Context())
	wantNoError(t, err)
	wantEqual(t, "patterns", stats.Jobs[0].Patterns, []string{"log.*", "log.?"})
}

func TestPatternChangedByNewCode(t *testing.T) {
	h := weirtest.New(t)
	var out weirtest.Collector[string]
	for i, pattern := range []string{"a*", "b*"} {
		h.Start(placesJob(pattern, &out))
		h.Append("a", fmt.Sprint(i))
		h.Append("b", fmt.Sprint(i))
		h.Advance(time.Second)
		h.Stop()
	}
	wantEqual(t, "rows", timeline(&out), "1:[a/0=0] 2:[b/1=1]")
}

func TestMatchingStreamIsRemovedAndMadeAgain(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		t.Run(fmt.Sprint("stopped=", stopped), func(t *testing.T) {
			h := weirtest.New(t)
			var out weirtest.Collector[string]
			job := placesJob("i*", &out)
			h.Start(job)
			h.Append("in", "a", "b")
			wantError(t, backendOf(h).RemoveStream(t.Context(), "in"), weir.ErrInUse)
			h.Advance(time.Second)
			if stopped {
				h.Stop()
			}
			removeStream(t, h, "in")
			playBatches(h, "c", "d e")
			if stopped {
				h.Start(job)
			}
			h.Restart()
			wantEqual(t, "rows", timeline(&out), "1:[in/0=a in/1=b] 2:[in/0=c] 3:[in/1=d in/2=e]")

			for _, options := range []dstream.ReplayOptions{{}, {Committed: true}} {
				wantError(t, job.Replay(t.Context(), h.Store(), io.Discard, options), weir.ErrGap, `stream "in"`, "removed", "00:00:01Z")
			}
			later := replayText(t, h, job, dstream.ReplayOptions{From: atSecond(1), To: atSecond(2)})
			wantEqual(t, "later batch", later, `{"time":"2026-01-01T00:00:02Z","value":"in/0=c"}`+"\n")
			wantEqual(t, "skipping", replayText(t, h, job, dstream.ReplayOptions{SkipGaps: true, To: atSecond(2)}), later)
		})
	}
}

func TestResetAcrossARemovedStream(t *testing.T) {
	for _, unchecked := range []bool{false, true} {
		h := weirtest.New(t)
		var out weirtest.Collector[wordCount]
		job := plainJob(func(g *dstream.Graph) {
			saved(dstream.RunningCountByValue(places(g, "i*"), "totals").Rows, "out", &out)
		})
		h.Start(job)
		playBatches(h, "a")
		h.Stop()
		removeStream(t, h, "in")
		wantError(t, checkpoint.Reset(t.Context(), h.Store(), "job", checkpoint.ResetOptions{}), weir.ErrGap, "removed")
		if unchecked { // as by a repair
			wantNoError(t, backendOf(h).ResetJob(t.Context(), backend.Reset{Job: "job"}))
			h.Start(job)
			wantError(t, h.Err(job), weir.ErrGap, "removed")
		}
		wantNoError(t, checkpoint.Reset(t.Context(), h.Store(), "job", checkpoint.ResetOptions{SkipGaps: true}))
		h.Start(job)
		playBatches(h, "b")
		wantEqual(t, "rows", timeline(&out), "1:[{in/0=a 1}] 2:[{in/0=b 1}]")
	}
}

func TestMatchingStreamLosesUnreadRecords(t *testing.T) {
	for _, removed := range []bool{false, true} {
		h := weirtest.New(t)
		var out weirtest.Collector[string]
		job := placesJob("i*", &out)
		h.Start(job)
		h.Stop()
		playBatches(h, "lost")
		b := backendOf(h)
		wantNoError(t, b.SetMaxBytes(t.Context(), 1))
		_, err := b.Trim(t.Context(), backend.TrimRequest{})
		wantNoError(t, err)
		wantNoError(t, b.SetMaxBytes(t.Context(), 0))
		if removed {
			removeStream(t, h, "in")
		}
		h.Append("i2", "kept")
		h.Advance(time.Second)
		h.Start(job)
		wantError(t, h.Err(job), weir.ErrGap, `stream "in"`)
		h.Start(dstream.NewJob("job", dstream.Options{SkipGaps: true}, func(g *dstream.Graph) { saved(places(g, "i*"), "out", &out) }))
		wantEqual(t, "rows", timeline(&out), "2:[i2/0=kept]")
	}
}

func TestStreamIsRemovedDuringAReplay(t *testing.T) {
	h := weirtest.New(t)
	for range 130 { // more than a page
		playBatches(h, "a")
	}
	job := placesJob("i*", new(weirtest.Collector[string]))
	err := job.Replay(t.Context(), storeOn(removing{backendOf(h)}), io.Discard, dstream.ReplayOptions{})
	wantError(t, err, weir.ErrGap, "removed before all its records were read")
}

// removing removes a stream when it is asked for any page but the first.
type removing struct{ backend.Backend }

func (b removing) Blocks(ctx context.Context, q backend.BlockQuery) ([]backend.BlockRef, error) {
	if q.Offset > 0 && !q.Untrimmed {
		if err := b.RemoveStream(ctx, q.Stream); err != nil {
			return nil, err
		}
	}
	return b.Backend.Blocks(ctx, q)
}

func TestJobMustNotMatchItsOwnOutput(t *testing.T) {
	copyTo := func(sink dstream.Sink[[]byte]) func(*dstream.Graph) {
		return func(g *dstream.Graph) { dstream.Save(g.Matching("log.*"), "out", sink) }
	}
	wantError(t, plainJob(copyTo(dstream.StreamSink("log.copy"))).Check(), weir.ErrInvalid, `"log.copy"`, "does not match")
	wantError(t, dstream.NewJob("job", dstream.Options{DeadLetters: "log.dead"}, copyTo(nil)).Check(), weir.ErrInvalid, `"log.dead"`)
	wantError(t, placesJob("log.[a]", nil).Check(), weir.ErrInvalid, "bad pattern")

	h, wrapped := weirtest.New(t), plainJob(copyTo(struct{ dstream.Sink[[]byte] }{dstream.StreamSink("log.copy")}))
	h.Start(wrapped)
	wantError(t, h.Err(wrapped), weir.ErrInvalid, `"log.copy"`)
}

func TestDefinitionHasThePattern(t *testing.T) {
	d, err := placesJob("in*", new(weirtest.Collector[string])).Definition()
	wantNoError(t, err)
	wantEqual(t, "patterns", d.Patterns, []string{"in*"})
}
