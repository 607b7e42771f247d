package exec

import (
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// A result without an order is sorted all the same, unless it is larger than this.
const (
	maxSortedRows  = 10_000
	maxSortedBytes = 4 << 20
)

// An answer hands over the rows of a SELECT.
type answer struct {
	root *plan.Node
	env  *flow.Env
	take func(*vec.Batch) error

	mu        sync.Mutex
	holding   bool
	held      []spill.Entry // of keys
	heldBytes int
	repeated  *vec.Batch
}

func newAnswer(p *plan.Plan, env *flow.Env, take func(*vec.Batch) error) *answer {
	return &answer{root: p.Root, env: env, take: take, holding: !p.Ordered(), repeated: vec.NewBatch(p.Root.Types())}
}

func (a *answer) sink() flow.Sink {
	if a.root.Sequence() == plan.Stored {
		return inTaskOrder(a.env, copyBatch, eachCopy(a.give))
	}
	return func(_ *flow.Worker, b *vec.Batch) error {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.holding {
			return a.hold(b)
		}
		return a.give(b)
	}
}

func (a *answer) hold(b *vec.Batch) error {
	var key []byte
	for i := range b.Len {
		key = vec.AppendKey(key[:0], b.Columns, i)
		a.held, a.heldBytes = append(a.held, spill.Entry{Value: string(key), Weight: b.Weight(i)}), a.heldBytes+len(key)
	}
	if len(a.held) > maxSortedRows || a.heldBytes > maxSortedBytes {
		return a.release()
	}
	return nil
}

// release gives the rows that are held.
func (a *answer) release() error {
	held, out := a.held, newRefill(a.root.Types(), vec.ReadKey, a.give)
	a.held, a.holding = nil, false
	slices.SortFunc(held, func(a, b spill.Entry) int { return strings.Compare(a.Value, b.Value) })
	for _, e := range held {
		if err := out.add(e.Value, e.Weight); err != nil {
			return err
		}
	}
	return out.flush()
}

// give repeats each row as its weight says.
func (a *answer) give(b *vec.Batch) error {
	if len(b.Weights) == 0 {
		return a.take(b)
	}
	var rows []int32
	for i, weight := range b.Weights {
		for left := weight; left > 0; left-- {
			if rows = append(rows, int32(i)); len(rows) < vec.BatchRows {
				continue
			}
			if err := a.giveRows(b, rows); err != nil {
				return err
			}
			rows = rows[:0]
		}
	}
	return a.giveRows(b, rows)
}

func (a *answer) giveRows(b *vec.Batch, rows []int32) error {
	if err := a.env.Context().Err(); err != nil || len(rows) == 0 {
		return err
	}
	a.repeated.Gather(&vec.Batch{Columns: b.Columns}, rows)
	return a.take(a.repeated)
}
