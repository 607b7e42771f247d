package checkpoint_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

type (
	inEuros struct{ Euros int }
	inCents struct{ Cents int64 }
)

func toCents(_ string, old inEuros) (inCents, error) { return inCents{100 * int64(old.Euros)}, nil }

// spending keeps a total, and an hour's window, for each line.
func spending[S any](each S, add func(S, S) S, totals, hours *weirtest.Collector[string]) *dstream.Job {
	return dstream.NewJob("spending", dstream.Options{SavepointEvery: time.Hour}, func(g *dstream.Graph) {
		timed := dstream.WithEventTime(g.Records("in"), dstream.EventTime[dstream.Record]{Name: "time", Time: func(r dstream.Record) time.Time { return r.Time }})
		rows := dstream.Map(timed, func(r dstream.Record) dstream.Pair[string, S] {
			return dstream.Pair[string, S]{Key: r.Text, Value: each}
		})
		windows, _ := dstream.AggregateByEventWindow(rows, dstream.EventWindow{Name: "hours", Length: time.Hour}, add, add)
		dstream.SaveRows(dstream.Map(dstream.RunningReduceByKey(rows, "totals", add).Rows, func(p dstream.Pair[string, S]) string { return fmt.Sprint(p) }), "totals", totals)
		dstream.SaveRows(dstream.Map(windows, func(r dstream.WindowResult[string, S]) string { return fmt.Sprint(r.Key, r.Value) }), "hours", hours)
	})
}

func TestMigrationIsWholeOrNothing(t *testing.T) {
	const keys = 3000
	var totals, hours weirtest.Collector[string]
	old := spending(inEuros{1}, func(a, b inEuros) inEuros { return inEuros{a.Euros + b.Euros} }, &totals, &hours)
	next := spending(inCents{100}, func(a, b inCents) inCents { return inCents{a.Cents + b.Cents} }, &totals, &hours)
	h, long := weirtest.New(t), strings.Repeat("k", 1000) // so that it takes several pages
	h.Start(old)
	for i := range keys - 1 {
		h.Append("in", fmt.Sprint(long, i))
	}
	h.Append("in", "z", "z")
	h.Advance(time.Second)
	migrate := func(operator string, convert func(string, inEuros) (inCents, error), dryRun bool) (int, error) {
		m, err := checkpoint.Migrate(t.Context(), h.Store(), "spending", operator, convert, checkpoint.MigrateOptions{DryRun: dryRun})
		return m.Values, err
	}
	if n, err := migrate("totals", toCents, true); n != keys || err != nil {
		t.Fatalf("a dry run gave %d, %v", n, err)
	}
	if _, err := migrate("totals", toCents, false); !errors.Is(err, checkpoint.ErrRunning) {
		t.Fatalf("while the job runs: %v", err)
	}
	h.Stop()
	failure := errors.New("no rate")
	_, err := migrate("totals", func(key string, old inEuros) (inCents, error) {
		if key == "z" {
			return inCents{}, failure
		}
		return toCents(key, old)
	}, false)
	if !errors.Is(err, failure) || !strings.Contains(err.Error(), `key "z"`) {
		t.Fatalf("with a function that fails: %v", err)
	}
	if value, _, err := checkpoint.Read[inEuros](t.Context(), h.Store(), "spending", "totals", long+"0"); value.Euros != 1 || err != nil {
		t.Fatalf("after it, the first key has %v, %v", value, err)
	}
	if _, err := migrate("time", toCents, false); !errors.Is(err, weir.ErrInvalid) {
		t.Errorf("of an input: %v", err)
	}
	if err := checkpoint.Check(t.Context(), h.Store(), next); !errors.Is(err, checkpoint.ErrIncompatible) {
		t.Fatalf("before the migration: %v", err)
	}
	for _, want := range []int{keys, 0} {
		for _, operator := range []string{"totals", "hours"} {
			if n, err := migrate(operator, toCents, false); n != want || err != nil {
				t.Fatalf("%s: migrated %d values, want %d: %v", operator, n, want, err)
			}
		}
		h.Restart()
	}

	type later struct{ Cents, Fees int64 }
	for _, job := range []string{"spending", "not yet run"} {
		m, err := checkpoint.Migrate(t.Context(), h.Store(), job, "totals", func(string, inEuros) (later, error) { return later{}, failure }, checkpoint.MigrateOptions{})
		if m.Needed || err != nil {
			t.Errorf("job %q, once the new type has gained a field: %+v, %v", job, m, err)
		}
	}

	migrated := h.Now()
	h.Start(next)
	h.Advance(time.Hour)
	h.Append("in", "z")
	h.Advance(time.Second)
	if last := totals.Rows()[keys:]; !slices.Equal(last, []string{"{z {300}}"}) || len(hours.Rows()) != keys || hours.Rows()[keys-1] != "z{200}" {
		t.Errorf("got the totals %q, and %d windows", last, len(hours.Rows()))
	}
	var replayed strings.Builder
	_, err = h.Store().Trim(t.Context(), "in", migrated)
	if err = errors.Join(err, next.Replay(t.Context(), h.Store(), &replayed, dstream.ReplayOptions{From: migrated, Output: "totals"})); err != nil || !strings.Contains(replayed.String(), "{z {300}}") {
		t.Errorf("replayed %q, %v", &replayed, err)
	}
}
