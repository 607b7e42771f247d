package over_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/over"
	steps "github.com/weir/weir/internal/sql/partition/steptest"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

func eachSeed(t *testing.T, seeds int, test func(t *testing.T, seed int)) {
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, seed) })
	}
}

func TestInASelect(t *testing.T) {
	eachSeed(t, 150, func(t *testing.T, seed int) {
		n, m := drawOver(seed, false)
		r := steps.New(t, seed, n, over.New, false)
		rows := r.Draw(60, -10, 10)
		r.Step(rows, 0)
		r.Expect(m.over(n, rows))
	})
}

func TestInEachWindow(t *testing.T) {
	eachSeed(t, 25, func(t *testing.T, seed int) {
		n, m := drawOver(seed, false)
		n.Keys, n.Closes, n.Inputs[0].Changes = append(n.Keys, steps.Time), &plan.Due{Column: steps.Time}, true
		r := steps.New(t, seed, n, over.New, true)
		var all []steps.Row
		for now := range int64(6) {
			rows := r.Draw(20, now-1, now+3)
			rows = append(rows, r.TakeBack(slices.Concat(all, rows))...)
			all = append(all, steps.Between(rows, r.Env.Now, flow.Never)...)
			r.Step(rows, now)
			r.Expect(m.over(n, steps.Between(all, -9, now)))
		}
		r.Step(nil, 99)
		r.Expect(m.over(n, all))
		r.ExpectNoState()
	})
}

func TestInOrderOfEventTime(t *testing.T) {
	eachSeed(t, 80, func(t *testing.T, seed int) {
		n, m := drawOver(seed, true)
		r := steps.New(t, seed, n, over.New, true)
		var all []steps.Row
		for now := int64(-30); now < 30; now += r.Int64N(10) {
			rows := r.Draw(25, now-5, now+8)
			all = append(all, steps.Between(rows, r.Env.Now-1, flow.Never)...)
			r.Step(rows, now)
			closed := int64(-flow.Never)
			for _, row := range r.Last {
				closed = max(closed, row.Int(steps.Time)+1)
			}
			if got := r.Env.TakeClosed(); got != closed || closed > now {
				t.Fatalf("at %d it has closed %d, and given rows due at %d", now, got, closed)
			}
		}
		r.Expect(m.over(n, steps.Between(all, -99, r.Env.Now-1)))
		r.Step(nil, 999)
		r.Expect(m.over(n, all))
		if !slices.ContainsFunc(n.Calls, func(c plan.Call) bool { return c.Frame == nil || !c.Frame.Range || c.Frame.Start.Unbounded }) {
			r.ExpectNoState()
		}
	})
}

func recentTotals(distance string) *plan.Node {
	frame := &plan.Frame{Range: true, Start: plan.Edge{Distance: expr.Const(distance, vec.Of(vec.Interval))}}
	return steps.Node(plan.Node{
		Op: plan.Over, Keys: []int{steps.Key}, Order: []vec.Order{{Column: steps.Time}}, InOrder: &plan.Due{Column: steps.Time, After: 1},
		Calls: []plan.Call{{Func: "count", Frame: frame}, {Func: "sum", Args: []int{steps.Number}, Frame: frame}},
	}, false, vec.Of(vec.Int), vec.Of(vec.Numeric))
}

func TestStateOfHotKeysStaysFlat(t *testing.T) {
	r := steps.New(t, 2, recentTotals("500 microseconds"), over.New, true)
	for now := int64(1000); now < 9000; now += 100 {
		var rows []steps.Row
		for i := range int64(100) {
			for key := range int64(2) {
				rows = append(rows, steps.Row{Values: []any{key, now + i, key, "not stored", nil}, Weight: 1})
			}
		}
		r.Step(rows, now+100)
	}
	if size := r.StateBytes(); size > 2*600*5+600 {
		t.Errorf("it stores %d bytes", size)
	}
	for _, row := range r.Last {
		if row.Int(5) != 501 || row.Values[6] != float64(501*row.Int(steps.Key)) {
			t.Fatalf("it gives %v", row)
		}
	}
	r.Step(nil, 9499)
	if r.StateBytes() == 0 {
		t.Error("the key is dropped while a row can still reach it")
	}
	r.Step(nil, 9500)
	r.ExpectNoState()
}

func TestRangeAtTheEdgesOfEachType(t *testing.T) {
	day := func(m time.Month, d int) any { return time.Date(2023, m, d, 0, 0, 0, 0, time.UTC).Unix() / 86400 }
	for _, c := range []struct {
		kind, by  vec.Kind
		distance  string
		following bool
		values    []any
		counts    []int64
	}{
		{vec.Int, vec.Int, "5", false, []any{int64(math.MinInt64), int64(math.MinInt64 + 1), int64(math.MaxInt64)}, []int64{1, 2, 1}},
		{vec.Int, vec.Int, "9223372036854775807", true, []any{int64(-1), int64(1), int64(math.MaxInt64)}, []int64{2, 2, 1}},
		{vec.Float, vec.Float, "1.5", false, []any{math.Inf(-1), 0.0, 1.5, math.Inf(1), math.NaN(), nil}, []int64{1, 1, 2, 1, 1, 1}},
		{vec.Float, vec.Float, "Infinity", false, []any{math.Inf(-1), 0.0, math.Inf(1), math.NaN()}, []int64{1, 2, 3, 1}},
		{vec.Numeric, vec.Numeric, "0.2", false, []any{0.1, 0.3, 0.51}, []int64{1, 2, 1}},
		{vec.Interval, vec.Interval, "1 day", true, []any{vec.Span{Days: 29}, vec.Span{Months: 1}, vec.Span{Days: 31, Micros: 1}}, []int64{2, 1, 1}},
		{vec.Date, vec.Interval, "1 month", false, []any{day(2, 27), day(2, 28), day(3, 31)}, []int64{1, 2, 2}},
		{vec.Date, vec.Interval, "1 month 12 hours", true, []any{day(1, 31), day(2, 28), day(3, 1)}, []int64{2, 2, 1}},
		{vec.Timestamp, vec.Interval, "1000000 years", false, []any{int64(vec.MinTime), int64(vec.MaxTime)}, []int64{1, 2}},
	} {
		t.Run(fmt.Sprint(c.kind, " by ", c.distance), func(t *testing.T) {
			frame := &plan.Frame{Range: true, Start: plan.Edge{Distance: expr.Const(c.distance, vec.Of(c.by))}}
			if c.following {
				frame.Start, frame.End = plan.Edge{}, plan.Edge{Following: true, Distance: frame.Start.Distance}
			}
			columns := []vec.Column{{Type: vec.Of(c.kind)}, {Type: vec.Of(vec.Int)}}
			n := &plan.Node{Op: plan.Over, Inputs: []*plan.Node{{Columns: columns[:1]}}, Columns: columns}
			n.Order, n.Calls = []vec.Order{{}}, []plan.Call{{Func: "count", Frame: frame}}
			var rows, want []steps.Row
			for i, value := range c.values {
				rows = append(rows, steps.Row{Values: []any{value}, Weight: 1})
				want = append(want, rows[i].With(c.counts[i]))
			}
			r := steps.New(t, 2, n, over.New, false)
			r.Step(rows, 0)
			r.Expect(want)
		})
	}
}

func TestAKeyOutlastsTheLongestMonth(t *testing.T) {
	r := steps.New(t, 2, recentTotals("1 month"), over.New, true)
	for _, day := range []int64{0, 31} { // January has 31
		r.Step(nil, day*vec.MicrosPerDay)
		r.Step([]steps.Row{{Values: []any{nil, day * vec.MicrosPerDay, nil, nil, nil}, Weight: 1}}, day*vec.MicrosPerDay+1)
	}
	if count := r.Last[0].Int(5); count != 2 {
		t.Errorf("the frame has %d rows", count)
	}
}

func TestARowWhoseResultFailsCanBeLeftOut(t *testing.T) {
	columns := []vec.Column{{Type: vec.Of(vec.Int)}, {Type: vec.Of(vec.Interval)}, {Type: vec.Of(vec.Interval)}}
	n := &plan.Node{Op: plan.Over, Inputs: []*plan.Node{{Columns: columns[:2]}}, Columns: columns, Order: []vec.Order{{}}}
	n.Calls = []plan.Call{{Func: "sum", Args: []int{1}, Frame: &plan.Frame{Start: plan.Edge{Unbounded: true}}}}
	var rows []steps.Row
	for i, days := range []int32{math.MaxInt32, 1, -1} {
		rows = append(rows, steps.Row{Values: []any{int64(i), vec.Span{Days: days}}, Weight: 1})
	}
	r := steps.New(t, 2, n, over.New, false)
	var rejected []int64
	r.Env.Reject = func(_ *flow.Worker, b *vec.Batch, i int, _ []vec.Column, _ error) error {
		rejected = append(rejected, b.Columns[0].Ints[i])
		return nil
	}
	r.Step(rows, 0)
	r.Expect([]steps.Row{rows[0].With(rows[0].Values[1]), rows[2].With(rows[0].Values[1])})
	if !slices.Equal(rejected, []int64{1}) {
		t.Errorf("it rejects %v", rejected)
	}
}

func TestRefusals(t *testing.T) {
	r := steps.New(t, 2, recentTotals("1 second"), over.New, true)
	if err := r.Try([]steps.Row{{Values: []any{nil, int64(0), nil, nil, nil}, Weight: math.MaxInt64}}, 9); !errors.Is(err, fault.ErrTooLarge) {
		t.Errorf("a huge partition gives %v", err)
	}
	for name, change := range map[string]func(*plan.Node){
		"distinct":      func(n *plan.Node) { n.Calls[1].Distinct = true },
		"no frame":      func(n *plan.Node) { n.Calls[0].Frame = nil },
		"no event time": func(n *plan.Node) { n.InOrder = nil },
		"range of text": func(n *plan.Node) { n.Order[0].Column = steps.Text },
		"percentile": func(n *plan.Node) {
			n.Calls[1].Func, n.Inputs[0].Columns[steps.Number].Type = "percentile_cont", vec.Of(vec.Float)
		},
	} {
		n := recentTotals("1 second")
		change(n)
		if _, err := over.New(n, r.Env, nil); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func BenchmarkOver(b *testing.B) {
	b.Run("view=true", func(b *testing.B) { steps.Bench(b, recentTotals("10 seconds"), over.New, true) })
	n := recentTotals("10 seconds")
	n.InOrder = nil
	b.Run("view=false", func(b *testing.B) { steps.Bench(b, n, over.New, false) })
}
