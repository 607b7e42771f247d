package dstream

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine"
)

// A Graph is a job's operators. It is built anew for each run and replay, and
// is valid only inside the function given to [NewJob].
type Graph engine.Handle

// newNode adds an operator that follows parents.
func newNode(kind string, parents ...*engine.Node) *engine.Node {
	return engine.NewNode(labelAtCaller(kind), parents...)
}

var ownPrefix = reflect.TypeFor[Graph]().PkgPath() + "."

// labelAtCaller names an operator by its kind and the user's line that adds it.
func labelAtCaller(kind string) string {
	var callers [12]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); !strings.HasPrefix(frame.Function, ownPrefix) {
			return fmt.Sprintf("%s (%s:%d)", kind, filepath.Base(frame.File), frame.Line)
		}
	}
	return kind
}

// keyCodec and valueCodec return nil after noting an error in the graph.

func keyCodec[K comparable](op *engine.Node) *codec.Key[K] {
	c, err := codec.NewKey[K]()
	op.Check(err)
	return c
}

func valueCodec[V any](op *engine.Node) *codec.Value[V] {
	c, err := codec.NewValue[V]()
	op.Check(err)
	if err != nil {
		return nil
	}
	c.DropsFields = true // code that has been rolled back meets its successor's
	if c.HasTime() {
		c.DropsZones, op.DiffersUnderRules1 = func() bool { return op.Graph.Rules1 }, always
	}
	return c
}

func describe[K comparable, V any](kind string, keys *codec.Key[K], values *codec.Value[V]) jobs.Operator {
	if keys == nil || values == nil {
		return jobs.Operator{}
	}
	return jobs.Operator{Kind: kind, Key: keys.Schema().String(), Value: values.Schema().String()}
}

func always() bool { return true }

func never() bool { return false }

// A producer is an operator that starts a chain of fused ones.
type producer[T any] interface {
	Load(ctx context.Context) error
	Pending() engine.Pending
	// compute gives its rows for a batch. Reading them runs none of the user's
	// functions, unless it is a Transform.
	compute(b *engine.Batch) (RDD[T], error)
}

// A stateless producer has rows only in a batch that has input.
type stateless[T any] func(b *engine.Batch) (RDD[T], error)

func (stateless[T]) Load(context.Context) error { return nil }

func (stateless[T]) Pending() engine.Pending { return engine.Pending{} }

func (f stateless[T]) compute(b *engine.Batch) (RDD[T], error) { return f(b) }

// everyBatch is a producer that may make rows of an empty batch.
type everyBatch[T any] struct{ stateless[T] }

func (everyBatch[T]) Pending() engine.Pending { return engine.Pending{EveryBatch: true} }

// A pusher is the operator that pushes a producer's rows to their consumers.
type pusher[T any] struct {
	producer[T]
	to      *stream[T]
	current RDD[T]
}

func (p *pusher[T]) Step(b *engine.Batch) (err error) {
	p.current, err = p.compute(b)
	if err != nil || b.End%p.to.Slide != 0 {
		return err
	}
	p.current.batch = b
	if !p.to.tapped() {
		return p.current.err
	}
	return p.current.push(p.to.open)
}

// produce makes p the operator of a node, and returns its rows.
func produce[T any](op *engine.Node, p producer[T]) DStream[T] {
	push := &pusher[T]{producer: p}
	push.to = &stream[T]{Node: op, sources: []int{op.Index}, rdd: func() RDD[T] { return push.current }, exclusive: always}
	op.Operator = push
	return DStream[T]{push.to}
}

func source[T any](op *engine.Node, compute stateless[T]) DStream[T] { return produce(op, compute) }

func sourceInEveryBatch[T any](op *engine.Node, compute stateless[T]) DStream[T] {
	return produce(op, everyBatch[T]{compute})
}
