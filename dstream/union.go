package dstream

import (
	"slices"

	"github.com/weir/weir/internal/engine"
)

// Union gives the partitions of all its streams, in the order of its arguments.
// They must slide alike. It has event time if they all have.
func Union[T any](first DStream[T], more ...DStream[T]) DStream[T] {
	ins := append([]DStream[T]{first}, more...)
	if slices.ContainsFunc(ins, func(in DStream[T]) bool { return len(in.s.clocks) == 0 }) {
		return union(ins)
	}
	return timedUnion(ins)
}

func union[T any](ins []DStream[T]) DStream[T] {
	parents := make([]*engine.Node, len(ins))
	for i, in := range ins {
		parents[i] = in.s.Node
	}
	op := newNode("Union", parents...)
	// Sources push one after another, in the order of the graph.
	inOrder := true
	out := merged(op, ins, func() bool { return inOrder || op.Graph.Rules1 }, func(string) pipe[T, T] {
		return func(_ *engine.Task, down func(T)) func(T) { return down }
	})
	for i, source := range out.s.sources[1:] {
		inOrder = inOrder && out.s.sources[i] < source
	}
	if !inOrder {
		r := &reorderer[T]{to: out.s}
		for _, in := range ins {
			r.rdds = append(r.rdds, asRDDWhile(op, in, r.applies))
		}
		op.Operator, op.DiffersUnderRules1, out.s.sources = r, out.s.tapped, []int{op.Index}
	}
	return out
}

// A reorderer makes a Union the source of its rows: it lets all its streams
// finish, and then pushes their partitions itself. A consumer that pulls gets
// them in order anyway.
type reorderer[T any] struct {
	stateless[T]
	to   *stream[T]
	rdds []func(*engine.Batch) RDD[T]
}

func (r *reorderer[T]) applies() bool { return r.to.tapped() && !r.to.Graph.Rules1 }

func (r *reorderer[T]) Step(b *engine.Batch) error {
	if !r.applies() {
		return nil
	}
	all := RDD[T]{batch: b}
	for _, rdd := range r.rdds {
		all = all.Union(rdd(b))
	}
	return all.push(r.to.open)
}
