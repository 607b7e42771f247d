package nexmark

import (
	"context"
	"database/sql"
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/blocks"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/weirsql"
)

var storeDir = flag.String("store", "", "a folder in which the benchmarks keep their events from run to run")

// These are for profiles. Package peers has the comparison with other engines.

func BenchmarkSelect(b *testing.B) {
	db := database.New(open(b, storeEvents(b)), database.Options{})
	for _, q := range Queries() {
		b.Run(q.Name, func(b *testing.B) {
			statements, err := bind.Split(q.SQL)
			expect.NoError(b, err)
			for b.Loop() {
				_, err := db.Exec(b.Context(), statements[0], nil, discard{})
				expect.NoError(b, err)
			}
		})
	}
}

func BenchmarkJob(b *testing.B) {
	stored := storeEvents(b)
	for _, q := range Queries() {
		b.Run(q.Name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				dir := b.TempDir()
				expect.NoError(b, os.CopyFS(dir, os.DirFS(stored)))
				store := backend.As[weir.Store](open(b, dir))
				b.StartTimer()
				job, err := weirsql.NewJob(b.Context(), store, q.Name, q.SQL, discard{}, weirsql.Options{})
				expect.NoError(b, err)
				expect.NoError(b, job.Drain(b.Context(), store, dstream.DrainOptions{}))
			}
		})
	}
}

// A hastyStore has a clock that jumps to whatever time a job waits for.
type hastyStore struct {
	*node.Node
	clock *clock.Manual
}

func (s hastyStore) Watch(ctx context.Context, w backend.Watch) (backend.View, error) {
	view, err := s.Node.Watch(ctx, backend.Watch{})
	if err == nil && w.Seal && w.Until > view.Now {
		s.clock.Advance(clock.Duration(w.Until - view.Now))
	}
	return s.Node.Watch(ctx, w)
}

func open(b *testing.B, dir string) hastyStore {
	manual := clock.NewManual(time.Now().Truncate(time.Second))
	n, err := node.Open(dir, node.Options{Clock: manual, Codec: blocks.S2})
	expect.NoError(b, err)
	b.Cleanup(func() { _ = n.Close() }) // storeEvents has closed its own
	return hastyStore{n, manual}
}

// storeEvents returns the folder of a store with 2 million events in 20 batches.
func storeEvents(b *testing.B) string {
	dir := *storeDir
	if dir == "" {
		dir = b.TempDir()
	}
	if stored, _ := os.ReadDir(dir); len(stored) > 0 {
		return dir
	}
	n := open(b, dir)
	store := backend.As[weir.Store](n)
	db := sql.OpenDB(weirsql.Connector(store, weirsql.Options{}))
	defer db.Close()
	_, err := db.Exec(Schema)
	expect.NoError(b, err)
	lines := map[string][][]byte{}
	for _, line := range Side() {
		lines["side"] = append(lines["side"], []byte(line))
	}
	for events := range slices.Chunk(Generate(2_000_000, 1, 10_000), 100_000) {
		for _, e := range events {
			lines[e.Table] = append(lines[e.Table], []byte(e.Line))
		}
		for _, table := range Tables {
			for piece := range slices.Chunk(lines[table], 1000) {
				expect.NoError(b, store.Append(b.Context(), table, piece...))
			}
		}
		clear(lines)
		expect.NoError(b, n.Settle(b.Context(), backend.Settling{}))
		n.clock.Advance(time.Second)
	}
	expect.NoError(b, n.Close())
	return dir
}

// discard takes the rows of a SELECT or a job.
type discard struct{}

func (discard) Columns([]vec.Column) error { return nil }
func (discard) Rows(*vec.Batch) error      { return nil }

func (discard) Begin(context.Context, dstream.Output) (dstream.Tx[[]byte], error) {
	return discard{}, nil
}

func (discard) Position() dstream.Position                       { return dstream.Position{} }
func (discard) KeepsPosition() bool                              { return false }
func (discard) Write(context.Context, time.Time, [][]byte) error { return nil }
func (discard) Commit(context.Context, time.Time) error          { return nil }
func (discard) Abort()                                           {}
