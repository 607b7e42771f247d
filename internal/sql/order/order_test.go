package order_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/order"
	steps "github.com/weir/weir/internal/sql/partition/steptest"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

func drawNode(seed int, op plan.Op) (plan.Node, *rand.Rand) {
	r := rand.New(rand.NewPCG(uint64(seed), 2))
	n := plan.Node{Op: op, Offset: r.Int64N(2) * r.Int64N(5)}
	n.Limit = []*int64{new(int64(1)), new(int64(1)), new(int64(2)), new(int64(7)), new(int64(130)), new(int64(0)), new(int64(math.MaxInt64)), nil}[r.IntN(8)]
	for range r.IntN(3) {
		n.Order = append(n.Order, vec.Order{Column: steps.Number + r.IntN(3), Descending: r.IntN(2) == 0, NullsFirst: r.IntN(2) == 0})
	}
	return n, r
}

func drawTop(seed int, inputChanges bool) *plan.Node {
	n, r := drawNode(seed, plan.Top)
	n.Rank, n.Keys = []string{"row_number", "row_number", "rank", "dense_rank"}[r.IntN(4)], []int{steps.Key}[:r.IntN(2)]
	return steps.Node(n, inputChanges, []vec.Type{vec.Of(vec.Int)}[:r.IntN(2)]...)
}

func model(n *plan.Node, rows []steps.Row) (kept []steps.Row) {
	for _, rows := range steps.Partitions(n, n.Order, rows) {
		ranks := map[string]int64{}
		for i, row := range rows {
			ranks["row_number"], ranks[""] = int64(i+1), int64(i+1)
			if i == 0 || steps.Compare(rows[i-1], row, n.Order) != 0 {
				ranks["rank"], ranks["dense_rank"] = int64(i+1), ranks["dense_rank"]+1
			}
			if rank := ranks[n.Rank]; rank > n.Offset && (n.Limit == nil || rank-n.Offset <= *n.Limit) {
				kept = append(kept, row.With([]any{rank}[:len(n.Columns)-len(row.Values)]...))
			}
		}
	}
	return kept
}

func eachSeed(t *testing.T, seeds int, test func(t *testing.T, seed int)) {
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, seed) })
	}
}

func TestSortGivesRowsInOrder(t *testing.T) {
	eachSeed(t, 30, func(t *testing.T, seed int) {
		node, _ := drawNode(seed, plan.Sort)
		n := steps.Node(node, false)
		r := steps.New(t, seed, n, order.NewSort, false)
		rows := r.Draw(1500, 0, 10)
		r.Step(rows, 0)
		var got []steps.Row
		for _, row := range r.Last {
			got = append(got, slices.Repeat([]steps.Row{row}, int(row.Weight))...)
		}
		if want := model(n, rows); !slices.EqualFunc(got, want, func(a, b steps.Row) bool { return slices.Equal(a.Values, b.Values) }) {
			t.Fatalf("its %d rows differ from the %d wanted", len(got), len(want))
		}
	})
}

func TestTopInASelect(t *testing.T) {
	eachSeed(t, 100, func(t *testing.T, seed int) {
		n := drawTop(seed, false)
		r := steps.New(t, seed, n, order.NewTop, false)
		rows := r.Draw(200, 0, 3)
		r.Step(rows, 0)
		r.Expect(model(n, rows))
	})
}

func TestTopInAView(t *testing.T) {
	eachSeed(t, 120, func(t *testing.T, seed int) {
		n := drawTop(seed, seed%7 < 4)
		n.Changes = true
		r := steps.New(t, seed, n, order.NewTop, true)
		var all []steps.Row
		for range 6 {
			rows := r.Draw(20, 0, 2)
			if n.Inputs[0].Changes {
				rows = append(rows, r.TakeBack(slices.Concat(all, rows))...)
			}
			all = append(all, rows...)
			r.Step(rows, 0)
			r.Expect(model(n, all))
		}
		if n.Inputs[0].Changes {
			for i := range all {
				all[i].Weight *= -1
			}
			r.Step(all, 0)
			r.Expect(nil)
			r.ExpectNoState()
		}
	})
}

func TestTopOfEachWindow(t *testing.T) {
	eachSeed(t, 60, func(t *testing.T, seed int) {
		n := drawTop(seed, seed%7 < 2)
		n.Keys, n.Closes = append(n.Keys, steps.Time), &plan.Due{Column: steps.Time, After: 1}
		r := steps.New(t, seed, n, order.NewTop, true)
		var all []steps.Row
		for now := range int64(7) {
			rows := r.Draw(30, now-2, now+3)
			if n.Inputs[0].Changes {
				rows = append(rows, r.TakeBack(slices.Concat(all, rows))...)
			}
			all = append(all, steps.Between(rows, max(r.Env.Now, -9)-1, flow.Never)...)
			r.Step(rows, now)
			r.Expect(model(n, steps.Between(all, -9, now-1)))
			if closed := r.Env.TakeClosed(); len(r.Last) > 0 && closed <= r.Last[0].Int(steps.Time) || closed > now {
				t.Fatalf("at %d it has closed %d", now, closed)
			}
		}
		r.Step(nil, 99)
		r.Expect(model(n, all))
		r.ExpectNoState()
	})
}

func TestTopOfAGrowingInputStoresAndGivesOnlyWinners(t *testing.T) {
	for _, rank := range []string{"row_number", "rank"} {
		n := steps.Node(plan.Node{Op: plan.Top, Rank: rank, Order: []vec.Order{{Column: steps.Time}}, Limit: new(int64(3)), Changes: true}, false)
		r := steps.New(t, 1, n, order.NewTop, true)
		for i := range int64(50) {
			r.Step([]steps.Row{{Values: []any{nil, -i, nil, nil, nil}, Weight: 1}, {Values: []any{nil, 9 + i, nil, nil, nil}, Weight: 1}}, 0)
		}
		if size := r.StateBytes(); size > 50 || len(r.Last) != 2 {
			t.Errorf("by %s it stores %d bytes, and one winner gives %v", rank, size, r.Last)
		}
	}
}

func TestTopOfOneHugeKeyNeedsNoDisk(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	n := steps.Node(plan.Node{Op: plan.Top, Order: []vec.Order{{Column: steps.Time}}, Limit: new(int64(3))}, false)
	r := steps.New(t, 2, n, func(n *plan.Node, env *flow.Env, down flow.Sink) (flow.Operator, error) {
		env.Memory = spill.NewPool(1 << 20)
		return order.NewTop(n, env, down)
	}, false)
	rows, text := make([]steps.Row, 20_000), strings.Repeat("x", 100)
	for i := range rows {
		rows[i] = steps.Row{Values: []any{nil, int64(i), nil, text, nil}, Weight: 1}
	}
	r.Step(rows, 0)
	r.Expect(rows[:3])
}

func BenchmarkOrder(b *testing.B) {
	byNumber := []vec.Order{{Column: steps.Number, Descending: true}, {Column: steps.Time}}
	b.Run("sort", func(b *testing.B) {
		steps.Bench(b, steps.Node(plan.Node{Op: plan.Sort, Order: byNumber}, false), order.NewSort, false)
	})
	for _, limit := range []int64{1, 10} {
		for _, live := range []bool{false, true} {
			b.Run(fmt.Sprintf("top=%d/view=%t", limit, live), func(b *testing.B) {
				n := plan.Node{Op: plan.Top, Rank: "row_number", Keys: []int{steps.Key}, Order: byNumber, Limit: &limit}
				steps.Bench(b, steps.Node(n, false), order.NewTop, live)
			})
		}
	}
}
