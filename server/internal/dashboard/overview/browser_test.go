//go:build browser

package overview_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/testkit/chromium"
	"github.com/weir/weir/server"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/weirtest"
)

const markup = `<script>window.ran=1</script><img/src=x/onerror=window.ran=1>`

// runLiveJob feeds the stream s and counts its words. Holding gate makes the job stick.
func runLiveJob(t *testing.T, store *weir.Store, gate *sync.Mutex) {
	var tasks sync.WaitGroup
	t.Cleanup(tasks.Wait)
	tasks.Go(func() {
		for store.Append(t.Context(), "s", []byte(markup+" \xff\x00"), []byte("plain words")) == nil && t.Context().Err() == nil {
			time.Sleep(50 * time.Millisecond)
		}
	})
	tasks.Go(func() {
		_ = dstream.NewJob("words", dstream.Options{Batch: time.Second}, func(g *dstream.Graph) { // the page shows a failure
			lines := g.Lines("s")
			dstream.Save(dstream.CountByValueAndWindow(dstream.FlatMap(lines, dstream.Words), dstream.Window{Length: 2 * time.Second}), "counts", sink.Writer(io.Discard))
			dstream.ForeachRDD(lines, func(context.Context, dstream.Batch, dstream.RDD[string]) error {
				gate.Lock()
				defer gate.Unlock()
				return nil
			})
		}).Run(t.Context(), store)
	})
}

// drawn is true once a chart has a value and vivid pixels, which its axes are not.
func drawn(chart string) string {
	return fmt.Sprintf(`(canvas => {
		const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
		copy.drawImage(canvas, 0, 0);
		const p = copy.getImageData(0, 0, canvas.width, canvas.height).data;
		return p.filter((alpha, i) => i %% 4 === 3 && alpha > 128 && Math.max(p[i-3], p[i-2], p[i-1]) - Math.min(p[i-3], p[i-2], p[i-1]) > 80).length > 8;
	})(document.querySelector('#chart-%s canvas')) && /[1-9]/.test(document.querySelector('#chart-%[1]s .legend b').innerText)`, chart)
}

func TestBrowser(t *testing.T) {
	b := chromium.Open(t)
	b.Run("live job", showsALiveJob)
	b.Run("watermarks", showsWatermarks)
	b.Run("figures", figuresIgnoreTheRange)
	b.Run("a day", showsADayAfterARestart)
	b.Run("killed", showsWhatWasKilledOrFailed)
	b.Run("removed job", dropsARemovedJobsBatches)
	b.Run("views", showsViewsAndSavepoints)
	b.Run("full disk", showsAFullDisk)
	b.Run("cluster", followsACluster)
}

func showsALiveJob(t *testing.T, b *chromium.Tab) {
	var (
		gate  sync.Mutex
		polls atomic.Int64
		down  atomic.Bool
	)
	store := pagetest.NewSite(t).Store
	h := server.New(store, server.Options{Dashboard: true})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "overview") {
			polls.Add(1)
		}
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		h.ServeHTTP(w, r)
	}))
	defer web.Close()
	b.Do(chromedp.Navigate(web.URL))
	b.AwaitText("#first-steps", "No stream yet")
	b.Do(chromedp.SendKeys("#span", "m")) // the last minute

	runLiveJob(t, store, &gate)
	for _, chart := range []string{"input", "processing", "delay", "lag"} {
		b.Await(drawn(chart))
	}
	b.AwaitText("#jobs", "CountByValueAndWindow")

	gate.Lock()
	unstick := sync.OnceFunc(gate.Unlock)
	defer unstick()
	b.Do(chromedp.SendKeys("#batches tbody tr:first-child button", kb.Enter))
	b.AwaitText("#partitions", "1: s")
	b.Do(chromedp.Click("#batch-title + button"))

	_, err := store.OpenConsumer(t.Context(), "s", "mailer", weir.ConsumerOptions{})
	pagetest.Check(t, err)
	b.AwaitText("#consumers", "mailer")
	if chromium.Evaluate[bool](b, `'ran' in window || !!document.querySelector('body script, main img, dialog img')`) {
		t.Error("a record became markup")
	}

	b.Await(`/^([3-9]|\d\d)[.\d]* s$/.test(document.querySelector('#chart-lag .legend b').innerText)`)
	b.AwaitText("#connection.warn, #connection.bad", "job")
	unstick()
	b.Do(chromedp.EmulateViewport(390, 800))
	b.Await(`innerWidth === 390 && document.documentElement.scrollWidth <= innerWidth`)
	b.ExpectQuietConsole()

	const setHidden = `Object.defineProperty(document, 'hidden', {value: %t, configurable: true}).dispatchEvent(new Event('visibilitychange'))`
	chromium.Evaluate[bool](b, fmt.Sprintf(setHidden, true))
	before := polls.Load()
	time.Sleep(2500 * time.Millisecond)
	if more := polls.Load() - before; more > 1 { // one may have been on its way
		t.Errorf("a hidden tab polled %d times", more)
	}
	down.Store(true)
	chromium.Evaluate[bool](b, fmt.Sprintf(setHidden, false))
	b.AwaitText("#banner", "No connection")
	down.Store(false)
	b.AwaitText("#connection", "live")
}

func showsWatermarks(t *testing.T, b *chromium.Tab) {
	store := pagetest.NewSite(t).Store
	web := httptest.NewServer(server.New(store, server.Options{Dashboard: true}))
	defer web.Close()
	start := func(idle time.Duration) (stop func()) {
		ctx, cancel := context.WithCancel(t.Context())
		var job sync.WaitGroup
		job.Go(func() { _ = joinJob(idle).Run(ctx, store) }) // the page shows a failure
		stop = func() { cancel(); job.Wait() }
		t.Cleanup(stop)
		return stop
	}
	send := func(stream string, age time.Duration, lane string) {
		pagetest.Check(t, store.Append(t.Context(), stream, []byte(time.Now().Add(-age).Format(time.RFC3339)+" "+lane)))
	}
	const join = ".watermarks tbody tr:last-child"
	stop := start(0)
	send("orders", 0, "eu")
	b.Do(chromedp.Navigate(web.URL))
	b.AwaitText(join, "waiting for a first event of payments")

	lane := markup + "\xff" + strings.Repeat("w", 80)
	send("payments", 50*time.Hour, lane)
	send("payments", 50*time.Hour, lane)
	b.AwaitText(join, "payments, lane "+markup+`\xff`)
	b.AwaitText(join, "2.08 d")
	if chromium.Evaluate[bool](b, `'ran' in window || !!document.querySelector('body script, main img')`) {
		t.Error("a lane became markup")
	}
	b.Do(chromedp.EmulateViewport(390, 800))
	b.Await(`innerWidth === 390 && document.documentElement.scrollWidth <= innerWidth`)
	b.Await(`(e => e.scrollWidth <= e.clientWidth)(document.querySelector('.watermarks .scroll'))`)
	b.Desktop()

	stop()
	b.AwaitText("#jobs", "stopped")
	b.Await(`!document.querySelector('.watermarks')`)

	start(200 * time.Millisecond)
	send("orders", 0, "eu")
	b.AwaitText(".watermarks", "it is idle")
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
