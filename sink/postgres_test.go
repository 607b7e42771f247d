//go:build integration

package sink_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
)

func init() { databases["postgres"] = newPostgres }

func newPostgres(t testing.TB) (connect func() *sql.DB) {
	config := newSchema(t)
	return func() *sql.DB { return closeLater(t, stdlib.OpenDB(*config)) }
}

// newSchema gives a test a schema of its own.
func newSchema(t testing.TB) *pgx.ConnConfig {
	dsn := os.Getenv("WEIR_POSTGRES_DSN")
	if dsn == "" {
		t.Fatal("set WEIR_POSTGRES_DSN; `.ci/postgres.sh start` prints one")
	}
	config, err := pgx.ParseConfig(dsn)
	must(t, err)
	schema := "weir_" + strings.ToLower(rand.Text())
	config.RuntimeParams["search_path"] = schema
	admin := closeLater(t, stdlib.OpenDB(*config))
	execute(t, admin, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { execute(t, admin, "DROP SCHEMA "+schema+" CASCADE") })
	return config
}

// A transaction that is left open is all that the server sees of a frozen leader.
func TestSQLEndsTheSessionOfAFrozenWriter(t *testing.T) {
	for name, committed := range map[string][]string{"in its first transaction": nil, "in a later one": {"1"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			connect := newPostgres(t)
			db, old := connect(), sink.SQL(connect(), insertLines)
			db.SetMaxOpenConns(1)
			execute(t, db, createLines)
			if committed != nil {
				must(t, deliver(ctx, old, output, second(1), committed...))
			}
			frozen := begin(t, old, output)
			must(t, frozen.Write(ctx, second(2), []string{"2 from the old leader"}))
			bystander := begin(t, old, dstream.Output{Epoch: output.Epoch, Job: "another", Name: output.Name})

			successor := sink.SQL(db, insertLines)
			wantRetry(t, deliver(ctx, successor, output, second(2), "2"), "that session is now ended")
			must(t, deliver(ctx, successor, output, second(2), "2"))
			wantRetry(t, frozen.Commit(ctx, second(2)), "weir_batches")
			must(t, bystander.Commit(ctx, second(2)))
			wantEqual(t, selectLines(t, db), append(committed, "2")...)
		})
	}
}

func TestSQLNamesABusyWriterAndLeavesItAlone(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	connect := newPostgres(t)
	db := connect()
	execute(t, db, createLines)
	gate, err := db.Begin()
	must(t, err)
	defer func() { _ = gate.Rollback() }()
	_, err = gate.Exec("LOCK TABLE lines")
	must(t, err)
	busy, written := begin(t, sink.SQL(connect(), insertLines), output), make(chan error, 1)
	go func() { written <- busy.Write(ctx, second(1), []string{"a"}) }()

	wantRetry(t, deliver(ctx, sink.SQL(db, insertLines), output, second(1), "b"), "end it with SELECT pg_terminate_backend(")
	must(t, gate.Rollback())
	must(t, <-written)
	must(t, busy.Commit(ctx, second(1)))
	wantEqual(t, selectLines(t, db), "a")
}

// A freezer is a connection that, once frozen, loses all that is sent.
type freezer struct {
	net.Conn
	frozen *atomic.Bool
}

func (f freezer) Write(p []byte) (int, error) {
	if f.frozen.Load() {
		return len(p), nil
	}
	return f.Conn.Write(p)
}

func TestSQLGivesUpOnAFrozenServer(t *testing.T) {
	t.Parallel()
	config, frozen := newSchema(t), new(atomic.Bool)
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return freezer{conn, frozen}, err
	}
	db := closeLater(t, stdlib.OpenDB(*config))
	execute(t, db, createLines)
	s := sink.SQL(db, insertLines)
	must(t, deliver(t.Context(), s, output, second(1), "a"))
	frozen.Store(true)
	wantRetry(t, deliver(t.Context(), s, output, second(2), "b"), "has not answered for 15s")
	frozen.Store(false)
	must(t, deliver(t.Context(), s, output, second(2), "b"))
	wantEqual(t, selectLines(t, db), "a", "b")
}
