package sink_test

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
)

// databases make an empty database, and return a way to open pools on it.
var databases = map[string]func(testing.TB) (connect func() *sql.DB){
	"sqlite": func(t testing.TB) func() *sql.DB {
		path := filepath.Join(t.TempDir(), "test.db")
		return func() *sql.DB {
			db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)&_pragma=synchronous(off)")
			must(t, err)
			return closeLater(t, db)
		}
	},
}

func closeLater(t testing.TB, db *sql.DB) *sql.DB {
	t.Cleanup(func() { db.Close() })
	return db
}

func execute(t testing.TB, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.Exec(statement)
	must(t, err)
}

const createLines = "CREATE TABLE lines (line TEXT NOT NULL)"

func eachDatabase(t *testing.T, test func(t *testing.T, db *sql.DB, connect func() *sql.DB)) {
	for name, create := range databases {
		t.Run(name, func(t *testing.T) {
			connect := create(t)
			db := connect()
			db.SetMaxOpenConns(1)
			execute(t, db, createLines)
			test(t, db, connect)
		})
	}
}

func insertLines(ctx context.Context, tx *sql.Tx, _ time.Time, rows []string) error {
	for _, row := range rows {
		if _, err := tx.ExecContext(ctx, "INSERT INTO lines VALUES ($1)", row); err != nil {
			return err
		}
	}
	return nil
}

func selectLines(t *testing.T, db *sql.DB) (lines []string) {
	t.Helper()
	rows, err := db.Query("SELECT line FROM lines ORDER BY line")
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		var line string
		must(t, rows.Scan(&line))
		lines = append(lines, line)
	}
	must(t, rows.Err())
	return lines
}

func TestSQLCommitsRowsWithTheirPosition(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *sql.DB, _ func() *sql.DB) {
		ctx, s, failure := t.Context(), sink.SQL(db, insertLines), errors.New("failure")
		quoted := dstream.Output{Epoch: `e'poch`, Job: `j"ob'`, Name: "$1 ?"}
		failing := sink.SQL(db, func(ctx context.Context, tx *sql.Tx, batch time.Time, rows []string) error {
			return errors.Join(insertLines(ctx, tx, batch, rows), failure)
		})
		if err := deliver(ctx, failing, quoted, second(1), "undone"); !errors.Is(err, failure) {
			t.Fatal(err)
		}
		for range 2 {
			must(t, deliver(ctx, s, quoted, second(1), "a", "b"))
		}
		wantEqual(t, selectLines(t, db), "a", "b")
		tx := begin(t, s, quoted)
		if at := tx.Position(); at.Epoch != quoted.Epoch || !at.Batch.Equal(second(1)) {
			t.Errorf("the position is %v", at)
		}
		wantPermanent(t, tx.Write(ctx, second(1), []string{"a"}), "not after")
	})
}

func TestSQLRefusesMisuse(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *sql.DB, _ func() *sql.DB) {
		committing := sink.SQL(db, func(_ context.Context, tx *sql.Tx, _ time.Time, _ []string) error { return tx.Commit() })
		wantPermanent(t, deliver(t.Context(), committing, output, second(1), "a"), "must not commit")
		wantPermanent(t, deliver(t.Context(), sink.SQL(nil, insertLines), output, second(1), "a"), "needs a database")
	})
}

func TestSQLWritersCannotBothCommit(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *sql.DB, connect func() *sql.DB) {
		var want []string
		for n := 10; n < 40; n++ {
			want = append(want, strconv.Itoa(n))
		}
		var writers sync.WaitGroup
		shared := connect()
		for _, pool := range []*sql.DB{shared, shared, connect(), connect()} {
			writers.Go(func() {
				for n, row := range want {
					if err := deliver(t.Context(), sink.SQL(pool, insertLines), output, second(n), row); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		wantEqual(t, selectLines(t, db), want...)
	})
}

func TestSQLOutputsShareOneConnection(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *sql.DB, _ func() *sql.DB) {
		ctx, s := t.Context(), sink.SQL(db, insertLines)
		other := dstream.Output{Epoch: output.Epoch, Job: output.Job, Name: "other"}
		write := func(tx dstream.Tx[string], n int, row string) { must(t, tx.Write(ctx, second(n), []string{row})) }

		a, b := begin(t, s, output), begin(t, s, other)
		write(a, 1, "lost with b")
		write(b, 1, "aborted")
		b.Abort()
		if err := a.Commit(ctx, second(1)); err == nil {
			t.Fatal("rows that were rolled back count as committed")
		}

		a, b = begin(t, s, output), begin(t, s, other)
		write(a, 1, "1a")
		write(b, 1, "1b")
		must(t, a.Commit(ctx, second(1)))
		a.Abort()
		must(t, b.Commit(ctx, second(1)))

		a, b = begin(t, s, output), begin(t, s, other)
		write(a, 2, "2a")
		b.Abort() // it has written nothing, and takes nothing with it
		must(t, a.Commit(ctx, second(2)))

		a, b = begin(t, s, output), begin(t, s, other)
		write(a, 3, "3a")
		must(t, a.Commit(ctx, second(3)))
		wantEqual(t, selectLines(t, db), "1a", "1b", "2a", "3a")
		write(b, 3, "3b")
		must(t, b.Commit(ctx, second(3)))

		a, b = begin(t, s, output), begin(t, s, other)
		must(t, a.Commit(ctx, second(4)))
		must(t, deliver(ctx, s, other, second(4), "4b"))
		if err := b.Write(ctx, second(4), []string{"4b"}); err == nil {
			t.Error("an output that had lost its lock wrote a batch again")
		}
		b.Abort()
		wantEqual(t, selectLines(t, db), "1a", "1b", "2a", "3a", "3b", "4b")
	})
}

func TestSQLRefusesANewerRow(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *sql.DB, _ func() *sql.DB) {
		s, out := sink.SQL(db, insertLines), dstream.Output{Epoch: "e", Job: "j", Name: "o"}
		must(t, deliver(t.Context(), s, out, second(1), "a"))
		execute(t, db, "UPDATE weir_batches SET version = 2")
		wantPermanent(t, deliver(t.Context(), s, out, second(2), "b"), "version 2")
		wantEqual(t, selectLines(t, db), "a")
	})
}

func TestSQLReportsAPositionThatHasGoneBack(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *sql.DB, _ func() *sql.DB) {
		s := sink.SQL(db, insertLines)
		for statement, want := range map[string]time.Time{
			"UPDATE weir_batches SET batch_ms = batch_ms - 1000": second(1),
			"DELETE FROM weir_batches":                           {},
			"DROP TABLE weir_batches":                            {},
		} {
			must(t, deliver(t.Context(), s, output, second(2), "a"))
			execute(t, db, statement)
			tx := begin(t, s, output)
			if at := tx.Position(); !at.Batch.Equal(want) {
				t.Errorf("after %s the position is %v", statement, at)
			}
			tx.Abort()
		}
	})
}

func TestSQLTellsDatabasesApart(t *testing.T) {
	of := func(db *sql.DB) string { return destinationOf(t, sink.SQL(db, insertLines)) }
	for name, create := range databases {
		connect := create(t)
		if first, again, other := of(connect()), of(connect()), of(create(t)()); first == "" || again != first || other == first {
			t.Errorf("%s: one database is %q and %q, and another %q", name, first, again, other)
		}
	}
	inMemory, err := sql.Open("sqlite", ":memory:")
	must(t, err)
	if got := of(closeLater(t, inMemory)); got != "" {
		t.Errorf("a database in memory is %q, so a job would stop at its next start", got)
	}
}
