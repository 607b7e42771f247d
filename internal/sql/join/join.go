// Package join has SQL's hash join.
//
// All of it is one step done in several ways: rows of one side are laid out by key in an
// index, and batches of the other side probe that. A SELECT whose smaller side fits in memory
// indexes it once, and lets the other stream past. Otherwise both sides are shared out by key.
// A view or a job also has the rows of earlier steps probe the new ones of the other side.
package join

import (
	"slices"
	"sync/atomic"

	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// A Join is the operator.
type Join struct {
	node     *plan.Node
	env      *flow.Env
	down     flow.Sink
	keys     [2][]int
	exchange *spill.Exchange
	worker   func(*flow.Worker) *worker
	// condition is nil if the keys are all. It reads the columns in conditionReads.
	condition      func(*flow.Worker) *flow.Calculator
	conditionReads []int
	// begun says which sides have had rows.
	begun [2]atomic.Bool
	// whole is set once a SELECT has indexed all of one side.
	whole *whole
	// stores is set in a view or a job.
	stores [2]*store
}

// New returns the operator of a node.
func New(n *plan.Node, env *flow.Env, down flow.Sink) (_ *Join, err error) {
	j := &Join{node: n, env: env, down: down, keys: [2][]int{n.Keys, n.RightKeys}, exchange: spill.NewExchange(env.Memory, env.Workers)}
	var read []vec.Column
	if n.Where != nil {
		n.Where.EachColumn(func(place int) { j.conditionReads = append(j.conditionReads, place) })
		slices.Sort(j.conditionReads)
		j.conditionReads = slices.Compact(j.conditionReads)
		both := slices.Concat(n.Inputs[0].Columns, n.Inputs[1].Columns)
		for _, place := range j.conditionReads {
			read = append(read, both[place])
		}
		where := n.Where.Move(func(place int) int { return slices.Index(j.conditionReads, place) })
		if j.condition, err = flow.NewCalculators(env, read, where); err != nil {
			return nil, err
		}
	}
	j.worker = flow.PerWorker(env, func() *worker { return newWorker(j, vec.Types(read)) })
	for side, name := range []string{"left", "right"} {
		if env.Live() {
			j.stores[side] = newStore(j, side, env.State(name))
		}
	}
	return j, nil
}

// Input implements flow.Operator.
func (j *Join) Input(side int) flow.Sink {
	return func(w *flow.Worker, b *vec.Batch) error {
		if j.whole != nil {
			return j.whole.probe(j.worker(w).on(w), b)
		}
		j.begun[side].Store(true)
		return j.worker(w).on(w).gather(side, b)
	}
}

// gather puts rows in the exchange, each after a byte for its side.
func (w *worker) gather(side int, b *vec.Batch) error {
	w.keyColumns = b.Pick(w.keyColumns[:0], w.keys[side])
	w.lone.reset()
	for i := range b.Len {
		switch {
		case w.isLate(side, b, i):
			w.env.Late(1)
		case hasNull(w.keyColumns, i):
			w.lone.add(i, b.Weight(i), false)
		default:
			w.key = vec.AppendKey(w.key[:0], w.keyColumns, i)
			w.row = vec.AppendRow(append(w.row[:0], byte(side)), b.Columns, i)
			if err := w.exchange.Add(w.ID, w.key, w.row, b.Weight(i)); err != nil {
				return err
			}
		}
	}
	return w.giveLone(side, b)
}

func (w *worker) isLate(side int, b *vec.Batch, i int) bool {
	for d := range w.node.Sides[side].Late {
		if flow.DueAt(&w.node.Sides[side].Late[d], b.Columns, i) <= w.env.Before {
			return true
		}
	}
	return false
}

func hasNull(columns []*vec.Vector, i int) bool {
	for _, v := range columns {
		if v.IsNull(i) {
			return true
		}
	}
	return false
}

// Finish implements flow.Operator.
func (j *Join) Finish() error {
	if j.env.Live() {
		return j.finishStep()
	}
	defer func() { j.worker, j.exchange = nil, nil }() // frees their buffers, as a SELECT has one step
	if j.whole != nil {
		return j.whole.finish(j)
	}
	return j.env.EachGroup(j.exchange, func(fw *flow.Worker, groups *spill.Groups) error {
		w := j.worker(fw).on(fw)
		if err := w.joinNew(groups); err != nil {
			return err
		}
		return w.giveIndexed(w.indexes[0], w.indexes[1])
	})
}

// joinNew indexes the rows of both sides, and joins them with each other.
func (w *worker) joinNew(groups *spill.Groups) error {
	for _, x := range w.indexes {
		x.reset()
		x.add(groups)
	}
	left, right := w.indexes[0], w.indexes[1]
	if left.rows.Len == 0 || right.rows.Len == 0 {
		return nil
	}
	w.groups = w.groups[:0]
	for g := range groups.Len() {
		for range left.size(g) {
			w.groups = append(w.groups, int32(g))
		}
	}
	if err := w.probe(right, left.rows, w.groups); err != nil {
		return err
	}
	copy(left.matches, w.matches)
	return nil
}
