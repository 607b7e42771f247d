package sqlpage

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/sql/reader"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server/internal/dashboard/page"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
	"github.com/weir/weir/weirsql"
)

type fixture struct{ pagetest.Fixture }

func newFixture(t *testing.T, options weirsql.Options) fixture {
	return fixture{pagetest.New(t, func(site *page.Site) page.Routes {
		site.SQL = weirsql.Connector(site.Store, options)
		return (&handler{Site: site, shown: bounds{rows: 3, bytes: 100, valueBytes: 10}, saved: savedBounds}).routes()
	})}
}

func (f fixture) exec(script string) {
	db := sql.OpenDB(f.SQL)
	defer db.Close()
	_, err := db.ExecContext(f.T.Context(), script)
	expect.NoError(f.T, err)
}

// ask returns the values of a result that has no NULL, and its end.
func (f fixture) ask(route, script string) (values []string, _ ending) {
	f.T.Helper()
	var p part
	for line := range bytes.Lines(f.Expect(pagetest.Post("sql/"+route, script), http.StatusOK, "")) {
		p = part{}
		expect.NoError(f.T, json.Unmarshal(line, &p))
		for _, row := range p.Rows {
			for _, value := range row {
				values = append(values, *value)
			}
		}
	}
	return values, *p.End
}

func (f fixture) expectFailure(script, mention string) {
	f.T.Helper()
	for _, route := range []string{"show", "save"} {
		values, end := f.ask(route, script)
		if len(values) > 0 || end.Failure == nil || !strings.Contains(fmt.Sprint(*end.Failure), mention) {
			f.T.Errorf("%.80s gives %q and %+v, want a failure with %q", script, values, end.Failure, mention)
		}
	}
}

func TestOnlyReads(t *testing.T) {
	f := newFixture(t, weirsql.Options{})
	f.Append(`{"n":1}`)
	f.exec("CREATE MATERIALIZED VIEW v AS SELECT n FROM s")
	for _, script := range []string{
		"INSERT INTO s VALUES (2)", "INSERT INTO s VALUES (2); SELECT 1", "WITH x AS (SELECT 2) INSERT INTO s SELECT * FROM x",
		"CREATE TABLE t (a text)", "CREATE MATERIALIZED VIEW w AS SELECT n FROM s", "DROP MATERIALIZED VIEW v", "DROP TABLE s",
		"REFRESH MATERIALIZED VIEW v",
	} {
		f.expectFailure(script, "streamctl sql")
	}
	for _, script := range []string{"WITH x AS (INSERT INTO s VALUES (2)) SELECT 1", "SELECT 1 INTO t", "EXPLAIN INSERT INTO s VALUES (2)"} {
		f.expectFailure(script, "")
	}
	_, end := f.ask("save", "EXPLAIN CREATE MATERIALIZED VIEW w AS SELECT n FROM s")
	expect.Equal(t, end.Failure, nil)

	values, _ := f.ask("show", "SELECT n FROM s")
	expect.Equal(t, values, []string{"1"})
	listed := pagetest.Ask[[]reader.Table](f.Fixture, pagetest.Get("sql/tables"))
	expect.Equal(t, listed, []reader.Table{{Name: "s", Quoted: "s"}, {Name: "v", Quoted: "v", View: true}})
}

func TestReadsNoFile(t *testing.T) {
	f, dir := newFixture(t, weirsql.Options{}), t.TempDir()
	t.Chdir(dir)
	path := filepath.Join(dir, "private.csv")
	expect.NoError(t, os.WriteFile(path, []byte("a\n1\n"), 0o600))
	for _, form := range []string{
		`SELECT * FROM "@"`, "SELECT * FROM '@'", "SELECT * FROM read_csv('@')", "SELECT pg_read_file('@')", "COPY s FROM '@'",
	} {
		f.expectFailure(strings.ReplaceAll(form, "@", path), "")
		f.expectFailure(strings.ReplaceAll(form, "@", "private.csv"), "")
	}
	f.Expect(pagetest.Get("sql/columns?table=private.csv"), http.StatusNotFound, "does not exist")
}

func TestBounds(t *testing.T) {
	f := newFixture(t, weirsql.Options{})
	for _, c := range []struct {
		script, cut string
		values      []string
	}{
		{"VALUES (1), (2), (3)", "", []string{"1", "2", "3"}},
		{"VALUES (1), (2), (3), (4)", "3 rows", []string{"1", "2", "3"}},
		{"SELECT 'éééé日本'", "", []string{"éééé…"}},
		{"SELECT 1" + strings.Repeat(", 1", 25), "100 B", nil},
	} {
		values, end := f.ask("show", c.script)
		expect.Equal(t, values, c.values)
		expect.Equal(t, end.Cut, c.cut)
	}
	f.expectFailure("SELECT 1"+strings.Repeat(" ", maxBodyBytes), "longer than 1.0 MiB")
	f.expectFailure("-- nothing", "no statement")
	f.expectFailure("SELECT '\xff'", "UTF-8")
}

func TestQuotedNamesMeanTheirColumns(t *testing.T) {
	f := newFixture(t, weirsql.Options{})
	f.Append(`{"a":0,"A":1,"user":2,"time":3,"year":4,"select":5,"1st":6,"a b":7,"é\"":8,"in":{"x":9}}`)
	var quoted []string
	for _, c := range pagetest.Ask[[]column](f.Fixture, pagetest.Get("sql/columns?table=s")) {
		if c.Type == "bigint" && c.Name != "_offset" {
			quoted = append(quoted, c.Quoted)
		}
	}
	values, _ := f.ask("save", "SELECT "+strings.Join(quoted, ", ")+" FROM s")
	expect.Equal(t, strings.Join(values, ""), "0123456789")
}

func TestVersionFollowsWhatWasRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, weirsql.Options{})
		f.Block(`{"n":1}`)
		f.exec("CREATE TABLE later (n bigint); CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM s")
		ctx, stop := context.WithCancel(t.Context())
		defer synctest.Wait()
		defer stop()
		go func() { _ = weirsql.KeepViews(ctx, f.Store, weirsql.Options{}) }() // the view would show a failure
		changes := func(script string, event func()) bool {
			time.Sleep(5 * time.Second)
			_, end := f.ask("show", script)
			event()
			time.Sleep(5 * time.Second)
			asked, err := json.Marshal(end.Inputs)
			expect.NoError(t, err)
			return pagetest.Ask[string](f.Fixture, pagetest.Post("sql/version", string(asked))) != end.Inputs.Version
		}
		appendToS, insertLater := func() { f.Append(`{"n":2}`) }, func() { f.exec("INSERT INTO later VALUES (1)") }
		expect.Equal(t, changes("SELECT * FROM later", appendToS), false)
		expect.Equal(t, changes("SELECT * FROM later", insertLater), true)
		expect.Equal(t, changes("SELECT * FROM s, v", insertLater), false)
		expect.Equal(t, changes("SELECT * FROM s", appendToS), true)
		expect.Equal(t, changes("SELECT * FROM v", appendToS), true)
		expect.Equal(t, changes("SELECT * FROM later", func() { f.exec("DROP TABLE later") }), true)
	})
}

func TestOutlastsTheServersTimeouts(t *testing.T) {
	const timeout = 200 * time.Millisecond
	slow := weirsql.Func1("slow", func(n int64) (int64, error) {
		time.Sleep(2 * timeout)
		return n, nil
	})
	f := newFixture(t, weirsql.Options{Funcs: []weirsql.Func{slow}})
	web := httptest.NewUnstartedServer(f)
	web.Config.ReadHeaderTimeout, web.Config.ReadTimeout, web.Config.WriteTimeout = time.Minute, timeout, timeout
	web.Start()
	defer web.Close()
	answer, err := web.Client().Post(web.URL+page.Subtree+"sql/show", "text/plain", strings.NewReader("SELECT slow(7)"))
	expect.NoError(t, err)
	defer answer.Body.Close()
	var body bytes.Buffer
	_, err = body.ReadFrom(answer.Body)
	expect.NoError(t, err)
	expect.Equal(t, strings.Contains(body.String(), `[["7"]]`), true)
}

func TestAnotherConnectorIsNamed(t *testing.T) {
	f := pagetest.New(t, func(site *page.Site) page.Routes {
		site.SQL = struct{ driver.Connector }{}
		return Routes(site)
	})
	f.Expect(pagetest.Get("sql/off"), http.StatusOK, "is not what weirsql.Connector returns")
}

func TestKeysComeWithTheirSteps(t *testing.T) {
	f := newFixture(t, weirsql.Options{})
	f.Block(`{"at": "2026-01-05T03:10:00Z", "status": 500}`)
	for script, want := range map[string]map[int]int64{
		"SELECT at, status FROM s": nil,
		"SELECT count(*), status, date_trunc('HOUR', at) FROM s GROUP BY 3, 2 ORDER BY 1 LIMIT 2": {1: 0, 2: 3600e3},
		"SELECT date_trunc('day', at, 'Asia/Tokyo'), max(status) FROM s GROUP BY 1":               {0: 86400e3},
		"SELECT at::date, count(*) FROM s GROUP BY 1 HAVING count(*) > 0":                         {0: 86400e3},
		"SELECT date_bin('5 minutes', at, '2026-01-01'), count(*) FROM s GROUP BY 1":              {0: 300e3},
		"SELECT window_start, count(*) FROM tumble(s, at, interval '2 hours') GROUP BY 1":         {0: 7200e3},
	} {
		_, end := f.ask("show", script)
		expect.Equal(t, fmt.Sprint(script, end.Keys, end.Failure), fmt.Sprint(script, want, nil))
	}
}
