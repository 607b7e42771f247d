package dstream

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/watermark"
)

// A DStream is a sequence of RDDs of T, one for each of its batches.
type DStream[T any] struct{ s *stream[T] }

// A Batch identifies one batch. Its Time, the end of its interval, is the same
// in every run and replay, and so can serve as its ID.
type Batch struct {
	Time time.Time
	// Partial marks a preview of a batch or window that is still open. No sink
	// ever gets one.
	Partial bool
}

func identify(b *engine.Batch) Batch { return Batch{Time: b.Time, Partial: b.Partial} }

// A Pair is a row of a keyed stream.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// Rows are pushed: a source runs each of its partitions once, through a tree
// of fused closures that ends in all the operators that consume it. So a stream
// that is used twice is computed once, and is still never held in memory.
type stream[T any] struct {
	*engine.Node
	taps []tap[T]
	// sources holds the indexes of the nodes whose steps push its rows, in the
	// order of its parents.
	sources []int
	// rdd returns the rows of the current batch, to be computed on demand. That
	// repeats no user's function on behalf of another consumer if exclusive.
	rdd       func() RDD[T]
	exclusive func() bool
	// clocks, if it has event time, are what its watermark comes from. The time of
	// each row is in its task.
	clocks []watermark.Source
	// dated means that its tasks have that time although it has no watermark to pass on.
	dated bool
}

// pushed returns the stream of an operator that pushes rows as it makes them, so that
// they cannot be had again.
func pushed[T any](op *engine.Node) *stream[T] {
	return &stream[T]{Node: op, sources: []int{op.Index}, exclusive: never}
}

// A tap is where a consumer takes a stream's rows.
type tap[T any] struct {
	live func() bool
	// open starts a partition, and returns the function that takes its rows.
	open func(t *engine.Task) func(T)
}

// A pipe turns the rows of a partition into others, one at a time.
type pipe[A, B any] func(t *engine.Task, down func(B)) func(A)

func (s *stream[T]) feed(consumer *engine.Node, open func(t *engine.Task) func(T)) {
	s.feedWhile(always, consumer, open)
}

// feedWhile pushes rows to a consumer in the batches in which wanted is true.
func (s *stream[T]) feedWhile(wanted func() bool, consumer *engine.Node, open func(t *engine.Task) func(T)) {
	s.taps = append(s.taps, tap[T]{live: func() bool { return consumer.Active && wanted() }, open: open})
}

func (s *stream[T]) tapped() bool {
	return slices.ContainsFunc(s.taps, func(t tap[T]) bool { return t.live() })
}

func (s *stream[T]) open(t *engine.Task) func(T) {
	var consumers []func(T)
	for _, tap := range s.taps {
		if tap.live() {
			consumers = append(consumers, tap.open(t))
		}
	}
	if len(consumers) == 1 {
		return consumers[0]
	}
	return func(row T) {
		for _, consume := range consumers {
			consume(row)
		}
	}
}

// narrow adds an operator that works row by row, and so keeps event time.
func narrow[A, B any](kind string, in DStream[A], makePipe func(label string) pipe[A, B]) DStream[B] {
	out := gathering(kind, in, makePipe)
	out.s.clocks, out.s.dated = in.s.clocks, in.s.dated
	return out
}

// gathering adds an operator that works within each partition.
func gathering[A, B any](kind string, in DStream[A], makePipe func(label string) pipe[A, B]) DStream[B] {
	return merged(newNode(kind, in.s.Node), []DStream[A]{in}, always, makePipe)
}

// merged passes on the rows that ins push while relays is true.
func merged[A, B any](op *engine.Node, ins []DStream[A], relays func() bool, makePipe func(label string) pipe[A, B]) DStream[B] {
	s, p := &stream[B]{Node: op}, makePipe(op.Label)
	wanted := func() bool { return relays() && s.tapped() }
	for _, in := range ins {
		in.s.feedWhile(wanted, op, func(t *engine.Task) func(A) { return p(t, s.open(t)) })
		s.sources = append(s.sources, in.s.sources...)
	}
	s.rdd = func() (all RDD[B]) {
		for _, in := range ins {
			all = all.Union(through(in.s.rdd(), p))
		}
		return all
	}
	s.exclusive = func() bool {
		return op.Consumers == 1 && !slices.ContainsFunc(ins, func(in DStream[A]) bool { return !in.s.exclusive() })
	}
	return DStream[B]{s}
}

// collect has op hold in memory the partitions of in. The function that it
// returns hands over those of the current batch.
func collect[T any](op *engine.Node, in DStream[T]) (take func() [][]T) {
	return collectWhile(always, op, in)
}

func collectWhile[T any](wanted func() bool, op *engine.Node, in DStream[T]) (take func() [][]T) {
	var partitions [][]T
	in.s.feedWhile(wanted, op, collecting(op.Label, &partitions))
	return func() (taken [][]T) {
		taken, partitions = partitions, nil
		return taken
	}
}

func collecting[T any](label string, into *[][]T) func(*engine.Task) func(T) {
	return func(t *engine.Task) func(T) {
		var rows []T
		t.InOrder(label, func() error {
			*into = append(*into, rows)
			return nil
		})
		return func(row T) { rows = append(rows, row) }
	}
}

// asRDD gives op the rows of in as an RDD: one that streams from the blocks if
// no one else needs those rows, and else one in memory.
func asRDD[T any](op *engine.Node, in DStream[T]) func(b *engine.Batch) RDD[T] {
	return asRDDWhile(op, in, always)
}

// asRDDWhile is asRDD for only the batches in which wanted is true.
func asRDDWhile[T any](op *engine.Node, in DStream[T], wanted func() bool) func(b *engine.Batch) RDD[T] {
	take := collectWhile(func() bool { return !in.s.exclusive() && wanted() }, op, in)
	return func(b *engine.Batch) RDD[T] {
		if in.s.exclusive() {
			return in.s.rdd()
		}
		return fromPartitions(b, take())
	}
}
