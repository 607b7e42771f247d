package overview

import (
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server/internal/dashboard/page"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
	"github.com/weir/weir/weirtest"
)

const hourSpan, daySpan = "span=3600000", "span=86400000"

// A bench is a store on a manual clock, with a job that sums the numbers in s.
type bench struct {
	*weirtest.Harness
	t   *testing.T
	job *dstream.Job
}

func newBench(t *testing.T) bench {
	sums := new(weirtest.Collector[int])
	return bench{weirtest.New(t), t, dstream.NewJob("j", dstream.Options{}, func(g *dstream.Graph) {
		numbers := dstream.TryMap(g.Lines("s"), strconv.Atoi)
		dstream.SaveRows(dstream.Reduce(numbers, func(a, b int) int { return a + b }), "sums", sums)
	})}
}

func (b bench) fixture() fixture {
	site := page.NewSite(b.Store(), nil)
	return fixture{pagetest.Fixture{Site: site, T: b.t, Routes: Routes(site)}}
}

// work appends a record, lets its batch end, and then lets the rest of a time pass.
func (b bench) work(times int, each time.Duration) {
	for range times {
		b.Append("s", "1")
		b.Advance(time.Second)
		b.Advance(each - time.Second)
	}
}

func (s series) peak() (peak float32) {
	for _, value := range s {
		if value != nil {
			peak = max(peak, *value)
		}
	}
	return peak
}

func (b bench) expectPeakLag(want float32) {
	b.t.Helper()
	for _, span := range []string{hourSpan, daySpan} {
		if got := b.fixture().poll(span).History.Lag["j"].peak(); got != want {
			b.t.Errorf("at %s the lag reaches %v ms, want %v", span, got, want)
		}
	}
}

func TestAStallShowsAtEveryRangeAfterARestart(t *testing.T) {
	b := newBench(t)
	b.Start(b.job)
	b.work(24*6, 10*time.Minute)
	b.Stop()
	b.Append("s", "1")
	b.Advance(19200 * time.Millisecond) // its block has the time of 200 ms on
	b.Start(b.job)
	b.work(3, 10*time.Minute)
	b.Restart()
	b.expectPeakLag(19_000)
	o := b.fixture().poll(daySpan)
	expect.Equal(t, o.Jobs[0].Records, 24*6+4)
	expect.Equal(t, o.History.Delay["j"].peak() > 18_000, true)
	expect.Equal(t, o.History.Processing["j"][1] != nil, true)
	stats, err := b.Store().Stats(t.Context())
	pagetest.Check(t, err)
	expect.Equal(t, stats.Jobs[0].Records, 0)
}

func TestNoLagIsDrawnThatNeverWas(t *testing.T) {
	// A record waits 800 ms from its block's time to its batch's.
	for name, event := range map[string]func(bench, checkpoint.Savepoint){
		"reset": func(b bench, _ checkpoint.Savepoint) {
			pagetest.Check(b.t, checkpoint.Reset(b.t.Context(), b.Store(), "j", checkpoint.ResetOptions{}))
		},
		"rewound": func(b bench, s checkpoint.Savepoint) {
			pagetest.Check(b.t, checkpoint.Rewind(b.t.Context(), b.Store(), s, checkpoint.RewindOptions{}))
		},
		"made anew over old records": func(b bench, _ checkpoint.Savepoint) {
			pagetest.Check(b.t, checkpoint.Remove(b.t.Context(), b.Store(), "j"))
		},
		"stopped while nothing came": func(b bench, _ checkpoint.Savepoint) {
			b.Advance(10 * time.Minute)
			b.Restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.Start(b.job)
			b.work(1, time.Minute)
			savepoint, err := checkpoint.Save(t.Context(), b.Store(), "j", "early")
			pagetest.Check(t, err)
			b.work(5, time.Minute)
			b.Stop()
			event(b, savepoint)
			b.Start(b.job)
			b.work(2, time.Minute)
			b.expectPeakLag(800)
			if delay := b.fixture().poll(hourSpan).History.Delay["j"].peak(); delay > 30_000 { // which includes some real time
				t.Errorf("the delay reaches %v ms", delay)
			}
		})
	}
}

func TestARemovedJobsHistoryGoes(t *testing.T) {
	b := newBench(t)
	b.Start(b.job)
	b.work(3, time.Minute)
	b.Stop()
	_, err := b.Store().Trim(t.Context(), "s", b.Now())
	pagetest.Check(t, err)
	pagetest.Check(t, checkpoint.Remove(t.Context(), b.Store(), "j"))
	b.Start(b.job)
	for range 2 {
		o := b.fixture().poll(hourSpan)
		expect.Equal(t, o.Jobs[0].Records, 0)
		expect.Equal(t, o.History.Processing["j"].peak(), 0)
		expect.Equal(t, pagetest.Ask[batchPage](b.fixture().Fixture, pagetest.Get("batches?job=j")).Batches, nil)
		b.Restart()
	}
}

func TestAFailureOutlivesARestart(t *testing.T) {
	b := newBench(t)
	b.Start(b.job)
	b.Append("s", "seven")
	b.Advance(time.Second)
	expect.Equal(t, errors.Is(b.Err(b.job), strconv.ErrSyntax), true)
	failedAt := b.Now().UnixMilli()
	b.Advance(time.Hour)
	b.Restart()
	o := b.fixture().poll(hourSpan)
	expect.Equal(t, []any{o.Verdict.Title, o.Jobs[0].Errors, o.Cards[0].Incidents[0].Last}, []any{"job failed", uint64(1), failedAt})

	pagetest.Check(t, checkpoint.Remove(t.Context(), b.Store(), "j"))
	expect.Equal(t, b.fixture().poll("").Verdict, verdict{Title: "live"})
}

func TestAStepThatIsPartlyTrimmedHasARate(t *testing.T) {
	b := newBench(t)
	for range 15 {
		b.Append("s", "a", "b")
		b.Advance(time.Second)
	}
	_, err := b.Store().Trim(t.Context(), "s", b.Now().Add(-5*time.Second))
	pagetest.Check(t, err)
	b.Append("s", "a", "b")
	b.Advance(500 * time.Millisecond) // 12 records remain, from the 6 s after the last that is trimmed
	for _, span := range []string{hourSpan, daySpan} {
		expect.Equal(t, b.fixture().poll(span).History.Input["s"].peak(), 2)
	}
}

func TestRatesCoverAllStreamsWhateverTheRange(t *testing.T) {
	b := newBench(t)
	for i := range maxCharted + 10 {
		b.Append(fmt.Sprint("s", i), "a", "b", "c", "d", "e")
	}
	b.Advance(2 * time.Second)
	for _, query := range []string{"", "span=60000", daySpan} {
		var total float64
		for _, s := range b.fixture().poll(query).Streams {
			total += s.Rate
		}
		expect.Equal(t, total, 30)
	}
	b.Advance(9 * time.Second)
	expect.Equal(t, b.fixture().poll("").Streams[0].Rate, 0)
}
