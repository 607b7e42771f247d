package records

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/backend"
)

// The index of blocks is read in windows of offsets, since it can only be read
// forward. They start small for the sake of a plain page, and double.
const firstWindow, maxWindow = 32, 16384

// A walker goes through the blocks of a stream until its budget is spent.
type walker struct {
	reader    backend.Reader
	stream    string
	bytesLeft int
	deadline  time.Time
}

func (w *walker) spent() bool { return w.bytesLeft <= 0 || time.Now().After(w.deadline) }

// seek returns the offset of a request's time in [start, end), or else how far it has looked.
func (w *walker) seek(ctx context.Context, q request, start, end uint64) (offset uint64, found bool, _ error) {
	if !q.ownTime {
		ref, err := backend.FirstBlockAfter(ctx, w.reader, w.stream, q.time.Add(-time.Nanosecond).UnixMilli())
		if ref.Records == 0 || ref.Offset >= end {
			return end, false, err
		}
		return max(ref.Offset, start), true, err
	}
	first := collector{search: search{filter: backend.Filter{Since: q.time}}, limit: 1, detail: preview}
	reached, err := w.forward(ctx, &first, start, end)
	if !first.full() {
		return reached, false, err
	}
	return first.entries[0].Offset, true, err
}

// noteLacks sets Keyless and Timeless from the index of the newest blocks.
func (w *walker) noteLacks(ctx context.Context, q request, l *listing) error {
	count := min(l.Next-l.First, maxWindow)
	refs, err := w.blocks(ctx, search{}, l.Next-count, l.Next)
	if q.search.filter.Key != nil && !slices.ContainsFunc(refs, func(ref backend.BlockRef) bool { return len(ref.Contents.Keys) > 0 }) {
		l.Keyless = count
	}
	if q.ownTime && !slices.ContainsFunc(refs, func(ref backend.BlockRef) bool { return ref.Contents.Timed != 0 }) {
		l.Timeless = count
	}
	return err
}

// forward fills c from the offsets [start, end), and returns where it has stopped.
func (w *walker) forward(ctx context.Context, c *collector, start, end uint64) (uint64, error) {
	for window := uint64(firstWindow); start < end; window = min(2*window, maxWindow) {
		windowEnd := min(start+window, end)
		refs, err := w.blocks(ctx, c.search, start, windowEnd)
		if err != nil {
			return start, err
		}
		for _, ref := range refs {
			part, err := w.read(ctx, ref, start, end)
			if err != nil {
				return start, err
			}
			if start = c.addForward(part); c.full() || w.spent() {
				return start, nil
			}
		}
		if start = max(start, windowEnd); w.spent() {
			break
		}
	}
	return start, nil
}

// backward is forward from the other side.
func (w *walker) backward(ctx context.Context, c *collector, start, end uint64) (uint64, error) {
	for window := uint64(firstWindow); start < end; window = min(2*window, maxWindow) {
		windowStart := end - min(window, end-start)
		refs, err := w.blocks(ctx, c.search, windowStart, end)
		if err != nil {
			return end, err
		}
		for _, ref := range slices.Backward(refs) {
			if ref.Offset >= end { // it was merged into a later one while they were listed
				continue
			}
			part, err := w.read(ctx, ref, start, end)
			if err != nil {
				return end, err
			}
			if end = c.addBackward(part); c.full() || w.spent() {
				return end, nil
			}
		}
		if end = min(end, windowStart); w.spent() {
			break
		}
	}
	return end, nil
}

// blocks returns the whole blocks that overlap [start, end) and may have a match.
func (w *walker) blocks(ctx context.Context, s search, start, end uint64) (refs []backend.BlockRef, _ error) {
	q := backend.BlockQuery{Stream: w.stream, Offset: start, Hint: s.filter.Hint()}
	if !s.filter.IsZero() { // a holder that is the first release knows neither Hint nor End
		q.End = end
	}
	for q.Offset < end {
		q.Limit = int(end - q.Offset)
		more, err := w.reader.Blocks(ctx, q)
		if err != nil || len(more) == 0 {
			return refs, err
		}
		refs = append(refs, more...)
		q.Offset = more[len(more)-1].End()
	}
	return slices.DeleteFunc(refs, func(ref backend.BlockRef) bool { return ref.Offset >= end }), ctx.Err()
}

// A part is what a block has of the offsets [start, end).
type part struct {
	start, end uint64
	lost       bool
	records    backend.Records
}

func (w *walker) read(ctx context.Context, ref backend.BlockRef, start, end uint64) (p part, err error) {
	p = part{start: max(ref.Offset, start), end: min(ref.End(), end), lost: ref.Lost}
	if err = ctx.Err(); err == nil && !ref.Lost {
		w.bytesLeft -= ref.Bytes + ref.Contents.MetaBytes + ref.Records
		p.records, err = backend.ReadBlock(ctx, w.reader, w.stream, ref)
	}
	return p, err
}
