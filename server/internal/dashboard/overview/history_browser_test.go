//go:build browser

package overview_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/testkit/chromium"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
	"github.com/weir/weir/weirtest"
)

const hour, day = 3_600_000, 86_400_000

// A stage is a store on a manual clock, whose dashboard outlives its restarts.
type stage struct {
	*weirtest.Harness
	url        string
	restarting sync.RWMutex
}

func newStage(t *testing.T) *stage {
	s := &stage{Harness: weirtest.New(t)}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.restarting.RLock()
		defer s.restarting.RUnlock()
		server.Dashboard(s.Store(), server.DashboardOptions{}).ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	s.url = web.URL
	return s
}

func (s *stage) restart() {
	s.restarting.Lock()
	defer s.restarting.Unlock()
	s.Restart()
}

// work appends numbers to s, lets their batch end, and then lets the rest of a time pass.
func (s *stage) work(times int, each time.Duration) {
	for i := range times {
		s.Append("s", strings.Fields(strings.Repeat("1 ", 600+i%12*100))...)
		s.Advance(time.Second)
		s.Advance(each - time.Second)
	}
}

func sumJob(name string) *dstream.Job {
	sums := new(weirtest.Collector[int])
	return dstream.NewJob(name, dstream.Options{}, func(g *dstream.Graph) {
		numbers := dstream.TryMap(g.Lines("s"), strconv.Atoi)
		dstream.SaveRows(dstream.Reduce(numbers, func(a, b int) int { return a + b }), "sums", sums)
	})
}

// spyOnCharts keeps the data that each chart is given, for plotted.
const spyOnCharts = `window.uPlot = new Proxy(uPlot, {construct: (Plot, args) => args[2].plot = new Plot(...args)}), true`

// plotted is the values of a chart's first line, and its times are those of plotted(chart, 0).
func plotted(chart string, line int) string {
	return fmt.Sprintf(`document.querySelector('#chart-%s .plot').plot.data[%d]`, chart, line)
}

// chooseRange returns once the charts have that span, and are spied on.
func chooseRange(b *chromium.Tab, span int) {
	chromium.Evaluate[bool](b, fmt.Sprintf(`(e => (e.value = %d, e.dispatchEvent(new Event('change'))))(document.querySelector('#span'))`, span))
	b.Await(fmt.Sprintf(`(times => Math.abs((times.at(-1) - times[0]) / %d - 1) < 0.05)(%s)`, span, plotted("input", 0)))
}

func openSpied(b *chromium.Tab, url string) {
	b.Do(chromedp.Navigate(url + "/#/streams"))
	b.Await(`window.uPlot && !document.querySelector('main').hidden`)
	chromium.Evaluate[bool](b, spyOnCharts)
	b.Do(chromedp.Click(`nav a[data-page=overview]`))
}

func figuresIgnoreTheRange(t *testing.T, b *chromium.Tab) {
	s := newStage(t)
	s.Start(sumJob("sum"))
	s.Advance(3 * time.Minute)
	for i := range 59 {
		s.Append(fmt.Sprint("other-", i), "a", "b", "c", "d", "e")
	}
	s.Append("s", "1", "2", "3", "4", "5")
	s.Advance(2 * time.Second)
	openSpied(b, s.url)
	const figures = `[...document.querySelectorAll('#summary dd:not(:has(.bad)), #chart-processing .legend b, #chart-lag .legend b, #jobs dd')]
		.map(e => e.innerText).filter(text => !text.includes('in blocks')).join('|')`
	var first string
	for _, span := range []int{60_000, hour, day} {
		chooseRange(b, span)
		b.AwaitText("#summary", "30/s")
		b.AwaitText("#chart-input .legend", "0.5/s")
		b.AwaitText("#chart-input .legend", "and 52 smaller")
		b.Await(plotted("processing", 1) + `.some(value => value > 0)`)
		if first == "" {
			first = chromium.Evaluate[string](b, figures)
		}
		expect.Equal(t, chromium.Evaluate[string](b, figures), first)
	}
	b.ExpectQuietConsole()
}

func showsADayAfterARestart(t *testing.T, b *chromium.Tab) {
	s, job := newStage(t), sumJob("sum")
	s.Start(job)
	s.work(24*6, 10*time.Minute)
	s.Stop()
	s.Append("s", "1")
	s.Advance(19200 * time.Millisecond) // its block has the time of 200 ms on
	s.Start(job)
	s.work(20, time.Minute)
	s.restart()
	s.work(2, time.Minute)
	openSpied(b, s.url)
	expectStall := func() {
		for _, span := range []int{hour, day} {
			chooseRange(b, span)
			expect.Equal(t, chromium.Evaluate[float64](b, `Math.max(...`+plotted("lag", 1)+`)`), 19_000)
		}
	}
	expectStall()
	for _, chart := range []string{"input", "processing", "delay", "lag"} {
		b.Await(plotted(chart, 1) + `.filter(value => value > 0).length >= 140`)
	}
	b.AwaitText("#connection.good", "live")
	b.AwaitText("#jobs", "188,301") // records in
	b.Await(`document.querySelectorAll('#batches tbody tr').length === 10`)
	b.Screenshot("overview-day")

	s.Stop()
	pagetest.Check(t, checkpoint.Reset(t.Context(), s.Store(), "sum", checkpoint.ResetOptions{}))
	s.Start(job)
	expectStall()
	b.ExpectQuietConsole()
}

func showsWhatWasKilledOrFailed(t *testing.T, b *chromium.Tab) {
	s, failing, ctx := newStage(t), sumJob("failing"), t.Context()
	s.Start(sumJob("killed"))
	s.work(2, time.Minute)
	s.Stop()
	b.Do(chromedp.Navigate(s.url))
	b.AwaitText("#connection:not(.good, .warn, .bad)", "job stopped")

	s.Start(failing)
	s.Append("s", strings.Repeat("seven", 30))
	s.Advance(time.Second)
	if s.Err(failing) == nil {
		t.Fatal("the job has not failed")
	}
	_, err := backend.Of(s.Store()).AttachJob(ctx, "killed", nil)
	pagetest.Check(t, err)
	tail := backend.SourceStatus{Stream: "s", Name: "tail:/var/log/" + strings.Repeat("long", 12) + ".log", State: "running"}
	pagetest.Check(t, backend.Of(s.Store()).ReportSource(ctx, tail))
	s.restart()
	s.Advance(time.Minute)
	b.AwaitText("#connection.bad", "job failed")
	b.AwaitText("[data-job=failing] .incidents .bad", "invalid syntax")
	b.AwaitText("[data-job=failing] .facts > :last-child", "1")
	b.AwaitText("[data-job=killed] .pill.bad", "killed")
	b.AwaitText("#receivers .pill.bad", "killed")
	b.AwaitText("#summary", "0 of 2")
	b.Screenshot("overview-trouble")
	b.Phone()
	b.ExpectFits()
	b.ExpectOnScreen("#banner")
	b.Screenshot("overview-trouble-phone")

	tail.State, tail.LastError, tail.FailedAt = "restarting", "connection refused", 1
	pagetest.Check(t, backend.Of(s.Store()).ReportSource(ctx, tail))
	tail.State, tail.Restarts = "running", 1
	pagetest.Check(t, backend.Of(s.Store()).ReportSource(ctx, tail))
	s.Advance(5 * time.Minute)
	for _, job := range []string{"failing", "killed"} {
		pagetest.Check(t, checkpoint.Remove(ctx, s.Store(), job))
	}
	b.AwaitText("#connection.good", "live")
	b.AwaitText("#receivers .incidents li", "(5 min ago)\nconnection refused")
	b.ExpectQuietConsole()
}

func dropsARemovedJobsBatches(t *testing.T, b *chromium.Tab) {
	s := newStage(t)
	s.Start(sumJob("a"), dstream.NewJob("b", dstream.Options{}, func(g *dstream.Graph) {
		dstream.SaveRows(g.Lines("quiet"), "lines", new(weirtest.Collector[string]))
	}))
	s.work(15, 2*time.Second)
	b.Do(chromedp.Navigate(s.url))
	b.Await(`document.querySelectorAll('#batches tbody tr').length === 10`)

	b.Do(chromedp.Click("#batches tbody tr:first-child button"))
	b.AwaitText("#partitions", "1: s")
	b.Do(chromedp.KeyEvent(kb.Escape))
	s.work(1, 2*time.Second)
	b.AwaitText("#batches tbody tr", ":31")
	b.Await(`document.querySelector('#batches-held').hidden`)

	b.Do(chromedp.Click("#older-batches"))
	b.Await(`document.querySelectorAll('#batches tbody tr').length === 6`)
	s.Stop()
	pagetest.Check(t, checkpoint.Remove(t.Context(), s.Store(), "a"))
	b.Await(`document.querySelector('#batch-job').value === 'b'`)
	expect.Equal(t, chromium.Evaluate[int](b, `document.querySelectorAll('#batches tbody tr, #chart-lag [data-value=a]').length`), 0)
	b.AwaitText("#batches", "no such batch")
	b.ExpectQuietConsole()
}
