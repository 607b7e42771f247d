package backend

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
)

// Records are those of one block or stretch, decoded. Nothing else refers to their memory.
type Records struct {
	block  blocks.Block
	offset uint64
	time   int64
}

// Values yields each record after its offset. It leaves out erased records. A
// tombstone is an empty record, as the first release stored Kafka's.
func (r Records) Values() iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		offset := r.offset
		if !r.block.HasMeta() {
			for record := range r.block.All() {
				if !yield(offset, record) {
					return
				}
				offset++
			}
			return
		}
		for record, meta := range r.block.WithMeta() {
			if !wasErased(meta) && !yield(offset, record) {
				return
			}
			offset++
		}
	}
}

// Messages yields those that f selects, tombstones too, but no erased record.
func (r Records) Messages(f Filter) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		offset, stored := r.offset, clock.Time(r.time)
		for record, meta := range r.block.WithMeta() {
			m := Message{Offset: offset, Stored: stored}
			offset++
			headers := m.readHead(meta)
			if wasErased(meta) || !f.matches(&m) {
				continue
			}
			if !m.Tombstone {
				m.Data = record
			}
			if m.readHeaders(&headers); !yield(m) {
				return
			}
		}
	}
}

// Erased counts the records of which only the offset is left.
func (r Records) Erased() (n int) {
	if !r.block.HasMeta() {
		return 0
	}
	for _, meta := range r.block.WithMeta() {
		if wasErased(meta) {
			n++
		}
	}
	return n
}

// ReadBlock returns the records at a reference's offsets, also if their blocks have
// been merged or rewritten since.
func ReadBlock(ctx context.Context, b Reader, stream string, ref BlockRef) (Records, error) {
	return Records{}.Recycle(ctx, b, stream, ref)
}

// Recycle is ReadBlock into the memory of r, whose records must no longer be in use.
func (r Records) Recycle(ctx context.Context, b Reader, stream string, ref BlockRef) (Records, error) {
	if ref.Lost {
		return Records{}, ref.Gap(stream)
	}
	records, err := Records{offset: ref.Offset, time: ref.Time}, fault.ErrGap
	if ref.Index != 0 {
		records.block, err = decode(ctx, b, ref, r.block)
	}
	if errors.Is(err, fault.ErrGap) {
		records.block, err = gather(ctx, b, stream, ref)
	}
	if err != nil {
		return Records{}, fmt.Errorf("read stream %q at offset %d: %w", stream, ref.Offset, err)
	}
	return records, nil
}

func decode(ctx context.Context, b Reader, ref BlockRef, spare blocks.Block) (block blocks.Block, err error) {
	err = b.ViewBlock(ctx, ref.Index, func(encoded []byte) (err error) {
		block, err = spare.Recycle(encoded)
		return err
	})
	return ref.Kept(block), err
}

// gather reads a stretch from whatever blocks hold it now.
func gather(ctx context.Context, b Reader, stream string, stretch BlockRef) (blocks.Block, error) {
	const pageBlocks = 64 // what lies beyond the stretch is read in vain
	var (
		out     blocks.Builder
		page    []BlockRef
		missing uint64 // the log index of the last block that was gone
		err     error
	)
	for next := stretch.Offset; next < stretch.End(); {
		if len(page) == 0 {
			q := BlockQuery{Stream: stream, Offset: next, Limit: min(int(stretch.End()-next), pageBlocks), Untrimmed: true}
			if page, err = b.Blocks(ctx, q); err != nil {
				return blocks.Block{}, err
			}
		}
		// Another time means another stream of the same name.
		if len(page) == 0 || page[0].Offset > next || page[0].Time != stretch.Time || page[0].Index == missing && missing != 0 {
			return blocks.Block{}, fault.New(fault.ErrGap, "its block was trimmed meanwhile")
		}
		ref := page[0]
		if ref.Lost {
			return blocks.Block{}, ref.Gap(stream)
		}
		block, err := decode(ctx, b, ref, blocks.Block{})
		switch {
		case errors.Is(err, fault.ErrGap):
			page, missing = nil, ref.Index
			continue
		case err != nil || ref.Offset == stretch.Offset && ref.End() == stretch.End():
			return block, err
		}
		end := min(ref.End(), stretch.End())
		CopyRecords(&out, block, int(next-ref.Offset), int(end-ref.Offset))
		page, next = page[1:], end
	}
	return out.Block(), nil
}

// CopyRecords adds the records [start, end) of a block to out.
func CopyRecords(out *blocks.Builder, block blocks.Block, start, end int) {
	i := 0
	for record, meta := range block.WithMeta() {
		if i >= end {
			return
		} else if i >= start {
			out.AddWithMeta(record, meta)
		}
		i++
	}
}

// ReadBlock returns no records for a block that is gone, if g skips gaps.
func (g Gaps) ReadBlock(ctx context.Context, b Reader, stream string, ref BlockRef) (Records, error) {
	records, err := ReadBlock(ctx, b, stream, ref)
	if err != nil {
		err = g.Skip(b, err)
	}
	return records, err
}

// WarnOfErasure tells a reader that it does not get all that earlier ones got.
func WarnOfErasure(b Reader, stream string) {
	b.Logger().Warn("records were erased from what is read here, so results may differ from earlier ones; `streamctl stream erasures` lists when", "stream", stream)
}
