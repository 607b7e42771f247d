package server

import (
	"net/http"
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
