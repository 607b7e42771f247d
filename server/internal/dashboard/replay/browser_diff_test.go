//go:build browser

package replay_test

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/testkit/chromium"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/sink"
)

func (s *site) sales() {
	s.append("sales",
		`{"t":"2021-03-01T16:00:00Z","who":"ann","amount":1}`, `{"t":"2021-03-01T17:00:00Z","who":"ann","amount":12}`,
		`{"t":"2021-03-01T18:00:00Z","who":"b\tob","amount":1}`, `{"t":"2021-03-01T19:00:00Z","who":"cy","amount":5000000}`,
		`{"t":"2021-03-02T16:00:00Z","who":"dee","amount":7}`)
}

func (s *site) compare(pairs ...string) {
	s.t.Helper()
	s.enter("diff", pairs...)
	s.Do(chromedp.Click("#diff-run"))
}

// expectSummary holds the tiles and the page's sentence against what its command prints.
func (s *site) expectSummary(tiles, printed string) {
	s.t.Helper()
	expect.Equal(s.t, s.text("#diff-summary b"), tiles)
	if out, _ := s.streamctl(s.text("#diff-command code")); !strings.Contains(out, printed) {
		s.t.Errorf("the command prints %s, want %s", out, printed)
	}
	s.AwaitText("#diff-notes", strings.NewReplacer(" (-)", "", " (+)", "").Replace(printed))
}

func comparesFlags(s *site) {
	s.sales()
	s.streamctl(`streamctl run --dir $D --job spend --batch 10ms --key who --agg sum:amount --where 'amount > 1' --top 5 \
		--time-field t --tz Asia/Tokyo --window 1d --drain --close-windows`)
	before, err := backend.Of(s.store).Job(s.t.Context(), "spend")
	expect.NoError(s.t, err)
	s.open("#/diff?job=spend")
	s.awaitField("diff", "window", "1d")
	s.awaitField("diff", "tz", "Asia/Tokyo")
	s.compare()
	s.AwaitText("#diff-notes", "No row differs, as the query is the job's own. 3 rows the same")

	rows := []string{
		"changed|2021-03-02 00:00|2021-03-03 00:00|ann|12 → 13", "added|2021-03-02 00:00|2021-03-03 00:00|b\\tob|1",
		"removed|2021-03-02 00:00|2021-03-03 00:00|cy|5000000",
	}
	s.compare("where", "amount < 100", "top", "")
	s.awaitRows("diff", rows...)
	s.expectSummary("1|1|1|1", "1 row the same, 2 only old (-), 2 only new (+)")
	s.AwaitText("#diff-command", "--job spend --where 'amount < 100' --without top")
	s.Screenshot("diff-flags")
	s.Do(chromedp.Click("#diff-summary [data-value=Added]"))
	s.awaitRows("diff", rows[1])
	name, content := s.Download("#diff-download")
	const day = `"2021-03-02T00:00:00+09:00","2021-03-03T00:00:00+09:00",`
	expect.Equal(s.t, name+content, "diff-spend.csv\uFEFF"+`"change","start","end","key","old value","new value"`+"\r\n"+
		`"changed",`+day+`"ann",12,13`+"\r\n"+`"added",`+day+"\"b\tob\",,1\r\n"+`"removed",`+day+`"cy",5000000,`+"\r\n")

	s.compare("events-from", "2021-03-03 00:00")
	s.AwaitText("#diff-notes", "No row differs. 1 row the same")
	s.Await("history.back() ?? true")
	s.awaitRows("diff", rows...)

	for _, bounds := range [][2]string{{"2021-03-01 00:00", "2021-03-04 00:00"}, {"2999-01-01 00:00", ""}} {
		s.compare("from", bounds[0], "to", bounds[1])
		s.AwaitText("#diff-notes", "No batch is in that range")
		s.AwaitText("#diff-notes", "use Events from")
		s.Await("history.back() ?? true")
		s.awaitRows("diff", rows...)
		s.AwaitText("#diff-notes", "2 only old")
	}

	s.Phone()
	s.open(chromium.Evaluate[string](s.Tab, "location.hash"))
	s.AwaitText("#diff-rows", "12 → 13")
	s.awaitField("diff", "top", "")
	s.ExpectFits()
	s.Await(`(e => e.scrollWidth <= e.clientWidth)(document.querySelector('#diff-rows .scroll'))`)
	after, err := backend.Of(s.store).Job(s.t.Context(), "spend")
	expect.NoError(s.t, err)
	expect.Equal(s.t, after, before)
	s.ExpectQuietConsole()
}

func comparesSQL(s *site) {
	const spend = "SELECT who, sum(amount) AS total FROM sales WHERE amount > 1 GROUP BY 1"
	s.sales()
	s.streamctl(`streamctl sql --dir $D 'CREATE MATERIALIZED VIEW spend AS ` + spend + `'`)
	s.streamctl(`streamctl run --dir $D --job large --batch 10ms --drain --sql 'SELECT who, amount FROM sales WHERE amount > 10'`)
	s.open("#/diff?job=view.spend")
	s.awaitField("diff", "sql", spend)
	s.compare("sql", strings.Replace(spend, "> 1", "< 100", 1))
	s.awaitRows("diff", "changed|ann|12 → 13", `added|b\tob|1`, "removed|cy|5000000")
	s.expectSummary("1|1|1|1", "1 row the same, 2 only old (-), 2 only new (+)")
	s.Screenshot("diff-sql")
	s.compare("sql", strings.Replace(spend, "sum(amount) AS total", "count(*) AS n", 1))
	s.awaitRows("diff", "changed|ann|12|1", "changed|cy|5000000|1", "changed|dee|7|1")
	expect.Equal(s.t, s.text("#diff-rows th small"), "only old|only new")

	s.enter("diff", "job", "large")
	s.awaitField("diff", "sql", "SELECT who, amount FROM sales WHERE amount > 10")
	s.compare("sql", "SELECT who, amount FROM sales WHERE amount BETWEEN 5 AND 100")
	s.awaitRows("diff", "removed|cy|5000000", "added|dee|7")
	s.expectSummary("1|0|1|1", "1 row the same, 1 only old (-), 1 only new (+)")
	s.ExpectQuietConsole()

	s.compare("sql", "SELECT who,\n  amont FROM sales")
	s.AwaitText("#diff-notes", `line 2, column 3: column "amont" does not exist`)
	s.compare("sql", "DROP MATERIALIZED VIEW spend")
	s.AwaitText("#diff-notes", "a diff takes one SELECT")
	total, _ := s.streamctl(`streamctl sql --dir $D --json 'SELECT sum(total) AS all FROM spend'`)
	expect.Equal(s.t, total, `{"all":5000019}`+"\n")
}

func stopsADiff(s *site) {
	const records = 200_000
	s.append("s", slices.Repeat([]string{`{"n":1}`}, records)...)
	s.streamctl(`streamctl run --dir $D --job total --batch 10ms --drain --sql 'SELECT sum(n) FROM s'`)
	s.open("#/diff")
	s.awaitField("diff", "sql", "SELECT sum(n) FROM s")
	s.compare("sql", "SELECT sum(slow(n)) FROM s")
	s.until(func() bool { return s.calls.Load() > 0 })
	s.Do(chromedp.Click("#diff-stop"))
	s.AwaitText("#diff-notes", "Stopped.")
	s.until(func() bool { return s.posts.Load() == 0 })
	if calls := s.calls.Load(); calls >= records {
		s.t.Errorf("the diff went on to its end, with %d calls", calls)
	}
	s.compare("sql", "SELECT sum(2 * n) FROM s")
	s.awaitRows("diff", "changed|200000 → 400000")
}

func (s *site) until(condition func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("still waiting, and the page says %s", s.text("#diff-notes"))
		}
	}
}

func explainsGoCode(s *site) {
	s.open("#/diff")
	s.AwaitText("#diff-notes", "No job or view yet")
	s.sales()
	job := dstream.NewJob("copy", dstream.Options{Batch: blockInterval}, func(g *dstream.Graph) {
		dstream.Save(g.Lines("sales"), "lines", sink.Writer(io.Discard))
	})
	expect.NoError(s.t, job.Drain(s.t.Context(), s.store, dstream.DrainOptions{}))
	s.AwaitText("#diff-notes", "Call dstream.Diff with both versions of the job")
	s.AwaitText("#diff-notes code", "--job copy")
	s.Await(`!document.getElementById('diff-run').checkVisibility()`)
	s.ExpectQuietConsole()
}
