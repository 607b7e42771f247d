package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/query"
)

const outputBuffer = 64 << 10

// blockRange returns the times (after, through] of the blocks that --from and
// --to select, when blocks fall into batches of an interval.
func (r *replayer) blockRange(interval int64) (after, through int64) {
	after, through = 0, clock.Never
	if !r.from.IsZero() {
		after = clock.Floor(r.from.UnixMilli(), interval)
	}
	if !r.to.IsZero() {
		through = clock.Floor(r.to.UnixMilli(), interval)
	}
	return after, through
}

// blocksAfter starts at the first stored block, unless the user has asked for a time.
func (r *replayer) blocksAfter(after int64) backend.BlockQuery {
	return backend.BlockQuery{Stream: r.query.Stream, After: after, Untrimmed: r.from.IsZero()}
}

func adviseOnGap(err error) error {
	if errors.Is(err, weir.ErrGap) {
		return fmt.Errorf("%w; to accept what is left, use --skip-gaps", err)
	}
	return err
}

// printRecords scans the blocks itself, because Store.Read would cut the open one
// short and so change the partitions that jobs see.
func (r *replayer) printRecords(ctx context.Context, c *console, s store) error {
	name := r.query.Stream
	if _, err := s.settledStream(ctx, name); errors.Is(err, weir.ErrNotFound) && r.follow {
		c.warn("the store has no stream %q yet; waiting for records", name)
	} else if err != nil {
		return err
	}
	after, through := r.blockRange(1)
	out, progress := bufio.NewWriterSize(c, outputBuffer), c.recordProgress("replaying")
	scan := backend.Scan{BlockQuery: r.blocksAfter(after), Through: through, Gaps: backend.Gaps(r.skipGaps), Follow: r.follow}
	scan.CaughtUp = func() error {
		c.endProgress()
		return out.Flush()
	}
	var gaps []error
	var err error
	for block, end := range scan.Blocks(ctx, s) {
		progress(block.End(), end)
		if block.Lost && block.Err != nil { // the rest is still worth having
			gaps = append(gaps, block.Err)
		} else if err = r.printBlock(block, out, c.terminal); err != nil {
			break
		}
	}
	if r.follow && ctx.Err() != nil {
		return cmp.Or(out.Flush(), errors.Join(gaps...))
	}
	return adviseOnGap(errors.Join(append(gaps, cmp.Or(out.Flush(), err))...))
}

func (r *replayer) printBlock(block backend.ReadyBlock, out *bufio.Writer, terminal bool) error {
	if block.Err != nil {
		return block.Err
	}
	afterOffset := `,"time":"` + formatTime(block.Time) + `","record":`
	for offset, record := range block.Decoded.Values() {
		line := out.AvailableBuffer()
		switch {
		case r.json:
			line = strconv.AppendUint(append(line, `{"offset":`...), offset, 10)
			line = append(wire.AppendJSON(append(line, afterOffset...), string(record)), '}')
		case terminal:
			line = append(line, escapeBetween(string(record), "\t")...)
		default:
			line = append(line, record...)
		}
		if _, err := out.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	return nil
}

type batchSummary struct {
	Time       string `json:"time"`
	Partitions int    `json:"partitions"`
	Records    int64  `json:"records"`
	Bytes      int64  `json:"bytes"`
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
		batch.Partitions++
		batch.Records += int64(ref.Records)
		batch.Bytes += int64(ref.Bytes)
	}
	return cmp.Or(writeBatch(), out.Flush())
}

// formatTime renders a store time, or "" for 0, which stands for none.
func formatTime(t int64) string {
	if t == 0 {
		return ""
	}
	return query.FormatTime(clock.Time(t))
}
