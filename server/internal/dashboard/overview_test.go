package dashboard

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
)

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
			f.append(slices.Repeat([]string{"x"}, n)...)
		}
	}
	time.Sleep(time.Second - time.Millisecond)
}

// run runs a job over s until the test ends.
func (f fixture) run(each func(context.Context) error) {
	ctx, stop := context.WithCancel(f.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = dstream.NewJob("j", dstream.Options{Batch: time.Second}, func(g *dstream.Graph) {
			totals := dstream.RunningCountByValue(g.Lines("s"), "totals")
			dstream.ForeachRDD(totals.Rows, func(context.Context, dstream.Batch, dstream.RDD[dstream.Pair[string, int64]]) error { return each(ctx) })
		}).Run(ctx, f.store)
	}()
	f.t.Cleanup(func() { stop(); <-done })
	synctest.Wait()
}

func TestInputRateComesFromBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, defaultLimits)
		start := time.Now()
		f.feed(3, 0, 7, 2)
		all := ask[overview](f, get("overview")).History
		expectTail(t, "the rate", all.Input["s"], "0 3 0 7 2")
		end := ask[overview](f, get(fmt.Sprint("overview?since=", all.end(all.Points-3)))).History
		if got := end.Input["s"].tail(end.Points); got != "7 2" {
			t.Errorf("a later poll got %s", got)
		}
		expectTail(t, "the rate in steps of 2 s", ask[overview](f, get("overview?span=300000")).History.Input["s"], "0 1.5 4.5")
		if h := ask[overview](f, get("overview?span=9000000000000")).History; h.Points > 2*maxPoints {
			t.Errorf("a huge span got %d points", h.Points)
		}
		f.expect(get("overview?span=-1"), 400, "span")

		_, err := f.store.Trim(t.Context(), "s", start.Add(time.Second))
		check(t, err)
		expectTail(t, "the rate after a trim", ask[overview](f, get("overview")).History.Input["s"], "- - - 2")
	})
}

func TestLagRisesWhileAJobIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, defaultLimits)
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
		f.feed(1, 1, 1, 0, 0, 0)
		o := ask[overview](f, get("overview"))
		expectTail(t, "lag", o.History.Lag["j"], "400 400 1400 2400 3400")
		expectTail(t, "processing", o.History.Processing["j"], "- 10 10 - - -")
		if ops := o.Jobs[0].Operators; !slices.ContainsFunc(ops, func(op operator) bool { return op.State == "totals" && op.StateBytes > 0 }) {
			t.Errorf("no state among %+v", ops)
		}

		close(release)
		f.feed(0, 0)
		h := ask[overview](f, get("overview")).History
		expectTail(t, "lag after recovery", h.Lag["j"], "2400 3400 0 0")
		expectTail(t, "processing after recovery", h.Processing["j"], "- 3509 10")
	})
}

func TestPollingWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, defaultLimits)
		f.feed(1)
		f.append("in an open block")
		applied := func() uint64 {
			view, err := f.backend.Watch(t.Context(), backend.Watch{})
			check(t, err)
			return view.Header.Applied
		}
		for range 2 { // with an open block, and then idle
			before := applied()
			for _, route := range []string{"overview", "batches?job=j", "batch?stream=s&to=9000000000000", "records?stream=s&end=9"} {
				f.expect(get(route), 200, "")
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
		f := newFixture(t, defaultLimits)
		f.run(func(context.Context) error { return errors.New("bad \x1b\xff" + strings.Repeat("é", maxMessageBytes)) })
		check(t, f.backend.ReportSource(t.Context(), backend.SourceStatus{Stream: "s", Name: "a\u202eb", State: "failed", LastError: "\x00"}))
		f.feed(1)
		o := ask[overview](f, get("overview"))
		if text := o.Jobs[0].Error; !strings.Contains(text, `bad \x1b\xff`) || !strings.HasSuffix(text, "é…") {
			t.Errorf("the job's error is %.100q", text)
		}
		if r := o.Receivers[0]; r.Name != `a\u202eb` || r.LastError != `\x00` {
			t.Errorf("the receiver is %+v", r)
		}
	})
}

func TestBatchesDownToRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, defaultLimits)
		f.run(func(context.Context) error { return nil })
		f.feed(slices.Repeat([]int{1}, batchesInPage+1)...)
		f.block(append([]string{"<b>\xff\t", strings.Repeat("x", maxRecordBytes+1)}, make([]string, sampleRecords)...)...)
		f.block("last")
		f.feed(0, 1)

		page := ask[batchPage](f, get("batches?job=j"))
		rest := ask[batchPage](f, get(fmt.Sprint("batches?job=j&before=", page.Batches[batchesInPage-1].Time.UnixMilli())))
		if !page.More || rest.More || len(rest.Batches) != 3 {
			t.Errorf("the pages are %+v and %+v", page, rest)
		}
		end := page.Batches[1].Time.UnixMilli()
		parts := ask[batch](f, get(fmt.Sprintf("batch?stream=s&stream=none&after=%d&to=%d", end-1000, end))).Partitions
		if len(parts) != 2 || parts[0].Records != sampleRecords+2 || parts[1].Records != 1 {
			t.Fatalf("the partitions are %+v", parts)
		}
		from := fmt.Sprintf("records?stream=s&end=%d&offset=", parts[1].Offset)
		first := ask[sample](f, get(fmt.Sprint(from, parts[0].Offset)))
		if r := first.Records; len(r) != sampleRecords || r[0].Text != `<b>\xff\t` || !r[1].Cut || len(r[1].Text) != maxRecordBytes+len("…") {
			t.Errorf("the sample is %.50v", r)
		}
		if next := ask[sample](f, get(fmt.Sprint(from, first.Next))); len(next.Records) != 2 || next.Next != parts[1].Offset {
			t.Errorf("the rest of the block is %v", next)
		}

		_, err := f.store.Trim(t.Context(), "s", rest.Batches[0].Time)
		check(t, err)
		f.expect(get("records?stream=s&offset=0&end=1"), 410, "trimmed")
		f.expect(get("batch?stream=s&to=1"), 200, `"Trimmed":true`)
		f.expect(get("records?stream=../s"), 400, "bad stream name")
	})
}

func TestRemediesAreNamedAsFlags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, defaultLimits)
		f.run(func(context.Context) error { return nil })
		failure := fault.Errorf("run %v", fault.ResetSkipping.With("j")).Error()
		check(t, f.backend.ReportJob(t.Context(), backend.JobReport{Job: "j", Error: failure}))
		failure = fault.Errorf("use %v", fault.Again).Error()
		check(t, f.backend.ReportSource(t.Context(), backend.SourceStatus{Stream: "s", Name: "file", State: "failed", LastError: failure}))
		f.expect(get("overview"), 200, "run `streamctl job reset --job j --skip-gaps`")
		f.expect(get("overview"), 200, "use --again")

		gap := answer(func(http.ResponseWriter, *http.Request) (any, error) {
			return nil, fault.New(fault.ErrGap, "use %v", fault.SkipGaps)
		})
		fixture{Handler: gap, t: t}.expect(post(""), 410, "use --skip-gaps")
	})
}

func TestWatermarksAreText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, defaultLimits)
		f.run(func(context.Context) error { return nil })
		check(t, f.backend.ReportJob(t.Context(), backend.JobReport{Job: "j", Watermarks: []backend.Watermark{
			{Operator: "in", Input: true, Time: time.UnixMilli(0), HeldBy: "in", Lane: "\xff\u202e" + strings.Repeat("x", maxKeyBytes)},
			{Operator: "join", HeldBy: "other", Waiting: true},
		}}))
		marks := ask[overview](f, get("overview")).Jobs[0].Watermarks
		if w := marks[0]; w.Time == nil || *w.Time != 0 || w.State != "active" || !strings.HasPrefix(w.Lane, `\xff\u202ex`) || !strings.HasSuffix(w.Lane, "…") {
			t.Errorf("the input's watermark is %+v", w)
		}
		if w := marks[1]; w != (watermark{Operator: "join", State: "waiting", HeldBy: "other"}) {
			t.Errorf("the join's watermark is %+v", w)
		}
	})
}

func TestJobInSQLShowsItsStatement(t *testing.T) {
	stored := `{"sqlVersion":1,"sql":"SELECT n -- only\nFROM s","plan":{}}`
	if got := describeJob(weir.JobStats{}, backend.JobActivity{}, stored).Query; got != "SELECT n FROM s" {
		t.Errorf("the job's query is %q", got)
	}
}
