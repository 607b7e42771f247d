package engine

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
)

// An Input walks through the blocks of one stream.
type Input struct {
	stream  string
	named   bool // or else only a pattern selects it
	backend backend.Backend
	gaps    backend.Gaps
	head    backend.Stream     // as last seen; later blocks are left alone
	query   backend.BlockQuery // for the blocks after those in queue
	queue   []backend.BlockRef
	joined  int64              // earlier blocks count as of this time
	Current []backend.BlockRef // the partitions of the batch in hand

	warnedOfErasure atomic.Bool
}

// AddInput adds a node that reads a stream.
func (g *Graph) AddInput(stream string) *Node {
	node := g.add(fmt.Sprintf("input %q", stream), g.interval)
	node.Check(backend.CheckName("stream", stream))
	i := slices.IndexFunc(g.inputs, func(in *Input) bool { return in.stream == stream })
	if i < 0 {
		i, g.inputs = len(g.inputs), append(g.inputs, &Input{stream: stream, named: true})
		g.streams = append(g.streams, stream)
	}
	node.input = g.inputs[i]
	return node
}

// Inputs returns those that the node reads and that have partitions in the batch
// in hand, in the order of their streams' names.
func (node *Node) Inputs() []*Input {
	return slices.DeleteFunc(slices.Clone(node.Graph.current), func(in *Input) bool { return !node.reads(in) })
}

// Stream returns the name of the input's stream.
func (in *Input) Stream() string { return in.stream }

// Read returns the records of a task's partition. It is safe for concurrent use.
func (g *Graph) Read(t *Task, in *Input, ref backend.BlockRef) (_ backend.Records, err error) {
	if !g.LendsRecords {
		return in.Recycle(t.Batch.Ctx, ref, backend.Records{})
	}
	records, reused := g.spare.Get().(*backend.Records)
	if !reused {
		records = new(backend.Records)
	}
	t.InOrder(t.label, func() error {
		g.spare.Put(records)
		return nil
	})
	*records, err = in.Recycle(t.Batch.Ctx, ref, *records)
	return *records, err
}

// Recycle reads a partition into the memory of records that are no longer in use.
func (in *Input) Recycle(ctx context.Context, ref backend.BlockRef, spare backend.Records) (backend.Records, error) {
	records, err := spare.Recycle(ctx, in.backend, in.stream, ref)
	if err != nil {
		err = in.gaps.Skip(in.backend, err)
	}
	if !in.warnedOfErasure.Load() && records.Erased() > 0 && !in.warnedOfErasure.Swap(true) {
		backend.WarnOfErasure(in.backend, in.stream)
	}
	return records, err
}

// hasNext reports whether a block is queued that head covers.
func (in *Input) hasNext() bool { return len(in.queue) > 0 && in.queue[0].Offset < in.head.Next }

// nextTime returns the time of the next block, or Never.
func (in *Input) nextTime(ctx context.Context) (int64, error) {
	if len(in.queue) == 0 && in.query.Offset < in.head.Next && in.query.After < in.head.LastTime {
		if err := in.fill(ctx); err != nil {
			return 0, err
		}
	}
	if !in.hasNext() {
		return clock.Never, nil
	}
	return in.queuedTime(), nil
}

func (in *Input) queuedTime() int64 { return max(in.queue[0].Time, in.joined) }

// fill queues the next page, of which head promises at least one block.
func (in *Input) fill(ctx context.Context) (err error) {
	in.queue, err = in.gaps.Page(ctx, in.backend, &in.query)
	if err != nil || len(in.queue) > 0 && in.queue[0].Time <= in.head.LastTime {
		return err
	}
	view, err := in.backend.Watch(ctx, backend.Watch{Streams: []string{in.stream}})
	if now, exists := view.Streams[in.stream]; err != nil || exists && now.Created == in.head.Created {
		return err
	}
	in.queue, in.query.Offset = nil, in.head.Next
	return in.gaps.Skip(in.backend, fault.New(fault.ErrGap, "stream %q was removed before all its records were read", in.stream))
}

// forgetAfter has the queued blocks after time t fetched again. If their partition
// has been merged since, it is then one whole block, whose size is exact.
func (in *Input) forgetAfter(t int64) {
	for n := len(in.queue); n > 0 && in.queue[n-1].Time > t; n-- {
		in.query.Offset, in.queue = in.queue[n-1].Offset, in.queue[:n-1]
	}
}

// advance makes the blocks up to time t the current ones.
func (in *Input) advance(ctx context.Context, t int64) error {
	for in.Current = nil; ; in.queue = in.queue[1:] {
		if next, err := in.nextTime(ctx); err != nil || next > t {
			return err
		}
		if last := len(in.Current) - 1; last < 0 || !in.Current[last].Join(in.queue[0]) {
			in.Current = append(in.Current, in.queue[0])
		}
	}
}
