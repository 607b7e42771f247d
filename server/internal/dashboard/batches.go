package dashboard

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/weir/weir/internal/backend"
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

// batch lists the blocks of some streams in (after, to].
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
		room := maxPartitions - len(b.Partitions)
		refs, err := d.backend.Blocks(r.Context(), backend.BlockQuery{Stream: name, After: after, Limit: room + 1, Untrimmed: true})
		if err != nil {
			return b, err
		}
		refs = slices.DeleteFunc(refs, func(ref backend.BlockRef) bool { return ref.Time > to })
		b.Cut = b.Cut || len(refs) > room
		for _, ref := range refs[:min(len(refs), room)] {
			b.Partitions = append(b.Partitions, partition{name, ref.Time, ref.Offset, ref.Records, ref.Bytes, ref.StoredBytes, ref.Lost})
		}
	}
	return b, nil
}

type record struct {
	Offset uint64
	Bytes  int
	Text   string
	Cut    bool
}

// records samples one block from an offset on.
func (d *dashboard) records(_ http.ResponseWriter, r *http.Request) (sample []record, _ error) {
	stream := r.URL.Query().Get("stream")
	from, err := number(r, "offset")
	if err = cmp.Or(err, backend.CheckName("stream", stream)); err != nil {
		return nil, err
	}
	refs, err := d.backend.Blocks(r.Context(), backend.BlockQuery{Stream: stream, Offset: uint64(from), Limit: 1})
	if err != nil || len(refs) == 0 {
		return nil, err
	}
	records, err := backend.ReadBlock(r.Context(), d.backend, stream, refs[0])
	if err != nil {
		return nil, err
	}
	for offset, data := range records.Values() {
		if offset >= uint64(from) {
			sample = append(sample, record{offset, len(data), visible(string(data), maxRecordBytes), len(data) > maxRecordBytes})
		}
		if len(sample) == sampleRecords {
			break
		}
	}
	return sample, nil
}
