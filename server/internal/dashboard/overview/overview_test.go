package overview

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server/internal/dashboard/page"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
)

func (t *tone) UnmarshalText(text []byte) error {
	*t = tone(slices.Index(toneNames, string(text)))
	return nil
}

// tail prints the last n values of a series.
func (s series) tail(n int) string {
	var texts []string
	for _, value := range s[len(s)-n:] {
		if value == nil {
			texts = append(texts, "-")
		} else {
			texts = append(texts, fmt.Sprint(*value))
		}
	}
	return strings.Join(texts, " ")
}

func expectTail(t *testing.T, what string, s series, want string) {
	t.Helper()
	if got := s.tail(len(strings.Fields(want))); got != want {
		t.Errorf("%s ends in %s, want %s", what, got, want)
	}
}

// feed appends so many records in the middle of each of the next seconds.
func (f fixture) feed(counts ...int) {
	for _, n := range counts {
		time.Sleep(time.Until(time.Now().Add(time.Second / 2).Truncate(time.Second).Add(time.Second / 2)))
		if n > 0 {
			f.Append(slices.Repeat([]string{"x"}, n)...)
		}
	}
	time.Sleep(time.Second - time.Millisecond)
}

// run runs a job over s until the test ends.
func (f fixture) run(each func(context.Context) error) {
	ctx, stop := context.WithCancel(f.T.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = dstream.NewJob("j", dstream.Options{Batch: time.Second}, func(g *dstream.Graph) {
			totals := dstream.RunningCountByValue(g.Lines("s"), "totals")
			dstream.ForeachRDD(totals.Rows, func(context.Context, dstream.Batch, dstream.RDD[dstream.Pair[string, int64]]) error { return each(ctx) })
		}).Run(ctx, f.Store)
	}()
	f.T.Cleanup(func() { stop(); <-done })
	synctest.Wait()
}

func (f fixture) poll(query string) overview {
	f.T.Helper()
	return pagetest.Ask[overview](f.Fixture, pagetest.Get("overview?"+query))
}

func TestInputRateComesFromBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		start := time.Now()
		f.feed(3, 0, 7, 2)
		all := f.poll("span=60000").History
		expectTail(t, "the rate", all.Input["s"], "0 3 0 7 2 -")
		end := f.poll(fmt.Sprint("span=60000&since=", all.end(all.Points-4))).History
		expect.Equal(t, end.Input["s"].tail(end.Points), "7 2 -")
		expectTail(t, "the rate in steps of 2 s", f.poll("span=300000").History.Input["s"], "0 1.5 4.5 -")
		expect.Equal(t, f.poll("span=9000000000000").History.Points, 145)
		f.Expect(pagetest.Get("overview?span=-1"), 400, "span")

		_, err := f.Store.Trim(t.Context(), "s", start.Add(time.Second))
		pagetest.Check(t, err)
		expectTail(t, "the rate after a trim", f.poll("span=60000").History.Input["s"], "- 0 7 2 -")
	})
}

func TestLagRisesWhileAJobIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		batches, release := 0, make(chan struct{})
		f.run(func(ctx context.Context) error {
			if batches++; batches == 3 {
				select {
				case <-release:
				case <-ctx.Done():
				}
			}
			time.Sleep(10 * time.Millisecond)
			return nil
		})
		f.feed(1, 1, 1, 0, 0, 0, 0)
		o := f.poll("span=60000")
		expectTail(t, "lag", o.History.Lag["j"], "400 410 410 1400 2400 3400 4400 4899")
		expectTail(t, "processing", o.History.Processing["j"], "- 10 10 - - - - -")
		expect.Equal(t, o.Verdict, verdict{"job behind", warn, []string{"Job j is a few seconds behind."}})
		if ops := o.Cards[0].Operators; !slices.ContainsFunc(ops, func(op operator) bool { return op.State == "totals" && op.StateBytes > 0 }) {
			t.Errorf("no state among %+v", ops)
		}
		time.Sleep(8 * time.Second)
		expect.Equal(t, f.poll("").Verdict, verdict{"job stalled", bad, []string{"Job j has records waiting, and has committed none for over 10 seconds."}})

		close(release)
		f.feed(0, 0)
		o = f.poll("span=60000")
		expectTail(t, "lag after recovery", o.History.Lag["j"], "12400 12909 0 0")
		expect.Equal(t, o.Verdict, verdict{Title: "live"})
	})
}

func TestPollingWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.feed(1)
		f.Append("in an open block")
		applied := func() uint64 {
			view, err := f.Backend.Watch(t.Context(), backend.Watch{})
			pagetest.Check(t, err)
			return view.Header.Applied
		}
		for range 2 { // with an open block, and then idle
			before := applied()
			for _, route := range []string{"overview?span=60000", "batches?job=j", "batch?stream=s&to=9000000000000"} {
				f.Expect(pagetest.Get(route), 200, "")
			}
			if after := applied(); after != before {
				t.Errorf("polling took the log from %d to %d", before, after)
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestErrorsAreMadeVisible(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.run(func(context.Context) error {
			return errors.New("bad \x1b\xff" + strings.Repeat("é", page.MaxMessageBytes))
		})
		pagetest.Check(t, f.Backend.ReportSource(t.Context(), backend.SourceStatus{Stream: "s", Name: "a\u202eb", State: "failed", LastError: "\x00"}))
		f.feed(1)
		o := f.poll("")
		if text := o.Jobs[0].Error; !strings.Contains(text, `bad \x1b\xff`) || !strings.Contains(text, "é…é") {
			t.Errorf("the job's error is %.100q", text)
		}
		if r := o.Receivers[0]; r.Name != `a\u202eb` || r.Incidents[0].Text != `\x00` {
			t.Errorf("the receiver is %+v", r)
		}
	})
}

func TestBatchesDownToPartitions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.run(func(context.Context) error { return nil })
		f.feed(slices.Repeat([]int{1}, batchesInPage+1)...)
		f.Block("a", "b")
		f.Block("last")
		f.feed(0, 1)

		latest := pagetest.Ask[batchPage](f.Fixture, pagetest.Get("batches?job=j"))
		rest := pagetest.Ask[batchPage](f.Fixture, pagetest.Get(fmt.Sprint("batches?job=j&before=", latest.Batches[batchesInPage-1].Time.UnixMilli())))
		if !latest.More || rest.More || len(rest.Batches) != 3 {
			t.Errorf("the pages are %+v and %+v", latest, rest)
		}
		end := latest.Batches[1].Time.UnixMilli()
		parts := pagetest.Ask[batch](f.Fixture, pagetest.Get(fmt.Sprintf("batch?stream=s&stream=none&after=%d&to=%d", end-1000, end))).Partitions
		if len(parts) != 2 || parts[0].Records != 2 || parts[1].Records != 1 {
			t.Fatalf("the partitions are %+v", parts)
		}

		_, err := f.Store.Trim(t.Context(), "s", rest.Batches[0].Time)
		pagetest.Check(t, err)
		f.Expect(pagetest.Get("batch?stream=s&to=1"), 200, `"Trimmed":true`)
	})
}

func TestRemediesAreNamedAsFlags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.run(func(context.Context) error { return nil })
		failure := fault.Errorf("run %v", fault.ResetSkipping.With("j")).Error()
		pagetest.Check(t, f.Backend.ReportJob(t.Context(), backend.JobReport{Job: "j", Error: failure}))
		failure = fault.Errorf("use %v", fault.Again).Error()
		pagetest.Check(t, f.Backend.ReportSource(t.Context(), backend.SourceStatus{Stream: "s", Name: "file", State: "failed", LastError: failure}))
		f.Expect(pagetest.Get("overview"), 200, "run `streamctl job reset --job j --skip-gaps`")
		f.Expect(pagetest.Get("overview"), 200, "use --again")

		gap := page.Answer(func(http.ResponseWriter, *http.Request) (any, error) {
			return nil, fault.New(fault.ErrGap, "use %v", fault.SkipGaps)
		})
		pagetest.Fixture{T: t, Routes: page.Routes{"GET gap": gap}}.Expect(pagetest.Get("gap"), 410, "use --skip-gaps")
	})
}

func TestWatermarksAreText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.run(func(context.Context) error { return nil })
		pagetest.Check(t, f.Backend.ReportJob(t.Context(), backend.JobReport{Job: "j", Watermarks: []backend.Watermark{
			{Operator: "in", Input: true, Time: time.UnixMilli(0), HeldBy: "in", Lane: "\xff\u202e" + strings.Repeat("x", page.MaxKeyBytes)},
			{Operator: "join", HeldBy: "other", Waiting: true},
		}}))
		marks := f.poll("span=60000").Cards[0].Watermarks
		if w := marks[0]; w.Time == nil || *w.Time != 0 || w.State != "active" || !strings.HasPrefix(w.Lane, `\xff\u202ex`) || !strings.HasSuffix(w.Lane, "…") {
			t.Errorf("the input's watermark is %+v", w)
		}
		if w := marks[1]; w != (watermark{Operator: "join", State: "waiting", HeldBy: "other"}) {
			t.Errorf("the join's watermark is %+v", w)
		}
	})
}

func TestAViewShowsItsStatement(t *testing.T) {
	j := job{JobStats: weir.JobStats{Name: "view.v"}}
	j.describeQuery(`{"sqlVersion":1,"sql":"SELECT n -- only\nFROM s","view":"random","plan":{}}`)
	expect.Equal(t, []string{j.View, j.Query}, []string{"v", "SELECT n FROM s"})
}
