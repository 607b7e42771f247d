package sqlcheck

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/weirsql"
	"github.com/weir/weir/weirtest"
)

// Batch is the interval of all views and jobs.
const Batch = time.Second

// A Store is a harness that takes SQL.
type Store struct {
	*weirtest.Harness
	// Options are those of the statements and the jobs that start from now on.
	Options weirsql.Options

	t testing.TB
}

// NewStore returns a store on which the statements have run.
func NewStore(t testing.TB, statements ...string) *Store {
	s := &Store{Harness: weirtest.New(t), t: t}
	for _, statement := range statements {
		expect.NoError(t, s.Exec(statement))
	}
	return s
}

// open makes a connection for each statement, since a restart replaces the store.
func (s *Store) open() *sql.DB { return sql.OpenDB(weirsql.Connector(s.hurried(), s.Options)) }

// Exec runs a script.
func (s *Store) Exec(script string) error {
	db := s.open()
	defer db.Close()
	_, err := db.ExecContext(s.t.Context(), script)
	return err
}

// Select runs a query.
func (s *Store) Select(query string, params ...any) (Result, error) {
	db := s.open()
	defer db.Close()
	return Select(s.t.Context(), db, query, params...)
}

// Job returns the job of a query, which writes to out.
func (s *Store) Job(name, query string, out *weirtest.Collector[[]byte]) (*dstream.Job, error) {
	return weirsql.NewJob(s.t.Context(), s.Store(), name, query, out, s.Options)
}

// CloseWindows drains a job that is not running, as history that is complete.
func (s *Store) CloseWindows(job *dstream.Job) error {
	return job.Drain(s.t.Context(), s.hurried(), dstream.DrainOptions{CloseWindows: true})
}

// hurried returns the store for a call that blocks the test, and so must move the clock itself.
func (s *Store) hurried() *weir.Store {
	return backend.As[weir.Store](hurriedBackend{backend.Of(s.Store()), s.Harness})
}

type hurriedBackend struct {
	backend.Backend
	harness *weirtest.Harness
}

func (b hurriedBackend) Watch(ctx context.Context, w backend.Watch) (backend.View, error) {
	if w.Seal && w.Until != clock.Never {
		if wait := clock.Time(w.Until).Sub(b.harness.Now()); wait > 0 {
			b.harness.Advance(wait)
		}
	}
	return b.Backend.Watch(ctx, w)
}

// Lines returns the bytes of a job's output.
func Lines(out *weirtest.Collector[[]byte]) (lines []byte) {
	for _, row := range out.Rows() {
		lines = append(append(lines, row...), '\n')
	}
	return lines
}
