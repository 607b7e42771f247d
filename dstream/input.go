package dstream

import (
	"time"
	"unsafe"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine"
)

// Lines returns the records of a stream as text, with a partition for each
// block. A tombstone is an empty line. The stream need not exist yet.
func (g *Graph) Lines(stream string) DStream[string] {
	return records(g, stream, func(emit func(string), record []byte, _ uint64, _ time.Time) { emit(text(record)) })
}

// A Record is a line with its place in its stream.
type Record struct {
	Text   string
	Offset uint64
	// Time is that of its block, and so the same in every run and replay.
	Time time.Time
}

// Records is [Graph.Lines] with each record's place.
func (g *Graph) Records(stream string) DStream[Record] {
	return records(g, stream, func(emit func(Record), record []byte, offset uint64, at time.Time) {
		emit(Record{Text: text(record), Offset: offset, Time: at})
	})
}

// text need not copy: nothing else refers to a decoded block, and nothing writes to it.
func text(record []byte) string { return unsafe.String(unsafe.SliceData(record), len(record)) }

// Bytes is [Graph.Lines] for records that are not text.
func (g *Graph) Bytes(stream string) DStream[[]byte] {
	return records(g, stream, func(emit func([]byte), record []byte, _ uint64, _ time.Time) { emit(record) })
}

func records[T any](g *Graph, stream string, pass func(emit func(T), record []byte, offset uint64, at time.Time)) DStream[T] {
	return input(engine.Of(g).AddInput(stream), func(t *engine.Task, block backend.Records, at time.Time, emit func(T)) {
		for offset, record := range block.Values() {
			t.Offset = offset
			pass(emit, record, offset, at)
			if t.Err != nil {
				return
			}
		}
	})
}

// input has rows turn each partition of the streams that op reads into rows.
func input[T any](op *engine.Node, rows func(t *engine.Task, block backend.Records, at time.Time, emit func(T))) DStream[T] {
	return source(op, func(*engine.Batch) (rdd RDD[T], _ error) {
		for _, in := range op.Inputs() {
			for _, ref := range in.Current {
				rdd.partitions = append(rdd.partitions, func(t *engine.Task, emit func(T)) {
					block, err := op.Graph.Read(t, in, ref)
					if err != nil {
						t.Stop(err)
						return
					}
					t.Stream = in.Stream()
					rows(t, block, clock.Time(ref.Time), emit)
				})
			}
		}
		return rdd, nil
	})
}
