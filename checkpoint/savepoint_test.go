package checkpoint_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/weirtest"
)

type userCounts = weirtest.Collector[dstream.Pair[string, int64]]

func usersJob(name string, out *userCounts) *dstream.Job {
	return dstream.NewJob(name, dstream.Options{}, func(g *dstream.Graph) {
		dstream.SaveRows(dstream.RunningCountByValue(g.Lines("in"), "users").Rows, "users", out)
	})
}

// saved has a savepoint "first" with a=2 and b=1, and is stopped at a=3, b=1 and c=1.
func saved(t *testing.T) (*weirtest.Harness, checkpoint.Savepoint, *userCounts) {
	h, out := weirtest.New(t), new(userCounts)
	h.Start(usersJob("job", out))
	h.Append("in", "a", "a", "b")
	h.Advance(time.Second)
	first, err := checkpoint.Save(t.Context(), h.Store(), "job", "first")
	expect.NoError(t, err)
	h.Append("in", "a", "c")
	h.Advance(time.Second)
	h.Stop()
	return h, first, out
}

func usersOf(t *testing.T, h *weirtest.Harness, job string, asOf ...checkpoint.Savepoint) string {
	var keys checkpoint.Range[string]
	for _, s := range asOf {
		keys = keys.AsOf(s)
	}
	return show("%s=%d", checkpoint.Scan[int64](t.Context(), h.Store(), job, "users", keys))
}

const atFirst, atLast = "a=2 b=1", "a=3 b=1 c=1"

func TestSavepointsAreFoundReadAndRemoved(t *testing.T) {
	h, first, _ := saved(t)
	ctx, store := t.Context(), h.Store()
	second, err := checkpoint.Save(ctx, store, "job", "second")
	expect.NoError(t, err)
	_, err = checkpoint.Save(ctx, store, "job", "first")
	wantError(t, err, weir.ErrInvalid, "already has")
	_, err = checkpoint.Save(ctx, store, "job", "")
	wantError(t, err, weir.ErrInvalid, "bad savepoint name")
	_, err = checkpoint.Save(ctx, store, "typo", "x")
	wantError(t, err, weir.ErrNotFound, "no job")

	found, err := checkpoint.SavepointAt(ctx, store, "job", second.Batch.Add(-time.Millisecond))
	want(t, [3]any{found.Name, found.Bytes > 0, err}, [3]any{"first", true, nil})
	found, _ = checkpoint.SavepointAt(ctx, store, "job", second.Batch)
	want(t, found, second)
	_, err = checkpoint.SavepointAt(ctx, store, "job", first.Batch.Add(-time.Millisecond))
	wantError(t, err, weir.ErrNotFound, "at or before")

	want(t, usersOf(t, h, "job", first), atFirst)
	want(t, show("%s=%s", checkpoint.ScanJSON(ctx, store, "job", "users", checkpoint.KeyText("a").AsOf(first))), `"a"=2`)
	value, has, err := checkpoint.ReadAsOf[int64](ctx, store, first, "users", "a")
	want(t, [3]any{value, has, err}, [3]any{int64(2), true, nil})
	_, has, err = checkpoint.ReadAsOf[int64](ctx, store, first, "users", "c")
	want(t, [2]any{has, err}, [2]any{false, nil})
	for _, err := range checkpoint.ScanJSON(ctx, store, "other", "users", checkpoint.Range[json.RawMessage]{}.AsOf(first)) {
		wantError(t, err, weir.ErrInvalid, "not of")
	}
	wantError(t, checkpoint.RemoveSavepoint(ctx, store, checkpoint.Savepoint{Name: "first"}), weir.ErrInvalid, "not a stored")

	expect.NoError(t, checkpoint.RemoveSavepoint(ctx, store, first))
	wantError(t, checkpoint.Rewind(ctx, store, first, checkpoint.RewindOptions{}), weir.ErrNotFound, "no longer")
	want(t, usersOf(t, h, "job", second), atLast)
}

func TestRewindComputesAgainAndWritesNothingTwice(t *testing.T) {
	h, first, out := saved(t)
	ctx, store, rows := t.Context(), h.Store(), out.Rows()
	last, err := checkpoint.Save(ctx, store, "job", "last")
	expect.NoError(t, err)
	expect.NoError(t, checkpoint.Rewind(ctx, store, first, checkpoint.RewindOptions{DryRun: true}))
	want(t, usersOf(t, h, "job"), atLast)
	expect.NoError(t, checkpoint.Rewind(ctx, store, first, checkpoint.RewindOptions{}))
	want(t, [2]string{usersOf(t, h, "job"), usersOf(t, h, "job", last)}, [2]string{atFirst, atLast})
	record, err := backend.Of(store).Job(ctx, "job")
	want(t, [2]any{record.NotesAreStale(), err}, [2]any{false, nil})
	found, _ := checkpoint.SavepointAt(ctx, store, "job", last.Batch)
	want(t, found.Name, "first")

	h.Start(usersJob("job", out))
	want(t, usersOf(t, h, "job"), atLast)
	want(t, out.Rows(), rows)
	wantError(t, checkpoint.Rewind(ctx, store, first, checkpoint.RewindOptions{}), checkpoint.ErrRunning, "stop it first")
}

func TestRewindUndoesAReset(t *testing.T) {
	for name, reset := range map[string]func(context.Context, *weir.Store) error{
		"all": func(ctx context.Context, s *weir.Store) error {
			return checkpoint.Reset(ctx, s, "job", checkpoint.ResetOptions{})
		},
		"operator": func(ctx context.Context, s *weir.Store) error {
			return checkpoint.ResetOperator(ctx, s, "job", "users")
		},
	} {
		t.Run(name, func(t *testing.T) {
			h, first, out := saved(t)
			expect.NoError(t, reset(t.Context(), h.Store()))
			want(t, usersOf(t, h, "job", first), atFirst)
			expect.NoError(t, checkpoint.Rewind(t.Context(), h.Store(), first, checkpoint.RewindOptions{}))
			want(t, usersOf(t, h, "job"), atFirst)
			h.Start(usersJob("job", out))
			want(t, usersOf(t, h, "job"), atLast)
		})
	}
}

func TestRestoringNeedsTheInput(t *testing.T) {
	h, first, out := saved(t)
	ctx, store := t.Context(), h.Store()
	_, err := store.Trim(ctx, "in", first.Batch)
	expect.NoError(t, err)
	expect.NoError(t, checkpoint.Rewind(ctx, store, first, checkpoint.RewindOptions{DryRun: true}))
	_, err = store.Trim(ctx, "in", h.Now())
	expect.NoError(t, err)
	wantError(t, checkpoint.Rewind(ctx, store, first, checkpoint.RewindOptions{}), weir.ErrGap, "SkipGaps")
	wantError(t, checkpoint.Fork(ctx, store, first, "new", checkpoint.ForkOptions{}), weir.ErrGap, `"new" was not made`)
	want(t, usersOf(t, h, "job"), atLast)

	expect.NoError(t, checkpoint.Rewind(ctx, store, first, checkpoint.RewindOptions{SkipGaps: true}))
	h.Start(usersJob("job", out))
	h.Append("in", "b")
	h.Advance(time.Second)
	want(t, usersOf(t, h, "job"), "a=2 b=2")
}

func TestForkGoesOnAfterTheSavepoint(t *testing.T) {
	h, first, out := saved(t)
	ctx, store := t.Context(), h.Store()
	h.Start(usersJob("job", out))
	_, err := store.Trim(ctx, "in", first.Batch)
	expect.NoError(t, err)
	wantError(t, checkpoint.Fork(ctx, store, first, "job", checkpoint.ForkOptions{}), weir.ErrInvalid, "already has a job")
	expect.NoError(t, checkpoint.Fork(ctx, store, first, "new", checkpoint.ForkOptions{}))
	wantError(t, checkpoint.Fork(ctx, store, first, "new", checkpoint.ForkOptions{}), weir.ErrInvalid, "already has a job")

	var forked userCounts
	h.Start(usersJob("new", &forked))
	want(t, forked.Batches(), out.Batches()[1:])
	own, err := checkpoint.SavepointAt(ctx, store, "new", first.Batch)
	expect.NoError(t, err)
	want(t, [2]string{usersOf(t, h, "new", own), usersOf(t, h, "new")}, [2]string{atFirst, atLast})
}

// A dying backend fails its last commands, as if its process had ended.
type dying struct{ backend.Backend }

var errDied = errors.New("died")

func (dying) CommitJob(context.Context, backend.Commit) error { return errDied }
func (dying) ResetJob(context.Context, backend.Reset) error   { return errDied }

func TestRestoringIsAllOrNothing(t *testing.T) {
	h, first, _ := saved(t)
	ctx, doomed := t.Context(), backend.As[weir.Store](dying{backend.Of(h.Store())})
	expect.Error(t, checkpoint.Rewind(ctx, doomed, first, checkpoint.RewindOptions{}), errDied)
	expect.Error(t, checkpoint.Fork(ctx, doomed, first, "new", checkpoint.ForkOptions{}), errDied)
	h.Restart()
	want(t, usersOf(t, h, "job"), atLast)
	left, err := checkpoint.Describe(ctx, h.Store(), "new")
	want(t, fmt.Sprint(left.Streams, left.Operators, err), "[] [] <nil>")
	expect.NoError(t, checkpoint.Fork(ctx, h.Store(), first, "new", checkpoint.ForkOptions{}))
	want(t, usersOf(t, h, "new"), atFirst)
}

func TestRewindRestoresNotesOfStateAndKeepsDecisions(t *testing.T) {
	h, _, _ := saved(t)
	ctx, b := t.Context(), backend.Of(h.Store())
	amend := func(run string, notes map[string]int64, change func(*jobs.Record)) {
		expect.NoError(t, backend.Amend(ctx, b, "job", run, func(r *jobs.Record, _ func(jobs.Changes) error) (map[string]int64, error) {
			change(r)
			return notes, nil
		}))
	}
	amend("1", map[string]int64{jobs.NotedThrough: 1, jobs.UnusedNote("then"): 1}, func(r *jobs.Record) { r.Rules = nil })
	stale, err := checkpoint.Save(ctx, h.Store(), "job", "stale")
	expect.NoError(t, err)
	later, backfills := stale.Batch.UnixMilli()+5000, []jobs.Backfill{{After: 1, Until: 2}}
	amend("2", map[string]int64{jobs.NotedThrough: later, jobs.UnusedNote("then"): 0, jobs.UnusedNote("now"): 1, jobs.SinkNote("users"): later}, func(r *jobs.Record) {
		r.Committed, r.Rules, r.Backfills = later, map[jobs.Rules]int64{jobs.Rules2: later}, backfills
	})
	expect.NoError(t, checkpoint.Fork(ctx, h.Store(), stale, "new", checkpoint.ForkOptions{}))
	expect.NoError(t, checkpoint.Rewind(ctx, h.Store(), stale, checkpoint.RewindOptions{}))
	for job, sink := range map[string]int64{"job": later, "new": 0} {
		r, err := b.Job(ctx, job)
		expect.NoError(t, err)
		want(t, []any{r.NotesAreStale(), r.Rules[jobs.Rules2], r.Backfills}, []any{true, later, backfills})
		want(t, []int64{r.Outputs[jobs.UnusedNote("then")], r.Outputs[jobs.UnusedNote("now")], r.Outputs[jobs.SinkNote("users")]}, []int64{1, 0, sink})
	}
}
