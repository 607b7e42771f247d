//go:build integration

package sink_test

import (
	"crypto/rand"
	"database/sql"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

func init() { databases["postgres"] = newPostgres }

// newPostgres gives a test a schema of its own.
func newPostgres(t *testing.T) (connect func() *sql.DB) {
	dsn := os.Getenv("WEIR_POSTGRES_DSN")
	if dsn == "" {
		t.Fatal("set WEIR_POSTGRES_DSN; `.ci/postgres.sh start` prints one")
	}
	config, err := pgx.ParseConfig(dsn)
	must(t, err)
	schema := "weir_" + strings.ToLower(rand.Text())
	config.RuntimeParams["search_path"] = schema
	connect = func() *sql.DB { return closeLater(t, stdlib.OpenDB(*config)) }
	admin := connect()
	execute(t, admin, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { execute(t, admin, "DROP SCHEMA "+schema+" CASCADE") })
	return connect
}
