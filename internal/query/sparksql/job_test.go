package sparksql

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/spark/submit"
)

func TestRefusalsNameTheFlag(t *testing.T) {
	for _, c := range []struct {
		query.Query
		flag string // or "" if it is accepted
	}{
		{query.Query{Grep: `(?:(?P<x>\w),)+`, Key: "x"}, "--grep"},
		{query.Query{Grep: `(a*)*(?P<x>b)`, Key: "x"}, "--grep"},
		{query.Query{Grep: `(?:(?P<x>\w),)+(a*)*`}, ""},
		{query.Query{Grep: `(?:\w,)+(?P<x>b)?`, Key: "x"}, ""},
		{query.Query{Where: []string{"a = caf\xe9"}}, "--where"},
		{query.Query{TimeField: "t", TimeLayout: "excel"}, "--time-layout"},
		{query.Query{TimeField: "t", TimeLayout: "2006-01-02 3:04PM"}, "--time-layout"},
		{query.Query{TimeField: "t", TimeLayout: time.UnixDate}, "--time-layout"},
		{query.Query{TimeField: "t", TimeLayout: "01/02/06"}, "--time-layout"},
		{query.Query{TimeField: "t", TimeLayout: "2006-01-02 Jan"}, "--time-layout"},
		{query.Query{TimeField: "t", TimeLayout: time.RFC3339Nano}, ""},
		{query.Query{TimeField: "t", TimeLayout: time.RFC1123Z}, ""},
		{query.Query{TimeField: "t", TimeLayout: time.StampMilli}, ""},
	} {
		err := Check(c.Query)
		if refused := errors.Is(err, weir.ErrInvalid) && strings.HasPrefix(err.Error(), c.flag+" cannot run on Spark"); c.flag != "" && !refused || c.flag == "" && err != nil {
			t.Errorf("%v: got %v, want a refusal of %q", c.Query, err, c.flag)
		}
	}
}

func TestUsersTextIsOnlyInParameters(t *testing.T) {
	const text = `zq'); DROP TABLE zq; -- ${zq} :zq %s`
	for _, format := range []string{"jsonl", "csv", "access-log"} {
		plan, err := query.Query{
			Stream: "zq", Format: format, Grep: `(?P<zq>` + regexp.QuoteMeta(text) + `)`, Key: text + ".a.0", Agg: "avg:" + text, TimeField: "zqt",
			Where: []string{`zq = "` + text + `"`, `"` + text + `" > 5`, `zq.zq > 2026-01-01`}, TZ: "Europe/Berlin", Lateness: new(time.Second),
		}.Plan(query.Options{})
		check(t, err)
		p, _, err := translate(plan.Outline(), Span{})
		check(t, err)
		statements := []string{p.Notes, p.Rows}
		for _, v := range p.Views {
			statements = append(statements, v.SQL)
		}
		for _, sql := range statements {
			if strings.Contains(sql, "zq") || strings.Contains(sql, "%!") {
				t.Errorf("%s: the user's text, or a wrong format, is in\n%s", format, sql)
			}
		}
		if !slices.Contains(slices.Collect(maps.Values(p.Params)), text) {
			t.Errorf("%s: no parameter holds the text: %v", format, p.Params)
		}
	}
}

func TestPatternsSpellOutWhatJavaReadsDifferently(t *testing.T) {
	for pattern, want := range map[string]string{
		`a$`:            `a\z`,
		`(?m)a$`:        `a(?=\n|\z)`,
		`\s.`:           `[\x{9}-\x{a}\x{c}-\x{d}\x{20}][^\n]`,
		`(?i)k`:         `[Kk\x{212a}]`,
		`[a&&b]`:        `[\x{26}a-b]`,
		`(?U)(ab){2,}`:  `(?:ab){2,}?`,
		`[[:digit:]]+?`: `[0-9]+?`,
	} {
		if got := newGrep(regexp.MustCompile(pattern)).Matching(); got != `\A(?s:.*?)`+want {
			t.Errorf("%s became %s, want %s", pattern, got, want)
		}
	}
}

func TestExportCoversWhatWarmsTheFirstRow(t *testing.T) {
	const s = time.Second
	h := newHistory(t)
	h.add(t, map[string][]string{"s": slices.Repeat([]string{`{"t":"2026-01-01"}`}, 12)})
	from, to := origin.Add(5500*time.Millisecond), origin.Add(9500*time.Millisecond)
	for name, c := range map[string]struct {
		query.Query
		cold           bool
		after, through time.Time
	}{
		"batches":    {query.Query{}, false, origin.Add(5 * s), origin.Add(9 * s)},
		"windows":    {query.Query{Window: 5 * s, Slide: 2 * s}, false, origin.Add(s), origin.Add(9 * s)},
		"cold":       {query.Query{Window: 5 * s, Slide: 2 * s}, true, origin.Add(5 * s), origin.Add(9 * s)},
		"totals":     {query.Query{Total: true}, false, time.Unix(0, 0), origin.Add(9 * s)},
		"event time": {query.Query{TimeField: "t"}, false, time.Time{}, time.Time{}},
	} {
		c.Stream = "s"
		job, err := Prepare(t.Context(), h.Node, c.Query, Span{From: from, To: to, Cold: c.cold})
		check(t, err)
		if after, through := job.blockRange(); !after.Equal(c.after) || !through.Equal(c.through) {
			t.Errorf("%s: got (%v, %v], want (%v, %v]", name, after, through, c.after, c.through)
		}
	}
}

func TestFailuresAreShort(t *testing.T) {
	const trace = "\n\tat org.apache.spark.Somewhere(Somewhere.scala:1)"
	for cause, want := range map[string]string{
		"An error occurred while calling o1.collect.\n: java.lang.OutOfMemoryError: Java heap space" + trace: "failed: java.lang.OutOfMemoryError: Java heap space",
		"Job aborted: [FAILED_READ_FILE.FILE_NOT_EXIST] file:/x.parquet" + trace:                             "--stage must be",
		"Job aborted: java.lang.StackOverflowError\n\tat java.util.regex.Pattern$Loop.match":                 "--grep has run out",
		"java.io.FileNotFoundException: /tmp/shuffle_0.data":                                                 "shuffle_0",
		strings.Repeat("é", 1000): "é...",
	} {
		if got := blameGrep(submit.Failure{Cause: cause}).Error(); !strings.Contains(got, want) || strings.Contains(got, "\n") || len(got) > 500 {
			t.Errorf("got %q, want a line with %q", got, want)
		}
	}
}
