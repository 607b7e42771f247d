package weirsql_test

import (
	"fmt"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testkit/expect"
)

func newCatalogRig(t *testing.T) *rig {
	r := newRig(t)
	r.add("my-logs", `{"status":200,"Path":"/"}`)
	r.do(`CREATE TABLE sales (at timestamptz, price numeric(8,2))`)
	r.do(`CREATE MATERIALIZED VIEW total AS SELECT count(*) AS n FROM sales`)
	return r
}

func TestCatalogDescribesTheStore(t *testing.T) {
	r := newCatalogRig(t)
	for _, c := range [][2]string{
		{`SELECT oid::regclass, relkind FROM pg_class WHERE relnamespace = 'public'::regnamespace`, `"my-logs" r, sales r, total m`},
		{`SELECT attname, format_type(atttypid, atttypmod), atttypid::regtype FROM pg_attribute WHERE attrelid = 'public.SALES'::regclass`,
			"at timestamp with time zone timestamp with time zone, price numeric(8,2) numeric"},
		{`SELECT relname FROM pg_catalog.pg_class WHERE pg_catalog.pg_class.oid::regclass IN ('sales', 'pg_type') ORDER BY 1`, "pg_type, sales"},
		{`SELECT 'in ' || 'information_schema.tables'::regclass, to_regclass('nope'), 'int'::regtype::oid`,
			"in information_schema.tables <nil> 23"},
		{`SELECT matviewname, definition FROM pg_matviews`, "total SELECT count(*) AS n FROM sales"},
		{`SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND pg_table_size(quote_ident(tablename)) > 0`, "my-logs"},
		{`SELECT pg_size_pretty(n) FROM unnest(ARRAY[10239, 10240, -10752, 10485247, 10485248]) n`,
			"10239 bytes, 10 kB, -11 kB, 10239 kB, 10 MB"},
		{`SELECT user, current_user, current_catalog, version(), pg_typeof(1.5)`, "weir weir weir PostgreSQL 14.0 (weir) numeric"},
		{`SELECT current_setting('TimeZone'), current_setting('nope', true), setting FROM pg_settings WHERE name = 'search_path'`,
			"UTC <nil> public"},
		{`SELECT (SELECT count(*) FROM pg_index), (SELECT relname FROM pg_index RIGHT JOIN pg_class ON oid = indrelid WHERE relkind = 'm')`,
			"0 total"},
		{`SELECT has_table_privilege('sales', 'SELECT'), has_table_privilege('sales', 'UPDATE, DELETE')`, "true false"},
	} {
		r.want(c[0], c[1])
	}
	r.want(`SELECT relname FROM pg_class WHERE relname = ANY ($1) ORDER BY 1`, "sales, total", "{total,sales}")
	r.refuse(`SELECT 'nope'::regclass`, weir.ErrInvalid, `table "nope" does not exist`)
	r.refuse(`SELECT current_setting('nope')`, weir.ErrInvalid, `"nope" does not exist`)
	r.refuse(`SELECT user FROM sales`, weir.ErrInvalid, `column "user" does not exist`)
	r.refuse(`INSERT INTO pg_class (oid) VALUES (1)`, weir.ErrInvalid, "built in")
	r.refuse(`CREATE MATERIALIZED VIEW v AS SELECT relname FROM sales, pg_class`, weir.ErrInvalid, "never see a change")
	for _, value := range []string{"version()", "current_user", "quote_ident(at::text)", "1::regclass"} {
		r.refuse(`CREATE MATERIALIZED VIEW v AS SELECT `+value+` FROM sales`, weir.ErrInvalid, "not supported in a view or a job")
	}
}

func TestOIDHoldsWhileOtherStreamsCome(t *testing.T) {
	r := newCatalogRig(t)
	before := r.rows(`SELECT 'sales'::regclass::oid`)
	r.add("a", "x")
	r.want(`SELECT relname FROM pg_class WHERE oid = $1`, "sales", before)
}

func TestStreamNamedLikeABuiltInTableIsReachable(t *testing.T) {
	r := newRig(t)
	r.add("pg_type", `{"n":1}`)
	r.add("information_schema.tables", `{"n":2}`)
	r.want(`SELECT * FROM pg_type, public.pg_type p, "information_schema.tables" i`, "1 1 2")
	r.want(`SELECT typname FROM pg_catalog.pg_type WHERE oid = 25`, "text")
	r.want(`SELECT table_name FROM information_schema.tables`, "information_schema.tables, pg_type")
	r.want(`SELECT oid::regclass FROM pg_class WHERE relname = 'pg_type'`, "pg_catalog.pg_type, pg_type")
	r.do(`CREATE MATERIALIZED VIEW v AS SELECT n FROM pg_type`)
	r.want(`TABLE v`, "1")
}

func TestColumnsAreJoinedWithoutLoss(t *testing.T) {
	r := newCatalogRig(t)
	const mine = `(SELECT oid, relname FROM pg_class WHERE relname IN ('sales', 'total')) c`
	const attributes = `(SELECT attrelid, attname FROM pg_attribute WHERE attname IN ('price', 'status')) a`
	for join, want := range map[string]string{
		"JOIN":       "sales price",
		"LEFT JOIN":  "sales price, total <nil>",
		"RIGHT JOIN": "sales price, <nil> status",
		"FULL JOIN":  "sales price, total <nil>, <nil> status",
	} {
		expect.Equal(t, r.rows(fmt.Sprintf(`SELECT relname, attname FROM %s %s %s ON oid = attrelid ORDER BY 1`, mine, join, attributes)), want)
	}
	r.want(`SELECT attname FROM `+attributes+` WHERE NOT EXISTS (SELECT 1 FROM `+mine+` WHERE oid = attrelid)`, "status")
	r.want(`SELECT relname FROM `+mine+` LEFT JOIN `+attributes+` ON oid = attrelid WHERE attrelid IS NULL`, "total")
}
