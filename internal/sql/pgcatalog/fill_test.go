package pgcatalog_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/internal/testkit/expect"
)

// answer returns the first column of a query on a store with some streams, and those whose columns it asked for.
func answer(t *testing.T, sql string, streams ...string) (values, inferred string) {
	catalog := pgcatalog.New(pgcatalog.Source{
		Relations: func() (all []pgcatalog.Relation, _ error) {
			for _, name := range streams {
				all = append(all, pgcatalog.Relation{Name: name})
			}
			return all, nil
		},
		Columns: func(name string) ([]vec.Column, error) {
			inferred += name
			return []vec.Column{{Name: "of_" + name, Type: vec.Of(vec.Int)}}, nil
		},
		Quote: bind.QuoteName, Split: bind.SplitName,
	})
	statements, err := bind.Split(sql)
	expect.NoError(t, err)
	bound, err := statements[0].Bind(bind.Options{System: catalog})
	expect.NoError(t, err)
	p, err := plan.ForSelect(bound.Query)
	expect.NoError(t, err)
	run := func(p *plan.Plan, take func(*vec.Batch) error) error {
		return exec.Select(t.Context(), p, exec.SelectOptions{Funcs: catalog.Funcs(nil)}, take)
	}
	expect.NoError(t, catalog.Fill(p, run))
	expect.NoError(t, run(p, func(b *vec.Batch) error {
		for i := range b.Len {
			values += " " + string(vec.AppendText(nil, b.Columns[0], i))
		}
		return nil
	}))
	return strings.TrimSpace(values), inferred
}

func TestInfersOnlyTheColumnsThatCanMatter(t *testing.T) {
	const columns, attributes = "SELECT column_name FROM information_schema.columns WHERE ", "SELECT attname FROM "
	for _, c := range []struct{ sql, values, inferred string }{
		{`SELECT table_name FROM information_schema.tables`, "a b c", ""},
		{columns + `table_name IN ('a', 'c')`, "of_a of_c", "ac"},
		{columns + `table_name = 'a' OR column_name = 'of_b'`, "of_a of_b", "abc"},
		{columns + `table_schema = 'other' AND table_name = 'a'`, "", ""},
		{columns + `column_name = 'none' AND table_name::int = 1`, "", "abc"},
		{columns + `CASE WHEN 1 = 2 THEN false ELSE quote_ident(table_name) = 'b' AND table_schema IN (SELECT user UNION SELECT 'public') END`,
			"of_b", "b"},
		{attributes + `pg_attribute WHERE attrelid = 'b'::regclass`, "of_b", "b"},
		{attributes + `pg_attribute, pg_class c WHERE c.oid = attrelid AND relname = 'b' AND pg_table_is_visible(c.oid)`, "of_b", "b"},
		{attributes + `pg_class c LEFT JOIN pg_attribute ON c.oid = attrelid AND attnum > 0 WHERE relname = 'b'`, "of_b", "b"},
		{attributes + `pg_attribute JOIN pg_type t ON t.oid = atttypid JOIN pg_class c ON c.oid = attrelid WHERE relname = 'b'`, "of_b", "b"},
		{attributes + `pg_attribute WHERE attrelid IN (SELECT oid FROM pg_class WHERE relname = 'b')`, "of_b", "b"},
		{`SELECT * FROM (SELECT table_name FROM information_schema.columns ORDER BY 1 LIMIT 1) first WHERE table_name = 'b'`, "", "abc"},
	} {
		if values, inferred := answer(t, c.sql, "a", "b", "c"); values != c.values || inferred != c.inferred {
			t.Errorf("%s\ngave %q from the columns of %q, want %q from %q", c.sql, values, inferred, c.values, c.inferred)
		}
	}
}

func TestNamesWithOneChecksumGetTwoOIDs(t *testing.T) {
	values, _ := answer(t, `SELECT count(DISTINCT oid) FROM pg_class WHERE relnamespace = 'public'::regnamespace`, "rnrsgud", "aspjwwk")
	expect.Equal(t, values, "2")
}

// Each table's rows must fit the columns that it declares.
func TestEveryTableCanBeRead(t *testing.T) {
	names, _ := answer(t, `SELECT oid::regclass FROM pg_class WHERE relnamespace <> 'public'::regnamespace`)
	for name := range strings.FieldsSeq(names) {
		answer(t, "TABLE "+name, "a")
	}
	unknown, _ := answer(t, `SELECT attname FROM pg_attribute WHERE attname !~ '^[a-z_]+$'`)
	expect.Equal(t, unknown, "")
}
