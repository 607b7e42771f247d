package exec

import (
	"slices"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

func project(n *plan.Node, env *flow.Env, down flow.Sink) (flow.Sink, error) {
	calculator, err := flow.NewCalculators(env, n.Inputs[0].Columns, n.Exprs...)
	out := flow.PerWorker(env, func() *vec.Batch { return &vec.Batch{} })
	return func(w *flow.Worker, b *vec.Batch) error {
		b, results, err := calculator(w).Run(w, b)
		if err != nil || b.Len == 0 {
			return err
		}
		*out(w) = vec.Batch{Len: b.Len, Columns: results, Weights: b.Weights}
		return down(w, out(w))
	}, err
}

func filter(n *plan.Node, env *flow.Env, down flow.Sink) (flow.Sink, error) {
	calculator, err := flow.NewCalculators(env, n.Inputs[0].Columns, n.Where)
	keep := keeping(n, env, down)
	return func(w *flow.Worker, b *vec.Batch) error {
		rows, err := calculator(w).Select(w, b)
		if err != nil {
			return err
		}
		return keep(w, b, rows)
	}, err
}

// keeping returns what passes on some rows of a batch.
func keeping(n *plan.Node, env *flow.Env, down flow.Sink) func(w *flow.Worker, b *vec.Batch, rows []int32) error {
	out := flow.PerWorker(env, func() *vec.Batch { return vec.NewBatch(n.Types()) })
	return func(w *flow.Worker, b *vec.Batch, rows []int32) error {
		switch len(rows) {
		case 0:
			return nil
		case b.Len:
			return down(w, b)
		}
		out(w).Gather(b, rows)
		return down(w, out(w))
	}
}

// giveValues pushes the rows of a Values node.
func giveValues(n *plan.Node, env *flow.Env, down flow.Sink) error {
	return env.Run(1, func(w *flow.Worker, _ int) error {
		out := flow.NewBuilder(n.Types(), down)
		for _, row := range n.Rows {
			for i, e := range row {
				program, err := expr.Compile(e, env.Funcs)
				if err != nil {
					return err
				}
				program.Pin = env.Pin()
				value, err := program.Run(&vec.Batch{Len: 1})
				if err != nil {
					return err
				}
				out.Columns[i].Set(out.Row(), value, 0)
			}
			if err := out.Add(w, 1); err != nil {
				return err
			}
		}
		return out.Flush(w)
	})
}

var errWindowRange = fault.New(fault.ErrInvalid, "a row's window is out of range, beyond the years 1 to 9999; leave out such times in a WITH query")

// A windower adds its windows to each row, for one worker.
type windower struct {
	*plan.Window
	onlyFirst   bool
	rows        []int32
	copied, out *vec.Batch
	start, end  vec.Vector
}

func windows(n *plan.Node, env *flow.Env, down flow.Sink, onlyFirst bool) flow.Sink {
	own := flow.PerWorker(env, func() *windower {
		edge := vec.Vector{Type: vec.Of(vec.Timestamp)}
		return &windower{
			Window: n.Window, onlyFirst: onlyFirst, copied: vec.NewBatch(n.Inputs[0].Types()), out: &vec.Batch{}, start: edge, end: edge,
		}
	})
	return func(w *flow.Worker, b *vec.Batch) error {
		reject := func(i int) error { return env.Reject(w, b, i, n.Inputs[0].Columns, errWindowRange) }
		return own(w).add(b, reject, func(out *vec.Batch) error {
			if w.Task.Stopped() {
				return w.Task.Err
			}
			return down(w, out)
		})
	}
}

func (x *windower) add(b *vec.Batch, reject func(i int) error, give func(*vec.Batch) error) error {
	times := b.Columns[x.Column]
	var (
		first, from, to int64 // rows with times in [from, to) have the same windows
		outside         bool
	)
	for i, t := range times.Ints {
		if times.IsNull(i) {
			continue
		}
		if t < from || t >= to {
			first = x.lastStart(t-x.Size) + x.Slide
			from, to = t, min(x.lastStart(t)+x.Slide, first+x.Size)
			outside = first <= t && (first < vec.MinTime || x.lastStart(t)+x.Size > vec.MaxTime)
		}
		if outside {
			if err := reject(i); err != nil {
				return err
			}
			continue
		}
		for start := first; start <= t && (start == first || !x.onlyFirst); start += x.Slide {
			if len(x.rows) == vec.BatchRows {
				if err := x.flush(b, give); err != nil {
					return err
				}
			}
			x.rows, x.start.Ints, x.end.Ints = append(x.rows, int32(i)), append(x.start.Ints, start), append(x.end.Ints, start+x.Size)
		}
	}
	return x.flush(b, give)
}

// lastStart returns the start of the last window that has begun by t.
func (x *windower) lastStart(t int64) int64 {
	return t - ((t-x.Offset)%x.Slide+x.Slide)%x.Slide
}

func (x *windower) flush(b *vec.Batch, give func(*vec.Batch) error) error {
	defer func() { x.rows, x.start.Ints, x.end.Ints = x.rows[:0], x.start.Ints[:0], x.end.Ints[:0] }()
	if len(x.rows) == 0 {
		return nil
	}
	if x.Size != x.Slide && !x.onlyFirst || len(x.rows) != b.Len {
		x.copied.Gather(b, x.rows)
		b = x.copied
	}
	columns := append(slices.Grow(x.out.Columns[:0], len(b.Columns)+2), b.Columns...)
	*x.out = vec.Batch{Len: b.Len, Columns: append(columns, &x.start, &x.end), Weights: b.Weights}
	return give(x.out)
}
