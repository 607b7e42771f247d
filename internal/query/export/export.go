// Package export copies a stream's records into files that other engines read.
//
//	DIR/date=2026-01-05/part-STREAM-FIRST-LAST.parquet
//	DIR/_weir-STREAM.json
//
// A part holds every record from the offset FIRST to LAST that was not erased,
// appears only when it is whole and never changes. So the names say what a
// directory lacks, and one rename commits a part. The marker beside them says which history
// those offsets belong to.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

const defaultFileBytes = 128 << 20

// Options say what to export, and how.
type Options struct {
	Stream string
	// From and To select the blocks with From < time <= To. A zero time sets no bound.
	From, To time.Time
	// Format is Parquet by default, or that of the parts in the directory.
	Format Format
	// Gaps that are skipped once are not reported by later exports to the directory.
	Gaps backend.Gaps
	// FileBytes is the size at which a part ends, with its block: 128 MiB by default.
	FileBytes int64
	// Messages exports keys, headers, times, partitions and tombstones too. Without
	// it the rows are what a job on lines would read.
	Messages bool
	// Progress, if not nil, is told the offset reached and the stream's end.
	Progress func(done, total uint64)
}

// A Summary counts what one export has added.
type Summary struct{ Records, Files, Bytes int64 }

// Write adds to dir the selected records that it lacks, of those that are in
// blocks by now. What the summary counts is durable, even with an error.
func Write(ctx context.Context, b backend.Backend, dir string, o Options) (Summary, error) {
	e := exporter{Options: o, store: b, through: clock.Never}
	e.FileBytes = cmp.Or(o.FileBytes, defaultFileBytes)
	if !o.From.IsZero() {
		e.after = o.From.UnixMilli()
	}
	if !o.To.IsZero() {
		e.through = o.To.UnixMilli()
	}
	err := e.run(ctx, dir)
	if disk.IsFull(err) {
		err = fault.New(fault.ErrNoSpace, "%w; free some space and run it again, which keeps the files that are whole", err)
	}
	if err != nil {
		err = fmt.Errorf("export to %s: %w", dir, err)
	}
	return e.added, err
}

type exporter struct {
	Options
	store          backend.Backend
	after, through int64
	stream         backend.Stream // as of the start
	dir            directory
	marker         marker
	draft          *draft // or nil
	added          Summary
	warned         bool // of erased records
}

func (e *exporter) run(ctx context.Context, path string) (err error) {
	if err := backend.CheckName("stream", e.Stream); err != nil {
		return err
	}
	view, err := e.store.Watch(ctx, backend.Watch{Streams: []string{e.Stream}})
	if err != nil {
		return err
	}
	e.stream = view.Streams[e.Stream]
	if e.stream.Name == "" {
		return backend.NoSuchStream(e.Stream)
	}
	e.Messages = e.Messages && view.Header.Version >= format.V2 // before which there are none
	e.dir = directory{disk.At(path), path}
	lock, err := e.dir.claim()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.dir.removeLeftovers(), lock.Close()) }()
	parts, err := e.checkDirectory(ctx, view.Header.Epoch)
	if err != nil {
		return err
	}
	for _, h := range holesAmong(e.marker.withEmpty(parts), e.stream.Next) {
		if h.latest <= e.after || h.earliest > e.through {
			continue
		}
		if err := e.fill(ctx, h); err != nil {
			return err
		}
	}
	return nil
}

// fill copies the selected blocks of a hole. It keeps those before one that it cannot read.
func (e *exporter) fill(ctx context.Context, h hole) error {
	defer e.abandonDraft()
	q := backend.BlockQuery{Stream: e.Stream, Offset: h.Start, After: e.after}
	if h.Start == 0 && e.From.IsZero() {
		// Like a replay, begin with what the store still has. The marker tells of
		// records that went unexported even where the user has moved all parts away.
		reached := e.marker.Reached.End
		q.Offset, q.Untrimmed = min(reached, e.stream.First), reached == 0
	}
	for q.Offset < h.End {
		trimmed, err := e.copyBlocks(ctx, &q, h.End)
		if err != nil {
			return err
		}
		if err := e.publishDraft(ctx); err != nil {
			return err
		}
		now, err := e.streamNow(ctx) // a removal may look like the stream's end
		if err != nil || trimmed == nil {
			return err
		}
		gap := span{q.Offset, min(h.End, now.First)}
		if gap.End <= gap.Start {
			return trimmed
		}
		if err := e.passGap(gap, fault.New(fault.ErrGap, "stream %q has a gap: the records at offsets %d to %d were trimmed, and the export lacks them",
			e.Stream, gap.Start, gap.End-1)); err != nil {
			return err
		}
		q.Offset, q.Untrimmed = gap.End, false
	}
	return nil
}

// streamNow fails if the stream has been removed, since blocks that were read
// meanwhile may be those of another of its name.
func (e *exporter) streamNow(ctx context.Context) (backend.Stream, error) {
	view, err := e.store.Watch(ctx, backend.Watch{Streams: []string{e.Stream}})
	now, exists := view.Streams[e.Stream]
	if err == nil && (!exists || now.Name == "" || now.Created != e.stream.Created) {
		err = fault.New(fault.ErrNotFound, "stream %q was removed during the export; the files that are whole have only its records", e.Stream)
	}
	return now, err
}

// clip ends refs at an offset. Blocks may have been merged across the start of a part.
func clip(refs iter.Seq2[backend.BlockRef, error], end uint64) iter.Seq2[backend.BlockRef, error] {
	return func(yield func(backend.BlockRef, error) bool) {
		for ref, err := range refs {
			if err == nil && ref.End() > end {
				ref = backend.BlockRef{Time: ref.Time, Offset: ref.Offset, Records: int(end - ref.Offset), Lost: ref.Lost}
			}
			if !yield(ref, err) {
				return
			}
		}
	}
}

// copyBlocks moves q on to the offset end, unless it comes to blocks that are trimmed.
func (e *exporter) copyBlocks(ctx context.Context, q *backend.BlockQuery, end uint64) (trimmed, err error) {
	refs := clip(backend.Until(backend.FailAtGaps.Blocks(ctx, e.store, *q), end, e.through), end)
	for block := range backend.FailAtGaps.ReadAhead(ctx, e.store, e.Stream, refs) {
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case block.Err == nil:
			err = e.add(ctx, block)
		case block.Lost:
			if err = e.publishDraft(ctx); err == nil {
				err = e.passGap(span{block.Offset, block.End()}, block.Err)
			}
		case errors.Is(block.Err, fault.ErrGap):
			q.Offset = max(q.Offset, block.Offset)
			return block.Err, nil
		default:
			err = errors.Join(block.Err, e.publishDraft(ctx))
		}
		if err != nil {
			return nil, err
		}
		q.Offset = block.End()
		if e.Progress != nil {
			e.Progress(q.Offset, e.stream.Next)
		}
		if q.Offset >= end { // lest a trim of what follows count as a gap
			break
		}
	}
	return nil, nil
}

// passGap returns cause, unless the user accepts the gap now or has done before.
func (e *exporter) passGap(gap span, cause error) error {
	if e.marker.hasSkipped(gap) {
		return nil
	}
	if err := e.Gaps.Skip(e.store, cause); err != nil {
		return err
	}
	e.marker.skip(gap)
	return e.dir.writeMarker(e.marker)
}

func (e *exporter) add(ctx context.Context, block backend.ReadyBlock) (err error) {
	day := clock.Floor(block.Time, dayMillis)
	if d := e.draft; d != nil && (d.day != day || d.bytes+d.rows.held() >= e.FileBytes) {
		if err := e.publishDraft(ctx); err != nil {
			return err
		}
	}
	if e.draft == nil {
		first := part{stream: e.Stream, format: e.Format, day: day, span: span{block.Offset, block.Offset}}
		if e.draft, err = e.dir.newDraft(first, e.stream.Format, e.Messages); err != nil {
			return err
		}
	}
	if !e.warned && block.Decoded.Erased() > 0 {
		e.warned = true
		backend.WarnOfErasure(e.store, e.Stream)
	}
	return e.draft.add(block.BlockRef, e.messagesOf(block.Decoded))
}

func (e *exporter) messagesOf(block backend.Records) iter.Seq[backend.Message] {
	if e.Messages {
		return block.Messages(backend.Filter{})
	}
	return func(yield func(backend.Message) bool) {
		for offset, record := range block.Values() {
			if !yield(backend.Message{Offset: offset, Data: record}) {
				return
			}
		}
	}
}

func (e *exporter) publishDraft(ctx context.Context) error {
	d := e.draft
	if d == nil {
		return nil
	}
	e.draft = nil
	if err := d.finish(); err != nil {
		return err
	}
	if _, err := e.streamNow(ctx); err != nil {
		return err
	}
	// The marker goes first, so that no part is ever of unknown origin.
	if d.End > e.marker.Reached.End {
		e.marker.Reached = reach{d.End, d.lastTime}
	}
	if d.records == 0 { // pyarrow refuses a directory with an empty file of JSON
		e.marker.Empty = append(e.marker.Empty, emptyPart{d.span, d.day})
	}
	if err := e.dir.writeMarker(e.marker); err != nil || d.records == 0 {
		return err
	}
	if err := e.dir.publish(d.part); err != nil {
		return err
	}
	e.added.Files++
	e.added.Records += d.records
	e.added.Bytes += d.bytes
	return nil
}

func (e *exporter) abandonDraft() {
	if e.draft != nil {
		_ = e.draft.file.Close() // it is about to be removed
		e.draft = nil
	}
}
