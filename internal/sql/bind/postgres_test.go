//go:build integration

package bind_test

import (
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/internal/testkit/expect"
)

func TestSQLScriptHasPostgresAnswers(t *testing.T) {
	dsn := os.Getenv("WEIR_POSTGRES_DSN")
	if dsn == "" {
		t.Skip("WEIR_POSTGRES_DSN is not set")
	}
	conn, err := pgconn.Connect(t.Context(), dsn)
	expect.NoError(t, err)
	defer conn.Close(t.Context())
	setup := "SET TIME ZONE 'UTC';"
	for _, name := range []string{"a", "b", "e"} {
		setup += "CREATE TEMP TABLE " + name + " (" + tables[name].columns + "); INSERT INTO " + name + " VALUES " + tables[name].rows + ";"
	}
	expect.NoError(t, conn.Exec(t.Context(), setup).Close())

	for _, s := range readScript(t, "postgres.txt") {
		if !s.isStatement() {
			continue
		}
		got, err := postgresAnswer(t, conn, s.sql)
		if wantsError := strings.HasPrefix(s.want, "error"); wantsError != (err != nil) || !wantsError && got != s.want {
			t.Errorf("%s\nPostgreSQL %s, %v\nthe script %s", s.sql, got, err, s.want)
		}
	}
}

func postgresAnswer(t *testing.T, conn *pgconn.PgConn, sql string) (string, error) {
	const boolOID = 16
	var names, rows []string
	result := conn.ExecParams(t.Context(), sql, nil, nil, nil, nil)
	fields := result.FieldDescriptions()
	for _, f := range fields {
		names = append(names, f.Name)
	}
	for result.NextRow() {
		var cells []string
		for i, value := range result.Values() {
			switch {
			case value == nil:
				cells = append(cells, "NULL")
			case fields[i].DataTypeOID == boolOID:
				cells = append(cells, map[string]string{"t": "true", "f": "false"}[string(value)])
			default:
				cells = append(cells, string(value))
			}
		}
		rows = append(rows, strings.Join(cells, ","))
	}
	_, err := result.Close()
	bound, refusal := bindText(sql, options)
	return table(names, rows, refusal == nil && isSorted(bound.Query)), err
}
