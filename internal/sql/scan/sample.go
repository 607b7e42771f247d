package scan

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/vec"
)

// A sampleSize says how much of a stream decides its columns: all of one that is no larger
// than whole, and otherwise about part from each of its start, middle and end.
type sampleSize struct{ whole, part uint64 }

// recordOverhead counts toward each record's size, so that tiny ones are bounded in number too.
const recordOverhead = 16

var (
	fullSample = sampleSize{whole: 16 << 20, part: 1 << 20}
	// A lightSample is enough where types are declared, and seldom depend on the spelling of texts.
	lightSample = sampleSize{whole: 256 << 10, part: 64 << 10}
)

// sample returns records from the blocks up to a time. It leaves gaps for the scan to report.
func sample(ctx context.Context, b backend.Reader, s backend.Stream, through int64, size sampleSize) ([]string, error) {
	if s.Next <= s.First {
		return nil, nil
	}
	end := s.Next
	if through < s.LastTime {
		next, err := backend.FirstBlockAfter(ctx, b, s.Name, through)
		if err != nil {
			return nil, err
		}
		if next.Records > 0 {
			end = max(next.Offset, s.First)
		}
	}
	t := sampler{b: b, stream: s.Name, through: through}
	recordBytes, count := s.Bytes/(s.Next-s.First)+recordOverhead, end-s.First
	partCount := max(size.part/recordBytes, 1)
	if count*recordBytes <= size.whole || count <= 3*partCount {
		err := t.read(ctx, s.First, end, 2*size.whole)
		return t.records, err
	}
	for _, start := range []uint64{s.First, s.First + (count-partCount)/2, end - partCount} {
		if err := t.read(ctx, start, start+partCount, 4*size.part); err != nil {
			return nil, err
		}
	}
	return t.records, nil
}

type sampler struct {
	b       backend.Reader
	stream  string
	through int64
	records []string
}

// read adds the records at the offsets [start, end), and stops early if they are far larger than the stream's average.
func (t *sampler) read(ctx context.Context, start, end, mostBytes uint64) error {
	var size uint64
	refs := backend.FailAtGaps.Blocks(ctx, t.b, backend.BlockQuery{Stream: t.stream, Offset: start, Untrimmed: true})
	for block := range backend.FailAtGaps.ReadAhead(ctx, t.b, t.stream, backend.Until(refs, end, t.through)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if block.Err != nil && !errors.Is(block.Err, fault.ErrGap) {
			return block.Err
		}
		for offset, record := range block.Decoded.Values() {
			if offset >= end || size > mostBytes {
				return nil
			}
			if offset >= start {
				t.records = append(t.records, vec.String(record))
				size += uint64(len(record)) + recordOverhead
			}
		}
	}
	return nil
}
