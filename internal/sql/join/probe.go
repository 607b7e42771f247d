package join

import (
	"sync/atomic"

	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// A worker has the scratch space of one.
type worker struct {
	*Join
	*flow.Worker
	indexes    [2]*index
	keyColumns []*vec.Vector
	key, row   []byte
	groups     []int32

	// pairs are rows of the left and the right with the same key.
	pairs [2][]int32
	// matches has for each row of the last probe the sum of the weights of those that it met.
	matches     []int64
	lone        lone
	tested, out *vec.Batch
	stored      [2]*storedRows
}

func newWorker(j *Join, tested []vec.Type) *worker {
	return &worker{Join: j, indexes: [2]*index{j.newIndex(0), j.newIndex(1)}, tested: vec.NewBatch(tested), out: vec.NewBatch(j.node.Types())}
}

func (w *worker) on(fw *flow.Worker) *worker {
	w.Worker = fw
	return w
}

// probe joins each row of b with those of its group in x, if that is not -1.
func (w *worker) probe(x *index, b *vec.Batch, groups []int32) error {
	w.matches = zeros(w.matches, b.Len)
	own, other := &w.pairs[1-x.side], &w.pairs[x.side]
	// A SELECT that gives no pairs need only find one match for a row of the left.
	once := !w.node.Join.Pairs() && !w.env.Live()
	for i, g := range groups {
		if g < 0 {
			continue
		}
		for row := x.starts[g]; row < x.starts[g+1]; row++ {
			if once && x.watched && atomic.LoadInt64(&x.matches[row]) != 0 {
				if w.condition == nil { // and so have all of its group, or will
					break
				}
				continue
			}
			*own, *other = append(*own, int32(i)), append(*other, row)
			if len(*own) == vec.BatchRows {
				if err := w.givePairs(x, b); err != nil {
					return err
				}
			}
			if once && !x.watched && (w.condition == nil || w.matches[i] != 0) {
				break
			}
		}
	}
	return w.givePairs(x, b)
}

func (w *worker) givePairs(x *index, b *vec.Batch) error {
	defer func() { w.pairs[0], w.pairs[1] = w.pairs[0][:0], w.pairs[1][:0] }()
	if len(w.pairs[0]) == 0 || w.Task.Stopped() {
		return w.Task.Err
	}
	var sides [2]*vec.Batch
	sides[x.side], sides[1-x.side] = x.rows, b
	if err := w.test(sides); err != nil || len(w.pairs[0]) == 0 {
		return err
	}
	for p, i := range w.pairs[1-x.side] {
		row := int(w.pairs[x.side][p])
		if w.matches[i] += x.rows.Weight(row); x.watched {
			atomic.AddInt64(&x.matches[row], b.Weight(int(i)))
		}
	}
	if !w.node.Join.Pairs() {
		return nil
	}
	for place, v := range w.out.Columns {
		w.gatherPaired(v, sides, place)
	}
	w.weigh(w.out, sides)
	return w.down(w.Worker, w.out)
}

// test keeps the pairs that meet the condition.
func (w *worker) test(sides [2]*vec.Batch) error {
	if w.condition == nil {
		return nil
	}
	for i, place := range w.conditionReads {
		w.gatherPaired(w.tested.Columns[i], sides, place)
	}
	w.weigh(w.tested, sides)
	kept, err := w.condition(w.Worker).Select(w.Worker, w.tested)
	for side, rows := range w.pairs {
		for i, p := range kept {
			rows[i] = rows[p]
		}
		w.pairs[side] = rows[:len(kept)]
	}
	return err
}

func (w *worker) gatherPaired(into *vec.Vector, sides [2]*vec.Batch, place int) {
	side := 0
	if width := len(sides[0].Columns); place >= width {
		side, place = 1, place-width
	}
	into.Gather(sides[side].Columns[place], w.pairs[side])
}

func (w *worker) weigh(b *vec.Batch, sides [2]*vec.Batch) {
	b.Len, b.Weights = len(w.pairs[0]), b.Weights[:0]
	for p := 0; len(sides[0].Weights)+len(sides[1].Weights) > 0 && p < b.Len; p++ {
		b.Weights = append(b.Weights, sides[0].Weight(int(w.pairs[0][p]))*sides[1].Weight(int(w.pairs[1][p])))
	}
}

// lone lists rows of one side, each with whether it has a match.
type lone struct {
	rows    []int32
	weights []int64
	matched []bool
}

func (l *lone) reset() { l.rows, l.weights, l.matched = l.rows[:0], l.weights[:0], l.matched[:0] }

func (l *lone) add(row int, weight int64, matched bool) {
	l.rows, l.weights, l.matched = append(l.rows, int32(row)), append(l.weights, weight), append(l.matched, matched)
}

// keep leaves those that a kind of join gives apart from any pair.
func (l *lone) keep(kind plan.JoinKind) {
	n := 0
	for i, matched := range l.matched {
		if kind == plan.Mark || matched == (kind == plan.Semi) {
			l.rows[n], l.weights[n], l.matched[n] = l.rows[i], l.weights[i], matched
			n++
		}
	}
	l.rows, l.weights, l.matched = l.rows[:n], l.weights[:n], l.matched[:n]
}

// giveLone gives what the join makes of the rows of b in w.lone.
func (w *worker) giveLone(side int, b *vec.Batch) error {
	if !w.node.Join.Watches(side) {
		return nil
	}
	w.lone.keep(w.node.Join)
	first := side * len(w.node.Inputs[0].Columns)
	for from := 0; from < len(w.lone.rows) && !w.Task.Stopped(); from += vec.BatchRows {
		to := min(from+vec.BatchRows, len(w.lone.rows))
		w.out.Resize(to - from)
		for place, v := range w.out.Columns {
			if place >= first && place < first+len(b.Columns) {
				v.Gather(b.Columns[place-first], w.lone.rows[from:to])
			} else {
				w.fill(v, w.lone.matched[from:to])
			}
		}
		for i, weight := range w.lone.weights[from:to] {
			w.out.SetWeight(i, weight)
		}
		if err := w.down(w.Worker, w.out); err != nil {
			return err
		}
	}
	return w.Task.Err
}

// fill sets a column that a lone row does not bring: its mark, or one of the other side.
func (w *worker) fill(v *vec.Vector, matched []bool) {
	for i, is := range matched {
		switch {
		case w.node.Join != plan.Mark:
			v.SetNull(i)
		case is:
			v.Ints[i] = 1
		default:
			v.Ints[i] = 0
		}
	}
}

// giveIndexed is giveLone for all rows of indexes that have met all their matches.
func (w *worker) giveIndexed(indexes ...*index) error {
	for _, x := range indexes {
		if err := w.giveMatched(x.side, x.rows, x.matches); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) giveMatched(side int, b *vec.Batch, matches []int64) error {
	if !w.node.Join.Watches(side) {
		return nil
	}
	w.lone.reset()
	for i, sum := range matches {
		w.lone.add(i, b.Weight(i), sum != 0)
	}
	return w.giveLone(side, b)
}
