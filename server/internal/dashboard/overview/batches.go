package overview

import (
	"cmp"
	"context"
	"maps"
	"math"
	"net/http"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/server/internal/dashboard/page"
)

const (
	batchesInPage = 10
	maxPartitions = 500
	maxInputs     = 100
)

type batchPage struct {
	Batches []backend.BatchReport // newest first
	More    bool
	// Inputs are the streams that the job reads, by name or by a pattern.
	Inputs []string
}

// batches lists a job's latest batches, or those before a time.
func (d *service) batches(_ http.ResponseWriter, r *http.Request) (list batchPage, _ error) {
	before, err := page.Number(r, "before")
	if err != nil {
		return list, err
	}
	ctx, name := r.Context(), r.URL.Query().Get("job")
	record, inputs, err := backend.JobWithInputs(ctx, d.Backend, name)
	if err != nil || record.Name == "" {
		return list, err
	}
	list.Inputs = slices.Sorted(maps.Keys(inputs))
	past, err := d.Backend.History(ctx, backend.HistoryQuery{BatchesOf: name})
	for _, b := range slices.Backward(past.Batches) {
		if before != 0 && b.Time.UnixMilli() >= before {
			continue
		}
		if len(list.Batches) == batchesInPage {
			list.More = true
			break
		}
		list.Batches = append(list.Batches, b)
	}
	return list, err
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
func (d *service) batch(_ http.ResponseWriter, r *http.Request) (b batch, _ error) {
	after, badAfter := page.Number(r, "after")
	to, badTo := page.Number(r, "to")
	if err := cmp.Or(badAfter, badTo); err != nil {
		return b, err
	}
	streams := r.URL.Query()["stream"]
	if len(streams) > maxInputs {
		streams, b.Cut = streams[:maxInputs], true
	}
	view, err := d.Backend.Watch(r.Context(), backend.Watch{Streams: streams})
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
func (d *service) partitions(ctx context.Context, stream string, after, to int64, limit int) (all []backend.BlockRef, cut bool, _ error) {
	refs := backend.FailAtGaps.Blocks(ctx, d.Backend, backend.BlockQuery{Stream: stream, After: after, Limit: limit + 1, Untrimmed: true})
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
