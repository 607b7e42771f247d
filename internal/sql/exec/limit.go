package exec

import (
	"errors"
	"math"
	"sync"

	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// A limit keeps the first rows of its input. Once it has them, its own error ends the work on
// that input, unless others need it too.
type limit struct {
	node   *plan.Node
	env    *flow.Env
	down   flow.Sink
	enough error

	mu         sync.Mutex
	kept       *spill.Sorter // by number
	skip, room int64
	key, row   []byte
}

func newLimit(n *plan.Node, env *flow.Env, down flow.Sink, ownsInput bool) *limit {
	l := &limit{node: n, env: env, down: down, kept: spill.NewSorter(env.Memory, 1), skip: n.Offset, room: math.MaxInt64}
	if n.Limit != nil {
		l.room = *n.Limit
	}
	if ownsInput {
		l.enough = errors.New("the limit has its rows")
	}
	return l
}

func (l *limit) Input(int) flow.Sink {
	if l.node.Inputs[0].Sequence() == plan.Stored {
		return inTaskOrder(l.env, copyBatch, eachCopy(l.take))
	}
	return func(_ *flow.Worker, b *vec.Batch) error { return l.take(b) }
}

func (l *limit) take(b *vec.Batch) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := 0; err == nil && i < b.Len; i++ {
		l.row = vec.AppendRow(l.row[:0], b.Columns, i)
		err = l.add(l.row, b.Weight(i))
	}
	return err
}

func (l *limit) add(row []byte, times int64) error {
	skipped := min(times, l.skip)
	l.skip, times = l.skip-skipped, min(times-skipped, l.room)
	if times > 0 {
		l.key = vec.AppendInt(l.key[:0], -l.room)
		if err := l.kept.Add(0, l.key, row, times); err != nil {
			return err
		}
	}
	if l.room -= times; l.room == 0 {
		return l.enough
	}
	return nil
}

func (l *limit) Finish() error {
	defer l.kept.Reset()
	return l.env.Run(1, func(w *flow.Worker, _ int) error {
		out := newRefill(l.node.Types(), vec.ReadRow, func(b *vec.Batch) error { return l.down(w, b) })
		err := l.kept.Each(l.env.Context(), func(_ string, e spill.Entry) (bool, error) { return true, out.add(e.Value, e.Weight) })
		if err != nil {
			return err
		}
		return out.flush()
	})
}
