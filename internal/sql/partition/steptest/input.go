package steptest

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// The columns of the input.
const (
	Key = iota
	Time
	Number
	Text
	Flag
)

// Node completes a node that reads the input, and adds columns to it.
func Node(n plan.Node, inputChanges bool, added ...vec.Type) *plan.Node {
	input := &plan.Node{Changes: inputChanges}
	for _, kind := range []vec.Kind{vec.Int, vec.Timestamp, vec.Int, vec.Text, vec.Bool} {
		input.Columns = append(input.Columns, vec.Column{Type: vec.Of(kind)})
	}
	n.Inputs, n.Columns = []*plan.Node{input}, slices.Clone(input.Columns)
	for _, t := range added {
		n.Columns = append(n.Columns, vec.Column{Type: t})
	}
	return &n
}

// Draw returns up to most rows of the input, with times in [from, to), and many ties and NULLs.
func (r *Rig) Draw(most int, from, to int64) []Row {
	texts := []string{"", "a", "a\x00", "b", "ab", strings.Repeat("long", 70)}
	rows := make([]Row, r.IntN(most+1))
	for i := range rows {
		values := []any{r.Int64N(2) * r.Int64N(4), from + r.Int64N(to-from), r.Int64N(9) - 4, texts[r.IntN(len(texts))], r.Int64N(2)}
		if null := r.IntN(3 * len(values)); null < len(values) {
			values[null] = nil
		}
		rows[i] = Row{values, 1 + r.Int64N(2)*r.Int64N(3)}
		if i > 0 && r.IntN(8) == 0 {
			rows[i] = rows[r.IntN(i)]
		}
	}
	return rows
}

// TakeBack returns rows that take back some of the sum of others.
func (r *Rig) TakeBack(rows []Row) (back []Row) {
	for _, partition := range Partitions(&plan.Node{Inputs: r.node.Inputs}, nil, rows) {
		for _, row := range partition {
			if r.IntN(4) == 0 {
				back = append(back, Row{row.Values, -1})
			}
		}
	}
	return back
}

// Between returns the rows whose time is in (after, through].
func Between(rows []Row, after, through int64) []Row {
	return slices.DeleteFunc(slices.Clone(rows), func(r Row) bool {
		return r.Values[Time] == nil || r.Int(Time) <= after || r.Int(Time) > through
	})
}

// Bench times steps of 64 batches, with a row each millisecond. Half of the rows have one
// hot key, and keys are in use for a while and then never again.
func Bench(b *testing.B, n *plan.Node, build Constructor, live bool) {
	const batches, lateness = 64, 4_000_000
	r := New(b, 2, n, func(n *plan.Node, env *flow.Env, _ flow.Sink) (flow.Operator, error) {
		env.Memory = spill.NewPool(256 << 20)
		return build(n, env, func(*flow.Worker, *vec.Batch) error { return nil })
	}, live)
	batch, sink, text, row := vec.NewBatch(n.Inputs[0].Types()), r.Operator.Input(0), strings.Repeat("x", 100), int64(0)
	batch.Resize(vec.BatchRows)
	for b.Loop() {
		r.check(r.Env.Run(batches, func(w *flow.Worker, _ int) error {
			for i := range batch.Len {
				row++
				batch.Columns[Key].Ints[i] = row/1500*100 + row%2*r.Int64N(100)
				batch.Columns[Time].Ints[i], batch.Columns[Number].Ints[i], batch.Columns[Text].Texts[i] = row*1000, r.Int64N(1e6), text
			}
			return sink(w, batch)
		}))
		r.Env.Now, r.Env.Settled = row*1000-lateness, row*1000-lateness
		r.check(r.Operator.Finish())
		r.Env.Before = r.Env.Now
	}
	b.ReportMetric(float64(b.Elapsed())/float64(row), "ns/row")
}
