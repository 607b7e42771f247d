//go:build browser

package sqlpage_test

import (
	"fmt"
	"testing"

	"github.com/weir/weir/internal/testkit/chromium"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/weirsql"
)

// watchLines keeps, as JSON, the values that the page last gave to a chart. What is bridged is a dash.
const watchLines = `import('./ui/chart.js').then(({ Chart }) => {
	const show = Chart.prototype.show;
	Chart.prototype.show = function (times, lines, ...rest) {
		window.drawn = JSON.stringify(lines.map(line => line.values.map(value => value === undefined ? '-' : value)));
		show.call(this, times, lines, ...rest);
	};
	return true;
})`

func drawsAFittingChart(t *testing.T, b *chromium.Tab) {
	a := newAnalyst(t, b, weirsql.Options{})
	row := func(day int, host, load string) string {
		return fmt.Sprintf(`{"at": "2026-01-%02dT00:00:00Z", "host": %q, "load": %s}`, day, host, load)
	}
	a.append("s", row(2, "a", "null"), row(1, "a", "4"), row(3, "a", "6"), row(1, "b", "-1"), row(2, "b", "-2"), row(4, "b", "-3"), row(4, "c", "null"))
	a.open()
	chromium.Evaluate[bool](b, watchLines)
	expectChart := func(script string, ids ...string) {
		t.Helper()
		a.run(script)
		a.expectTexts("#sql-failure")
		shown := chromium.Evaluate[[]string](b, `[...document.querySelectorAll('#sql-result > :is(figure, dl):not([hidden])')].map(e => e.id)`)
		expect.Equal(t, shown, append([]string{}, ids...))
	}

	expectChart("SELECT at, host, load FROM s WHERE host < 'c'", "sql-lines")
	a.expectTexts("#sql-lines .legend button span", "a", "b")
	a.AwaitText("#sql-lines-caption", "load by host")
	a.AwaitText("#sql-lines-caption", "in UTC")
	a.Await(`document.querySelector('#sql-lines canvas').width > 300`)
	expect.Equal(t, chromium.Evaluate[string](b, "drawn"), `[[4,null,6,"-"],[-1,-2,null,-3]]`)
	a.Phone()
	a.ExpectFits()

	expectChart("SELECT at, host, load FROM s WHERE load < 0 OR load = 4 UNION ALL SELECT '2026-01-05', 'a', 7", "sql-lines")
	expect.Equal(t, chromium.Evaluate[string](b, "drawn"), `[[4,null,null,null,7],[-1,-2,null,-3,"-"]]`)
	expectChart("SELECT at, count(*), max(load) FROM s GROUP BY at", "sql-lines")
	expect.Equal(t, chromium.Evaluate[string](b, "drawn"), `[[2,2,1,2],[4,-2,6,-3]]`)
	expectChart("SELECT at, CASE host WHEN 'a' THEN 200 ELSE 404 END AS status, count(*) FROM s GROUP BY 1, 2 ORDER BY 2 DESC", "sql-lines")
	a.expectTexts("#sql-lines .legend button span", "200", "404")
	a.expectTexts("#sql-lines .legend b")

	a.append("web", `{"at": "2026-01-05T03:10:00Z", "path": "/a/long/start/that/both/have/1", "status": 500}`,
		`{"at": "2026-01-05T15:20:00Z", "path": "/a/long/start/that/both/have/2", "status": 500}`)
	for script, want := range map[string]string{
		"SELECT date_trunc('hour', at), count(*) FROM web GROUP BY 1":                 "[[1,null,1]]",
		"SELECT date_trunc('hour', at), status, count(*) FROM web GROUP BY 1, 2":      "[[1,null,1]]",
		"SELECT date_trunc('hour', at), status FROM web":                              "[[500,null,500]]",
		"SELECT date_bin('12 hours', at, '2026-01-01'), count(*) FROM web GROUP BY 1": "[[1,1]]",
	} {
		expectChart(script, "sql-lines")
		expect.Equal(t, script+chromium.Evaluate[string](b, "drawn"), script+want)
	}
	expectChart("SELECT path, status, count(*) FROM web GROUP BY 1, 2 ORDER BY 1", "sql-bars")
	a.expectTexts("#sql-bars .bars > :not(svg)", "/a/long/start/that/both/have/1 · 500", "1", "/a/long/start/that/both/have/2 · 500", "1")
	a.Await(`[...document.querySelectorAll('#sql-bars .bars span')].every(e => e.scrollWidth <= e.clientWidth)`)

	expectChart("SELECT host, sum(load) FROM s GROUP BY host ORDER BY host", "sql-bars")
	a.expectTexts("#sql-bars .bars > :not(svg)", "a", "10", "b", "-6", "c", "(NULL)")
	bars := `[...document.querySelectorAll('#sql-bars rect')].map(bar => bar.getAttribute('x') + ' ' + bar.getAttribute('width'))`
	expect.Equal(t, chromium.Evaluate[[]string](b, bars), []string{"37.5% 62.5%", "0% 37.5%"})
	a.ExpectFits()

	expectChart("SELECT sum(load) FROM s WHERE host = 'c'", "sql-figures")
	a.awaitFigure("(NULL)")
	expectChart("SELECT 9007199254740993", "sql-figures")
	a.awaitFigure("9,007,199,254,740,993")
	a.ExpectFits()

	expectChart("SELECT host FROM s")
	expectChart("SELECT at, host, 1, 2, 3, 4, 5, 6, 7 FROM s")
	expectChart("SELECT host, load FROM s")
	expectChart("SELECT at, load FROM s")
	expectChart("SELECT at, load FROM s WHERE false")
	a.AwaitText("#sql-rows", "0 rows")
	a.ExpectQuietConsole()
}
