package weirsql_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/weirsql"
)

func TestSelectSeesEveryAcknowledgedRecordAndRaisesNoFormat(t *testing.T) {
	r := newManualRig(t)
	r.add("Hits", `{"n":1}`, `{"n":2}`)
	r.want("SELECT sum(n) FROM hits", "3")
	r.do("INSERT INTO hits VALUES (4)")
	r.want("SELECT sum(n), now() FROM hits", "7 2026-01-01 00:00:00 +0000 UTC")
	r.refuse("SELECT * FROM hitz", weir.ErrNotFound, "Hits")
	expect.Equal(t, r.header().Version, format.Released)
}

func TestSelectAsOf(t *testing.T) {
	r := newManualRig(t)
	start := r.harness.Now()
	for _, record := range []string{`{"n":1}`, `{"n":2}`, `{"n":4}`} {
		r.add("s", record)
		r.harness.Advance(time.Second)
	}
	for seconds, want := range []string{"<nil> 0", "1 1", "3 2", "7 3", "7 4"} {
		then := r.with(weirsql.Options{AsOf: start.Add(time.Duration(seconds) * time.Second)})
		then.want("SELECT sum(n), extract(second FROM now())::int FROM s", want)
	}
}

func TestWarnings(t *testing.T) {
	r := newRig(t)
	r.do("CREATE TABLE s (n bigint)")
	r.add("s", `{"n":1}`, `{"n":"many"}`)
	r.want("SELECT n FROM s", "1, <nil>")
	expect.Equal(t, r.log.count("many"), 1)

	_, err := r.store.Trim(t.Context(), "s", time.Now().Add(time.Hour))
	check(t, err)
	r.with(weirsql.Options{AsOf: time.Now()}).want("SELECT count(*) FROM s", "0")
	expect.Equal(t, r.log.count("trimmed"), 1)
}

func TestBadDefinitions(t *testing.T) {
	r := newManualRig(t)
	r.add("Stream", `{"n":1}`)
	check(t, r.backend().SetFormat(t.Context(), "sheet", "csv"))
	const table = "CREATE TABLE x (n int, at timestamptz) WITH "
	const view = "CREATE MATERIALIZED VIEW "
	r.do("CREATE TABLE t (n int); " + view + "v AS SELECT n FROM t WITH NO DATA")
	before := r.header().Catalog
	for text, mention := range map[string]string{
		table + "(latency = '1s')":                             "latency",
		table + "(event_time = 'n')":                           "timestamptz",
		table + "(event_time = 'when')":                        "when",
		table + "(lateness = '1s')":                            "event_time",
		table + "(event_time = 'at', lateness = '-1s')":        "from 0",
		table + "(event_time = 'at', lateness = '99999 days')": "100 years",
		table + "(event_time = 'at', idle = '1 month')":        "fixed length",
		table + "(event_time = 'at', lane = 'who')":            "who",
		table + "(format = 'xml')":                             "jsonl",
		"CREATE TABLE sheet (n int) WITH (format = 'jsonl')":   "holds csv",
		"CREATE TABLE t (n int)":                               "already exists",
		`CREATE TABLE "T" (n int)`:                             "already exists",
		"CREATE TABLE IF NOT EXISTS v (n int)":                 "already exists",
		`CREATE TABLE "STREAM" (n int)`:                        "letter case",
		`CREATE TABLE "a b" (n int)`:                           "name",
		view + "t AS SELECT n FROM t":                          "already exists",
		view + "stream AS SELECT n FROM t":                     "a stream",
		view + "x AS SELECT n, n FROM t":                       `"n"`,
		view + "x AS SELECT now() FROM t":                      "now",
		view + "x AS SELECT * FROM information_schema.tables":  "never see a change",
		view + "x WITH (every = '1s') AS SELECT n FROM t":      "batch",
		view + "x WITH (batch = '0s') AS SELECT n FROM t":      "1 ms",
		"DROP TABLE v":                       "DROP MATERIALIZED VIEW",
		"DROP MATERIALIZED VIEW t":           "DROP TABLE",
		"INSERT INTO v VALUES (1)":           "v",
		"INSERT INTO t (_offset) VALUES (1)": "_offset",
	} {
		expect.Error(t, r.try(text), weir.ErrInvalid, mention)
	}
	expect.Error(t, r.try(view+"x AS SELECT n + $1 FROM t", 1), weir.ErrInvalid, "parameters")
	r.refuse("DROP TABLE sheet", weir.ErrNotFound, "declared")
	r.refuse("REFRESH MATERIALIZED VIEW t", weir.ErrNotFound)
	r.do("CREATE TABLE IF NOT EXISTS t (other text); DROP TABLE IF EXISTS x; DROP MATERIALIZED VIEW IF EXISTS x")
	r.do(view + "IF NOT EXISTS v AS SELECT n FROM t")
	expect.Equal(t, r.header().Catalog, before)
	r.do(table + "(event_time = '_time', lateness = '2 minutes', idle = '4s', lane = 'N')")
}

func TestDropTableKeepsTheRecords(t *testing.T) {
	r := newManualRig(t)
	r.do("CREATE TABLE t (n text); INSERT INTO t VALUES ('a')")
	r.do("CREATE MATERIALIZED VIEW v AS SELECT n FROM t WITH NO DATA; CREATE MATERIALIZED VIEW above AS SELECT n FROM v WITH NO DATA")
	r.refuse("DROP TABLE t", weir.ErrInUse, `"v"`, "CASCADE")
	r.refuse("DROP MATERIALIZED VIEW v", weir.ErrInUse, `"above"`)
	r.do("DROP TABLE t CASCADE")
	r.want("SELECT table_name FROM information_schema.tables", "t")
	r.want("SELECT * FROM t", "a")
}

func TestInsert(t *testing.T) {
	r := newManualRig(t)
	r.do("CREATE TABLE t (n bigint, s text); INSERT INTO t VALUES (1, 'a'), (0, NULL)")
	r.refuse("INSERT INTO t SELECT 1 / n, s FROM t", weir.ErrInvalid, "zero")
	expect.Error(t, r.try("INSERT INTO t SELECT n, $1 FROM t", strings.Repeat("x", 3<<20)), weir.ErrTooLarge, "4 MiB")
	expect.Equal(t, r.harness.Records("t"), []string{`{"n":1,"s":"a"}`, `{"n":0,"s":null}`})

	r.add("log", "plain text")
	r.do("INSERT INTO log VALUES ('more')")
	r.refuse("INSERT INTO log VALUES (NULL)", weir.ErrInvalid, "NULL")
	expect.Equal(t, r.harness.Records("log"), []string{"plain text", "more"})

	r.do("CREATE TABLE access (status int) WITH (format = 'access-log')")
	r.refuse("INSERT INTO access VALUES (200)", weir.ErrInvalid, "access-log")
	r.refuse("INSERT INTO missing VALUES (1)", weir.ErrNotFound, "missing")
}

func TestInformationSchema(t *testing.T) {
	r := newManualRig(t)
	r.add("s", `{"ok":true}`)
	r.do("CREATE TABLE t (at timestamp, price numeric(8,2)); CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t WITH NO DATA")
	r.want("SELECT table_schema, table_name, table_type FROM information_schema.tables",
		"public s BASE TABLE, public t BASE TABLE, public v MATERIALIZED VIEW")
	r.want("SELECT table_name, column_name, ordinal_position, data_type, udt_name, numeric_scale FROM information_schema.columns",
		"s ok 1 boolean bool <nil>, t at 1 timestamp with time zone timestamptz <nil>, t price 2 numeric numeric 2, v count 1 bigint int8 0")
}

func TestExplain(t *testing.T) {
	r := newManualRig(t)
	r.do("CREATE TABLE t (n int)")
	for text, mention := range map[string]string{
		"EXPLAIN SELECT n, count(*) FROM t GROUP BY n":          "state:",
		"EXPLAIN SELECT now() FROM t":                           "cannot be a view",
		"EXPLAIN CREATE MATERIALIZED VIEW v AS SELECT n FROM t": "state:",
	} {
		if got := r.rows(text); !strings.Contains(got, mention) {
			t.Errorf("%s gives %s", text, got)
		}
	}
}

func TestNewerDefinitionsAreRefusedByName(t *testing.T) {
	r := newRig(t)
	r.add("s", `{"n":1}`)
	check(t, r.backend().ChangeCatalog(t.Context(), backend.CatalogChange{Put: []backend.CatalogEntry{
		{Name: "a", Version: 2, Value: []byte(`{"table":{"columns":[]}}`)},
		{Name: "b", Version: 1, Value: []byte(`{"table":{"columns":[],"more":1}}`)},
		{Name: "c", Version: 1, Value: []byte(`{"view":{"query":"{\"sqlVersion\":2}","batch":1000000}}`)},
		{Name: "d", Version: 1, Value: []byte(`{"view":{"query":"{\"sqlVersion\":1,\"plan\":{\"version\":99}}","batch":1000000}}`)},
	}}))
	for _, name := range []string{"a", "b", "c", "d"} {
		r.refuse("SELECT count(*) FROM "+name, weir.ErrNewerFormat, name+`"`)
	}
	r.want("SELECT table_name FROM information_schema.columns", "s")
}

func TestCatalogSurvivesABackup(t *testing.T) {
	r := newRig(t)
	r.do("CREATE TABLE t (n numeric(4,1)); INSERT INTO t VALUES (2); " + quickView("v", "SELECT sum(n) FROM t"))
	backup, dir := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "store")
	_, err := r.store.Backup(t.Context(), backup)
	check(t, err)
	check(t, weir.Restore(t.Context(), backup, dir))
	restored := openRig(t, dir, weir.Options{})
	restored.want("SELECT * FROM v", "2.0")
	restored.do("INSERT INTO t VALUES (3); REFRESH MATERIALIZED VIEW v")
	restored.want("SELECT * FROM v", "5.0")
}

func TestUnseenPathIsWarnedOf(t *testing.T) {
	r := newRig(t)
	r.add("s", `{"request":{"route":"/a"},"list":[1]}`)
	r.want("SELECT request.Route, list.x FROM s", "/a <nil>")
	expect.Equal(t, r.log.count("not seen"), 0)
	r.want("SELECT request.rute FROM s WHERE request.rute IS NULL", "<nil>")
	expect.Equal(t, r.log.count(`did you mean \"request.route`), 1)
	r.do("CREATE MATERIALIZED VIEW v AS SELECT s.request.agent FROM s WITH NO DATA")
	expect.Equal(t, r.log.count("the paths there are request.route"), 1)
}

func TestTableWithoutRecordsSaysSo(t *testing.T) {
	r := newRig(t)
	check(t, r.backend().SetFormat(t.Context(), "sheet", "csv"))
	r.want("SELECT count(*) FROM sheet", "0")
	r.refuse("SELECT a FROM sheet", weir.ErrInvalid, "is empty", "CREATE TABLE")
	r.refuse("SELECT * FROM sheet", weir.ErrInvalid, "is empty", "CREATE TABLE")
	r.refuse("INSERT INTO sheet VALUES (1)", weir.ErrInvalid, "is empty", "CREATE TABLE")
}

func TestViewAsOfTrimmedRecords(t *testing.T) {
	r := newRig(t)
	r.add("s", `{"n":1}`)
	r.do("CREATE MATERIALIZED VIEW v WITH (batch = '10ms') AS SELECT sum(n) FROM s")
	_, err := r.store.Trim(t.Context(), "s", time.Now().Add(time.Hour))
	check(t, err)
	r.with(weirsql.Options{AsOf: time.Now().Add(time.Hour)}).refuse("SELECT * FROM v", weir.ErrGap, "as it is now")
}
