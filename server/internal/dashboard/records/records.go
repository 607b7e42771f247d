// Package records serves the list of streams and the record browser.
package records

import (
	"cmp"
	"net/http"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/server/internal/dashboard/page"
)

const (
	sampleRecords  = 20
	maxRecordBytes = 2000
)

type service struct{ *page.Site }

// Routes returns the routes of the Streams page.
func Routes(site *page.Site) page.Routes {
	d := &service{site}
	return page.Routes{
		"GET records": page.Answer(d.records),
	}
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
func (d *service) records(_ http.ResponseWriter, r *http.Request) (s sample, _ error) {
	ctx, stream := r.Context(), r.URL.Query().Get("stream")
	from, badFrom := page.Number(r, "offset")
	end, badEnd := page.Number(r, "end")
	if err := cmp.Or(badFrom, badEnd, backend.CheckName("stream", stream)); err != nil {
		return s, err
	}
	if err := backend.CatchUp(ctx, d.Backend); err != nil { // a node that was away erases before it serves
		return s, err
	}
	s.Next = uint64(from)
	refs := backend.FailAtGaps.Blocks(ctx, d.Backend, backend.BlockQuery{Stream: stream, Offset: s.Next, Limit: sampleRecords})
	for ref, err := range backend.Until(refs, uint64(end), clock.Never) {
		if err != nil {
			return s, err
		}
		records, err := backend.ReadBlock(ctx, d.Backend, stream, ref)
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
	r := record{Offset: m.Offset, Bytes: len(m.Data), Text: page.Visible(string(m.Data), maxRecordBytes), Cut: len(m.Data) > maxRecordBytes, Tombstone: m.Tombstone}
	if m.Key != nil {
		r.Key = new(page.Visible(string(m.Key), page.MaxKeyBytes))
	}
	return r
}
