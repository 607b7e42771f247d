//go:build browser

package replay_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir"
	"github.com/weir/weir/cli"
	"github.com/weir/weir/internal/testkit/chromium"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server"
	"github.com/weir/weir/weirsql"
)

func TestBrowser(t *testing.T) {
	b := chromium.Open(t)
	b.InZone("America/Los_Angeles") // which no time on these pages is in
	for name, story := range map[string]func(*site){
		"zones and cut windows": showsZonesAndCutWindows,
		"ranks":                 ranksAllKeys,
		"defaults and times":    fitsAnOldLog,
		"links and downloads":   keepsAResult,
		"every field":           passesEveryFieldOn,
		"diff of flags":         comparesFlags,
		"diff of SQL":           comparesSQL,
		"diff stopped":          stopsADiff,
		"diff of Go code":       explainsGoCode,
	} {
		b.Run(name, func(t *testing.T, b *chromium.Tab) { story(newSite(t, b)) })
	}
}

// A site is a served store, with a browser and streamctl beside it.
type site struct {
	*chromium.Tab
	t        *testing.T
	store    *weir.Store
	dir, url string
	// posts counts the forms that are being answered, and calls those of the SQL function slow.
	posts, calls atomic.Int64
}

func newSite(t *testing.T, b *chromium.Tab) *site {
	s := &site{Tab: b, t: t, dir: t.TempDir()}
	var err error
	s.store, err = weir.Open(s.dir, weir.Options{BlockInterval: blockInterval})
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, s.store.Close()) })
	sql := weirsql.Connector(s.store, weirsql.Options{Funcs: []weirsql.Func{weirsql.Func1("slow", s.slow)}})
	h := server.New(s.store, server.Options{Dashboard: true, SQL: sql})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			s.posts.Add(1)
			defer s.posts.Add(-1)
		}
		h.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	s.url = web.URL
	return s
}

func (s *site) slow(n int64) (int64, error) {
	s.calls.Add(1)
	time.Sleep(100 * time.Microsecond)
	return n, nil
}

const blockInterval = 10 * time.Millisecond

func (s *site) append(stream string, lines ...string) {
	s.t.Helper()
	var records [][]byte
	for _, line := range lines {
		records = append(records, []byte(line))
	}
	expect.NoError(s.t, s.store.Append(s.t.Context(), stream, records...))
}

// streamctl runs a line as a shell would read it, which must succeed.
func (s *site) streamctl(line string) (stdout, stderr string) {
	s.t.Helper()
	shell := exec.Command("sh", "-c", `streamctl() { printf '%s\0' "$@"; }; `+line)
	shell.Env = []string{"D=" + s.dir}
	words, err := shell.Output()
	expect.NoError(s.t, err)
	var out, warnings strings.Builder
	cmd := cli.Command(cli.Options{})
	cmd.SetArgs(strings.Split(strings.TrimSuffix(string(words), "\x00"), "\x00"))
	cmd.SetOut(&out)
	cmd.SetErr(&warnings)
	expect.NoError(s.t, cmd.ExecuteContext(s.t.Context()))
	return out.String(), warnings.String()
}

// open loads the dashboard afresh.
func (s *site) open(fragment string) {
	s.t.Helper()
	s.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(s.url+"/"+fragment))
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always can be
	return string(quoted)
}

// enter replaces the text of fields, given as names and values.
func (s *site) enter(form string, pairs ...string) {
	s.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		chromium.Evaluate[bool](s.Tab, fmt.Sprintf(`(field => {
			field[field.type === 'checkbox' ? 'checked' : 'value'] = %s;
			return ['input', 'change'].every(kind => field.dispatchEvent(new Event(kind, { bubbles: true })));
		})(document.getElementById(%q).elements[%q])`, quote(pair[1]), form, pair[0]))
	}
}

func (s *site) awaitField(form, name, value string) {
	s.t.Helper()
	s.Await(fmt.Sprintf(`document.getElementById(%q).elements[%q].value === %s`, form, name, quote(value)))
}

// awaitRows waits for a table to show these rows, with | between the cells that can be seen.
func (s *site) awaitRows(page string, rows ...string) {
	s.t.Helper()
	s.Await(fmt.Sprintf(`[...document.querySelectorAll('#%s-rows tbody tr')].map(row => [...row.cells].filter(cell => cell.checkVisibility())
		.map(cell => cell.textContent).join('|')).join('\n') === %s`, page, quote(strings.Join(rows, "\n"))))
}

func (s *site) text(selector string) string {
	s.t.Helper()
	return chromium.Evaluate[string](s.Tab, fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent).join('|')`, selector))
}

// watchCharts lets drawn see the charts that are made from now on.
func (s *site) watchCharts() {
	s.t.Helper()
	s.Await(`window.uPlot && (window.uPlot = new Proxy(uPlot, { construct: (plain, parts) => window.plot = new plain(...parts) }))`)
}

// drawn returns the times of the latest chart in UTC, and then the values of each line.
func (s *site) drawn() []string {
	s.t.Helper()
	return chromium.Evaluate[[]string](s.Tab, `plot.data.map((values, i) => values.map(v => i ? String(v) : new Date(v).toISOString().slice(5, 16)).join(' '))`)
}
