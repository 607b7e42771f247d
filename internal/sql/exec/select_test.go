package exec_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/internal/testkit/sqlcheck"
	"github.com/weir/weir/weirsql"
)

func TestRowsThatAGuardLeavesOutRaiseNoError(t *testing.T) {
	r := newRig(t, "CREATE TABLE a (kind text, s text, lo bigint, hi bigint)", "CREATE TABLE b (k bigint, z bigint)")
	r.Append("a", `{"kind":"N","s":"5","lo":1,"hi":3}`, `{"kind":"T","s":"five","lo":2,"hi":2}`)
	r.batch("b", `{"k":5,"z":1}`)
	for _, c := range [][2]string{
		{"WITH p AS (SELECT lower(kind) AS k, s::bigint AS n FROM a) SELECT n FROM p WHERE k = 'n'", "5"},
		{"SELECT n FROM (SELECT lower(kind) AS k, s FROM a) p, b AS c(n) WHERE k = 'n' AND s::bigint = n", "5"},
		{"SELECT s FROM (SELECT lower(kind) AS k, s FROM a) p WHERE k = 'n' AND s::bigint > 0", "5"},
		{"SELECT k FROM a, b WHERE z = 1 AND hi - lo > 0 AND 10 / (hi - lo) = k", "5"},
		{"SELECT k FROM a JOIN b ON 10 / (hi - lo) > z WHERE hi - lo > 0", "5"},
		{"SELECT kind, coalesce(k, 0) FROM a LEFT JOIN b ON kind = 'N' AND s::bigint = k", "N,5 T,0"},
		{"SELECT kind FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE kind = 'N' AND s::bigint = k)", "T"},
		{"SELECT s FROM (SELECT s FROM a WHERE EXISTS (SELECT 1 FROM b WHERE k = lo + 4)) m WHERE s::bigint > 0", "5"},
		{"SELECT sum(s::bigint) FILTER (WHERE kind = 'N') FROM a", "5"},
		{"SELECT s::bigint FROM a LIMIT 1", "5"},
		{"SELECT 10 / (lo - 1) FROM a OFFSET 1", "10"},
	} {
		r.want(c[0], c[1])
	}
}

func TestScanPassesOverBlocks(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (n bigint)")
	pad := strings.Repeat(" ", 1<<10) // a small block has no filter of its keys
	for n := range 5 {
		r.AppendMessages("t", weir.Message{Key: fmt.Append(nil, "k", n), Data: fmt.Appendf(nil, `{"n":%d%s}`, n, pad)})
		r.Advance(sqlcheck.Batch)
	}
	r.want("SELECT count(DISTINCT _time) FROM t", "5")
	for _, c := range []struct {
		where, want string
		read        int64
	}{
		{"_key = 'k3'", "3", 1},
		{"_offset > 0 AND 3 > _offset", "1 2", 2},
		{"_offset < 0", "", 1},
		{"_time >= '2026-01-01 00:00:02' AND _time < '2026-01-01 00:00:04'", "2 3", 2},
		{"(_key = 'k3' OR _offset = 0)", "0 3", 5},
	} {
		r.seen.Store(0)
		r.want("SELECT n FROM t WHERE seen(n) AND "+c.where, c.want)
		expect.Equal(t, r.seen.Load(), c.read)
	}
}

func TestLimitStopsItsInput(t *testing.T) {
	const blocks, rows = 8, 2000
	r := newRig(t, "CREATE TABLE wide (n bigint)", "CREATE TABLE t (n bigint)")
	r.Options.Workers = 1
	for n := range blocks {
		r.batch("wide", fmt.Sprintf(`{"n":%d,"pad":"%s"}`, n, strings.Repeat("x", 600<<10)))
	}
	r.want("SELECT n FROM wide WHERE seen(n) LIMIT 1 OFFSET 1", "1")
	expect.Equal(t, r.seen.Swap(0) <= blocks/2, true)

	r.batch("t", numbers(rows)...)
	r.want("SELECT count(*) FROM (SELECT 1 FROM t a, t b WHERE seen(a.n + b.n) LIMIT 3) few", "3")
	expect.Equal(t, r.seen.Load() < 10*rows, true)

	r.want("WITH g AS (SELECT DISTINCT n FROM t) SELECT count(*) FROM (SELECT n FROM g UNION ALL (SELECT a.n FROM g a, g b LIMIT 1)) u", "2001")
	r.want("SELECT n FROM t ORDER BY n LIMIT 9223372036854775807 OFFSET 1999", "1999")
}

func TestCancelStopsAJoinThatGivesNoRow(t *testing.T) {
	const rows = 2000
	r := newRig(t, "CREATE TABLE t (n bigint)")
	r.batch("t", numbers(rows)...)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stop := weirsql.Func1("stop", func(int64) (bool, error) {
		cancel()
		return r.seen.Add(1) < 0, nil
	})
	db := sql.OpenDB(weirsql.Connector(r.Store.Store(), weirsql.Options{Funcs: []weirsql.Func{stop}}))
	_, err := db.ExecContext(ctx, "SELECT count(*) FROM t a, t b WHERE stop(a.n + b.n)")
	expect.NoError(t, db.Close())
	expect.Error(t, err, context.Canceled)
	expect.Equal(t, r.seen.Load() < 10*rows, true)
}

func TestJoinBeyondItsMemory(t *testing.T) {
	const full = "SELECT count(*), count(a.n), count(b.n), sum(a.n) FROM t a FULL JOIN t b ON a.n = b.n * 2"
	r := newRig(t, "CREATE TABLE t (n bigint)")
	r.batch("t", numbers(4000)...)
	r.Options.Memory = 32 << 10
	r.want(full, "6000,4000,4000,7998000")
	r.want("SELECT count(*) FROM t a WHERE NOT EXISTS (SELECT 1 FROM t b WHERE a.n = b.n * 4)", "3000")

	for _, name := range []string{"TMPDIR", "TMP"} { // which shows that it has used a file
		t.Setenv(name, filepath.Join(t.TempDir(), "absent"))
	}
	expect.Equal(t, strings.Contains(r.rows(full), "outgrows its memory"), true)
}

func TestWindowsAtTheEndsOfTheCalendar(t *testing.T) {
	r := newRig(t, "CREATE TABLE e (t timestamptz)")
	r.batch("e", `{"t":"0001-01-01T00:00:00Z"}`, `{"t":"9999-12-31T23:59:59Z"}`, `{}`)
	for _, year := range []string{"1", "9999"} {
		got := r.rows("WITH y AS (SELECT t FROM e WHERE extract(year FROM t) = " + year + ") SELECT window_end FROM tumble(y, t, '7 days')")
		expect.Equal(t, strings.Contains(got, "out of range"), true)
	}
	j := r.start("SELECT window_start AS w FROM tumble(e, t, '1 day')")
	j.wantNew(`{"w":"0001-01-01T00:00:00Z"}`)
	expect.Equal(t, len(r.Records("j.dead")), 1)
}

func TestLongJoinIsPlannedInLittleMemory(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (n bigint)")
	chain := func(tables int) string {
		query := "SELECT count(*) FROM t t0"
		for i := 1; i < tables; i++ {
			query += fmt.Sprintf(" JOIN t t%d ON t%[1]d.n = t%d.n", i, i-1)
		}
		return query
	}
	expect.Error(t, r.Exec(chain(201)), weir.ErrTooLarge, "200 tables")
	allocations := func(tables int) float64 { return allocated(func() { r.want(chain(tables), "0") }) }
	if growth := allocations(160) / allocations(80); growth > 4.5 {
		t.Errorf("twice the tables take %.1f times the memory", growth)
	}
}

func allocated(work func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestExplain(t *testing.T) {
	r := newRig(t, events("a", ""), events("b", ""))
	for query, parts := range map[string][]string{
		"SELECT a.k, count(*) FROM a JOIN b ON a.k = b.k AND b.t BETWEEN a.t AND a.t + '1 hour' WHERE a._key = 'x' AND b.k + 1 > 2 GROUP BY 1": {
			"Filter _key = 'x'|Scan a (k, t, _key), passing over blocks by _key|Filter (k + 1) > 2|Scan b (k, t)|As a view or a job:",
			"Aggregate count() by k; state: unbounded, an entry for each k|",
			"state: left bounded, until the watermark passes t + 1h0m0s, right bounded, until the watermark passes t|",
			"Scan b (k, t), feeding the watermark, leaving out rows behind the watermark; state: none",
		},
		"SELECT window_end, count(*) FROM tumble(a, t, '1 minute') WHERE k > 0 GROUP BY 1": {
			"Tumble t, 1m0s long|Project (t)|Filter k > 0|Scan a (k, t)|",
			"state: bounded by the open windows, until the watermark passes window_end|",
			"Scan a (k, t), feeding the watermark; state: none",
		},
		"SELECT a.k FROM a JOIN b ON a.k = b.k": {"state: left unbounded, all its rows, right unbounded, all its rows|Scan a (k); state: none"},
	} {
		result, err := r.Select("EXPLAIN " + query)
		expect.NoError(t, err)
		got := regexp.MustCompile(`\| +`).ReplaceAllString(joinRows(result, "|"), "|")
		for _, part := range parts {
			if !strings.Contains(got, part) {
				t.Errorf("%s\nlacks %s", got, part)
			}
		}
	}
}

func TestCancelStopsASlowFunctionWithinItsBatch(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (n bigint)")
	r.batch("t", numbers(1000)...)
	ctx, cancel := context.WithCancel(t.Context())
	calls := 0
	slow := weirsql.Func1("slow", func(n int64) (int64, error) { calls++; cancel(); return n, nil })
	db := sql.OpenDB(weirsql.Connector(r.Store.Store(), weirsql.Options{Funcs: []weirsql.Func{slow}}))
	defer db.Close()
	_, err := db.ExecContext(ctx, "SELECT sum(slow(n)) FROM t")
	if !errors.Is(err, context.Canceled) || calls > 10 {
		t.Errorf("it ended after %d calls with %v", calls, err)
	}
}

func TestRoundTakesADouble(t *testing.T) {
	newRig(t).want("SELECT round(2.0::float8 / 3, 2), trunc(2.0::float8 / 3, 2)", "0.67,0.66")
}
