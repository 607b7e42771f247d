package exec_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/internal/testkit/sqlcheck"
	"github.com/weir/weir/weirsql"
	"github.com/weir/weir/weirtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a store whose statements have the function seen(n), which counts its calls and is true.
type rig struct {
	*sqlcheck.Store
	t    *testing.T
	seen atomic.Int64
}

func newRig(t *testing.T, statements ...string) *rig {
	r := &rig{Store: sqlcheck.NewStore(t, statements...), t: t}
	r.Options.Funcs = []weirsql.Func{weirsql.Func1("seen", func(int64) (bool, error) { return r.seen.Add(1) > 0, nil })}
	return r
}

// batch stores records, and ends their batch.
func (r *rig) batch(stream string, records ...string) {
	r.Append(stream, records...)
	r.Advance(sqlcheck.Batch)
}

func numbers(count int) (records []string) {
	for n := range count {
		records = append(records, fmt.Sprintf(`{"n":%d}`, n))
	}
	return records
}

func joinRows(result sqlcheck.Result, between string) string {
	var rows []string
	for _, row := range result.Rows {
		rows = append(rows, strings.ReplaceAll(strings.Join(row, ","), `"`, ""))
	}
	return strings.Join(rows, between)
}

// rows gives a result with commas between values and spaces between rows, or an error's text.
func (r *rig) rows(query string) string {
	result, err := r.Select(query)
	if err != nil {
		return err.Error()
	}
	return joinRows(result, " ")
}

func (r *rig) want(query, want string) {
	r.t.Helper()
	if got := r.rows(query); got != want {
		r.t.Errorf("%s\ngives %s\nwant  %s", query, got, want)
	}
}

// A job is named j.
type job struct {
	*dstream.Job
	rig   *rig
	out   weirtest.Collector[[]byte]
	taken int
}

func (r *rig) job(query string) *job {
	r.t.Helper()
	j := &job{rig: r}
	var err error
	j.Job, err = r.Job("j", query, &j.out)
	expect.NoError(r.t, err)
	return j
}

func (r *rig) start(query string) *job {
	r.t.Helper()
	j := r.job(query)
	r.Start(j.Job)
	return j
}

// wantNew checks the lines since the last call.
func (j *job) wantNew(want ...string) {
	j.rig.t.Helper()
	rows := j.out.Rows()
	expect.Equal(j.rig.t, string(bytes.Join(rows[j.taken:], []byte(" "))), strings.Join(want, " "))
	j.taken = len(rows)
}

func (j *job) replay(options dstream.ReplayOptions) string {
	j.rig.t.Helper()
	var lines strings.Builder
	expect.NoError(j.rig.t, j.Replay(j.rig.t.Context(), j.rig.Store.Store(), &lines, options))
	return lines.String()
}

func (j *job) checkReplay() {
	j.rig.t.Helper()
	expect.Equal(j.rig.t, j.replay(dstream.ReplayOptions{Committed: true}), string(sqlcheck.Lines(&j.out)))
}

// A hurried backend moves a manual clock for a call that waits for it.
type hurried struct {
	backend.Backend
	advance func(time.Duration)
}

func (r *rig) hurried() *weir.Store {
	return backend.As[weir.Store](hurried{backend.Of(r.Store.Store()), r.Advance})
}

func (b hurried) Watch(ctx context.Context, w backend.Watch) (backend.View, error) {
	if w.Seal && w.Until != clock.Never {
		view, err := b.Backend.Watch(ctx, backend.Watch{})
		if err != nil {
			return view, err
		}
		if w.Until > view.Now {
			b.advance(clock.Duration(w.Until - view.Now))
		}
	}
	return b.Backend.Watch(ctx, w)
}
