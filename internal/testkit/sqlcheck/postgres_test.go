//go:build integration

package sqlcheck

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/internal/testkit/sqlgen"
)

const queriesPerWorld = 60

// errNoAnswer means that PostgreSQL has failed. Whether an error in a row is met depends on the plan.
var errNoAnswer = errors.New("PostgreSQL has no answer")

func TestSQLRandomQueriesGivePostgresAnswers(t *testing.T) {
	var asked, unanswered, empty atomic.Int64
	complete := forSeeds(t, 100, func(t *testing.T, seed uint64) {
		pg, world := openPostgres(t), sqlgen.NewWorld(sqlgen.Select, seed)
		b := loadBoth(t, pg, world, seed)
		for i := range uint64(queriesPerWorld) {
			q := sqlgen.NewQuery("q", sqlgen.Select, seed*queriesPerWorld+i)
			asked.Add(1)
			switch rows, err := b.compare(q); {
			case errors.Is(err, errNoAnswer):
				unanswered.Add(1)
				t.Logf("%v\n%s", err, statement(q))
			case err != nil:
				report(t, seed, world, q, err, func(t testing.TB, w sqlgen.World, q *sqlgen.Query) error {
					if _, err := loadBoth(t, pg, w, seed).compare(q); !errors.Is(err, errNoAnswer) {
						return err
					}
					return nil
				})
			case rows == 0:
				empty.Add(1)
			}
		}
	})
	t.Logf("of %d queries, %d are empty, and PostgreSQL fails %d", asked.Load(), empty.Load(), unanswered.Load())
	if complete && (unanswered.Load() > asked.Load()/100 || empty.Load() > asked.Load()/3) {
		t.Error("too many queries show nothing")
	}
}

func TestSQLRandomViewsAndJobsHoldTheirSelectAtLength(t *testing.T) {
	testViewsAndJobs(t, 30)
}

func openPostgres(t *testing.T) *sql.Conn {
	dsn := os.Getenv("WEIR_POSTGRES_DSN")
	if dsn == "" {
		t.Fatal("set WEIR_POSTGRES_DSN, as to what .ci/postgres.sh start prints")
	}
	db, err := sql.Open("pgx", dsn)
	expect.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	conn, err := db.Conn(t.Context())
	expect.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	script := "SET timezone = 'UTC'; SET jit = off; SET statement_timeout = '10s';"
	for _, table := range sqlgen.Tables {
		script += "CREATE TEMPORARY TABLE " + table + " " + sqlgen.Columns() + ";"
	}
	_, err = conn.ExecContext(t.Context(), script)
	expect.NoError(t, err)
	return conn
}

// both are weir and PostgreSQL with the same rows.
type both struct {
	weir *Store
	pg   *sql.Conn
}

func loadBoth(t testing.TB, pg *sql.Conn, w sqlgen.World, seed uint64) both {
	for _, table := range sqlgen.Tables {
		var records []string
		for _, row := range w.Rows {
			if row.Table == table {
				records = append(records, row.JSON)
			}
		}
		_, err := pg.ExecContext(t.Context(), "DELETE FROM "+table)
		expect.NoError(t, err)
		insert := fmt.Sprintf("INSERT INTO %s SELECT * FROM jsonb_populate_recordset(NULL::%[1]s, $1)", table)
		_, err = pg.ExecContext(t.Context(), insert, "["+strings.Join(records, ",")+"]")
		expect.NoError(t, err)
	}
	s := NewStore(t, w.Schema()...)
	for _, rows := range batches(w) {
		appendBatch(s, rows)
	}
	s.Options = settings(newRand(seed))
	return both{s, pg}
}

func (b both) compare(q *sqlgen.Query) (rows int, _ error) {
	text, params := q.Postgres()
	want, err := Select(b.weir.t.Context(), b.pg, text, params...)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	text, params = q.SQL()
	got, err := b.weir.Select(text, params...)
	if err != nil {
		return 0, err
	}
	comparison := Comparison{Ordered: q.Ordered}
	for i, k := range q.Kinds {
		if k.Rough() {
			comparison.Rough = append(comparison.Rough, i)
		}
	}
	return len(want.Rows), comparison.Check(got, want)
}
