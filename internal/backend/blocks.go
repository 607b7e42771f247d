package backend

import (
	"context"
	"errors"
	"iter"

	"github.com/weir/weir/internal/base/fault"
)

// Gaps says what a reader does about records that are gone.
type Gaps bool

// A gap is an ErrGap, or a logged warning.
const (
	FailAtGaps Gaps = false
	SkipGaps   Gaps = true
)

// Skip returns nil for a gap that is to be skipped, and otherwise err.
func (g Gaps) Skip(b Reader, err error) error {
	if g == FailAtGaps || !errors.Is(err, fault.ErrGap) {
		return err
	}
	b.Logger().Warn("skipping a gap", "gap", err)
	return nil
}

// Page returns the first page of the blocks that q selects, and moves q past it. Once
// it has had a block, a trim that overtakes q is a gap. No reference starts before q.Offset.
func (g Gaps) Page(ctx context.Context, b Reader, q *BlockQuery) ([]BlockRef, error) {
	start := q.Offset
	page, err := b.Blocks(ctx, *q)
	if err != nil && g.Skip(b, err) == nil {
		page, err = pageAfterGap(ctx, b, q)
	}
	if len(page) > 0 {
		page[0] = page[0].from(start)
		q.Offset, q.Untrimmed = page[len(page)-1].End(), false
	}
	return page, err
}

func pageAfterGap(ctx context.Context, b Reader, q *BlockQuery) ([]BlockRef, error) {
	view, err := b.Watch(ctx, Watch{Streams: []string{q.Stream}})
	if err != nil {
		return nil, err
	}
	q.Offset = max(q.Offset, view.Streams[q.Stream].First) // for when no block is left
	untrimmed := *q
	untrimmed.Untrimmed = true
	return b.Blocks(ctx, untrimmed)
}

// FirstBlockAfter returns a stream's first stored block after a time, or one
// without records if there is none.
func FirstBlockAfter(ctx context.Context, b Reader, stream string, after int64) (BlockRef, error) {
	page, err := b.Blocks(ctx, BlockQuery{Stream: stream, After: after, Limit: 1, Untrimmed: true})
	if len(page) == 0 {
		return BlockRef{}, err
	}
	return page[0], err
}

// Blocks yields the stored blocks that q selects, a page at a time.
func (g Gaps) Blocks(ctx context.Context, b Reader, q BlockQuery) iter.Seq2[BlockRef, error] {
	return func(yield func(BlockRef, error) bool) {
		for {
			page, err := g.Page(ctx, b, &q)
			if err != nil {
				yield(BlockRef{}, err)
			}
			if err != nil || len(page) == 0 {
				return
			}
			for _, ref := range page {
				if !yield(ref, nil) {
					return
				}
			}
		}
	}
}

// OnlyReads reports whether err says that the store cannot write for now. What
// it has stays readable.
func OnlyReads(err error) bool {
	return errors.Is(err, fault.ErrFailed) || errors.Is(err, fault.ErrNoSpace)
}

// NoSuchStream is the error for reading a stream that was never written.
func NoSuchStream(name string) error {
	return fault.New(fault.ErrNotFound, "the store has no stream %q; `streamctl info` lists those that it has", name)
}
