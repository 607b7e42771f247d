// Package order has the operators Sort and Top.
package order

import (
	"math"

	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

type sort struct {
	node   *plan.Node
	env    *flow.Env
	down   flow.Sink
	sorter *spill.Sorter
	last   int64
	buffer func(*flow.Worker) *[]byte
}

// NewSort returns the operator of a Sort, which is only in a SELECT. One task gives all its rows.
func NewSort(n *plan.Node, env *flow.Env, down flow.Sink) (flow.Operator, error) {
	s := &sort{node: n, env: env, down: down, sorter: spill.NewSorter(env.Memory, env.Workers), last: lastRank(n)}
	s.buffer = flow.PerWorker(env, func() *[]byte { return new([]byte) })
	if n.Limit != nil {
		s.sorter.Keep = s.last
	}
	return s, nil
}

// lastRank returns the greatest rank that a node gives, or 0 if it gives none.
func lastRank(n *plan.Node) int64 {
	switch {
	case n.Limit == nil || *n.Limit > math.MaxInt64-n.Offset:
		return math.MaxInt64
	case *n.Limit <= 0:
		return 0
	}
	return n.Offset + *n.Limit
}

func (s *sort) Input(int) flow.Sink { return s.add }

func (s *sort) add(w *flow.Worker, b *vec.Batch) error {
	if s.last == 0 {
		return nil
	}
	buffer := *s.buffer(w)
	for i := range b.Len {
		buffer = vec.AppendOrder(buffer[:0], b.Columns, s.node.Order, i)
		if !s.sorter.Wants(w.ID, buffer) || b.Weight(i) == 0 {
			continue
		}
		keySize := len(buffer)
		buffer = vec.AppendRow(buffer, b.Columns, i)
		if err := s.sorter.Add(w.ID, buffer[:keySize], buffer[keySize:], b.Weight(i)); err != nil {
			return err
		}
	}
	*s.buffer(w) = buffer
	return nil
}

func (s *sort) Finish() error {
	defer s.sorter.Reset()
	err := s.env.Run(s.env.Workers, func(_ *flow.Worker, share int) error {
		s.sorter.Sort(share)
		return nil
	})
	if err != nil {
		return err
	}
	return s.env.Run(1, func(w *flow.Worker, _ int) error { return s.give(w) })
}

func (s *sort) give(w *flow.Worker) error {
	out, passed := flow.NewBuilder(s.node.Types(), s.down), int64(0)
	err := s.sorter.Each(s.env.Context(), func(_ string, e spill.Entry) (bool, error) {
		from := max(passed, s.node.Offset)
		passed += min(e.Weight, s.last-passed)
		if passed <= from {
			return true, nil
		}
		vec.ReadRow(out.Columns, out.Row(), e.Value)
		return passed < s.last, out.Add(w, passed-from)
	})
	if err != nil {
		return err
	}
	return out.Flush(w)
}
