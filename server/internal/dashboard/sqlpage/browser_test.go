//go:build browser

package sqlpage_test

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testkit/chromium"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
	"github.com/weir/weir/weirsql"
)

func saysHowToTurnSQLOn(t *testing.T, b *chromium.Tab) {
	web := httptest.NewServer(server.Dashboard(pagetest.NewSite(t).Store, server.DashboardOptions{}))
	defer web.Close()
	b.Do(chromedp.Navigate(web.URL + "/#/sql?q=SELECT+1"))
	b.AwaitText("#sql-off", "weirsql.Connector(store, weirsql.Options{})")
	b.Await(`!document.querySelector('#sql-text').checkVisibility()`)
	b.ExpectQuietConsole()
}

func listsTablesAndColumns(t *testing.T, b *chromium.Tab) {
	a := newAnalyst(t, b, weirsql.Options{})
	a.append("My-Logs", `{"order": 1, "say \"hi\"": "hello", "at": "2026-01-05T10:00:00Z"}`)
	a.exec(`CREATE MATERIALIZED VIEW counts AS SELECT count(*) AS n FROM my_logs`)
	for part := range 20 {
		var appends []weir.Entry
		for i := range 100 {
			appends = append(appends, weir.Entry{Stream: fmt.Sprint("sensor", part*100+i), Records: [][]byte{[]byte("1")}})
		}
		_, err := a.store.AppendAll(t.Context(), appends...)
		expect.NoError(t, err)
	}
	a.open()
	a.AwaitText("#sql-tables", "and 1,802 more")
	a.expectTexts("#sql-tables .entry:has(.pill)", "▸countsview")
	expect.Equal(t, chromium.Evaluate[int](b, `performance.getEntries().filter(e => e.name.includes('sql/columns')).length`), 0)
	a.Do(chromedp.SendKeys("#sql-filter", "logs"))
	a.expectTexts("#sql-tables [data-value^=name]", "My-Logs")

	a.press("#sql-tables", "My-Logs")
	a.awaitEditor("SELECT *\nFROM \"My-Logs\"\nLIMIT 100")
	a.AwaitText("#sql-rows", "hello")
	a.AwaitText("#sql-tables", "_offset")
	expect.Equal(t, a.texts("#sql-tables ul ul .entry > *")[:6], []string{"order", "bigint", `say "hi"`, "text", "at", "timestamptz"})

	a.script(`document.querySelector('#sql-text').value = 'SELECT'`)
	a.press("#sql-tables", `say "hi"`)
	a.Do(chromedp.KeyEvent(", "))
	a.press("#sql-tables", "order")
	a.Do(chromedp.KeyEvent(" FROM"))
	a.press("#sql-tables", "My-Logs")
	a.awaitEditor(`SELECT "say ""hi""", "order" FROM "My-Logs"`)
	a.Do(chromedp.Click("#sql-run"))
	a.awaitIdle()
	a.expectTexts("#sql-rows td", "hello", "1")
	a.ExpectQuietConsole()
}

func marksMistakes(t *testing.T, b *chromium.Tab) {
	a := newAnalyst(t, b, weirsql.Options{})
	a.append("s", `{"price": 1}`)
	a.open()
	for _, c := range []struct{ before, marked, after, says string }{
		{"SELECT 'é😀日本', ", "prise", " FROM s", `Line 1, column 16: column "prise" does not exist`},
		{"/* SELECT prise FROM s */ SELECT '😀';\n-- é\nSELECT ", "prise", " FROM s", `Hint: did you mean "price"?`},
		{"SELECT ", "prise", " FROM s; SELECT 1", "Line 1, column 8"},
		{"SELECT 'ü';\nSELECT price FROM s WHERE", "", " ;", "Line 2, column 26: syntax error at the end"},
		{"SELECT 'ü'; ", "INSERT", " INTO s VALUES (2)", "streamctl sql"},
	} {
		a.run(c.before + c.marked + c.after)
		a.AwaitText("#sql-failure", c.says)
		a.expectTexts("#sql-backdrop mark", c.marked)
		expect.Equal(t, chromium.Evaluate[string](b, `document.querySelector('#sql-backdrop').firstChild.data`), c.before)
	}
	a.Phone()
	a.run("SELECT " + strings.Repeat("'a line that is long enough to wrap on a phone',\n", 30) + "prise FROM s")
	a.ExpectOnScreen("#sql-failure")
	a.Await(`((area, mark) => area.scrollHeight === area.clientHeight && document.elementFromPoint(mark.x + 4, mark.y + 4) === area)(
		document.querySelector('#sql-text'), document.querySelector('#sql-backdrop mark').getBoundingClientRect())`)
	a.ExpectFits()
	a.Do(chromedp.SendKeys("#sql-text", " "))
	a.expectTexts("#sql-backdrop mark")

	a.run("SELECT 1 / (price - 1) FROM s")
	a.AwaitText("#sql-failure", "division by zero")
	a.append("s", `{"price": "cheap"}`, `{"price": "free"}`)
	a.exec("CREATE TABLE s (price bigint)")
	a.run("SELECT 1; SELECT sum(price) FROM s")
	a.awaitFigure("1")
	a.expectTexts("#sql-failure")
	a.AwaitText("#sql-notes", "2 values")
	a.AwaitText("#sql-notes", "only the last statement is run")
	a.ExpectQuietConsole()
}

func showsValuesExactly(t *testing.T, b *chromium.Tab) {
	a := newAnalyst(t, b, weirsql.Options{})
	a.open()
	a.run(`SELECT NULL::text, '', 'NULL', 9223372036854775807, 12345678901234567890.123456789, E'<img src=x>\n' AS "<b>", date '2026-01-05',
		t, t + interval '1 hour', t AT TIME ZONE 'Asia/Tokyo' FROM (SELECT timestamptz '2026-11-01 05:30:00.000001Z' AS t) x`)
	fixed := []string{"NULL", "", "NULL", "9223372036854775807", "12345678901234567890.123456789", `<img src=x>\n`, "2026-01-05"}
	a.expectTexts("#sql-rows td", append(fixed, "2026-11-01 05:30:00.000001", "2026-11-01 06:30:00.000001", "2026-11-01 14:30:00.000001")...)
	a.expectTexts("#sql-rows td:has(.null)", "NULL")
	a.expectTexts("#sql-rows :is(img, b)")
	a.AwaitText("#sql-rows th:nth-child(8)", "timestamptz, in UTC")

	a.Do(chromedp.SetValue("#sql-zone", "America/New_York"))
	a.AwaitText("#sql-rows th:nth-child(8)", "timestamptz, in America/New_York")
	a.expectTexts("#sql-rows td", append(fixed, "2026-11-01 01:30:00.000001-04:00", "2026-11-01 01:30:00.000001-05:00", "2026-11-01 14:30:00.000001")...)
	a.Phone()
	a.ExpectFits()
	a.ExpectQuietConsole()
}

func marksWhatIsCut(t *testing.T, b *chromium.Tab) {
	a := newAnalyst(t, b, weirsql.Options{})
	a.appendNumbers("s", 10_001)
	a.open()
	a.run("SELECT n FROM s WHERE n > 0")
	a.AwaitText("#sql-rows", "Rows 1–100 of 10,000")
	a.expectTexts("#sql-notes *")
	a.press("#sql-rows", "Last")
	a.expectTexts("#sql-rows tr:last-child td", "10000")
	a.run("SELECT n FROM s")
	a.AwaitText("#sql-notes", "The result is cut at 10,000 rows")
	a.AwaitText("#sql-rows", "Rows 1–100 of")
	a.run("SELECT repeat('x', 3000) FROM s")
	a.AwaitText("#sql-notes", "The result is cut at 8.0 MiB")
	a.AwaitText("#sql-notes", "long values is cut short")
	a.ExpectQuietConsole()
}

func restoresAQueryFromItsLink(t *testing.T, b *chromium.Tab) {
	const first, second = "SELECT length('a+b & 100% #é')", "SELECT\n  2"
	a := newAnalyst(t, b, weirsql.Options{})
	a.open()
	a.run(first)
	a.run(second)
	a.awaitFigure("2")
	a.script("history.back()")
	a.awaitEditor(first)
	a.awaitFigure("13")
	a.script("history.forward()")
	a.awaitEditor(second)
	a.awaitFigure("2")

	a.Do(chromedp.SendKeys("#sql-text", " -- a draft"), chromedp.Click("nav [data-page=streams]"))
	a.Await(`!document.querySelector('#sql-text').checkVisibility()`)
	a.Do(chromedp.Click("nav [data-page=sql]"))
	a.awaitFigure("2")
	a.awaitEditor(second + " -- a draft")

	a.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(a.link("SELECT timestamptz '2026-01-05 10:00Z'")+"&tz=Asia/Tokyo&live=1"))
	a.awaitFigure("2026-01-05 19:00:00+09:00")
	a.Await(`document.querySelector('#sql-live').checked`)
	a.script(`location.hash = location.hash.replace('Tokyo', 'Nowhere')`)
	a.awaitFigure("2026-01-05 10:00:00")
	a.ExpectQuietConsole()
}

func onlyReadsForAnotherSite(t *testing.T, b *chromium.Tab) {
	a := newAnalyst(t, b, weirsql.Options{})
	a.appendNumbers("s", 3)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><link rel="icon" href="data:,"><a href="%s">a link</a>`, html.EscapeString(a.link("INSERT INTO s VALUES (4)")))
		fmt.Fprintf(w, `<form method="post" enctype="text/plain" action="%s/ui/sql/show"><input name="SELECT 1" value="1"></form>`, a.url)
	}))
	defer other.Close()
	a.Do(chromedp.Navigate(other.URL))
	a.script("document.forms[0].submit()")
	a.AwaitText("body", "no requests from the pages of other sites")
	a.Do(chromedp.Navigate(other.URL), chromedp.Click("a[href]"))
	a.AwaitText("#sql-failure", "the dashboard only reads")
	a.run("SELECT count(*) FROM s")
	a.awaitFigure("3")
}

func downloadsTheWholeResult(t *testing.T, b *chromium.Tab) {
	a := newAnalyst(t, b, weirsql.Options{})
	a.appendNumbers("s", 12_000)
	a.open()
	a.run(`SELECT '=1+1' AS "=head", '+1' AS b, '-1' AS c, '@x' AS d, E'\tx' AS e, E'\rx' AS f, E'é,"\n😀' AS g, '' AS h, NULL AS i,
		-9223372036854775807 AS j, -1.50 AS k, -1e-7::float8 AS l, '-Infinity'::float8 AS m, interval '-5 minutes' AS n,
		timestamptz '2026-01-05 10:00Z' AS o, repeat('x', 3000) AS p`)
	name, content := a.Download("#sql-download")
	expect.Equal(t, strings.HasPrefix(name, "query-") && strings.HasSuffix(name, ".csv"), true)
	expect.Equal(t, content, "\uFEFF"+`"'=head","b","c","d","e","f","g","h","i","j","k","l","m","n","o","p"`+"\r\n"+
		`"'=1+1","'+1","'-1","'@x",`+"\"'\tx\",\"'\rx\",\"é,\"\"\n😀\""+`,"",,-9223372036854775807,-1.50,-1e-07,"'-Infinity","'-00:05:00",`+
		`"2026-01-05T10:00:00Z","`+strings.Repeat("x", 3000)+"\"\r\n")

	a.run("SELECT n FROM s")
	_, content = a.Download("#sql-download")
	expect.Equal(t, strings.Count(content, "\r\n"), 12_001)
	expect.Equal(t, strings.HasSuffix(content, "\r\n11999\r\n"), true)

	a.script(`URL.createObjectURL = () => console.error('a file was saved')`)
	for script, refusal := range map[string]string{
		"SELECT a.n FROM s a, s b WHERE b.n < 100":                               "more than 1,000,000 rows",
		"SELECT 1 / (n - 11999) FROM (SELECT n FROM s ORDER BY n LIMIT 12000) x": "division by zero",
	} {
		a.run(script)
		a.Do(chromedp.Click("#sql-download"))
		a.AwaitText("#sql-unsaved", refusal)
	}
	a.ExpectQuietConsole()
}
