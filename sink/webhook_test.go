package sink_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/weirtest"
)

// A transport answers requests without a network, so that synctest's clock serves.
type transport func(http.ResponseWriter, *http.Request)

func (serve transport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	serve(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func webhook(t *testing.T, url string, options sink.WebhookOptions) dstream.Sink[[]byte] {
	t.Helper()
	s, err := sink.Webhook(url, options)
	must(t, err)
	return s
}

func hookedTo(t *testing.T, rows int, serve transport) dstream.Sink[[]byte] {
	return webhook(t, "http://127.0.0.1/hook", sink.WebhookOptions{Transport: serve, RowsPerRequest: rows})
}

func bytesOf(texts ...string) (rows [][]byte) {
	for _, text := range texts {
		rows = append(rows, []byte(text))
	}
	return rows
}

type keyedRow struct {
	Key string          `json:"idempotency_key"`
	Row json.RawMessage `json:"row"`
}

func rowsOf(r *http.Request) (rows []keyedRow) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil
	} else if r.Header.Get("Content-Type") == "application/json" {
		return []keyedRow{{r.Header.Get("Idempotency-Key"), body}}
	}
	for line := range strings.Lines(string(body)) {
		var row keyedRow
		_ = json.Unmarshal([]byte(line), &row) // an empty row then fails the test
		rows = append(rows, row)
	}
	return rows
}

func TestKeysTellRowsApartAndNeverChange(t *testing.T) {
	keysOf := func(out dstream.Output, batch time.Time, writes ...[][]byte) (keys []string) {
		run, stop := context.WithCancel(t.Context())
		defer stop()
		tx, err := sink.Func(func(_ context.Context, key string, _ []byte) error {
			keys = append(keys, key)
			return nil
		}, sink.FuncOptions{}).Begin(run, out)
		must(t, err)
		for _, rows := range writes {
			must(t, tx.Write(run, batch, rows))
		}
		return keys
	}
	keys := keysOf(output, second(1), bytesOf("a", "a"), bytesOf("a"))
	wantEqual(t, keys[:1], "26456cb301e5f1a022b4ddf6ee1e6df8")
	wantEqual(t, keysOf(output, second(1), bytesOf("a"), bytesOf("a", "a")), keys...)
	keys = slices.Concat(keys, keysOf(output, second(2), bytesOf("a")), keysOf(output, second(1), bytesOf("of other code")))
	for _, out := range []dstream.Output{
		{Epoch: "other", Job: "job", Name: "out"}, {Epoch: "epoch", Job: "other", Name: "out"},
		{Epoch: "epoch", Job: "job", Name: "other"}, {Epoch: "epoch", Job: "jobo", Name: "ut"},
	} {
		keys = append(keys, keysOf(out, second(1), bytesOf("a"))...)
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(keys))); len(distinct) != 9 {
		t.Errorf("the keys of 9 rows are %q", keys)
	}
}

func TestAnOutageReachesTheJobAndRepeatsNoEarlierRow(t *testing.T) {
	for _, perRequest := range []int{0, 2} {
		synctest.Test(t, func(t *testing.T) {
			var taken []string
			down := true
			try := func() error { // with a new sink, as in a job
				return deliver(t.Context(), hookedTo(t, perRequest, func(w http.ResponseWriter, r *http.Request) {
					for _, row := range rowsOf(r) {
						if down && string(row.Row) == "3" {
							http.Error(w, "out of order", http.StatusBadGateway)
							return
						}
						taken = append(taken, string(row.Row))
					}
				}), output, second(1), bytesOf("1", "2", "3", "4", "5")...)
			}
			for range 3 {
				started := time.Now()
				wantRetry(t, try(), `502 Bad Gateway: "out of order"`)
				if took := time.Since(started); took < time.Second || took > 10*time.Second {
					t.Errorf("the job heard of it after %v", took)
				}
			}
			down = false
			must(t, try())
			wantEqual(t, taken, "1", "2", "3", "4", "5")
		})
	}
}

func TestWebhookWaitsAsItIsTold(t *testing.T) {
	for _, c := range []struct {
		status int
		header string
		want   time.Duration
	}{
		{429, "2", 2 * time.Second}, {503, "90", 90 * time.Second}, {429, "99999999999999999999999", 5 * time.Minute},
		{429, "Sat, 01 Jan 2000 00:01:00 GMT", time.Minute}, {503, "Sat, 01 Jan 2050 00:00:00 GMT", 5 * time.Minute},
		{429, "soon", 0}, {408, "", 0}, {500, "-1", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var tries []time.Time
			s := hookedTo(t, 0, func(w http.ResponseWriter, _ *http.Request) {
				if tries = append(tries, time.Now()); len(tries) <= 2 {
					w.Header().Set("Retry-After", c.header)
					w.WriteHeader(c.status)
				}
			})
			if err := deliver(t.Context(), s, output, second(1), []byte("1")); err != nil {
				wantRetry(t, err, fmt.Sprint(c.status))
				must(t, deliver(t.Context(), s, output, second(1), []byte("1")))
			}
			for i := range 2 {
				if i > 0 && strings.Contains(c.header, " 2000 ") {
					break // that date has passed
				}
				if pause := tries[i+1].Sub(tries[i]); pause == 0 || pause < c.want || pause > c.want+time.Second {
					t.Errorf("%v: pause %d was %v", c, i, pause)
				}
			}
		})
	}
}

func TestWebhookTimesOutAndStopsOnCancel(t *testing.T) {
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	busy := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "200")
		w.WriteHeader(http.StatusTooManyRequests)
	}
	synctest.Test(t, func(t *testing.T) {
		wantRetry(t, deliver(t.Context(), hookedTo(t, 0, hang), output, second(1), nil), "time-out of 30s")
		for _, serve := range []transport{hang, busy} {
			ctx, cancel := context.WithCancel(t.Context())
			started := time.Now()
			time.AfterFunc(time.Second, cancel)
			if err := deliver(ctx, hookedTo(t, 0, serve), output, second(1), nil); !errors.Is(err, context.Canceled) || time.Since(started) != time.Second {
				t.Errorf("got %v after %v", err, time.Since(started))
			}
		}
	})
}

func TestWebhookStopsAtARefusalAndKeepsItsSecrets(t *testing.T) {
	const url = "http://user:secret-1@127.0.0.1/hooks/secret-2?token=secret-3"
	for status, text := range map[int]string{301: "redirect", 303: "redirect", 307: "redirect", 400: "check the URL", 401: "token", 413: "fewer rows"} {
		requests := 0
		err := deliver(t.Context(), webhook(t, url, sink.WebhookOptions{
			Header: http.Header{"x-token": {"Bearer secret-4"}},
			Transport: transport(func(w http.ResponseWriter, r *http.Request) {
				requests++
				wantEqual(t, r.Header["X-Token"], "Bearer secret-4")
				w.Header().Set("Location", "/elsewhere")
				http.Error(w, fmt.Sprint(r.URL, r.Header["X-Token"]), status)
			}),
		}), output, second(1), []byte("1"))
		if wantPermanent(t, err, text); requests != 1 || strings.Contains(err.Error(), "secret") {
			t.Errorf("after %d requests: %v", requests, err)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		hang := transport(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		err := deliver(t.Context(), webhook(t, url, sink.WebhookOptions{Transport: hang}), output, second(1), nil)
		if wantRetry(t, err, "posting to http://127.0.0.1:"); strings.Contains(err.Error(), "secret") {
			t.Error(err)
		}
	})
}

func TestWebhookRefusesBadSettings(t *testing.T) {
	for url, options := range map[string]sink.WebhookOptions{
		"http:/secret": {}, "ftp://127.0.0.1/secret": {}, "http://127.0.0.1/secret%zz": {},
		"http://127.0.0.1/1": {Timeout: -1},
		"http://127.0.0.1/2": {Header: http.Header{"Token": {"secret\n"}}},
		"http://127.0.0.1/3": {Header: http.Header{"Bearer secret": {""}}},
		"http://127.0.0.1/4": {Header: http.Header{"idempotency-key": {"1"}}},
	} {
		if _, err := sink.Webhook(url, options); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", url, err)
		}
	}
	wantPermanent(t, deliver(t.Context(), hookedTo(t, 5, nil), output, second(1), []byte("text")), "not JSON")
	wantPermanent(t, deliver(t.Context(), sink.Func[int](nil, sink.FuncOptions{}), output, second(1), 1), "needs a function")
}

func TestRequestsDoNotDependOnHowABatchIsWritten(t *testing.T) {
	large := `"` + strings.Repeat("x", 600<<10) + `"`
	var runs [2][]string
	for i, size := range []int{1, 4} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			var counts []string
			tx := begin(t, hookedTo(t, 3, func(_ http.ResponseWriter, r *http.Request) {
				runs[i], counts = append(runs[i], r.Header.Get("Idempotency-Key")), append(counts, fmt.Sprint(len(rowsOf(r))))
			}), output)
			for batch := range 2 {
				for rows := range slices.Chunk(bytesOf("1", "[\n2]", "3", large, "5", "6"), size) {
					must(t, tx.Write(t.Context(), second(batch), rows))
				}
			}
			must(t, tx.Commit(t.Context(), second(1)))
			wantEqual(t, counts, "3", "1", "2", "3", "1", "2")
		})
	}
	wantEqual(t, runs[0], runs[1]...)
}

// A flakyEndpoint notes every row that it sees, whatever it then answers.
type flakyEndpoint struct {
	mu       sync.Mutex
	requests int
	seen     map[string]string // by key
	taken    map[string]int
}

func (e *flakyEndpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rows := rowsOf(r)
	e.mu.Lock()
	e.requests++
	n := e.requests
	for _, row := range rows {
		if e.seen[row.Key] = string(row.Row); n != 2 && n != 5 && n != 8 && n != 11 {
			e.taken[row.Key]++
		}
	}
	e.mu.Unlock()
	switch n {
	case 2:
		w.WriteHeader(http.StatusInternalServerError)
	case 5:
		w.WriteHeader(http.StatusTooManyRequests)
	case 8:
		<-r.Context().Done()
	case 11:
		panic(http.ErrAbortHandler)
	}
}

func TestWebhookEndsWithEveryRowAcrossPowerCuts(t *testing.T) {
	killed := fmt.Errorf("killed: %w", dstream.ErrPermanent)
	for _, perRequest := range []int{0, 3} {
		t.Run(fmt.Sprint(perRequest), func(t *testing.T) {
			t.Parallel()
			endpoint := &flakyEndpoint{seen: map[string]string{}, taken: map[string]int{}}
			server := httptest.NewServer(endpoint)
			defer server.Close()
			h, wire, random := weirtest.New(t), &tripwire{err: killed}, rand.New(rand.NewPCG(1, 2))
			wire.remaining.Store(1 << 30)
			start := func(workers int) *dstream.Job {
				hook := webhook(t, server.URL, sink.WebhookOptions{Timeout: 200 * time.Millisecond, RowsPerRequest: perRequest, Transport: server.Client().Transport})
				job := dstream.NewJob("job", dstream.Options{Batch: time.Second, Workers: workers}, func(g *dstream.Graph) {
					lines := g.Lines("in")
					dstream.SaveAs(lines, "lines", asText, hook)
					totals := dstream.RunningCountByValue(lines, "totals").Rows
					dstream.SaveAs(dstream.Map(totals, func(p dstream.Pair[string, int64]) string { return fmt.Sprintf("[%s,%d]", p.Key, p.Value) }), "totals", asText, hook)
					dstream.SaveRows(lines, "wire", wire)
				})
				h.Start(job)
				return job
			}
			var want []string
			job, totals := start(1), map[string]int{}
			for batch := range 6 {
				wire.remaining.Store(int64(random.IntN(7)))
				changed := map[string]bool{}
				for range 5 { // a partition each
					lines := []string{"7", "7", fmt.Sprint(random.IntN(20))}
					for _, line := range lines {
						want, changed[line] = append(want, line), true
						totals[line]++
					}
					h.Append("in", lines...)
					h.Advance(200 * time.Millisecond)
				}
				for line := range changed {
					want = append(want, fmt.Sprintf("[%s,%d]", line, totals[line]))
				}
				if err := h.Err(job); errors.Is(err, killed) {
					h.Restart()
					job = start(2 + batch)
				}
				must(t, h.Err(job))
			}
			h.Stop()
			endpoint.mu.Lock()
			defer endpoint.mu.Unlock()
			wantEqual(t, slices.Sorted(maps.Values(endpoint.seen)), slices.Sorted(slices.Values(want))...)
			if repeats := slices.Max(slices.Collect(maps.Values(endpoint.taken))); len(endpoint.taken) != len(want) || repeats < 2 {
				t.Errorf("%d of %d rows were taken, up to %d times", len(endpoint.taken), len(want), repeats)
			}
		})
	}
}

func TestAJobRetriesOnlyWhatAFunctionHasNotTaken(t *testing.T) {
	h, wire := weirtest.New(t), &tripwire{err: errors.New("unavailable")}
	wire.remaining.Store(2) // its first write
	var taken []string
	h.Start(dstream.NewJob("job", dstream.Options{}, func(g *dstream.Graph) {
		lines := g.Lines("in")
		dstream.SaveRows(lines, "out", sink.Func(func(_ context.Context, _, row string) error {
			taken = append(taken, row)
			return nil
		}, sink.FuncOptions{}))
		dstream.SaveRows(lines, "wire", wire)
	}))
	h.Append("in", "a", "b")
	h.Advance(time.Second)
	h.Append("in", "c")
	h.Advance(time.Minute)
	wantEqual(t, taken, "a", "b", "c")
}
