package records

import (
	"unicode/utf8"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/server/internal/dashboard/page"
)

// A detail says how much of a record is shown: bytes of its data, bytes of its key or of a header, and headers.
type detail struct{ data, field, headers int }

var (
	preview     = detail{data: 500, field: page.MaxKeyBytes, headers: 8}
	wholeRecord = detail{data: 256 << 10, field: 2000, headers: 200}
)

// An entry is a record, or with Gone, the offsets up to End that were "erased" or "lost".
type entry struct {
	Offset, End uint64
	Gone        string `json:",omitempty"`

	Stored    int64
	Time      *int64 // its own
	Key       *string
	KeySearch string `json:",omitempty"` // what finds that key, unless it is too long for a link
	Partition *int32
	Headers   []header
	Tombstone bool
	Text      string
	Bytes     int
	Cut       bool // some of its data, key or headers is left out
}

type header struct {
	Name  string
	Value *string
}

func describe(m backend.Message, limit detail) entry {
	e := entry{Offset: m.Offset, End: m.Offset + 1, Stored: m.Stored.UnixMilli(), Tombstone: m.Tombstone, Bytes: len(m.Data)}
	show := func(text []byte, limit int) *string {
		if text == nil {
			return nil
		}
		e.Cut = e.Cut || len(text) > limit
		return new(page.Visible(string(text[:min(len(text), limit+utf8.UTFMax)]), limit))
	}
	if e.Key = show(m.Key, limit.field); e.Key != nil && len(m.Key) <= wholeRecord.field {
		e.KeySearch = asLiteral(m.Key)
	}
	if len(m.Data) > 0 {
		e.Text = *show(m.Data, limit.data)
	}
	for _, h := range m.Headers[:min(len(m.Headers), limit.headers)] {
		e.Headers = append(e.Headers, header{*show([]byte(h.Name), limit.field), show(h.Value, limit.field)})
	}
	e.Cut = e.Cut || len(m.Headers) > limit.headers
	if !m.Time.IsZero() {
		e.Time = new(m.Time.UnixMilli())
	}
	if m.HasPartition {
		e.Partition = new(m.Partition)
	}
	return e
}
