package exec_test

import (
	"archive/zip"
	"database/sql"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/internal/testkit/sqlcheck"
	"github.com/weir/weir/weirsql"
)

var freeze = flag.String("freeze", "", "write the frozen store of this `name`, which must be new, from testdata/frozen.sql")

// A frozen store has a view with every operator that keeps state, as an earlier weir left it. If this
// test fails, so would the views of users. A new layout gets a new store, and the old ones stay.
func TestFrozenViewGoesOn(t *testing.T) {
	if *freeze != "" {
		writeFrozen(t, "testdata/"+*freeze)
	}
	for _, name := range []string{"testdata/view1"} {
		archive, err := zip.OpenReader(name + ".zip")
		expect.NoError(t, err)
		dir := t.TempDir()
		expect.NoError(t, os.CopyFS(dir, archive))
		expect.NoError(t, archive.Close())
		want, err := os.ReadFile(name + ".txt")
		expect.NoError(t, err)
		s := openDated(t, dir, time.Minute)
		expect.Equal(t, strings.Split(s.goOn(), "\n"), strings.Split(string(want), "\n"))
	}
}

// writeFrozen takes the rows to expect from a store that was never closed.
func writeFrozen(t *testing.T, name string) {
	script, err := os.ReadFile("testdata/frozen.sql")
	expect.NoError(t, err)
	begin := func(dir string) *dated {
		s := openDated(t, dir, 0)
		s.do(string(script))
		s.feed(0, 4)
		s.feed(4, 8)
		return s
	}
	dir := t.TempDir()
	expect.NoError(t, begin(dir).Close())
	file, err := os.OpenFile(name+".zip", os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	expect.NoError(t, err)
	archive := zip.NewWriter(file)
	expect.NoError(t, archive.AddFS(os.DirFS(dir)))
	expect.NoError(t, archive.Close())
	expect.NoError(t, file.Close())
	expect.NoError(t, os.WriteFile(name+".txt", []byte(begin(t.TempDir()).goOn()), 0o644))
}

// A dated store is on disk, with a clock that moves when it is waited for.
type dated struct {
	*node.Node
	t     *testing.T
	store *weir.Store
	db    *sql.DB
}

func openDated(t *testing.T, dir string, after time.Duration) *dated {
	manual := clock.NewManual(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC).Add(after))
	n, err := node.Open(dir, node.Options{Clock: manual})
	expect.NoError(t, err)
	s := &dated{Node: n, t: t, store: backend.As[weir.Store](hurried{n, manual.Advance})}
	s.db = sql.OpenDB(weirsql.Connector(s.store, weirsql.Options{}))
	t.Cleanup(func() {
		expect.NoError(t, s.db.Close())
		expect.NoError(t, s.Close())
	})
	return s
}

func (s *dated) do(script string) {
	_, err := s.db.ExecContext(s.t.Context(), script)
	expect.NoError(s.t, err)
}

// feed has the view take some of an endless run of events, 11 s apart, in one batch.
func (s *dated) feed(from, to int) {
	var rows []string
	for i := from; i < to; i++ {
		at := time.Date(2025, time.December, 31, 23, 0, 11*i, 0, time.UTC).Format(time.RFC3339)
		rows = append(rows, fmt.Sprintf("(%d, %d.5, 'lane%d', '%s')", i%3+i/10, i*7%13, i%2, at))
	}
	s.do("INSERT INTO e VALUES " + strings.Join(rows, ", ") + "; REFRESH MATERIALIZED VIEW v")
}

// goOn returns the view's rows after more events, of which one is late, and then the bytes of all its changes.
func (s *dated) goOn() string {
	s.feed(8, 11)
	s.feed(1, 2)
	s.feed(11, 15)
	result, err := sqlcheck.Select(s.t.Context(), s.db, "SELECT * FROM v ORDER BY 1, 2")
	expect.NoError(s.t, err)
	var text strings.Builder
	text.WriteString(joinRows(result, "\n") + "\n")
	job, err := weirsql.NewJob(s.t.Context(), s.store, "view.v", "", nil, weirsql.Options{})
	expect.NoError(s.t, err)
	expect.NoError(s.t, job.Replay(s.t.Context(), s.store, &text, dstream.ReplayOptions{Committed: true}))
	return text.String()
}
