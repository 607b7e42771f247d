package weirsql_test

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/weirsql"
	"github.com/weir/weir/weirtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var check = expect.NoError

// A rig is a store with a connection to it.
type rig struct {
	t     *testing.T
	store *weir.Store
	db    *sql.DB
	log   *logBuffer
	// harness is nil unless the clock is manual.
	harness *weirtest.Harness
}

// newRig has a real clock, and short blocks.
func newRig(t *testing.T) *rig { return openRig(t, t.TempDir(), weir.Options{}) }

func openRig(t *testing.T, dir string, options weir.Options) *rig {
	log := &logBuffer{}
	options.BlockInterval, options.NoSocket = 5*time.Millisecond, true
	options.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	store, err := weir.Open(dir, options)
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return rig{t: t, store: store, log: log}.with(weirsql.Options{})
}

func newManualRig(t *testing.T) *rig {
	h := weirtest.New(t)
	return rig{t: t, store: h.Store(), harness: h}.with(weirsql.Options{})
}

// with returns another connection.
func (r rig) with(options weirsql.Options) *rig {
	r.db = sql.OpenDB(weirsql.Connector(r.store, options))
	r.t.Cleanup(func() { check(r.t, r.db.Close()) })
	return &r
}

func (r *rig) backend() backend.Backend { return backend.Of(r.store) }

func (r *rig) header() backend.Header {
	view, err := r.backend().Watch(r.t.Context(), backend.Watch{})
	check(r.t, err)
	return view.Header
}

func (r *rig) add(stream string, records ...string) {
	r.t.Helper()
	for _, record := range records {
		check(r.t, r.store.Append(r.t.Context(), stream, []byte(record)))
	}
}

func (r *rig) try(text string, args ...any) error {
	_, err := r.db.ExecContext(r.t.Context(), text, args...)
	return err
}

func (r *rig) do(text string, args ...any) {
	r.t.Helper()
	check(r.t, r.try(text, args...))
}

func (r *rig) refuse(text string, kind error, mentions ...string) {
	r.t.Helper()
	expect.Error(r.t, r.try(text), kind, mentions...)
}

// rows gives the values of each row with spaces between, and the rows with commas.
func (r *rig) rows(text string, args ...any) string {
	r.t.Helper()
	rows, err := r.db.QueryContext(r.t.Context(), text, args...)
	check(r.t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	check(r.t, err)
	var lines []string
	for rows.Next() {
		values, places := make([]any, len(columns)), make([]any, len(columns))
		for i := range values {
			places[i] = &values[i]
		}
		check(r.t, rows.Scan(places...))
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(values...)))
	}
	check(r.t, rows.Err())
	return strings.Join(lines, ", ")
}

func (r *rig) want(text, want string, args ...any) {
	r.t.Helper()
	expect.Equal(r.t, r.rows(text, args...), want)
}

func (r *rig) await(text, want string) {
	r.t.Helper()
	eventually(r.t, text+" gives "+want, func() bool { return r.rows(text) == want })
}

func (r *rig) jobs() string {
	info, err := r.backend().Info(r.t.Context())
	check(r.t, err)
	var names []string
	for _, job := range info.Jobs {
		names = append(names, job.Record.Name)
	}
	return strings.Join(names, " ")
}

// keep runs KeepViews until the test ends.
func (r *rig) keep(options weirsql.Options) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- weirsql.KeepViews(ctx, r.store, options) }()
	r.t.Cleanup(func() {
		cancel()
		check(r.t, <-ended)
	})
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(40 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) count(mention string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.text.String(), mention)
}
