package bind_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestSplit(t *testing.T) {
	statements, err := bind.Split("-- first;\nSELECT ';', $2 /* ; */;; EXPLAIN TABLE \";\"; INSERT INTO t VALUES ($$;$$, E'\\';');\n" +
		"CREATE TABLE t (a int); DROP TABLE t; CREATE MATERIALIZED VIEW v AS SELECT 1 +-- one\n1;" +
		"DROP MATERIALIZED VIEW v; REFRESH MATERIALIZED VIEW v -- last")
	expect.NoError(t, err)
	expect.Equal(t, len(statements), 8)
	for i, s := range statements {
		expect.Equal(t, s.Kind, bind.Kind(i+1))
	}
	expect.Equal(t, statements[0].Text, "SELECT ';', $2")
	expect.Equal(t, statements[0].Params(), 2)
	expect.Equal(t, statements[7].Text, "REFRESH MATERIALIZED VIEW v")

	for _, script := range []string{"SELECT '\x00'", "SELECT \xff", "SELECT '", `SELECT "`, "SELECT $a$", "SELECT 1 /*"} {
		_, err := bind.Split(script)
		expect.Error(t, err, fault.ErrInvalid)
	}
}

func TestComplete(t *testing.T) {
	for script, want := range map[string]bool{
		"": false, "SELECT 1": false, "SELECT 1;": true, "SELECT 1; -- done\n": true, "SELECT 1 -- ;": false, "SELECT ';": false,
		`SELECT ";`: false, "SELECT $x$;": false, "SELECT 1; /* ;": false, `SELECT E'\';`: false, "1abc;": true, "SELECT 1; SELECT": false,
	} {
		if got := bind.Complete(script); got != want {
			t.Errorf("Complete(%q) = %v", script, got)
		}
	}
}

func TestErrorPointsAtTheWord(t *testing.T) {
	_, err := bindText("SELECT id,\n\t'日本', lengtx(g)\nFROM a", options)
	expect.Equal(t, err.Error(), `function "lengtx" does not exist or is not supported
line 2:  '日本', lengtx(g)
                 ^
hint: did you mean "length"?`)
	_, err = bindText("SELECT "+strings.Repeat("1, ", 500)+"1 FROM nowhere", options)
	expect.Error(t, err, fault.ErrNotFound, "line 1: ...", "nowhere")
}

type brokenCatalog struct{ catalog }

func (brokenCatalog) Names() ([]string, error) { return nil, fault.ErrClosed }

func TestCatalogErrorIsKept(t *testing.T) {
	_, err := bindText("TABLE nowhere", bind.Options{Catalog: brokenCatalog{}})
	expect.Error(t, err, fault.ErrClosed)
}

func nested(before, middle, after string, n int) string {
	return strings.Repeat(before, n) + middle + strings.Repeat(after, n)
}

func TestLimits(t *testing.T) {
	doubling := "WITH c0 AS (TABLE a)"
	for i := range 40 {
		doubling += fmt.Sprintf(", c%d AS (TABLE c%d UNION ALL TABLE c%[2]d)", i+1, i)
	}
	for _, c := range []struct{ sql, mention string }{
		{"SELECT '" + strings.Repeat("a", bind.MaxBytes) + "'", "bytes"},
		{"SELECT " + nested("(", "1", ")", bind.MaxDepth), "parentheses"},
		{"SELECT id" + strings.Repeat(" + 1", 10_000) + " FROM a", "levels"},
		{"SELECT " + strings.Repeat("NOT ", 10_000) + "true", "levels"},
		{"SELECT 1" + strings.Repeat(" EXCEPT SELECT 1", bind.MaxDepth), "levels"},
		{"SELECT 1 FROM a" + strings.Repeat(" CROSS JOIN a", bind.MaxDepth), "levels"},
		{"SELECT request" + strings.Repeat(".a", bind.MaxDepth) + " FROM my_logs", "parts"},
		{"SELECT 1" + strings.Repeat(", 1", bind.MaxColumns), "columns"},
		{"SELECT 1" + strings.Repeat(" UNION ALL SELECT 1", bind.MaxNodes), "operators"},
		{nested("SELECT id FROM a WHERE id NOT IN (", "SELECT 1", ")", 40), "operators"},
		{doubling + " TABLE c40", "operators"},
		{"SELECT " + nested("(", "(id > 1)", " BETWEEN false AND true)", 60) + " FROM a", "parts"},
		{"WITH c AS (SELECT 1" + strings.Repeat(", 1", 1600) + ") SELECT 1 FROM c" + strings.Repeat(", (TABLE c)", 50), "terms"},
	} {
		t.Run(c.mention, func(t *testing.T) {
			_, err := bindText(c.sql, options)
			expect.Error(t, err, fault.ErrTooLarge, c.mention)
		})
	}
	_, err := bind.Split("SELECT 1 " + strings.Repeat("+", 100_000) + " 1")
	expect.Error(t, err, fault.ErrInvalid, "too long")
}

func longLists(n int) map[string]string {
	return map[string]string{
		"in":       "SELECT count(*) FROM a WHERE id IN (1" + strings.Repeat(", 7", n) + ")",
		"or":       "SELECT count(*) FROM a WHERE id = 1" + strings.Repeat(" OR id = 7", n),
		"and":      "SELECT count(*) FROM a WHERE id = 1" + strings.Repeat(" AND id < 7", n),
		"case":     "SELECT CASE id" + strings.Repeat(" WHEN 1 THEN 2", n) + " END FROM a GROUP BY 1",
		"insert":   "INSERT INTO a VALUES (1, 'p', 2)" + strings.Repeat(", (1, 'p', 2)", n),
		"values":   "VALUES (1)" + strings.Repeat(", (1.5)", n),
		"comments": "SELECT " + strings.Repeat("/**/", n) + "1",
	}
}

func TestLongLists(t *testing.T) {
	for _, sql := range longLists(10_000) {
		_, err := bindText(sql, options)
		expect.NoError(t, err)
	}
}

func BenchmarkLongLists(b *testing.B) {
	for _, n := range []int{2000, 20_000} {
		for name, sql := range longLists(n) {
			b.Run(fmt.Sprintf("list=%s/items=%d", name, n), func(b *testing.B) {
				for b.Loop() {
					_, err := bindText(sql, options)
					expect.NoError(b, err)
				}
			})
		}
	}
}

// walk visits each node once, after its inputs.
func walk(n *plan.Node, seen map[*plan.Node]bool, visit func(*plan.Node)) {
	if !seen[n] {
		seen[n] = true
		for _, input := range n.Inputs {
			walk(input, seen, visit)
		}
		visit(n)
	}
}

func TestShapesThatTheOptimiserNeeds(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT 1 FROM a WHERE id IN (SELECT id FROM b) AND NOT EXISTS (SELECT 1 FROM b WHERE b.g = a.g)": "scan scan semi scan anti",
		"SELECT 1 FROM a WHERE id NOT IN (SELECT id FROM b)":                                              "scan scan anti aggregate[[] [0]] left",
		"SELECT x > 1 OR EXISTS (SELECT 1 FROM b WHERE b.g = a.g) FROM a":                                 "scan scan mark",
		"SELECT (SELECT sum(x) FROM a)":                                                                   "values scan aggregate[[2]] left",
		"WITH c AS (SELECT sum(x) FROM a) SELECT 1 FROM c, c d":                                           "scan aggregate[[2]] inner",
		"SELECT count(DISTINCT x) FILTER (WHERE id > 1), count(DISTINCT x), count(DISTINCT x) FROM a":     "scan aggregate[[2] [2]]",
		"SELECT rank() OVER w, sum(x) OVER w, lag(id) OVER w FROM a WINDOW w AS (ORDER BY id)":            "scan over[[2] [0]] over[[]]",
	} {
		bound, err := bindText(sql, options)
		expect.NoError(t, err)
		var shape []string
		walk(bound.Query, map[*plan.Node]bool{}, func(n *plan.Node) {
			var args [][]int
			for _, c := range n.Calls {
				args = append(args, c.Args)
			}
			switch {
			case n.Op == plan.Join:
				shape = append(shape, string(n.Join))
			case args != nil:
				shape = append(shape, fmt.Sprintf("%s%v", n.Op, args))
			case n.Op != plan.Project && n.Op != plan.Filter:
				shape = append(shape, string(n.Op))
			}
		})
		expect.Equal(t, strings.Join(shape, " "), want)
	}
}

// checkStatement wants an error that can be shown, or a plan whose expressions fit their inputs.
func checkStatement(t *testing.T, script string) {
	bind.Complete(script)
	statements, err := bind.Split(script)
	for _, s := range statements {
		var bound *bind.Bound
		if bound, err = s.Bind(options); err != nil {
			break
		}
		if bound.Query != nil {
			walk(bound.Query, map[*plan.Node]bool{}, func(n *plan.Node) { checkNode(t, script, n) })
		}
	}
	if _, ok := errors.AsType[*bind.Error](err); err != nil && (!ok || strings.Contains(err.Error(), "\x00")) {
		t.Fatalf("%q: %q", script, err)
	}
}

func checkNode(t *testing.T, script string, n *plan.Node) {
	var input plan.Node
	for _, in := range n.Inputs {
		input.Columns = append(input.Columns, in.Columns...)
	}
	for _, e := range slices.Concat(append(slices.Clone(n.Rows), n.Exprs, expr.Conjuncts(n.Where))...) {
		e.Substitute(func(c *expr.Expr) *expr.Expr {
			if c.Column >= len(input.Columns) || input.Columns[c.Column].Type != c.Type {
				t.Fatalf("%q: a %s reads column %d of %v as %s", script, n.Op, c.Column, input.Columns, c.Type)
			}
			return c
		})
	}
	if slices.ContainsFunc(n.Columns, func(c vec.Column) bool { return c.Type.Kind == vec.Unknown || strings.Contains(c.Name, "\x00") }) {
		t.Fatalf("%q: a %s has the columns %v", script, n.Op, n.Columns)
	}
}

func scriptStatements(t testing.TB) (all []string) {
	for _, name := range scripts {
		for _, s := range readScript(t, name) {
			if s.isStatement() {
				all = append(all, s.sql)
			}
		}
	}
	return all
}

func FuzzBind(f *testing.F) {
	for _, sql := range scriptStatements(f) {
		f.Add(sql)
	}
	f.Fuzz(checkStatement)
}

// Few changes of bytes get past the parser, so this moves whole words between statements.
func TestSplicedStatements(t *testing.T) {
	all, word := scriptStatements(t), regexp.MustCompile(`'[^']*'|[\w$]+|::|[<>=!]+|\S`)
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() (words []string, from, to int) {
		words = word.FindAllString(all[random.IntN(len(all))], -1)
		from = random.IntN(len(words))
		return words, from, min(from+random.IntN(3)*random.IntN(4), len(words))
	}
	for range *splices {
		words, from, to := pick()
		others, first, last := pick()
		checkStatement(t, strings.Join(slices.Replace(words, from, to, others[first:last]...), " "))
	}
}

var splices = flag.Int("splices", 5000, "how many statements TestSplicedStatements tries")
