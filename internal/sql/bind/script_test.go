package bind_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/internal/testkit/expect"
)

var update = flag.Bool("update", false, "rewrite the answers in testdata")

// A fixture is a table. A column that begins with _ or has a dot is hidden.
type fixture struct{ columns, rows string }

type catalog map[string]fixture

var tables = catalog{
	"a": {"id bigint, g text, x bigint", "(1,'p',10), (2,'p',20), (3,'q',NULL), (4,NULL,0), (5,'q',20)"},
	"b": {"id bigint, g text, y numeric(4,1)", "(1,'p',10), (3,'q',NULL), (3,'q',2.5), (6,'r',20)"},
	"e": {"id bigint, t timestamptz, d date", "(1,'2025-01-01 00:00:01','2025-01-01'), (1,'2025-01-01 00:00:06','2025-01-02'), " +
		"(2,'2025-01-01 00:00:12','2025-01-03'), (2,NULL,NULL)"},
	"my-logs": {
		`"Status" bigint, "user" text, "end" bigint, "Ab" bigint, "aB" bigint, "Id" bigint, id bigint, request jsonb, ` +
			`"request.Route" text, _offset bigint, _time timestamptz`,
		`(200,'ann',1,2,3,4,5,'{"Route":"/a","userId":7,"h":{"k":"v"}}','hidden /a',0,'2025-01-01')`,
	},
	"Upper": {"n bigint", "(1)"},
	"x-y":   {"n bigint", "(1)"},
	"x.y":   {"n bigint", "(2)"},

	"information_schema.tables": {"table_name text", "('a')"},
}

func (c catalog) Names() ([]string, error) { return slices.Sorted(maps.Keys(c)), nil }

func (c catalog) Relation(name string) (*plan.Node, error) {
	f, ok := c[name]
	if !ok {
		return nil, nil
	}
	declared, err := bindText("CREATE TABLE t ("+f.columns+")", bind.Options{})
	if err != nil {
		return nil, err
	}
	t := &plan.Table{Name: name}
	for i, column := range declared.Columns {
		t.Fields = append(t.Fields, plan.Field{Column: column, Place: i, Hidden: column.Name[0] == '_' || strings.Contains(column.Name, ".")})
	}
	return &plan.Node{Op: plan.Scan, Table: t, Columns: declared.Columns}, nil
}

func (c catalog) read(_ context.Context, t *plan.Table, emit func(*vec.Batch) error) error {
	values, err := bindText("VALUES "+c[t.Name].rows, bind.Options{})
	if err != nil {
		return err
	}
	for _, row := range values.Query.Rows {
		b := &vec.Batch{Len: 1}
		for _, f := range t.Fields {
			e, err := expr.Cast(row[f.Place], f.Type)
			if err != nil {
				return err
			}
			v, err := expr.Eval(e)
			if err != nil {
				return err
			}
			b.Columns = append(b.Columns, v)
		}
		if err := emit(b); err != nil {
			return err
		}
	}
	return nil
}

var options = bind.Options{
	Catalog: tables,
	Now:     expr.Const("2025-06-01 12:00:00+00", vec.Of(vec.Timestamp)),
	Params:  []*expr.Expr{expr.Const("2", vec.Of(vec.Unknown)), expr.Const("'; --", vec.Of(vec.Text))},
}

func bindText(sql string, o bind.Options) (*bind.Bound, error) {
	statements, err := bind.Split(sql)
	if err != nil {
		return nil, err
	}
	return statements[0].Bind(o)
}

func isSorted(n *plan.Node) bool {
	return n.Op == plan.Sort || (n.Op == plan.Project || n.Op == plan.Limit) && isSorted(n.Inputs[0])
}

func table(names, rows []string, sorted bool) string {
	if !sorted {
		slices.Sort(rows)
	}
	return strings.TrimSpace(strings.Join(names, ",") + ": " + strings.Join(rows, " | "))
}

func run(ctx context.Context, query *plan.Node) (string, error) {
	p, err := plan.ForSelect(query)
	if err != nil {
		return "", err
	}
	var names, rows []string
	for _, c := range query.Columns {
		names = append(names, c.Name)
	}
	err = exec.Select(ctx, p, exec.SelectOptions{Workers: 2, View: tables.read}, func(b *vec.Batch) error {
		for i := range b.Len {
			var cells []string
			for _, v := range b.Columns {
				if v.IsNull(i) {
					cells = append(cells, "NULL")
				} else {
					cells = append(cells, string(vec.AppendText(nil, v, i)))
				}
			}
			rows = append(rows, strings.Join(cells, ","))
		}
		return nil
	})
	return table(names, rows, isSorted(query)), err
}

// answer has a query's rows, what any other statement asks for, or an error with the text that it points at.
func answer(ctx context.Context, sql string) string {
	bound, err := bindText(sql, options)
	if e, ok := errors.AsType[*bind.Error](err); ok {
		return strings.TrimSuffix(fmt.Sprintf("error at <%.12s> %s; %s", e.Statement[e.Position:], e.Message, e.Hint), "; ")
	}
	var rows string
	if err == nil && bound.Query != nil {
		rows, err = run(ctx, bound.Query)
	}
	if err != nil {
		return "error: " + err.Error()
	}
	if bound.Name == "" && bound.Names == nil {
		return rows
	}
	parts := []string{bound.Name + strings.Join(bound.Names, ",")}
	for _, c := range bound.Columns {
		parts = append(parts, c.Name+" "+c.Type.String())
	}
	for _, name := range slices.Sorted(maps.Keys(bound.With)) {
		parts = append(parts, name+"="+bound.With[name])
	}
	for i, set := range []bool{bound.IfExists, bound.IfNotExists, bound.Cascade, bound.NoData} {
		if set {
			parts = append(parts, []string{"if exists", "if not exists", "cascade", "no data"}[i])
		}
	}
	return strings.Join(slices.DeleteFunc(append(parts, bound.QueryText, rows), func(s string) bool { return s == "" }), "; ")
}

// A step is a line of a script, and the indented line after it. A line that begins with # has no answer.
type step struct{ sql, want string }

func (s step) isStatement() bool { return s.sql != "" && s.sql[0] != '#' }

func readScript(t testing.TB, name string) (steps []step) {
	text, err := os.ReadFile("testdata/" + name)
	expect.NoError(t, err)
	for _, line := range strings.Split(strings.TrimSuffix(string(text), "\n"), "\n") {
		if want, ok := strings.CutPrefix(line, "    "); ok {
			steps[len(steps)-1].want = want
		} else {
			steps = append(steps, step{sql: line})
		}
	}
	return steps
}

var scripts = []string{"postgres.txt", "weir.txt", "refused.txt"}

func TestScripts(t *testing.T) {
	for _, name := range scripts {
		var text strings.Builder
		for _, s := range readScript(t, name) {
			fmt.Fprintln(&text, s.sql)
			if !s.isStatement() {
				continue
			}
			got := answer(t.Context(), s.sql)
			fmt.Fprintln(&text, "   ", got)
			if got != s.want && !*update {
				t.Errorf("%s: %s\n got %s\nwant %s", name, s.sql, got, s.want)
			}
		}
		if *update {
			expect.NoError(t, os.WriteFile("testdata/"+name, []byte(text.String()), 0o644))
		}
	}
}
