package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

type batchSummary struct {
	Time       string `json:"time"`
	Partitions int    `json:"partitions"`
	Records    int64  `json:"records"`
	Bytes      int64  `json:"bytes"`
	Erased     int64  `json:"records_erased,omitempty"`
}

func (r *replayer) listBatches(ctx context.Context, c *console, s store) error {
	stream, err := s.settledStream(ctx, r.query.Stream)
	if err != nil {
		return err
	}
	var destination io.Writer = c
	if !r.json {
		destination = c.columns("TIME", "PARTITIONS", "RECORDS", "BYTES")
	}
	out := bufio.NewWriterSize(destination, outputBuffer)
	var batch batchSummary
	writeBatch := func() (err error) {
		if batch.Partitions > 0 && r.json {
			err = writeJSONLines(out, batch)
		} else if batch.Partitions > 0 {
			_, err = fmt.Fprintf(out, "%s\t%d\t%d\t%d\n", batch.Time, batch.Partitions, batch.Records, batch.Bytes)
		}
		return err
	}
	interval := r.query.Canonical().Batch.Milliseconds()
	after, through := r.blockRange(interval)
	refs := backend.Gaps(r.skipGaps).Blocks(ctx, s, r.blocksAfter(after))
	var partition backend.BlockRef
	warnOfErasure := sync.OnceFunc(func() { backend.WarnOfErasure(s, stream.Name) })
	for ref, err := range backend.Until(refs, stream.Next, through) {
		if at := formatTime(clock.Ceil(ref.Time, interval)); err == nil && at != batch.Time {
			err = writeBatch()
			batch = batchSummary{Time: at}
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return cmp.Or(out.Flush(), adviseOnGap(err))
		} else if ref.Lost {
			c.warn("%v", ref.Gap(stream.Name))
			continue
		}
		if !partition.Join(ref) {
			partition = ref
			batch.Partitions++
		}
		if ref.Contents.Erased > 0 {
			warnOfErasure()
		}
		batch.Records += int64(ref.Records - ref.Contents.Erased)
		batch.Erased += int64(ref.Contents.Erased)
		batch.Bytes += int64(ref.Bytes)
	}
	return cmp.Or(writeBatch(), out.Flush())
}
