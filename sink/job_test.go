package sink_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/weirtest"
)

// A destination attaches outputs to a job, and reads back all their rows.
type destination struct {
	save func(rows dstream.DStream[string], name string)
	read func() []string
}

func asText(dst []byte, _ dstream.Batch, row string) ([]byte, error) { return append(dst, row...), nil }

var outputNames = []string{"counts", "totals"}

func destinations() map[string]func(*testing.T, *weirtest.Harness) destination {
	all := map[string]func(*testing.T, *weirtest.Harness) destination{
		"files": func(t *testing.T, h *weirtest.Harness) destination {
			return destination{
				save: func(rows dstream.DStream[string], name string) {
					dstream.SaveAs(rows, name, asText, sink.Files(filepath.Join(h.Dir(), name)))
				},
				read: func() (rows []string) {
					for _, name := range outputNames {
						rows = append(rows, strings.Fields(strings.Join(contents(t, filepath.Join(h.Dir(), name), false), ""))...)
					}
					return rows
				},
			}
		},
		"stream": func(_ *testing.T, h *weirtest.Harness) destination {
			return destination{
				save: func(rows dstream.DStream[string], name string) {
					dstream.SaveAs(rows, name, asText, dstream.StreamSink(name))
				},
				read: func() []string { return slices.Concat(h.Records(outputNames[0]), h.Records(outputNames[1])) },
			}
		},
	}
	for name, create := range databases {
		all[name] = func(t *testing.T, _ *weirtest.Harness) destination {
			db := create(t)()
			db.SetMaxOpenConns(1)
			execute(t, db, createLines)
			return destination{
				save: func(rows dstream.DStream[string], name string) {
					dstream.SaveRows(rows, name, sink.SQL(db, insertLines))
				},
				read: func() []string { return selectLines(t, db) },
			}
		}
	}
	return all
}

// A tripwire is a sink that fails the nth call made on it. As outputs are
// written and committed in turn, tripwires around them reach every step.
type tripwire struct {
	remaining atomic.Int64
	err       error
}

func (w *tripwire) step() error {
	if w.remaining.Add(-1) == -1 {
		return w.err
	}
	return nil
}

func (w *tripwire) Begin(context.Context, dstream.Output) (dstream.Tx[string], error) {
	return w, w.step()
}
func (w *tripwire) Position() dstream.Position                       { return dstream.Position{} }
func (w *tripwire) Write(context.Context, time.Time, []string) error { return w.step() }
func (w *tripwire) Commit(context.Context, time.Time) error          { return w.step() }
func (w *tripwire) Abort()                                           {}

func describe(in dstream.DStream[dstream.Pair[string, int64]], label string) dstream.DStream[string] {
	return dstream.Map(in, func(p dstream.Pair[string, int64]) string { return fmt.Sprintf("%s:%s=%d", label, p.Key, p.Value) })
}

func countingJob(to destination, wire *tripwire) *dstream.Job {
	return dstream.NewJob("job", dstream.Options{Batch: time.Second}, func(g *dstream.Graph) {
		words := g.Lines("words")
		counts := describe(dstream.CountByValueAndWindow(words, dstream.Window{Length: 3 * time.Second, Slide: 3 * time.Second}), "counts")
		totals := describe(dstream.RunningCountByValue(words, "running").Rows, "totals")
		dstream.SaveRows(counts, "before", wire)
		to.save(counts, "counts")
		dstream.SaveRows(counts, "between", wire)
		dstream.SaveRows(totals, "between2", wire)
		to.save(totals, "totals")
		dstream.SaveRows(counts, "after", wire)
		dstream.SaveRows(totals, "after2", wire)
	})
}

func TestEveryStepCanFail(t *testing.T) {
	// The first window closes in a batch without input, the second in one with.
	input := [][]string{{"a", "a", "b"}, nil, nil, nil, nil, {"a", "c"}, nil}
	want := []string{
		"counts:a=1", "counts:a=2", "counts:b=1", "counts:c=1",
		"totals:a=2", "totals:a=3", "totals:b=1", "totals:c=1",
	}
	killed := fmt.Errorf("killed: %w", dstream.ErrPermanent)
	for name, open := range destinations() {
		for how, failure := range map[string]error{"killed": killed, "retried": errors.New("unavailable")} {
			t.Run(name+"/"+how, func(t *testing.T) {
				var runs [][]string
				for step, tripped := int64(0), true; tripped; step++ {
					tripped = false
					t.Run(fmt.Sprint(step), func(t *testing.T) {
						h, wire := weirtest.New(t), &tripwire{err: failure}
						wire.remaining.Store(step)
						to := open(t, h)
						job := countingJob(to, wire)
						h.Start(job)
						for _, words := range input {
							if words != nil {
								h.Append("words", words...)
							}
							h.Advance(time.Second)
							if err := h.Err(job); errors.Is(err, killed) {
								h.Restart()
								h.Start(job)
							} else {
								must(t, err)
							}
						}
						rows := to.read()
						wantEqual(t, slices.Sorted(slices.Values(rows)), want...)
						runs, tripped = append(runs, rows), wire.remaining.Load() < 0
					})
				}
				if len(runs) < 20 {
					t.Fatalf("only %d steps", len(runs))
				}
				for _, rows := range runs { // the last one was not disturbed
					wantEqual(t, rows, runs[len(runs)-1]...)
				}
			})
		}
	}
}

func TestFailingSinkBlocksNothingElse(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *sql.DB, _ func() *sql.DB) {
		h := weirtest.New(t)
		var attempts atomic.Int64
		var printed bytes.Buffer
		copying := func(name string, save func(dstream.DStream[string])) *dstream.Job {
			return dstream.NewJob(name, dstream.Options{}, func(g *dstream.Graph) { save(g.Lines("in")) })
		}
		execute(t, db, "DROP TABLE lines")
		h.Start(copying("failing", func(lines dstream.DStream[string]) {
			dstream.SaveRows(lines, "out", sink.SQL(db, func(ctx context.Context, tx *sql.Tx, batch time.Time, rows []string) error {
				attempts.Add(1)
				return insertLines(ctx, tx, batch, rows)
			}))
		}), copying("healthy", func(lines dstream.DStream[string]) {
			dstream.SaveAs(lines, "out", asText, sink.Writer(&printed))
		}))
		var want []string
		for n := 10; n < 70; n++ {
			want = append(want, fmt.Sprint(n))
			h.Append("in", fmt.Sprint(n))
			h.Advance(time.Second)
			wantEqual(t, strings.Fields(printed.String()), want...)
		}
		if n := attempts.Load(); n < 3 || n > 15 {
			t.Errorf("%d attempts in a minute", n)
		}
		execute(t, db, createLines)
		h.Advance(time.Minute)
		wantEqual(t, selectLines(t, db), want...)
	})
}

func TestOutputsCannotShareADirectory(t *testing.T) {
	h := weirtest.New(t)
	job := dstream.NewJob("job", dstream.Options{}, func(g *dstream.Graph) {
		for _, name := range outputNames {
			dstream.Save(g.Lines("in"), name, sink.Files(h.Dir()))
		}
	})
	h.Start(job)
	wantPermanent(t, h.Err(job), "a directory of its own")
}
