package history

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestADayOutlivesARestartInBoundedSpace(t *testing.T) {
	r := newRig(t)
	r.start("j")
	largest := 0
	for i := range 2 * day / (20 * second) {
		r.now += 20 * second
		r.commit("j", 500)
		if i%5 == 0 {
			r.Save()
			largest = max(largest, int(r.file.size))
		}
	}
	r.JobDetached("j")
	r.Close()
	before := r.all()
	r.open()
	expect.Equal(t, r.all(), before)
	expect.Equal(t, before[0].Jobs[0].Totals.Batches, 8640)
	expect.Equal(t, len(before[3].Batches), backend.RecentBatches)
	expect.Equal(t, before[coarsest].Jobs[0].Lag[0], 500)
	if largest > 200<<10 {
		t.Errorf("the file grew to %d bytes", largest)
	}
}

func TestThousandsOfJobsKeepLess(t *testing.T) {
	r := newRig(t)
	for i := range 2000 {
		r.start(fmt.Sprintf("j%04d", i))
	}
	r.observe()
	for range 2 * briefBatches {
		r.now += second
		for name := range r.records {
			r.commit(name, 500)
		}
	}
	r.Save()
	r.open()
	expect.Equal(t, len(r.Query(backend.HistoryQuery{BatchesOf: "j0255"}).Batches), 2*briefBatches)
	expect.Equal(t, len(r.Query(backend.HistoryQuery{BatchesOf: "j0256"}).Batches), briefBatches)
	expect.Equal(t, len(r.jobs["j0256"].Series[0]), 0)

	r.now += 19 * second
	r.commit("j1999", 19*second)
	worst := r.Query(backend.HistoryQuery{Start: r.now - day, Step: 10 * minute, Points: 145, Charted: 1}).Jobs[1999]
	expect.Equal(t, slices.Max(worst.Lag), 19*second)
	expect.Equal(t, worst.Totals.Batches, 2*briefBatches+1)
}

func TestWhatWasRunningWasKilled(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"drained", "failed", "killed"} {
		r.start(name)
		r.ReportSource(backend.SourceStatus{Stream: "s", Name: name, State: "running"})
	}
	r.Report(backend.JobReport{Job: "failed", Error: "bad"})
	r.JobDetached("failed")
	r.JobDetached("drained")
	r.ReportSource(backend.SourceStatus{Stream: "s", Name: "drained"})
	r.ReportSource(backend.SourceStatus{Stream: "s", Name: "failed", State: "failed", LastError: "bad", FailedAt: 1})
	r.Save()
	started, drained := r.now, r.now
	r.now += hour
	for range 2 { // the second time after an orderly close
		r.open()
		expect.Equal(t, r.Runs().Jobs, []backend.JobRun{
			{Job: "drained", ActiveAt: started, EndedAt: drained}, {Job: "failed", Error: "bad", ActiveAt: started, EndedAt: started},
			{Job: "killed", Killed: true, Error: killedText, ActiveAt: started, EndedAt: started},
		})
		expect.Equal(t, r.sourceStates(), []string{"failed failed", "killed killed"})
		r.JobAttached("drained")
		r.jobs["drained"].ActiveAt, drained = started, r.now
		r.Close()
	}

	r.JobAttached("killed")
	expect.Equal(t, r.Run("killed").Error, "")
	r.records["failed"] = jobs.Record{Name: "failed", Run: "on another node"}
	r.observe()
	expect.Equal(t, r.Run("failed").Error, "")
	r.ReportSource(backend.SourceStatus{Stream: "s", Name: "put right", State: "running"})
	expect.Equal(t, r.sourceStates(), []string{"failed stopped", "killed killed", "put right running"})
	r.now += sourceLifetime + 1
	r.observe()
	expect.Equal(t, r.sourceStates(), []string{"put right running"})
}

func TestASourceGoesWithItsStream(t *testing.T) {
	r := newRig(t)
	r.ReportSource(backend.SourceStatus{Stream: "s", Name: "tail", State: "running"})
	r.observe()
	r.SourceKilled("s", "tail", false)
	expect.Equal(t, r.sourceStates(), []string{"tail killed"})
	r.removed = true
	r.observe()
	expect.Equal(t, r.sourceStates(), nil)
}

func TestAKillOfOneOfSeveralReadersOutlivesTheRest(t *testing.T) {
	r := newRig(t)
	r.ReportSource(backend.SourceStatus{Stream: "s", Name: "stdin", State: "running"})
	r.SourceKilled("s", "stdin", true)
	killedAt := r.now
	r.now += minute
	r.Close()
	r.open()
	expect.Equal(t, r.Runs().Sources, []backend.SourceHistory{{
		Stream: "s", Name: "stdin", State: backend.SourceKilled, Since: killedAt, StartedAt: killedAt, EndedAt: killedAt,
		Errors: []backend.Incident{{First: killedAt, Last: killedAt, Count: 1, Text: killedText}},
	}})
}

func TestAnOrderlyStopCountsOnlyOnTheLeader(t *testing.T) {
	r := newRig(t)
	r.start("leads")
	r.start("waits")
	r.JobDetached("leads")
	r.Observe(nil, false)
	r.JobDetached("waits")
	expect.Equal(t, []int64{r.Run("leads").EndedAt, r.Run("waits").EndedAt}, []int64{r.now, 0})
}

func TestABatchHasOneDelay(t *testing.T) {
	r := newRig(t)
	r.start("j")
	old := backend.BatchReport{Time: clock.Time(r.now - 17*second), SchedulingDelay: 17005 * time.Millisecond}
	r.Report(backend.JobReport{Job: "j", Batches: []backend.BatchReport{old}})
	for range 2 {
		expect.Equal(t, r.Query(backend.HistoryQuery{}).Jobs[0].LastBatch.SchedulingDelay, 5*time.Millisecond)
		expect.Equal(t, r.Query(backend.HistoryQuery{BatchesOf: "j"}).Batches[0].SchedulingDelay, 5*time.Millisecond)
		r.now += minute
		r.JobSetBack("j") // which does not change the past
	}
}

func TestErrorsAreFewShortAndTimed(t *testing.T) {
	r := newRig(t)
	r.start("j")
	long := "place " + strings.Repeat("é", 5000) + " remedy"
	for _, text := range []string{"1", "2", "3", "4", "5", long, "again", "again", "again"} {
		r.now += second
		r.Report(backend.JobReport{Job: "j", Error: text})
	}
	j := r.Query(backend.HistoryQuery{}).Jobs[0]
	expect.Equal(t, j.Totals.Errors, 9)
	expect.Equal(t, j.Errors[0].Text, "3")
	expect.Equal(t, j.Errors[4], backend.Incident{First: r.now - 2*second, Last: r.now, Count: 3, Text: "again"})
	if text := j.Errors[3].Text; len(text) > maxTextBytes || !strings.HasPrefix(text, "place é") || !strings.HasSuffix(text, "é remedy") {
		t.Errorf("a long error became %d bytes: %q", len(text), text)
	}
}

func TestAJobReplacedOutOfSightStartsWithNothing(t *testing.T) {
	r := newRig(t)
	r.start("j")
	r.commit("j", 1)
	r.observe()
	r.Close()
	record := r.records["j"]
	record.Definition.Query = "another"
	r.records["j"] = record
	r.open()
	expect.Equal(t, len(r.Query(backend.HistoryQuery{BatchesOf: "j"}).Batches), 0)
}

func TestNoLagIsDrawnForTheTimeThatAnotherNodeLed(t *testing.T) {
	r := newRig(t)
	r.start("j")
	start := r.now
	r.now += second
	r.commit("j", 500)
	// A follower's view of the job may be stale.
	for range 3 {
		r.now += second
		r.Observe([]Progress{{Job: "j", Committed: r.records["j"].Committed, Oldest: start + 1100}}, false)
	}
	r.now += second
	r.observe()
	r.now += second
	r.commit("j", 700)
	lag := r.Query(backend.HistoryQuery{Start: start, Step: second, Points: 6, Charted: 1}).Jobs[0].Lag
	expect.Equal(t, lag, []float32{500, backend.NoValue, backend.NoValue, backend.NoValue, 0, 700})
}
