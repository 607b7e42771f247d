package dashboard

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

const (
	batchesInPage = 10
	maxPartitions = 500
	maxInputs     = 100
	sampleRecords = 20
)

type batchPage struct {
	Batches []backend.BatchReport // newest first
	More    bool
}

// batches lists a job's latest batches, or those before a time.
func (d *dashboard) batches(_ http.ResponseWriter, r *http.Request) (page batchPage, _ error) {
	before, err := number(r, "before")
	if err != nil {
		return page, err
	}
	activities, err := d.backend.Activity(r.Context(), backend.ActivityQuery{Recent: backend.RecentBatches, NoState: true})
	for _, b := range slices.Backward(activityOf(r.URL.Query().Get("job"), activities).Recent) {
		if before != 0 && b.Time.UnixMilli() >= before {
			continue
		}
		if len(page.Batches) == batchesInPage {
			page.More = true
			break
		}
		page.Batches = append(page.Batches, b)
	}
	return page, err
}

type partition struct {
	Stream                      string
	Time                        int64
	Offset                      uint64
	Records, Bytes, StoredBytes int
	Lost                        bool
}

type batch struct {
	Partitions   []partition
	Cut, Trimmed bool
}

// batch lists the partitions of some streams in (after, to].
func (d *dashboard) batch(_ http.ResponseWriter, r *http.Request) (b batch, _ error) {
	after, badAfter := number(r, "after")
	to, badTo := number(r, "to")
	if err := cmp.Or(badAfter, badTo); err != nil {
		return b, err
	}
	streams := r.URL.Query()["stream"]
	if len(streams) > maxInputs {
		streams, b.Cut = streams[:maxInputs], true
	}
	view, err := d.backend.Watch(r.Context(), backend.Watch{Streams: streams})
	if err != nil {
		return b, err
	}
	for _, name := range streams {
		stream, exists := view.Streams[name]
		if !exists {
			continue // a job may read a stream before its first record
		}
		b.Trimmed = b.Trimmed || after < stream.Trimmed
		refs, cut, err := d.partitions(r.Context(), name, after, to, maxPartitions-len(b.Partitions))
		if err != nil {
			return b, err
		}
		b.Cut = b.Cut || cut
		for _, ref := range refs {
			b.Partitions = append(b.Partitions, partition{name, ref.Time, ref.Offset, ref.Records, ref.Bytes, ref.StoredBytes, ref.Lost})
		}
	}
	return b, nil
}

// partitions joins a stream's blocks in (after, to], and reports whether they make more than limit.
func (d *dashboard) partitions(ctx context.Context, stream string, after, to int64, limit int) (all []backend.BlockRef, cut bool, _ error) {
	refs := backend.FailAtGaps.Blocks(ctx, d.backend, backend.BlockQuery{Stream: stream, After: after, Limit: limit + 1, Untrimmed: true})
	for ref, err := range backend.Until(refs, math.MaxUint64, to) {
		switch {
		case err != nil:
			return nil, false, err
		case len(all) > 0 && all[len(all)-1].Join(ref):
		case len(all) == limit:
			return all, true, nil
		default:
			all = append(all, ref)
		}
	}
	return all, false, nil
}

type record struct {
	Offset    uint64
	Key       *string
	Bytes     int
	Text      string
	Cut       bool
	Tombstone bool
}

// A sample covers the offsets up to Next. Those that it lacks were erased.
type sample struct {
	Records []record
	Next    uint64
}

// records samples a stream from an offset on, up to the end of a partition.
func (d *dashboard) records(_ http.ResponseWriter, r *http.Request) (s sample, _ error) {
	ctx, stream := r.Context(), r.URL.Query().Get("stream")
	from, badFrom := number(r, "offset")
	end, badEnd := number(r, "end")
	if err := cmp.Or(badFrom, badEnd, backend.CheckName("stream", stream)); err != nil {
		return s, err
	}
	if err := backend.CatchUp(ctx, d.backend); err != nil { // a node that was away erases before it serves
		return s, err
	}
	s.Next = uint64(from)
	refs := backend.FailAtGaps.Blocks(ctx, d.backend, backend.BlockQuery{Stream: stream, Offset: s.Next, Limit: sampleRecords})
	for ref, err := range backend.Until(refs, uint64(end), clock.Never) {
		if err != nil {
			return s, err
		}
		records, err := backend.ReadBlock(ctx, d.backend, stream, ref)
		if err != nil {
			return s, err
		}
		for m := range records.Messages(backend.Filter{}) {
			s.Next = min(m.Offset, uint64(end))
			if len(s.Records) == sampleRecords || m.Offset >= uint64(end) {
				return s, nil
			}
			s.Records = append(s.Records, describeRecord(m))
		}
		s.Next = min(ref.End(), uint64(end))
	}
	return s, nil
}

func describeRecord(m backend.Message) record {
	r := record{Offset: m.Offset, Bytes: len(m.Data), Text: visible(string(m.Data), maxRecordBytes), Cut: len(m.Data) > maxRecordBytes, Tombstone: m.Tombstone}
	if m.Key != nil {
		r.Key = new(visible(string(m.Key), maxKeyBytes))
	}
	return r
}
