package node

import (
	"context"
	"fmt"
	"iter"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/fsm"
)

// AllBlocks yields the stored blocks that q selects, a page at a time.
func AllBlocks(ctx context.Context, b Backend, q fsm.BlockQuery) iter.Seq2[fsm.BlockRef, error] {
	return func(yield func(fsm.BlockRef, error) bool) {
		for {
			page, err := b.Blocks(ctx, q)
			if err != nil {
				yield(fsm.BlockRef{}, err)
			}
			if err != nil || len(page) == 0 {
				return
			}
			for _, ref := range page {
				if !yield(ref, nil) {
					return
				}
				q.Offset = ref.End()
			}
		}
	}
}

// ReadBlock returns the records of a block. Nothing else refers to their memory.
func ReadBlock(ctx context.Context, b Backend, stream string, ref fsm.BlockRef) (iter.Seq[[]byte], error) {
	var block blocks.Block
	err := b.ViewBlock(ctx, ref.Index, func(encoded []byte) (err error) {
		block, err = blocks.Decode(encoded)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read stream %q at offset %d: %w", stream, ref.Offset, err)
	}
	return ref.Kept(block), nil
}

// NoSuchStream is the error for reading a stream that was never written.
func NoSuchStream(name string) error {
	return fault.New(fault.ErrNotFound, "the store has no stream %q; `streamctl info` lists those that it has", name)
}
