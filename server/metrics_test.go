package server

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/weirtest"
)

func TestMetrics(t *testing.T) {
	h := weirtest.New(t)
	h.Start(dstream.NewJob("copy", dstream.Options{}, func(g *dstream.Graph) {
		dstream.Save(g.Lines("s"), "out", &weirtest.Collector[[]byte]{})
	}))
	h.Append("s", "a", "b")
	h.Advance(time.Second)
	for _, name := range []string{"tail:\"\xff\"", "tail:\"\xfe\""} {
		check(t, backend.Of(h.Store()).ReportSource(t.Context(), backend.SourceStatus{Stream: "s", Name: name, State: "restarting", Restarts: 3}))
	}

	consumer, err := h.Store().OpenConsumer(t.Context(), "s", "mail", weir.ConsumerOptions{})
	check(t, err)
	check(t, consumer.Seek(t.Context(), 1))
	_, err = h.Store().Erase(t.Context(), "s", weir.EraseOptions{Offsets: []weir.OffsetRange{{Start: 0, End: 1}}})
	check(t, err)

	handler := New(h.Store(), Options{})
	for _, line := range []string{
		`weir_writable 1`, `weir_stream_records_total{stream="s"} 2`, `weir_job_rows_total{job="copy"} 2`,
		`weir_job_processing_seconds_bucket{job="copy",le="60"} 1`, `weir_job_running{job="copy"} 1`,
		`weir_consumer_offset{consumer="mail",stream="s"} 1`, `weir_consumer_behind_records{consumer="mail",stream="s"} 1`,
		`weir_consumer_lag_seconds{consumer="mail",stream="s"} 0.8`, `weir_stream_erased_records_total{stream="s"} 1`,
		"weir_receiver_restarts_total{receiver=\"tail:\\\"\uFFFD\\\"\",stream=\"s\"} 3",
	} {
		expect(t, handler, request(http.MethodGet, "/metrics", nil), http.StatusOK, line+"\n")
	}
	expect(t, New(h.Store(), Options{Token: "secret"}), request(http.MethodGet, "/metrics", nil), http.StatusUnauthorized, "token")

	problems, err := testutil.CollectAndLint(NewCollector(h.Store()))
	if check(t, err); len(problems) > 0 {
		t.Errorf("the names break Prometheus's conventions: %v", problems)
	}
}

// joinJob joins the streams orders and payments, whose records are a time, a space and a lane.
func joinJob(idle time.Duration) *dstream.Job {
	return dstream.NewJob("join", dstream.Options{Batch: 200 * time.Millisecond}, func(g *dstream.Graph) {
		input := func(stream string) dstream.DStream[dstream.Pair[int, int]] {
			timed := dstream.WithEventTime(g.Lines(stream), dstream.EventTime[string]{
				Name: stream, Idle: idle,
				Time: func(line string) time.Time {
					at, _ := time.Parse(time.RFC3339, strings.Fields(line)[0]) // the zero time stops the job
					return at
				},
				Lane: func(line string) string { _, lane, _ := strings.Cut(line, " "); return lane },
			})
			return dstream.Map(timed, func(string) (row dstream.Pair[int, int]) { return row })
		}
		joined, _ := dstream.IntervalJoin(input("orders"), input("payments"), dstream.Interval{Name: "matches", To: time.Minute})
		dstream.Save(joined, "out", &weirtest.Collector[[]byte]{})
	})
}

func TestWatermarkMetrics(t *testing.T) {
	h := weirtest.New(t)
	h.Start(joinJob(time.Minute))
	handler := New(h.Store(), Options{})
	expectLines := func(lines ...string) {
		t.Helper()
		for _, line := range lines {
			expect(t, handler, request(http.MethodGet, "/metrics", nil), http.StatusOK, "weir_job_watermark_"+line+"\n")
		}
	}
	h.Append("orders", "2026-01-01T00:00:00Z \xff")
	h.Advance(time.Second)
	expectLines(`timestamp_seconds{job="join",operator="orders"} 1.7672256e+09`, `timestamp_seconds{job="join",operator="matches"} 0`,
		`info{held_by="payments",job="join",operator="matches",state="waiting"} 1`)

	h.Append("payments", "2026-01-01T00:00:01Z a")
	h.Advance(time.Second)
	expectLines(`timestamp_seconds{job="join",operator="matches"} 1.7672256e+09`, `info{held_by="orders",job="join",operator="matches",state="active"} 1`)
	problems, err := testutil.CollectAndLint(NewCollector(h.Store()))
	if check(t, err); len(problems) > 0 {
		t.Errorf("the names break Prometheus's conventions: %v", problems)
	}

	h.Advance(time.Hour)
	expectLines(`info{held_by="",job="join",operator="orders",state="idle"} 1`)

	h.Stop()
	if n := testutil.CollectAndCount(NewCollector(h.Store()), "weir_job_watermark_timestamp_seconds", "weir_job_watermark_info"); n != 0 {
		t.Errorf("a stopped job has %d series of watermarks", n)
	}
}
