package weirsql_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/weirsql"
)

func TestValuesGoInAndComeOut(t *testing.T) {
	r := newManualRig(t)
	r.do("CREATE TABLE t (b boolean, i bigint, n numeric(6,2), f float8, s text, at timestamptz, d date, span interval, j jsonb)")
	at := time.Date(2025, 3, 4, 5, 6, 7, 8000, time.FixedZone("", 3600))
	result, err := r.db.Exec("INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9); INSERT INTO t (s) VALUES ($10)",
		true, -7, "1.5", 0.1, "'); DROP TABLE t; --", at, "2025-03-04", 90*time.Second, []byte(`{"b":1, "a":[]}`), nil)
	check(t, err)
	affected, _ := result.RowsAffected()
	expect.Equal(t, affected, 2)
	r.want("SELECT * FROM t", "true -7 1.50 0.1 '); DROP TABLE t; -- 2025-03-04 04:06:07.000008 +0000 UTC 2025-03-04 00:00:00 +0000 UTC "+
		`00:01:30 {"a": [], "b": 1}, `+strings.TrimSpace(strings.Repeat("<nil> ", 9)))
	r.want("SELECT count(*) FROM t WHERE i = $1 AND at > $2", "1", "-7", "2025-01-01")

	rows, err := r.db.Query("SELECT * FROM t WHERE false")
	check(t, err)
	defer rows.Close()
	types, err := rows.ColumnTypes()
	check(t, err)
	var names []string
	for _, c := range types {
		names = append(names, c.DatabaseTypeName()+":"+c.ScanType().Name())
	}
	expect.Equal(t, strings.Join(names, " "),
		"BOOL:bool INT8:int64 NUMERIC:string FLOAT8:float64 TEXT:string TIMESTAMPTZ:Time DATE:Time INTERVAL:string JSONB:string")
	precision, scale, _ := types[2].DecimalSize()
	expect.Equal(t, [2]int64{precision, scale}, [2]int64{6, 2})
}

func TestConnectorRefusals(t *testing.T) {
	r := newManualRig(t)
	_, err := r.db.Begin()
	expect.Error(t, err, weir.ErrInvalid, "transactions")
	r.refuse("BEGIN", weir.ErrInvalid)
	expect.Error(t, r.try("SELECT $1", sql.Named("a", 1)), weir.ErrInvalid, "named")
	expect.Error(t, r.try("SELECT $1", "\xff"), weir.ErrInvalid, "$1", "UTF-8")
	expect.Error(t, r.try("SELECT $1", time.Time{}.AddDate(20000, 0, 0)), weir.ErrInvalid, "9999")
	expect.Error(t, r.db.QueryRow("SELECT 1; SELECT 2").Err(), weir.ErrInvalid, "last statement")
	if r.try("SELECT $2", 1) == nil {
		t.Error("a parameter is missing, and that is no error")
	}
	r.want("CREATE TABLE t (a int); INSERT INTO t VALUES (4); SELECT a FROM t", "4")
}

func TestQueryStopsWithItsReader(t *testing.T) {
	const total = 1000 * 1000
	var calls atomic.Int64
	seen := weirsql.Func2("seen", func(a, b int64) (int64, error) {
		calls.Add(1)
		return a + b, nil
	})
	r := newManualRig(t).with(weirsql.Options{Funcs: []weirsql.Func{seen}, Workers: 2})
	r.harness.Append("s", strings.Fields(strings.Repeat(`{"k":1} `, 1000))...)
	for _, byClose := range []bool{true, false} {
		calls.Store(0)
		ctx, cancel := context.WithCancel(t.Context())
		rows, err := r.db.QueryContext(ctx, "SELECT seen(a._offset, b._offset) FROM s a JOIN s b ON a.k = b.k")
		check(t, err)
		expect.Equal(t, rows.Next(), true)
		if !byClose {
			cancel()
			for rows.Next() {
				continue
			}
			expect.Error(t, rows.Err(), context.Canceled)
		}
		check(t, rows.Close())
		cancel()
		if calls.Load() > total/2 {
			t.Errorf("%d rows were computed for a reader of one", calls.Load())
		}
	}
}

func TestFunctions(t *testing.T) {
	errOdd := errors.New("odd")
	funcs := []weirsql.Func{
		weirsql.Func1("Half", func(n int64) (float64, error) {
			if n%2 != 0 {
				return 0, errOdd
			}
			return 8 / float64(16/n), nil
		}),
		weirsql.Func2("later", func(at time.Time, hours int64) (time.Time, error) {
			return at.Add(time.Duration(hours) * time.Hour), nil
		}),
		weirsql.Func3("pick", func(first bool, a, b string) (string, error) { return map[bool]string{true: a, false: b}[first], nil }),
	}
	r := newManualRig(t).with(weirsql.Options{Funcs: funcs})
	r.want("SELECT half(4), half(NULL), later('2025-01-01', 2), pick(1 > 2, 'a', 'b')", "2 <nil> 2025-01-01 02:00:00 +0000 UTC b")
	r.refuse("SELECT half(3)", errOdd)
	if err := r.try("SELECT half(0)"); !strings.Contains(fmt.Sprint(err), "panicked") {
		t.Errorf("a panic gives %v", err)
	}
	same := func(s string) (string, error) { return s, nil }
	for _, bad := range [][]weirsql.Func{{{}}, {weirsql.Func1("sum", same)}, {weirsql.Func1("f", same), weirsql.Func1("F", same)}} {
		r.with(weirsql.Options{Funcs: bad}).refuse("SELECT 1", weir.ErrInvalid, "function")
	}
}

func TestOnlySQLPackagesLinkAParser(t *testing.T) {
	links := func(packages ...string) bool {
		list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, packages...)...)
		list.Dir = ".."
		out, err := list.Output()
		check(t, err)
		return bytes.Contains(out, []byte("pgparser"))
	}
	expect.Equal(t, links(".", "./dstream", "./checkpoint", "./server", "./sink", "./receiver", "./raftrepl", "./weirtest"), false)
	expect.Equal(t, links("./weirsql"), true)
}
