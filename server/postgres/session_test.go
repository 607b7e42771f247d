package postgres_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server/postgres"
)

func TestSettingsAreHonouredOrRefusedByName(t *testing.T) {
	t.Parallel()
	c := newRig(t, postgres.Options{}).connect("options='-c statement_timeout=90000 --app.greeting=a\\\\ b'")
	c.expect("SHOW statement_timeout; SHOW app.greeting; SHOW TIME ZONE; SHOW TRANSACTION ISOLATION LEVEL", "90s\na b\nUTC\nread committed")
	c.expect("SET extra_float_digits = 3; SET TIME ZONE 'Etc/UTC'; SET NAMES 'utf-8'; SET DateStyle TO ISO", "SET\nSET\nSET\nSET")
	c.expect("SET application_name = 'Report'; SELECT current_setting('application_name'), current_user", "SET\nReport|ann")
	expect.Equal(t, c.PgConn().ParameterStatus("application_name"), "Report")
	c.expect("SET statement_timeout = '2min'; RESET statement_timeout; SHOW statement_timeout", "SET\nRESET\n90s")
	c.expect("DISCARD ALL; SHOW application_name", "DISCARD ALL\n")

	for statement, name := range map[string]string{
		"SET TIME ZONE 'Europe/Paris'":          "TimeZone",
		"SET TIME ZONE 2":                       "TimeZone",
		"SET DateStyle = ISO, DMY":              "DateStyle",
		"SET IntervalStyle = iso_8601":          "IntervalStyle",
		"SET client_encoding = LATIN1":          "client_encoding",
		"SET extra_float_digits = 0":            "extra_float_digits",
		"SET standard_conforming_strings = off": "standard_conforming_strings",
		"SET search_path = other":               "search_path",
		"SET statement_timeout = 'soon'":        "statement_timeout",
		"BEGIN ISOLATION LEVEL REPEATABLE READ": "transaction_isolation",
	} {
		c.expectError(statement, "0A000", name)
	}
	c.expectError("SET transform_null_equals = on", "42704", "transform_null_equals")
	c.expectError("SET server_version = '9'", "55P02", "server_version")
	c.expectError("SET ROLE admin", "55P02", "role")
	expect.Equal(t, c.PgConn().TxStatus(), 'I')
}

func TestALocalZoneAtStartUpOnlyWarns(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgres.Options{})
	c := r.connect("TimeZone=Asia/Tokyo")
	expect.Equal(t, c.PgConn().ParameterStatus("TimeZone"), "UTC")
	if len(c.notices) != 1 || !strings.Contains(c.notices[0], "Asia/Tokyo") {
		t.Errorf("the notices are %q", c.notices)
	}
	_, err := r.dial("standard_conforming_strings=off")
	expectCode(t, err, "0A000", "standard_conforming_strings")
}

func TestABlockReadsAndRollsBackItsSettings(t *testing.T) {
	t.Parallel()
	c := newRig(t, postgres.Options{}).connect()
	c.expect("BEGIN; SET app.a = 1; SAVEPOINT s; SET app.a = 2; SET LOCAL jit = on", "BEGIN\nSET\nSAVEPOINT\nSET\nSET")
	expect.Equal(t, c.PgConn().TxStatus(), 'T')
	c.expectError("SELECT 1/0", "22012", "")
	expect.Equal(t, c.PgConn().TxStatus(), 'E')
	c.expectError("SELECT 1", "25P02", "aborted")
	c.expect("ROLLBACK TO s; SHOW app.a; SHOW jit; SET LOCAL jit = on; RELEASE s; COMMIT; SHOW app.a; SHOW jit",
		"ROLLBACK\n1\noff\nSET\nRELEASE\nCOMMIT\n1\noff")
	c.expectError("BEGIN; SET app.a = 3; RELEASE s", "3B001", `"s"`)
	c.expect("COMMIT; SHOW app.a", "ROLLBACK\n1")
}

func TestARollbackNeverSeemsToUndoAWrite(t *testing.T) {
	t.Parallel()
	c := newRig(t, postgres.Options{}).connect()
	c.expect("CREATE TABLE t (n bigint)", "CREATE TABLE")
	for _, write := range []string{"INSERT INTO t VALUES (0)", "DROP TABLE t", "CREATE MATERIALIZED VIEW v AS SELECT n FROM t"} {
		c.expectError("BEGIN; "+write, "25001", "autocommit")
		c.expect("ROLLBACK", "ROLLBACK")
	}
	c.expect("SELECT count(*) FROM t", "0")

	// PostgreSQL would make one transaction of each of these.
	c.expectError("INSERT INTO t VALUES (1); ROLLBACK", "0A000", "1 write that was sent before it remains")
	c.expectError("INSERT INTO t VALUES (2); BEGIN; ROLLBACK", "0A000", "remains")
	batch := &pgx.Batch{}
	for _, divisor := range []int{1, 2, 0, 3} {
		batch.Queue("INSERT INTO t SELECT 12 / $1", divisor)
	}
	expectCode(t, c.SendBatch(t.Context(), batch).Close(), "22012", "2 writes that were sent before it remain")
	c.expect("SELECT n FROM t", "1\n2\n12\n6")
}

func TestViewsAreMadeAndDropped(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgres.Options{})
	r.numbers(4)
	c := r.connect()
	c.expect("CREATE MATERIALIZED VIEW v WITH (batch = '5ms') AS SELECT sum(i) FROM n; SELECT * FROM v", "CREATE MATERIALIZED VIEW\n6")
	r.numbers(3)
	c.expect("REFRESH MATERIALIZED VIEW v; SELECT * FROM v; DROP MATERIALIZED VIEW v", "REFRESH MATERIALIZED VIEW\n9\nDROP MATERIALIZED VIEW")
}

func TestAnErrorTakesBackTheSettingsSentWithIt(t *testing.T) {
	t.Parallel()
	c := newRig(t, postgres.Options{}).connect()
	c.expectError("BEGIN; SET application_name = 'kept'; COMMIT; SET application_name = 'lost'; SELECT 1 / 0", "22012", "")
	c.expect("SHOW application_name", "kept")
}
