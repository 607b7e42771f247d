//go:build browser

package records_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/testkit/chromium"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server"
	"github.com/weir/weir/server/internal/dashboard/page"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
	"github.com/weir/weir/server/internal/dashboard/records"
)

func TestStreamsInABrowser(t *testing.T) {
	b := chromium.Open(t)
	b.InZone("Asia/Kolkata")
	b.Run("paging and finding", pagesAndFinds)
	b.Run("hostile text", showsOnlyText)
	b.Run("many streams", listsManyStreams)
}

// serve has a dashboard whose searches stop after two of the blocks that hundreds makes.
func serve(t *testing.T) (*page.Site, string) {
	site, mux := pagetest.NewSite(t), http.NewServeMux()
	mux.Handle("/", server.Dashboard(site.Store, server.DashboardOptions{}))
	mux.Handle("/ui/records", records.RoutesWithin(site, 4000)["GET records"])
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	return site, web.URL + "/#/streams"
}

func store(t *testing.T, site *page.Site, messages ...weir.Message) {
	_, err := site.Store.AppendMessages(t.Context(), "s", messages...)
	expect.NoError(t, err)
	expect.NoError(t, site.Backend.Settle(t.Context(), backend.Settling{}))
	view, err := site.Backend.Watch(t.Context(), backend.Watch{})
	expect.NoError(t, err)
	_, err = site.Backend.Watch(t.Context(), backend.Watch{Until: view.Header.Latest + 1}) // so that the next block has a later time
	expect.NoError(t, err)
}

// hundreds stores blocks of 100 messages, whose own times are as many minutes after noon UTC as their offsets.
func hundreds(t *testing.T, site *page.Site, from, to int) {
	for ; from < to; from += 100 {
		var messages []weir.Message
		for i := from; i < from+100; i++ {
			at := time.Date(2020, 1, 1, 12, i, 0, 0, time.UTC)
			messages = append(messages, weir.Message{Key: fmt.Append(nil, "k", i%250), Data: fmt.Appendf(nil, "record-%d.", i), Time: at})
		}
		store(t, site, messages...)
	}
}

// awaitOffsets waits until so many records are listed, from the newest to the oldest given.
func awaitOffsets(b *chromium.Tab, newest, oldest, count int) {
	b.Await(fmt.Sprintf(`(all => [all[0], all.at(-1), all.length].join() === '%d,%d,%d')(
		[...document.querySelectorAll('#records:not([aria-busy=true]) li > a')].map(a => a.innerText))`, newest, oldest, count))
}

func press(b *chromium.Tab, text string) {
	b.Await(fmt.Sprintf(`[...document.querySelectorAll('#page-streams :is(button:enabled, a)')]
		.find(e => e.checkVisibility() && e.innerText.startsWith(%q)).click() ?? true`, text))
}

func enter(b *chromium.Tab, field, text string) {
	chromium.Evaluate[string](b, fmt.Sprintf("document.querySelector(%q).value = ''", field))
	b.Do(chromedp.SendKeys(chromedp.CSS(field), text+kb.Enter))
}

func goTo(b *chromium.Tab, kind, place string) {
	b.Do(chromedp.SetValue("#records-go [name=kind]", kind))
	enter(b, "#records-go [name=place]", place)
}

func pagesAndFinds(t *testing.T, b *chromium.Tab) {
	site, url := serve(t)
	hundreds(t, site, 0, 100)
	first := time.Now()
	hundreds(t, site, 100, 800)
	b.Do(chromedp.Navigate(url), chromedp.SendKeys("#streams tbody a", kb.Enter))
	awaitOffsets(b, 799, 775, 25)
	press(b, "Older")
	awaitOffsets(b, 774, 750, 25)
	press(b, "Older")
	awaitOffsets(b, 749, 725, 25)
	press(b, "Newer")
	awaitOffsets(b, 774, 750, 25)
	b.Await(`history.back() ?? true`)
	awaitOffsets(b, 749, 725, 25)
	hundreds(t, site, 800, 900)
	b.AwaitText("#records", "then 150 newer")
	b.Do(chromedp.Reload())
	awaitOffsets(b, 749, 725, 25)
	press(b, "Newest")
	awaitOffsets(b, 899, 875, 25)

	goTo(b, "offset", "290")
	awaitOffsets(b, 314, 290, 25)
	b.AwaitText("#records [aria-current]", "record-290.")
	b.ExpectOnScreen("#records [aria-current]")
	goTo(b, "stored", chromium.Evaluate[string](b, `document.querySelector('#records time').innerText`))
	awaitOffsets(b, 324, 300, 25)
	goTo(b, "own", "2020-01-01 19:30") // 14:00 UTC
	b.AwaitText("#records [aria-current]", "record-120.")
	b.AwaitText("#records [aria-current]", "2020-01-01 19:30:00")
	b.Await(`location.hash === '#/streams?stream=s&offset=120'`)
	goTo(b, "offset", "1,000")
	b.AwaitText("#records-notes", "no offset 1,000 yet")
	goTo(b, "stored", "2020-02-31")
	b.AwaitText("#records-notes", "is not a time")

	enter(b, "#records-search [name=text]", "record-512.")
	b.AwaitText("#records-notes", "0 records found in offsets 700–899; 700 older records not searched yet")
	press(b, "Search on")
	awaitOffsets(b, 512, 512, 1)
	press(b, "k12")
	awaitOffsets(b, 762, 512, 2)
	press(b, "Search on")
	awaitOffsets(b, 262, 12, 2)

	_, err := site.Store.Erase(t.Context(), "s", weir.EraseOptions{Offsets: []weir.OffsetRange{{Start: 105, End: 210}}})
	expect.NoError(t, err)
	_, err = site.Store.Trim(t.Context(), "s", first)
	expect.NoError(t, err)
	enter(b, "#records-search [name=key]", "")
	goTo(b, "offset", "7")
	b.AwaitText("#records-notes", "Offset 7 has been trimmed")
	b.AwaitText("#records", "Erased: 105 records, offsets 105–209")
	b.AwaitText("#records", "Trimmed: 100 records, offsets 0–99")

	store(t, site, weir.Message{Data: []byte("untimed")})
	goTo(b, "own", "2021-01-01")
	b.AwaitText("#records-notes", "The marked record has no message time")
	expect.NoError(t, site.Store.Append(t.Context(), "plain", []byte("a line")))
	expect.NoError(t, site.Backend.Settle(t.Context(), backend.Settling{}))
	b.Do(chromedp.Navigate(url + "?stream=plain"))
	awaitOffsets(b, 0, 0, 1)
	goTo(b, "own", "2020-01-01")
	b.AwaitText("#records-notes", "No record of this stream has a message time, so the time of storing counts")
	enter(b, "#records-search [name=key]", "k")
	b.AwaitText("#records-notes", "No record of this stream has a key")
}

func showsOnlyText(t *testing.T, b *chromium.Tab) {
	const markup = `<script>window.ran=1</script><img/src=x/onerror=window.ran=1>"'&#`
	site, url := serve(t)
	store(t, site,
		weir.Message{Key: []byte(markup + "\xff"), Tombstone: true, Headers: []weir.Header{{Name: markup, Value: []byte("\u202e" + markup)}}},
		weir.Message{Data: []byte(markup + "\x00" + strings.Repeat("w", 900) + "the end")})
	b.Phone()
	b.Do(chromedp.Navigate(url + "?stream=s"))
	for _, text := range []string{markup + `\x00`, markup + `\xff`, `\u202e` + markup, "tombstone"} {
		b.AwaitText("#records", text)
	}
	press(b, "Show more")
	b.AwaitText("#records", "the end")
	b.ExpectFits()
	press(b, "<script>")
	awaitOffsets(b, 0, 0, 1)
	b.ExpectQuietConsole()
	chromium.Evaluate[string](b, fmt.Sprintf(`location.hash = '#/streams?stream=' + encodeURIComponent(%q)`, markup))
	b.AwaitText("#stream-title", markup)
	b.AwaitText("#records-notes", "bad stream name")
	if chromium.Evaluate[bool](b, `'ran' in window || !!document.querySelector('body script, main img')`) {
		t.Error("text became markup")
	}
}

func listsManyStreams(t *testing.T, b *chromium.Tab) {
	site, url := serve(t)
	var appends sync.WaitGroup
	for i := range 2000 {
		appends.Go(func() {
			if err := site.Store.Append(t.Context(), fmt.Sprintf("tenant-%04d", i), make([][]byte, 1+i%1500)...); err != nil {
				t.Error(err)
			}
		})
	}
	appends.Wait()
	_, err := site.Store.OpenConsumer(t.Context(), "tenant-1499", "mailer", weir.ConsumerOptions{})
	expect.NoError(t, err)
	const top = "#streams tbody tr:first-child"
	b.Do(chromedp.Navigate(url))
	b.AwaitText("#streams", "1–50 of 2,000")
	press(b, "Next")
	b.AwaitText(top, "tenant-0050")
	b.Do(chromedp.SendKeys("#streams-filter", "TENANT-1"), chromedp.SendKeys("#streams-sort", "rec"))
	b.AwaitText("#streams-count", "1,000 of 2,000")
	b.Do(chromedp.Reload())
	b.AwaitText(top, "tenant-1499")
	b.AwaitText(top, "mailer 1,500\u00a0behind")
	b.Do(chromedp.SendKeys("#streams-filter", "x"))
	b.AwaitText("#streams", "No stream has such a name")
	b.ExpectQuietConsole()
}
