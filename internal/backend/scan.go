package backend

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"runtime"
	"sync"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
)

// A Scan reads the blocks that its query selects, up to the time Through.
type Scan struct {
	BlockQuery
	Through int64
	Gaps    Gaps
	// Follow waits for new blocks, and for the stream, until Through is sealed.
	Follow bool
	// CaughtUp, unless nil, is called at the stream's end. Its error ends the scan.
	CaughtUp func() error
}

// Blocks yields each block with the offset at which the stream then ends. It
// goes on after an error only if that is a Lost block's.
func (s Scan) Blocks(ctx context.Context, b Reader) iter.Seq2[ReadyBlock, uint64] {
	return func(yield func(ReadyBlock, uint64) bool) {
		if err := s.run(ctx, b, yield); err != nil {
			yield(ReadyBlock{Err: err}, 0)
		}
	}
}

func (s Scan) run(ctx context.Context, b Reader, yield func(ReadyBlock, uint64) bool) error {
	watch := Watch{Streams: []string{s.Stream}}
	warn := sync.OnceFunc(func() { WarnOfErasure(b, s.Stream) })
	for {
		view, err := b.Watch(ctx, watch)
		if err != nil {
			return err
		}
		head, exists := view.Streams[s.Stream]
		if err := s.Check(head); err != nil {
			return err
		} else if exists {
			s.Created = &head.Created
		}
		same := sameStream{b, s.Created}
		ready := s.Gaps.ReadAhead(ctx, same, s.Stream, Until(s.Gaps.Blocks(ctx, same, s.BlockQuery), head.Next, s.Through))
		if view.Tail != nil {
			ready = view.Tail.blocks
		}
		for block := range ready {
			if s.Untrimmed && !block.Lost && errors.Is(block.Err, fault.ErrGap) {
				continue // the stream's start has moved on since the page was read
			}
			if err := cmp.Or(block.Err, ctx.Err()); err != nil && !block.Lost {
				return err
			}
			if block.Decoded.Erased() > 0 {
				warn()
			}
			s.Offset, s.Untrimmed = block.End(), false
			if !yield(block, max(head.Next, s.Offset)) {
				return nil
			}
		}
		if head.LastTime > s.Through {
			return nil
		}
		if s.CaughtUp != nil {
			if err := s.CaughtUp(); err != nil {
				return err
			}
		}
		if !exists && !s.Follow {
			return NoSuchStream(s.Stream)
		} else if !s.Follow || view.Header.Sealed >= s.Through {
			return nil
		}
		s.Offset, s.Untrimmed = max(s.Offset, head.Next), false
		watch.Past, watch.Until, watch.Seal = map[string]uint64{s.Stream: s.Offset}, max(s.Through, 1), true
		// A tail's time is not final, so it must not decide what is selected.
		watch.Tail = s.Through == clock.Never && s.After <= view.Now && s.Hint.Since == nil && s.Hint.Until == nil
		watch.Removal = &view.Header.Removal
	}
}

// A sameStream reader never finds, in place of a block that has gone, one of a later stream of that name.
type sameStream struct {
	Reader
	created *uint64
}

func (r sameStream) Blocks(ctx context.Context, q BlockQuery) ([]BlockRef, error) {
	q.Created = r.created
	return r.Reader.Blocks(ctx, q)
}

func (t *Tail) blocks(yield func(ReadyBlock) bool) {
	block, err := blocks.Decode(t.Encoded)
	ref := BlockRef{Time: t.Time, Offset: t.Offset, Records: block.Len()}
	yield(ReadyBlock{BlockRef: ref, Decoded: Records{block, t.Offset, t.Time}, Err: err})
}

// mostAhead bounds the blocks that one reader holds, whatever the machine.
const mostAhead = 8

// A ReadyBlock is a block with its records, or why they cannot be had.
type ReadyBlock struct {
	BlockRef
	Decoded Records
	Err     error
}

// ReadAhead yields the blocks of refs in order, while other cores decompress
// those that follow. It starts with one, so that a short read stays cheap.
func (g Gaps) ReadAhead(ctx context.Context, b Reader, stream string, refs iter.Seq2[BlockRef, error]) iter.Seq[ReadyBlock] {
	return func(yield func(ReadyBlock) bool) {
		var reading sync.WaitGroup
		defer reading.Wait()
		var ahead []chan ReadyBlock
		depth, most := 1, min(2*runtime.GOMAXPROCS(0), mostAhead)
		for ref, err := range refs {
			ready := make(chan ReadyBlock, 1)
			reading.Go(func() {
				block := ReadyBlock{BlockRef: ref, Err: err}
				if err == nil {
					block.Decoded, block.Err = g.ReadBlock(ctx, b, stream, ref)
				}
				ready <- block
			})
			if ahead = append(ahead, ready); len(ahead) >= depth {
				if !yield(<-ahead[0]) {
					return
				}
				ahead, depth = ahead[1:], min(depth+1, most)
			}
		}
		for _, ready := range ahead {
			if !yield(<-ready) {
				return
			}
		}
	}
}

// Until ends refs before the first block that starts at or after an offset, or
// is later than a time.
func Until(refs iter.Seq2[BlockRef, error], offset uint64, through int64) iter.Seq2[BlockRef, error] {
	return func(yield func(BlockRef, error) bool) {
		for ref, err := range refs {
			if err == nil && (ref.Offset >= offset || ref.Time > through) || !yield(ref, err) {
				return
			}
		}
	}
}
