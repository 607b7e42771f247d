package weirsql_test

import (
	"context"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/diff"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestADiffFromTheNetworkKeepsToTheLimits(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	_, err := r.db.ExecContext(ctx, `CREATE TABLE n (i bigint); INSERT INTO n SELECT * FROM generate_series(1, 200);
		CREATE MATERIALIZED VIEW v WITH (batch = '5ms') AS SELECT i FROM n`)
	check(t, err)
	b := backend.Of(r.store)
	record, err := b.Job(ctx, "view.v")
	check(t, err)
	db := database.New(b, database.Options{Memory: 1 << 20}).Limited(database.Limits{Spill: 1 << 20, Timeout: time.Minute})
	replay := func(sql string) error {
		return db.Within(ctx, func(ctx context.Context) error {
			sides, err := db.Compare(ctx, record, sql, dstream.Options{})
			if err != nil {
				return err
			}
			ignore := func(diff.Row) error { return nil }
			return sides.New(ctx, b, engine.ReplayOptions{})(ignore, ignore)
		})
	}
	check(t, replay("SELECT repeat('x', 100) || a.i FROM n a JOIN n b ON a.i = b.i"))
	expect.Error(t, replay("SELECT repeat('x', 100) || a.i || '/' || b.i FROM n a, n b"), weir.ErrTooLarge, "1.0 MiB there")
	// Those rows are no dead letters, which the diff would show as lost.
	expect.Error(t, replay("SELECT length(repeat('x', 1000000 + i)) FROM n"), weir.ErrTooLarge, "the texts that the query makes")
}
