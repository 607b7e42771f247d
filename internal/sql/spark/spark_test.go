package spark

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/internal/testkit/sqlcheck"
)

func TestRefusesByNameBeforeLookingForSpark(t *testing.T) {
	t.Setenv("PATH", "")
	s := sqlcheck.NewStore(t, awkwardSchema)
	for sql, name := range map[string]string{
		`mine(n) FROM a`:                               "Go function mine",
		`quote_ident(s) FROM a`:                        "quote_ident of a column",
		`approx_count_distinct(n) FROM a`:              "approx_count_distinct",
		`stddev(f) OVER () FROM a`:                     "stddev",
		`sum(DISTINCT f) FROM a`:                       "sum(DISTINCT)",
		`avg(t - t) FROM a`:                            "avg of intervals",
		`i FROM spans`:                                 `column "i"`,
		`coalesce(t - t, '1 month') FROM a`:            "interval '1 mon'",
		`t + '200000000 days'::interval FROM a`:        "200000000 days",
		`j ->> 'x' FROM a`:                             "->>(jsonb, text)",
		`ln(f) FROM a`:                                 "ln(double precision)",
		`f::text FROM a`:                               "cast(double precision) to text",
		`s::numeric FROM a`:                            "no scale",
		`(d / 3) * (d / 7) FROM a`:                     "over 38 decimals",
		`d + 1e38 FROM a`:                              "over 38 digits",
		`round(d, n) FROM a`:                           "round with an argument",
		`round(d, -40) FROM a`:                         "round to -40 places",
		`s LIKE s FROM a`:                              "like with an argument",
		`regexp_extract(s, '(a|.b)', 0) FROM a`:        "shorter match",
		`regexp_extract(s, '(a)+', 1) FROM a`:          "inside a repetition",
		`regexp_replace(s, '(a)+', '\1') FROM a`:       "inside a repetition",
		`regexp_replace(s, 'a*', '', 'g') FROM a`:      "flag g",
		`to_char(t, 'DDth') FROM a`:                    "to_char with TH",
		`date_trunc('century', t) FROM a`:              "date_trunc to a century",
		`extract(month FROM t - t) FROM a`:             "extract of month",
		`n FROM a LIMIT 3000000000`:                    "LIMIT",
		`lag(n, 2000000000) OVER (ORDER BY id) FROM a`: "lag or lead",

		`sum(n) OVER (ORDER BY t RANGE '1 month' PRECEDING) FROM a`:                "months or years",
		`sum(n) OVER (ORDER BY t ROWS BETWEEN 1 PRECEDING AND 2 PRECEDING) FROM a`: "ends before it starts",
	} {
		t.Run(sql, func(t *testing.T) {
			q := planOf(t, s, "SELECT "+sql)
			expect.Error(t, Engine{Master: "local"}.Select(t.Context(), q.Plan, q.options, nil), fault.ErrInvalid, name, "cannot run on Spark")
		})
	}
}

func TestUsersTextIsOnlyInParameters(t *testing.T) {
	const text = `zq'); DROP TABLE zq; -- ${zq} :zq $1 %s`
	s := sqlcheck.NewStore(t, `CREATE TABLE zq ("zq s" text, zqt timestamptz)`)
	q := planOf(t, s, strings.ReplaceAll(`SELECT "zq s" || TEXT AS zq, "zq s" LIKE TEXT, regexp_replace("zq s", 'zq', TEXT), to_char(zqt, TEXT)
		FROM zq AS zqa WHERE "zq s" IN (TEXT, 'zq') UNION ALL VALUES (TEXT, true, TEXT, TEXT)`, "TEXT", "'"+strings.ReplaceAll(text, "'", "''")+"'"))
	j, err := stage(t.Context(), q.Plan, q.options, t.TempDir())
	expect.NoError(t, err)
	if sql := j.SQL + j.Tables[0].Name + j.Tables[0].Schema; strings.Contains(sql, "zq") || strings.ContainsAny(sql, "$") || strings.Contains(sql, "%!") {
		t.Errorf("the user's text, or a place that is not filled in, is in\n%s", sql)
	}
	if !slices.Contains(slices.Collect(maps.Values(j.Params)), text) {
		t.Errorf("no parameter holds the text: %v", j.Params)
	}
}

func TestKnowsWhenJavaTakesTheLongestMatch(t *testing.T) {
	for pattern, want := range map[string]bool{
		`[?&]id=([^&]+)`: true, `(\d+)-(\w*)`: true, `a(.*)b`: true, `(.*)/(.*)$`: true, `(a|.b)+?`: true, `(GET|POST|PUT) (\S+)`: true,
		`a|ab`: false, `a*(ab)?`: false, `(?i)a?(Ab)?`: false, `a|.b`: false, `(.*)/(.*)`: false,
	} {
		tree, _, err := expr.ParseRegexp(pattern, "")
		expect.NoError(t, err)
		if takesTheSameMatch(tree) != want {
			t.Errorf("%s: want %v", pattern, want)
		}
	}
}

func TestStagingCountsAMisfitOnceAndRefusesOtherBytes(t *testing.T) {
	s := sqlcheck.NewStore(t, awkwardSchema)
	s.Append("b", `{"k":"x"}`, `{"k":1}`)
	s.Append("log", "caf\xe9")
	s.Advance(sqlcheck.Batch)
	q := planOf(t, s, `SELECT k FROM b UNION ALL SELECT k FROM b`)
	_, err := stage(t.Context(), q.Plan, q.options, t.TempDir())
	expect.NoError(t, err)
	expect.Equal(t, q.options.Misfits.All()[0].Count, 1)

	q = planOf(t, s, `SELECT line FROM log`)
	_, err = stage(t.Context(), q.Plan, q.options, t.TempDir())
	expect.Error(t, err, fault.ErrInvalid, `"line"`, "not UTF-8")
}

func TestLeavesNothingWhenSparkFailsOrIsStopped(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for spark-submit is a shell script")
	}
	bin, q := t.TempDir(), planOf(t, sqlcheck.NewStore(t), `SELECT 1`)
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	for script, want := range map[string]string{
		`echo ERROR no JVM; exit 1`: "no JVM",
		`mkdir ../rows`:             "--stage must be",

		`echo 'Mkdirs failed to create' > ../failure.txt`:    "cannot write the result",
		`echo has not accepted any resources; exec sleep 60`: context.Canceled.Error(),
	} {
		expect.NoError(t, os.WriteFile(filepath.Join(bin, "spark-submit"), []byte("#!/bin/sh\n"+script), 0o700))
		ctx, cancel := context.WithCancel(t.Context())
		engine := Engine{Master: "local", Stage: t.TempDir(), Waiting: cancel}
		err := engine.Select(ctx, q.Plan, q.options, nil)
		if left, _ := os.ReadDir(engine.Stage); err == nil || errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), want) || len(left) > 0 {
			t.Errorf("%s: got %v and the files %v, want %q and none", script, err, left, want)
		}
	}
}
