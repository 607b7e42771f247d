package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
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
	stream, err := s.settledStream(ctx, name)
	if errors.Is(err, weir.ErrNotFound) && r.follow {
		c.warn("the store has no stream %q yet; waiting for records", name)
	} else if err != nil {
		return err
	}
	p := recordPrinter{out: bufio.NewWriterSize(c, outputBuffer), filter: r.filter(), end: r.offsets.End, json: r.json, terminal: c.terminal}
	// The scan warns of erased records only in the blocks that it reads.
	mayPassErased := stream.Erased > 0 && !p.filter.IsZero()
	warnOfErased := func() {
		if mayPassErased {
			c.warn("stream %s has had records erased, and they may have matched; `streamctl stream erasures` lists when", name)
		}
		mayPassErased = false
	}
	scan, progress := r.scan(), c.recordProgress("replaying")
	scan.CaughtUp = func() error {
		c.endProgress()
		defer warnOfErased()
		return p.out.Flush()
	}
	var gaps []error
	err = nil
	for block, end := range scan.Blocks(ctx, s) {
		progress(block.End(), min(end, p.end))
		mayPassErased = mayPassErased && block.Contents.Erased == 0
		if block.Offset >= p.end {
			break
		} else if block.Lost && block.Err != nil { // the rest is still worth having
			gaps = append(gaps, block.Err)
		} else if err = p.print(block); err != nil || block.End() >= p.end {
			break
		}
	}
	warnOfErased()
	if r.follow && ctx.Err() != nil {
		return cmp.Or(p.out.Flush(), errors.Join(gaps...))
	}
	return adviseOnGap(errors.Join(append(gaps, cmp.Or(p.out.Flush(), err))...))
}

func (r *replayer) scan() backend.Scan {
	after, through := r.blockRange(1)
	q := r.blocksAfter(after)
	q.Offset, q.Hint = r.offsets.Start, r.filter().Hint()
	q.Untrimmed = q.Untrimmed && !r.cmd.Flags().Changed("offsets")
	return backend.Scan{BlockQuery: q, Through: through, Gaps: backend.Gaps(r.skipGaps), Follow: r.follow}
}

// A recordPrinter prints the records before the offset end that its filter selects.
type recordPrinter struct {
	out            *bufio.Writer
	filter         backend.Filter
	end            uint64
	json, terminal bool
	lines          []byte // reused
}

func (p *recordPrinter) print(block backend.ReadyBlock) error {
	if block.Err != nil {
		return block.Err
	} else if p.json {
		return p.printJSON(block)
	}
	for offset, record := range p.values(block.Decoded) {
		if offset >= p.end {
			break
		}
		line := p.out.AvailableBuffer()
		if p.terminal {
			line = append(line, escapeBetween(string(record), "\t")...)
		} else {
			line = append(line, record...)
		}
		if _, err := p.out.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	return nil
}

func (p *recordPrinter) values(records backend.Records) iter.Seq2[uint64, []byte] {
	if p.filter.IsZero() {
		return records.Values()
	}
	return func(yield func(uint64, []byte) bool) {
		for m := range records.Messages(p.filter) {
			if !yield(m.Offset, m.Data) {
				return
			}
		}
	}
}

func (p *recordPrinter) printJSON(block backend.ReadyBlock) error {
	p.lines = block.Decoded.AppendLines(p.lines[:0], formatTime(block.Time), p.filter)
	if block.End() > p.end {
		size := 0
		for m := range block.Decoded.Messages(p.filter) { // one for each line
			if m.Offset >= p.end {
				break
			}
			size += bytes.IndexByte(p.lines[size:], '\n') + 1
		}
		p.lines = p.lines[:size]
	}
	_, err := p.out.Write(p.lines)
	return err
}

// formatTime renders a store time, or "" for 0, which stands for none.
func formatTime(t int64) string {
	if t == 0 {
		return ""
	}
	return query.FormatTime(clock.Time(t))
}
