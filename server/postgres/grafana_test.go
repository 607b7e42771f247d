package postgres_test

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server/postgres"
)

// newRequestsRig has a stream, a declared table and a view.
func newRequestsRig(t *testing.T) *rig {
	r := newRig(t, postgres.Options{})
	for i, host := range []string{"a", "a", "b", "a", "b"} {
		at := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC).Add(time.Duration(i) * 25500 * time.Millisecond)
		r.append("web-requests", fmt.Sprintf(`{"time":%q,"epoch":%d,"host":%q,"ms":%d}`, at.Format(time.RFC3339Nano), at.Unix(), host, 10*(i+1)))
	}
	_, err := r.connect().try(`CREATE TABLE sales (price numeric(8,2));
		CREATE MATERIALIZED VIEW per_host AS SELECT host, count(*) AS n FROM "web-requests" GROUP BY 1`)
	check(t, err)
	return r
}

// tableOf gives the names of the columns and then the rows, with commas between them.
func tableOf(t *testing.T, db *sql.DB, statement string) string {
	rows, err := db.QueryContext(t.Context(), statement)
	check(t, err)
	defer rows.Close()
	names, err := rows.Columns()
	check(t, err)
	var lines []string
	for rows.Next() {
		values, places := make([]any, len(names)), make([]any, len(names))
		for i := range values {
			places[i] = &values[i]
		}
		check(t, rows.Scan(places...))
		for i, value := range values {
			if at, ok := value.(time.Time); ok {
				values[i] = at.UTC().Format(time.RFC3339Nano)
			}
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(values...)))
	}
	check(t, rows.Err())
	if !strings.Contains(statement, "ORDER BY") {
		slices.Sort(lines)
	}
	return strings.Join(names, " ") + ": " + strings.Join(lines, ", ")
}

func TestAnswersGrafana(t *testing.T) {
	answers := map[string]string{
		"version":               "version: 1400",
		"timescaledb":           "extversion: ",
		"databases":             "datname: weir",
		"schemas":               "name: public",
		"tables":                `table: "web-requests", per_host, sales`,
		"tables of a schema":    `table: "web-requests", per_host, sales`,
		"tables, older":         `table: "web-requests", sales`,
		"columns":               `column type: "time" timestamp with time zone, epoch bigint, host text, ms bigint`,
		"columns with a schema": "column type: host text, n bigint",
		"columns, older":        "column type: host text, n bigint",

		"$__time and $__timeFilter":               "time ms: 2026-01-05T10:01:42Z 50, 2026-01-05T10:01:16.5Z 40",
		"$__timeEpoch, $__timeFrom and $__timeTo": "time ms: 1767607225.500000 20, 1767607251.000000 30",
		"$__timeGroupAlias":                       "time host avg: 1767607200 a 20, 1767607200 b 30, 1767607260 a 40, 1767607260 b 50",
		"$__timeGroup of 200ms":                   "time max: 1767607251.0 30, 1767607302.0 50",
		"$__timeGroup of 30d":                     "?column? count: 1765152000 5",
		"multi-value variables":                   "host n: a 3",

		"$__unixEpochGroupAlias and $__unixEpochFilter": "time sum: 1.7676072e+09 60, 1.76760726e+09 90",
	}
	statements, err := txtar.ParseFile("testdata/grafana.txtar")
	check(t, err)
	expect.Equal(t, len(statements.Files), len(answers))
	db, err := sql.Open("pgx", newRequestsRig(t).dsn())
	check(t, err)
	defer db.Close()
	for _, s := range statements.Files {
		t.Run(s.Name, func(t *testing.T) { expect.Equal(t, tableOf(t, db, string(s.Data)), answers[s.Name]) })
	}
}
