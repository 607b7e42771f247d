//go:build browser

package dashboard_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/testkit/chromium"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/weirsql"
)

func TestAllPagesInABrowser(t *testing.T) {
	b := chromium.Open(t)
	b.Run("the check of the layout", findsWhatDoesNotFit)
	b.Run("commands of an empty store", printsCommandsThatWork)
	b.Run("a phone", fitsAPhone)
	b.Run("a batch", leadsFromABatchToItsRecords)
}

// longName goes on in the widest letter.
func longName(start string) string { return start + strings.Repeat("W", 100-len(start)) }

func serve(t *testing.T, h http.Handler) string {
	web := httptest.NewServer(h)
	t.Cleanup(web.Close)
	return web.URL + "/"
}

func serveStore(t *testing.T) (*weir.Store, string) {
	store := pagetest.NewSite(t).Store
	return store, serve(t, server.New(store, server.Options{Dashboard: true, SQL: weirsql.Connector(store, weirsql.Options{})}))
}

// runJob feeds a stream and runs a job over it until the test ends.
func runJob(t *testing.T, store *weir.Store, stream, job string, output func() error) {
	var tasks sync.WaitGroup
	t.Cleanup(tasks.Wait)
	tasks.Go(func() {
		for store.Append(t.Context(), stream, []byte(`{"n":1234567890123,"k":"`+longName("key")+`"}`)) == nil && t.Context().Err() == nil {
			time.Sleep(100 * time.Millisecond)
		}
	})
	tasks.Go(func() {
		_ = dstream.NewJob(job, dstream.Options{Batch: time.Second}, func(g *dstream.Graph) { // the page shows a failure
			lines := g.Lines(stream)
			dstream.Save(dstream.CountByValue(lines), longName("output"), sink.Writer(io.Discard))
			dstream.ForeachRDD(lines, func(context.Context, dstream.Batch, dstream.RDD[string]) error { return output() })
		}).Run(t.Context(), store)
	})
}

func findsWhatDoesNotFit(t *testing.T, b *chromium.Tab) {
	b.Phone()
	for markup, want := range map[string]string{
		`<p>1,234,567</p><p class="pans" style="width:9px;overflow:auto">1,234,567</p>`: "",
		`<p style="width:400px">a</p>`:                                                "wide",
		`<p style="width:50px;overflow:auto">1,234,567</p>`:                           "is clipped",
		`<p style="width:50px;overflow:hidden;text-overflow:ellipsis">1,234,567</p>`:  "is clipped",
		`<p style="width:50px">1,234,567</p>`:                                         "spills out",
		`<p style="width:50px;overflow-wrap:anywhere">1,234,567</p>`:                  "broken over lines",
		`<p style="width:20px">a b c d e f g h i j</p>`:                               "is crushed",
		`<svg><g><rect width="30" height="30"/><text y="9">operator</text></g></svg>`: "out of its shape",
	} {
		chromium.Evaluate[string](b, fmt.Sprintf("document.body.innerHTML = %q", markup))
		if got := strings.Join(b.Misfits(), "; "); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", markup, got, want)
		}
	}
}

func fitsAPhone(t *testing.T, b *chromium.Tab) {
	store, url := serveStore(t)
	stream := longName("stream")
	runJob(t, store, stream, longName("job"), func() error { return nil })
	runJob(t, store, "s", "z", func() error { return errors.New(longName("failure")) })
	expect.NoError(t, store.Append(t.Context(), stream, make([][]byte, 123_456)...))
	_, err := store.OpenConsumer(t.Context(), stream, longName("consumer"), weir.ConsumerOptions{})
	expect.NoError(t, err)
	b.InZone("America/Argentina/Rio_Gallegos")
	b.Phone()
	b.Do(chromedp.Navigate(url))
	b.AwaitText("#zone", "Rio_Gallegos")
	b.Await(`(ids => new Set(ids).size === ids.length)([...document.querySelectorAll('[id]')].map(e => e.id))`) // all pages share one document
	b.Await(`document.querySelector('.graph') && document.querySelector('#batches tbody')`)
	b.Await(`document.querySelector('#batches tbody button').click() ?? true`)
	b.AwaitText("#partitions", stream)
	b.ExpectFits()
	b.Screenshot("phone-dialog")
	b.Do(chromedp.KeyEvent(kb.Escape))

	for i, place := range []struct{ link, shown string }{
		{"", "#consumers tbody"}, {"streams", "#streams tbody"}, {"streams?stream=" + stream, "#records li"},
		{"sql", "#sql-tables *"}, {"replay?key=k&agg=max:n&window=1h&stream=" + stream, "#replay-rows tbody tr"}, {"diff", "#diff-about"},
	} {
		chromium.Evaluate[string](b, fmt.Sprintf("location.hash = %q", "#/"+place.link))
		b.AwaitText(place.shown, "")
		b.AwaitText("#banner", "failure")
		b.Await(`document.querySelector('#connection').matches('.bad')`)
		b.ExpectFits()
		b.Screenshot(fmt.Sprint("phone-", i))
	}
	b.ExpectQuietConsole()

	for link, failure := range map[string]string{
		"replay?stream=s&window=soon":                                  "#replay-notes .bad",
		"sql?q=" + strings.Repeat("%0A", 40) + "SELECT+nothing+FROM+s": "#sql-failure",
		"streams?time=soon&stream=" + stream:                           "#records-notes .bad",
	} {
		b.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(url+"#/"+link))
		b.ExpectOnScreen(failure)
	}
}

func leadsFromABatchToItsRecords(t *testing.T, b *chromium.Tab) {
	store, url := serveStore(t)
	runJob(t, store, "s", "j", func() error { return nil })
	const newest = "#batches tbody tr:first-child button"
	b.Do(chromedp.Navigate(url), chromedp.SendKeys(newest, kb.Enter))
	b.AwaitText("#partitions", "1: s")
	b.Do(chromedp.KeyEvent(kb.Escape))
	b.Await(`!document.querySelector('dialog').open && document.activeElement.matches('#batches button')`)
	text := fmt.Sprintf("document.querySelector(%q).innerText", newest)
	b.Await(fmt.Sprintf("%s !== %q && document.querySelector('#batches-held').hidden", text, chromium.Evaluate[string](b, text)))

	b.Do(chromedp.SendKeys(newest, kb.Enter))
	b.AwaitText("#partitions", "1: s")
	offset := chromium.Evaluate[string](b, `document.querySelector('#partitions [data-title="First offset"]').innerText`)
	b.Do(chromedp.SendKeys("#partitions tbody tr:first-child a", kb.Enter))
	b.Await(fmt.Sprintf("document.querySelector('#records [aria-current] > a').innerText === %q", offset))
	b.ExpectOnScreen("#records [aria-current]")
	b.Await(`history.back() ?? true`)
	b.AwaitText("#batches", "Batch")
	b.ExpectQuietConsole()
}
