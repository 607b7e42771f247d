package session_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weir/weir/internal/sql/flow"
	steps "github.com/weir/weir/internal/sql/partition/steptest"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/session"
	"github.com/weir/weir/internal/sql/vec"
)

func node(gap int64, inputChanges bool) *plan.Node {
	n := plan.Node{Op: plan.Session, Keys: []int{steps.Key}, Window: &plan.Window{Column: steps.Time, Size: gap}, Changes: inputChanges}
	return steps.Node(n, inputChanges, vec.Of(vec.Timestamp), vec.Of(vec.Timestamp))
}

// model returns the rows of the sessions that end before a time.
func model(n *plan.Node, rows []steps.Row, before int64) (given []steps.Row) {
	for _, rows := range steps.Partitions(n, []vec.Order{{Column: steps.Time}}, steps.Between(rows, -flow.Never, flow.Never)) {
		first := 0
		for i, row := range rows {
			end := row.Int(steps.Time) + n.Window.Size
			if i+1 < len(rows) && rows[i+1].Int(steps.Time) <= end {
				continue
			}
			for j := first; j <= i && end < before; j++ {
				given = append(given, rows[j].With(rows[first].Int(steps.Time), end))
			}
			first = i + 1
		}
	}
	return given
}

func eachSeed(t *testing.T, seeds int, test func(t *testing.T, seed int)) {
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, seed) })
	}
}

func TestInASelect(t *testing.T) {
	eachSeed(t, 20, func(t *testing.T, seed int) {
		n := node(int64(1+seed%7), false)
		r := steps.New(t, seed, n, session.New, false)
		rows := r.Draw(300, -300, 300)
		r.Step(rows, 0)
		r.Expect(model(n, rows, flow.Never))
	})
}

func TestInOrderGivesEachSessionOnceWhenDue(t *testing.T) {
	eachSeed(t, 60, func(t *testing.T, seed int) {
		n := node(int64(1+seed%7), false)
		n.InOrder = &plan.Due{Column: steps.Time, After: 1}
		r := steps.New(t, seed, n, session.New, true)
		var (
			all  []steps.Row
			late uint64
		)
		r.Step(nil, -30)
		for now := int64(-30); now < 30; now += r.Int64N(8) {
			rows := r.Draw(10, now-8, now+25)
			all = append(all, steps.Between(rows, r.Env.Now-1, flow.Never)...)
			for _, row := range steps.Between(rows, -flow.Never, r.Env.Now-1) {
				late += uint64(row.Weight)
			}
			next := r.Operator.(flow.Timed).Next()
			r.Step(rows, now)
			r.Expect(model(n, all, now))
			closed := int64(-flow.Never)
			for _, row := range r.Last {
				closed = max(closed, row.Int(len(n.Columns)-1)+1)
			}
			if got := r.Env.TakeClosed(); got != closed || len(rows) == 0 && len(r.Last) > 0 && next > now {
				t.Fatalf("at %d it has closed %d, want %d; it had work at %d", now, got, closed, next)
			}
		}
		r.Step(nil, 999)
		r.Expect(model(n, all, flow.Never))
		r.ExpectNoState()
		if got := r.Env.Batch.Late.Load(); got != late {
			t.Errorf("%d rows were late, want %d", got, late)
		}
	})
}

func TestAnEarlierSessionMovesTheTimer(t *testing.T) {
	n := node(5, false)
	n.InOrder = &plan.Due{Column: steps.Time, After: 1}
	r := steps.New(t, 2, n, session.New, true)
	for _, time := range []int64{100, 10, 104} {
		r.Step([]steps.Row{{Values: []any{nil, time, nil, nil, nil}, Weight: 1}}, 0)
	}
	r.Step(nil, 16)
	if next := r.Operator.(flow.Timed).Next(); len(r.Last) != 1 || next != 110 {
		t.Errorf("it gives %v, and has work at %d", r.Last, next)
	}
}

func TestSessionsMergeAndSplitInAView(t *testing.T) {
	eachSeed(t, 60, func(t *testing.T, seed int) {
		n := node(int64(1+seed%7), true)
		r := steps.New(t, seed, n, session.New, true)
		var all []steps.Row
		for range 8 {
			rows := r.Draw(15, -30, 30)
			rows = append(rows, r.TakeBack(slices.Concat(all, rows))...)
			all = append(all, rows...)
			r.Step(rows, 0)
			r.Expect(model(n, all, flow.Never))
		}
		for i := range all {
			all[i].Weight *= -1
		}
		r.Step(all, 0)
		r.Expect(nil)
		r.ExpectNoState()
	})
}

func BenchmarkSession(b *testing.B) {
	n := node(10_000_000, false)
	b.Run("view=false", func(b *testing.B) { steps.Bench(b, n, session.New, false) })
	n.InOrder = &plan.Due{Column: steps.Time, After: 1}
	b.Run("view=true", func(b *testing.B) { steps.Bench(b, n, session.New, true) })
}
