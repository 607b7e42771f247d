package aggregate_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

var roomy = setup{live: true, workers: 1, memory: 1 << 28}

func (r *rig) wantGiven(want map[string]int64) {
	r.t.Helper()
	if !maps.Equal(r.given, want) {
		r.t.Fatalf("gave %v, want %v", r.given, want)
	}
}

// generate returns batches whose columns are numbers, or texts of them.
func (r *rig) generate(rows int, cell func(row, column int) int64) (batches []*vec.Batch) {
	for first := 0; first < rows; first += vec.BatchRows {
		b := vec.NewBatch(r.node.Inputs[0].Types())
		b.Resize(min(vec.BatchRows, rows-first))
		for c, v := range b.Columns {
			for i := range b.Len {
				switch x := cell(first+i, c); v.Type.Kind {
				case vec.Float:
					v.Floats[i] = float64(x) / 10
				case vec.Text:
					v.Texts[i] = fmt.Sprintf("%010d", x)
				default:
					v.Ints[i] = x
				}
			}
		}
		batches = append(batches, b)
	}
	return batches
}

func TestOneGroupWithMoreDistinctValuesThanMemory(t *testing.T) {
	n := nodeOf(t, []vec.Kind{vec.Int}, nil, plan.Call{Func: "count", Args: []int{0}, Distinct: true})
	r := newRig(t, n, setup{workers: 3, memory: 1 << 20})
	check(t, r.step(r.generate(300_000, func(row, _ int) int64 { return int64(row % 200_000) })...))
	r.wantGiven(map[string]int64{"200000": 1})
}

func TestKeysThatLookAlikeStayApart(t *testing.T) {
	r := newRig(t, nodeOf(t, []vec.Kind{vec.Text, vec.Int}, []int{0, 1}, plan.Call{Func: "count"}), roomy)
	var rows []change
	want := map[string]int64{}
	for _, text := range []string{"the start, 1, and the end", "the start, 2, and the end", "", null} {
		for _, number := range []string{"0", null} {
			want[text+"|"+number+"|3"] = 1
			rows = append(rows, change{text + "|" + number, 1})
		}
	}
	for i := range 500 { // enough for hashes to collide
		want[fmt.Sprintf("a|%d|3", i*i*i)] = 1
		rows = append(rows, change{fmt.Sprint("a|", i*i*i), 1})
	}
	check(t, r.step(r.batch(slices.Repeat(rows, 3)...)))
	r.wantGiven(want)
}

func TestManyWindowsCloseAndLeaveNothing(t *testing.T) {
	const groups = 9000
	n := nodeOf(t, []vec.Kind{vec.Int, vec.Float}, []int{0},
		plan.Call{Func: "count", Args: []int{1}, Distinct: true}, plan.Call{Func: "percentile_cont", Args: []int{1}})
	n.Closes = &plan.Due{}
	r := newRig(t, n, setup{live: true, workers: 3, memory: 1 << 20})
	check(t, r.step(r.generate(groups, func(row, _ int) int64 { return int64(row) })...))
	r.wantGiven(nil)
	r.env.Now = 2 * groups
	check(t, r.step())
	if closed := r.env.TakeClosed(); len(r.given) != groups || r.given["15|1|1.5"] != 1 || r.storedKeys() > 0 || closed != groups-1 {
		t.Errorf("gave %d rows, closed through %d, and left %d keys", len(r.given), closed, r.storedKeys())
	}
}

func TestWritesOnlyWhatChanges(t *testing.T) {
	distinct := plan.Call{Func: "count", Args: []int{1}, Distinct: true}
	for name, calls := range map[string][]plan.Call{"no calls": nil, "distinct": {distinct}} {
		r := newRig(t, nodeOf(t, []vec.Kind{vec.Int, vec.Int}, []int{0}, calls...), roomy)
		check(t, r.step(r.batch(change{"1|2", 1})))
		for _, table := range r.tables {
			table.TakeChanges()
		}
		check(t, r.step(r.batch(change{"1|2", 1})))
		r.wantGiven(nil)
		for _, table := range r.tables {
			if keys := table.TakeChanges().Keys; len(keys) > 0 {
				t.Errorf("%s: a row that came again wrote %q", name, keys)
			}
		}
	}
}

func TestStoredBytesNeverChange(t *testing.T) {
	n := nodeOf(t, []vec.Kind{vec.Int, vec.Int}, []int{0},
		plan.Call{Func: "max", Args: []int{1}}, plan.Call{Func: "sum", Args: []int{1}, Distinct: true}, plan.Call{Func: "count"})
	n.Inputs[0].Changes, n.Closes = true, &plan.Due{}
	r := newRig(t, n, roomy)
	check(t, r.step(r.batch(change{"7|5", 2})))
	got := fmt.Sprintf("%x %x", r.tables["groups"].TakeChanges(), r.tables["values"].TakeChanges())
	const want = "{67726f757073 [6780000000000000078107] [01810281058101810580]} " +
		"{76616c756573 [7680800000000000000781077efa 768101800000000000000781078105] [8102 8102]}"
	if got != want {
		t.Errorf("stored\n%s, want\n%s", got, want)
	}
}

func TestAGroupThatFailsHasNoRowUntilItMends(t *testing.T) {
	n := nodeOf(t, []vec.Kind{vec.Text, vec.Float}, []int{0}, plan.Call{Func: "sum", Args: []int{1}})
	n.Inputs[0].Changes = true
	r := newRig(t, n, roomy)
	var rejected string
	r.env.Reject = func(_ *flow.Worker, b *vec.Batch, i int, _ []vec.Column, cause error) error {
		rejected += b.Columns[0].Texts[i] + ": " + cause.Error()
		return nil
	}
	for _, step := range []struct{ in, out int64 }{{1, 1}, {1, -1}, {-1, 1}} {
		check(t, r.step(r.batch(change{"a|1e308", step.in})))
		r.wantGiven(map[string]int64{"a|1e+308": step.out})
	}
	if !strings.HasPrefix(rejected, "a: sum is out of range") || strings.Count(rejected, "a: ") != 1 {
		t.Errorf("rejected %q", rejected)
	}
}

func TestRefusesAPercentileOfTooManyValues(t *testing.T) {
	n := nodeOf(t, []vec.Kind{vec.Float}, []int{0}, plan.Call{Func: "percentile_cont", Args: []int{0}})
	for _, batches := range []int64{1, 90} { // in memory, and spilled
		r := newRig(t, n, setup{workers: 1, memory: 1 << 20})
		err := r.step(slices.Repeat([]*vec.Batch{r.batch(change{"1", 8_500_000 / batches})}, int(batches))...)
		if !errors.Is(err, fault.ErrTooLarge) || !strings.Contains(err.Error(), "approx_percentile") {
			t.Errorf("in %d batches: got %v", batches, err)
		}
	}
}

func TestStopsWhenCancelled(t *testing.T) {
	r := newRig(t, nodeOf(t, []vec.Kind{vec.Int}, []int{0}), roomy)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	batches := 0
	r.env.Batch.Ctx, r.down = ctx, func(*flow.Worker, *vec.Batch) error {
		batches++
		cancel()
		return nil
	}
	if err := r.step(r.generate(5000, func(row, _ int) int64 { return int64(row) })...); !errors.Is(err, context.Canceled) || batches != 1 {
		t.Errorf("got %v after %d batches", err, batches)
	}
}

// BenchmarkAggregate has a million rows in one step, or in ten of a view. Its keys drift, as ids do.
func BenchmarkAggregate(b *testing.B) {
	const rows, steps = 1 << 20, 10
	kinds := []vec.Kind{vec.Int, vec.Text, vec.Int, vec.Float, vec.Bool}
	call := func(name string, args ...int) plan.Call { return plan.Call{Func: name, Args: args} }
	distinct := plan.Call{Func: "count", Args: []int{0}, Distinct: true}
	filtered := plan.Call{Func: "count", Args: []int{0}, Distinct: true, Filter: new(4)}
	for _, c := range []struct {
		name string
		node *plan.Node
	}{
		{"keys=0", nodeOf(b, kinds, nil, call("count"), call("sum", 3))},
		{"keys=1", nodeOf(b, kinds, []int{0}, call("count"), call("max", 2))},
		{"keys=2", nodeOf(b, kinds, []int{0, 1}, call("count"), call("min", 2), call("max", 2), call("avg", 3), call("sum", 2))},
		{"distinct", nodeOf(b, kinds, []int{1}, distinct, filtered)},
		{"stddev", nodeOf(b, kinds, []int{1}, call("stddev_samp", 3))},
		{"sketches", nodeOf(b, kinds, []int{1}, call("approx_percentile", 3), call("approx_count_distinct", 2))},
	} {
		random := rand.New(rand.NewPCG(1, 1))
		batches := newRig(b, c.node, roomy).generate(rows, func(row, column int) int64 {
			return [...]int64{int64(row/16 + random.IntN(100)), int64(row >> 19), random.Int64N(1e8), random.Int64N(1e8), random.Int64N(2)}[column]
		})
		for live, parts := range map[bool]int{false: 1, true: steps} {
			b.Run(fmt.Sprintf("%s/view=%t", c.name, live), func(b *testing.B) {
				for b.Loop() {
					r := newRig(b, c.node, setup{live: live, workers: 1, memory: 1 << 28})
					r.down = func(*flow.Worker, *vec.Batch) error { return nil }
					for i := range parts {
						check(b, r.step(batches[i*len(batches)/parts:(i+1)*len(batches)/parts]...))
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
			})
		}
	}
}
