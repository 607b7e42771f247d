package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

// An Input walks through the blocks of one stream.
type Input struct {
	stream  string
	backend backend.Backend
	gaps    backend.Gaps
	head    backend.Stream     // as last seen; later blocks are left alone
	query   backend.BlockQuery // for the blocks after those in queue
	queue   []backend.BlockRef
	Current []backend.BlockRef // the partitions of the batch in hand
}

// AddInput adds a node that reads a stream.
func (g *Graph) AddInput(stream string) (*Node, *Input) {
	node := g.add(fmt.Sprintf("input %q", stream), g.interval)
	node.Check(backend.CheckName("stream", stream))
	i := slices.IndexFunc(g.inputs, func(in *Input) bool { return in.stream == stream })
	if i < 0 {
		i, g.inputs = len(g.inputs), append(g.inputs, &Input{stream: stream})
	}
	node.input = g.inputs[i]
	return node, node.input
}

// Read returns the records of a block. It is safe for concurrent use.
func (in *Input) Read(ctx context.Context, ref backend.BlockRef) (backend.Records, error) {
	return in.gaps.ReadBlock(ctx, in.backend, in.stream, ref)
}

// nextTime returns the time of the next block, or Never.
func (in *Input) nextTime(ctx context.Context) (_ int64, err error) {
	if len(in.queue) == 0 && in.query.Offset < in.head.Next && in.query.After < in.head.LastTime {
		if in.queue, err = in.gaps.Page(ctx, in.backend, &in.query); err != nil {
			return 0, err
		}
	}
	if len(in.queue) == 0 || in.queue[0].Offset >= in.head.Next {
		return clock.Never, nil
	}
	return in.queue[0].Time, nil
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
