package dstream_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/weirtest"
)

// eventAt reads a line as an event's second.
func eventAt(line string) (dstream.Event[string, int], error) {
	second, err := strconv.Atoi(line)
	if line == "#" {
		err = dstream.ErrSkip
	}
	return dstream.Event[string, int]{Time: atSecond(second), Key: "k", Value: 1}, err
}

func jobStats(t *testing.T, h *weirtest.Harness) weir.JobStats {
	t.Helper()
	stats, err := h.Store().Stats(t.Context())
	wantNoError(t, err)
	return stats.Jobs[0]
}

func TestStatsAndListenerCountEachCommittedBatch(t *testing.T) {
	h := weirtest.New(t)
	var heard []weir.BatchStats
	options := dstream.Options{DeadLetters: "dead", OnBatch: func(b weir.BatchStats) {
		b.SchedulingDelay, b.Processing = 0, 0
		heard = append(heard, b)
	}}
	h.Start(dstream.NewJob("j", options, func(g *dstream.Graph) {
		events := dstream.TryMap(g.Lines("in"), eventAt)
		sums, _ := dstream.ReduceByEventWindow(events, dstream.EventWindow{Name: "w", Length: seconds(10)}, func(a, b int) int { return a + b })
		dstream.Save(sums, "out", &jsonRows{})
	}))
	h.Append("in", "1", "25", "#")
	h.Advance(time.Second)
	h.Append("in", "2", "junk")
	h.Advance(blockInterval)
	h.Append("in", "3")
	h.Advance(time.Second - blockInterval)

	wantEqual(t, "batches", heard, []weir.BatchStats{
		{Time: atSecond(1), Partitions: 1, Records: 3, Bytes: 4, Rows: 1, Skipped: 1},
		{Time: atSecond(2), Partitions: 2, Records: 3, Bytes: 6, Late: 2, Skipped: 1},
	})
	wantEqual(t, "dead letters", len(h.Records("dead")), 1)
	job := jobStats(t, h)
	wantEqual(t, "totals", []uint64{job.Batches, job.Records, job.Rows, job.Late, job.Skipped, job.Behind}, []uint64{2, 6, 1, 2, 2, 0})
	if !job.Running || job.StateBytes == 0 || !job.Committed.Equal(atSecond(2)) || !job.LastBatch.Time.Equal(atSecond(2)) {
		t.Errorf("got %+v", job)
	}
}

type sinkThatFailsFirst struct {
	jsonRows
	failures int
}

type failingCommit struct{ dstream.Tx[[]byte] }

func (failingCommit) Commit(context.Context, time.Time) error { return errors.New("the sink is down") }

func (s *sinkThatFailsFirst) Begin(ctx context.Context, out dstream.Output) (dstream.Tx[[]byte], error) {
	tx, err := s.jsonRows.Begin(ctx, out)
	if s.failures--; s.failures >= 0 {
		return failingCommit{tx}, err
	}
	return tx, err
}

func TestARetriedBatchIsCountedOnce(t *testing.T) {
	h := weirtest.New(t)
	sink := &sinkThatFailsFirst{failures: 2} // a run begins once just to look
	h.Start(dstream.NewJob("j", dstream.Options{}, func(g *dstream.Graph) { dstream.Save(g.Lines("in"), "out", sink) }))
	h.Append("in", "a")
	h.Advance(time.Second)
	if job := jobStats(t, h); job.Batches != 0 || job.Errors != 1 || job.Behind != 1 || !strings.Contains(job.Error, "the sink is down") {
		t.Errorf("while the sink is down: %+v", job)
	}
	h.Advance(time.Second)
	if job := jobStats(t, h); job.Records != 1 || job.Rows != 1 || job.Errors != 1 || job.Error != "" {
		t.Errorf("after the retry: %+v", job)
	}
}

type sinkThatStartsLate struct {
	jsonRows
	up bool
}

func (s *sinkThatStartsLate) Begin(ctx context.Context, out dstream.Output) (dstream.Tx[[]byte], error) {
	if !s.up {
		s.up = true
		return nil, errors.New("the sink is down")
	}
	return s.jsonRows.Begin(ctx, out)
}

func TestAnErrorClearsWhenThereIsNothingToCommit(t *testing.T) {
	h := weirtest.New(t)
	sink := &sinkThatStartsLate{}
	h.Start(dstream.NewJob("j", dstream.Options{}, func(g *dstream.Graph) { dstream.Save(g.Lines("in"), "out", sink) }))
	if job := jobStats(t, h); job.Error == "" {
		t.Errorf("while the sink is down: %+v", job)
	}
	h.Advance(time.Second)
	if job := jobStats(t, h); job.Batches != 0 || job.Errors != 1 || job.Error != "" {
		t.Errorf("after the retry: %+v", job)
	}
}

func TestQuietJobReportsThatItsInputsTurnIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := weirtest.New(t)
		h.Start(plainJob(func(g *dstream.Graph) { dstream.Save(timedSeconds(keysAndSeconds(g), 0, 60), "out", &jsonRows{}) }))
		reported := func() backend.Watermark {
			time.Sleep(6 * time.Second)
			jobs, err := backend.Of(h.Store()).Activity(t.Context(), backend.ActivityQuery{NoState: true})
			wantNoError(t, err)
			return jobs[0].Watermarks[0]
		}
		playBatches(h, "a1")
		wantEqual(t, "at first", reported(), backend.Watermark{Operator: "time", Input: true, Time: atSecond(1), HeldBy: "time", Lane: "in"})
		h.Advance(time.Hour)
		wantEqual(t, "after an hour", reported(), backend.Watermark{Operator: "time", Input: true, Time: atSecond(3601), Idle: true})
	})
}
