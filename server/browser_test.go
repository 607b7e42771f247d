//go:build browser

package server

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
	"github.com/weir/weir/sink"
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
	b := openTab(t)
	for _, story := range []struct {
		name string
		run  func(*testing.T, *tab)
	}{{"live job", showsALiveJob}, {"watermarks", showsWatermarks}, {"token", asksForTheToken}, {"other site", keepsOtherSitesOut}} {
		t.Run(story.name, func(t *testing.T) {
			b.t = t
			story.run(t, b)
		})
	}
}

func showsALiveJob(t *testing.T, b *tab) {
	var (
		gate  sync.Mutex
		polls atomic.Int64
		down  atomic.Bool
	)
	store := openStore(t)
	h := New(store, Options{Dashboard: true})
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
	b.do(chromedp.Navigate(web.URL))
	b.awaitText("#streams", "No stream yet")
	b.do(chromedp.SendKeys("#span", "m")) // the last minute

	runLiveJob(t, store, &gate)
	for _, chart := range []string{"input", "processing", "delay", "lag"} {
		b.await(drawn(chart))
	}
	b.awaitText("#jobs", "CountByValueAndWindow")

	gate.Lock()
	unstick := sync.OnceFunc(gate.Unlock)
	defer unstick()
	b.do(chromedp.SendKeys("#batches tbody tr:first-child button", kb.Enter))
	b.awaitText("#partitions", "1: s")
	b.awaitText("#records", markup+` \xff\x00`)
	b.do(chromedp.Click("#batch-title + button"))

	_, err := store.AppendMessages(t.Context(), "keyed", weir.Message{Data: []byte("private")}, weir.Message{Key: []byte(markup), Tombstone: true})
	check(t, err)
	_, err = store.Erase(t.Context(), "keyed", weir.EraseOptions{Offsets: []weir.OffsetRange{{End: 1}}})
	check(t, err)
	_, err = store.OpenConsumer(t.Context(), "keyed", "mailer", weir.ConsumerOptions{})
	check(t, err)
	b.awaitText("#consumers", "mailer")
	b.do(chromedp.SendKeys("#streams tbody tr:first-child button", kb.Enter))
	for _, text := range []string{markup, "tombstone", "Erased here: 1 record"} {
		b.awaitText("#records", text)
	}
	b.do(chromedp.Click("#batch-title + button"))

	b.do(chromedp.Click("[name=words]"), chromedp.SendKeys("[name=top]", "9"), chromedp.SetValue("[name=window]", "1s"), chromedp.Click("#run"))
	b.await(drawn("replay"))
	b.awaitText("#replay-rows", markup)
	b.awaitText("#chart-replay .legend", markup)
	b.awaitText("#replay-command", "--words --top 9 --from -15m")
	if evaluate[bool](b, `'ran' in window || !!document.querySelector('body script, main img, dialog img')`) {
		t.Error("a record became markup")
	}

	b.await(`/^([3-9]|\d\d)[.\d]* s$/.test(document.querySelector('#chart-lag .legend b').innerText)`)
	unstick()
	b.do(chromedp.EmulateViewport(390, 800))
	b.await(`innerWidth === 390 && document.documentElement.scrollWidth <= innerWidth`)
	b.expectQuietConsole()

	const setHidden = `Object.defineProperty(document, 'hidden', {value: %t, configurable: true}).dispatchEvent(new Event('visibilitychange'))`
	evaluate[bool](b, fmt.Sprintf(setHidden, true))
	before := polls.Load()
	time.Sleep(2500 * time.Millisecond)
	if more := polls.Load() - before; more > 1 { // one may have been on its way
		t.Errorf("a hidden tab polled %d times", more)
	}
	down.Store(true)
	evaluate[bool](b, fmt.Sprintf(setHidden, false))
	b.awaitText("#lost", "No connection")
	down.Store(false)
	b.awaitText("#connection", "live")
	b.do(chromedp.EmulateReset())
}

func showsWatermarks(t *testing.T, b *tab) {
	store := openStore(t)
	web := httptest.NewServer(New(store, Options{Dashboard: true}))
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
		check(t, store.Append(t.Context(), stream, []byte(time.Now().Add(-age).Format(time.RFC3339)+" "+lane)))
	}
	const join = ".watermarks tbody tr:last-child"
	stop := start(0)
	send("orders", 0, "eu")
	b.do(chromedp.Navigate(web.URL))
	b.awaitText(join, "waiting for a first event of payments")

	lane := markup + "\xff" + strings.Repeat("w", 80)
	send("payments", 50*time.Hour, lane)
	send("payments", 50*time.Hour, lane)
	b.awaitText(join, "payments, lane "+markup+`\xff`)
	b.awaitText(join, "2.08 d")
	if evaluate[bool](b, `'ran' in window || !!document.querySelector('body script, main img')`) {
		t.Error("a lane became markup")
	}
	b.do(chromedp.EmulateViewport(390, 800))
	b.await(`innerWidth === 390 && document.documentElement.scrollWidth <= innerWidth`)
	b.await(`(e => e.scrollWidth <= e.clientWidth)(document.querySelector('.watermarks .scroll'))`)
	b.do(chromedp.EmulateReset())

	stop()
	b.awaitText("#jobs", "stopped")
	b.await(`!document.querySelector('.watermarks')`)

	start(200 * time.Millisecond)
	send("orders", 0, "eu")
	b.awaitText(".watermarks", "it is idle")
}

func asksForTheToken(t *testing.T, b *tab) {
	const token = "open-sesame"
	store := openStore(t)
	check(t, store.Append(t.Context(), "private", []byte("a")))
	page := Dashboard(store, DashboardOptions{Token: token})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/debug/weir/") || strings.Contains(r.RequestURI, token) {
			t.Errorf("the page asked for %s", r.RequestURI)
		}
		page.ServeHTTP(w, r)
	}))
	defer web.Close()
	b.do(chromedp.Navigate(web.URL+"/debug/weir/"), chromedp.SendKeys("#token", "wrong"+kb.Enter))
	b.awaitText("#login-error", "refused")
	b.do(chromedp.SendKeys("#token", token+kb.Enter))
	b.awaitText("#streams", "private")
	b.do(chromedp.Reload())
	b.awaitText("#streams", "private")
	if evaluate[bool](b, `localStorage.length > 0 || document.cookie !== ''`) {
		t.Error("the token outlasts the tab")
	}
}

// statusWriter tells of a status before the client can see it.
type statusWriter struct {
	http.ResponseWriter
	seen func(status int)
}

func (w statusWriter) WriteHeader(status int) {
	w.seen(status)
	w.ResponseWriter.WriteHeader(status)
}

func keepsOtherSitesOut(t *testing.T, b *tab) {
	store := openStore(t)
	check(t, store.Append(t.Context(), "s", []byte("private")))
	expectStored(t, store, "private")
	var refused atomic.Int64
	h := New(store, Options{Dashboard: true, Control: true})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.ServeHTTP(statusWriter{w, func(status int) {
			if status == http.StatusForbidden {
				refused.Add(1)
			}
		}}, r)
	}))
	defer web.Close()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><a id="link" href="%s/">the dashboard</a><iframe src="%[1]s/"></iframe>`, web.URL)
	}))
	defer other.Close()

	b.do(chromedp.Navigate(other.URL))
	read := evaluate[string](b, fmt.Sprintf(`Promise.all(['cors', 'no-cors'].flatMap(mode => [
		['/ui/overview'], ['/ui/records?stream=s'], ['/metrics'], ['/ui/replay', 'stream=s&words=on'], ['/v1/streams/s', 'planted'],
	].map(([path, body]) => fetch(%q + path, {mode, body, method: body ? 'POST' : 'GET'}).then(r => r.text(), () => '')))).then(texts => texts.join(''))`, web.URL))
	if read != "" || refused.Load() != 10 {
		t.Errorf("another site read %q, and %d of its 10 requests were refused", read, refused.Load())
	}
	expectStored(t, store, "private")
	b.expectComplaint("frame-ancestors")

	b.do(chromedp.Click("#link"))
	b.awaitText("#connection", "live")
}
