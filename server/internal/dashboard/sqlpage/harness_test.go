//go:build browser

package sqlpage_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testkit/chromium"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
	"github.com/weir/weir/weirsql"
)

func TestBrowser(t *testing.T) {
	b := chromium.Open(t, chromedp.Flag("disable-popup-blocking", true))
	b.InZone("America/New_York")
	b.Run("without SQL", saysHowToTurnSQLOn)
	b.Run("tables", listsTablesAndColumns)
	b.Run("mistakes", marksMistakes)
	b.Run("values", showsValuesExactly)
	b.Run("bounds", marksWhatIsCut)
	b.Run("charts", drawsAFittingChart)
	b.Run("links", restoresAQueryFromItsLink)
	b.Run("other site", onlyReadsForAnotherSite)
	b.Run("download", downloadsTheWholeResult)
	b.Run("live", runsAgainAsDataArrives)
	b.Run("stop", stopGivesEverythingBack)
}

// An analyst has the SQL page of a new store in a tab.
type analyst struct {
	*chromium.Tab
	t     *testing.T
	store *weir.Store
	db    *sql.DB
	url   string
	// These count the requests for a result.
	started, running, overlapped atomic.Int64
	// down has the server drop them, and checks counts those that ask whether data has arrived.
	down   atomic.Bool
	checks atomic.Int64
}

func newAnalyst(t *testing.T, b *chromium.Tab, options weirsql.Options) *analyst {
	a := &analyst{Tab: b, t: t, store: pagetest.NewSite(t).Store}
	connector := weirsql.Connector(a.store, options)
	a.db = sql.OpenDB(connector)
	h := server.New(a.store, server.Options{Dashboard: true, SQL: connector})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/ui/sql/version":
			a.checks.Add(1)
		case "/ui/sql/show", "/ui/sql/save":
			if a.down.Load() {
				panic(http.ErrAbortHandler)
			}
			if a.running.Add(1) > 1 {
				a.overlapped.Add(1)
			}
			a.started.Add(1)
			defer a.running.Add(-1)
		}
		h.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		web.CloseClientConnections()
		web.Close()
		_ = a.db.Close()
	})
	a.url = web.URL
	return a
}

func (a *analyst) append(stream string, records ...string) {
	a.t.Helper()
	data := make([][]byte, len(records))
	for i, record := range records {
		data[i] = []byte(record)
	}
	expect.NoError(a.t, a.store.Append(a.t.Context(), stream, data...))
}

// appendNumbers gives a stream the rows n = 0 to count-1.
func (a *analyst) appendNumbers(stream string, count int) {
	records := make([]string, count)
	for i := range records {
		records[i] = fmt.Sprintf(`{"n":%d}`, i)
	}
	a.append(stream, records...)
}

func (a *analyst) exec(script string) {
	a.t.Helper()
	_, err := a.db.ExecContext(a.t.Context(), script)
	expect.NoError(a.t, err)
}

func (a *analyst) link(script string) string { return a.url + "/#/sql?q=" + url.QueryEscape(script) }

func (a *analyst) open() {
	a.t.Helper()
	a.Do(chromedp.Navigate(a.url + "/#/sql"))
	a.AwaitText("#sql-status", "runs the query")
}

// start pastes a script into the editor, and presses Ctrl+Enter.
func (a *analyst) start(script string) {
	a.t.Helper()
	a.script(`const area = document.querySelector('#sql-text');
		area.focus(), area.select(), document.execCommand('insertText', false, %s)`, quoted(script))
	a.Do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	a.Await(fmt.Sprintf(`new URLSearchParams(location.hash.slice(5)).get('q') === %s`, quoted(script)))
}

func (a *analyst) run(script string) {
	a.t.Helper()
	a.start(script)
	a.awaitIdle()
}

func (a *analyst) awaitIdle() {
	a.t.Helper()
	a.Await(`document.querySelector('#sql-stop').disabled`)
}

func (a *analyst) script(format string, args ...any) {
	a.t.Helper()
	chromium.Evaluate[bool](a.Tab, "{"+fmt.Sprintf(format, args...)+"}; true")
}

// press clicks a button by its text.
func (a *analyst) press(within, text string) {
	a.t.Helper()
	button := fmt.Sprintf(`[...document.querySelectorAll('%s button')].find(button => button.textContent === %s)`, within, quoted(text))
	a.Await(button)
	a.script(`%s.click()`, button)
}

// texts returns those of the visible elements that match.
func (a *analyst) texts(selector string) []string {
	a.t.Helper()
	return chromium.Evaluate[[]string](a.Tab,
		fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent)`, selector))
}

func (a *analyst) expectTexts(selector string, want ...string) {
	a.t.Helper()
	expect.Equal(a.t, a.texts(selector), append([]string{}, want...))
}

func (a *analyst) awaitEditor(text string) {
	a.t.Helper()
	a.Await(`document.querySelector('#sql-text')?.value === ` + quoted(text))
}

func (a *analyst) awaitFigure(value string) {
	a.t.Helper()
	a.Await(`(e => e?.checkVisibility() && e.textContent === ` + quoted(value) + `)(document.querySelector('#sql-figures dd'))`)
}

// eventually waits for a state of the server.
func (a *analyst) eventually(what string, holds func() bool) {
	a.t.Helper()
	for deadline := time.Now().Add(40 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			a.t.Fatalf("never true: %s\nthe page says: %s", what, strings.Join(a.texts("#sql-status, #sql-failure"), "\n"))
		}
	}
}

func quoted(text string) string {
	literal, _ := json.Marshal(text) // a string always encodes
	return string(literal)
}
