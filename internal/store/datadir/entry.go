package datadir

import (
	"encoding/binary"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
)

// An append stands in the write-ahead log as below. Numbers are uvarints, and
// a text is its length and its bytes. The claim is there if flagClaim is set, and
// a text of metadata for each record if flagMeta is.
//
//	| flags 1B | stream | position | claim | count | metadata ... | lengths ... | records ... |
//	claim: | producer | sequence | source | from | to |
const (
	flagClaim = 1 << iota
	flagUndecided
	flagMeta
)

// An Append is an entry with its position among the log's appends to its stream.
// It is decided if its verdict was reached before it was logged.
type Append struct {
	backend.Entry
	Position uint64
	Decided  bool
}

// AppendEntryHeader appends all that comes before the records' bytes.
func AppendEntryHeader(dst []byte, e Append) []byte {
	flags := byte(0)
	if !e.Claim.IsZero() {
		flags = flagClaim
	}
	if !e.Decided {
		flags |= flagUndecided
	}
	if e.Meta != nil {
		flags |= flagMeta
	}
	dst = binary.AppendUvarint(wire.AppendText(append(dst, flags), e.Stream), e.Position)
	if c := e.Claim; flags&flagClaim != 0 {
		dst = binary.AppendUvarint(wire.AppendText(dst, c.Producer), c.Sequence)
		dst = wire.AppendText(wire.AppendText(wire.AppendText(dst, c.Source), c.From), c.To)
	}
	dst = binary.AppendUvarint(dst, uint64(len(e.Records)))
	for _, meta := range e.Meta {
		dst = wire.AppendText(dst, meta)
	}
	for _, record := range e.Records {
		dst = binary.AppendUvarint(dst, uint64(len(record)))
	}
	return dst
}

// DecodeEntry returns an entry whose records and cursors point into data.
func DecodeEntry(data []byte) (e Append, err error) {
	r := wire.Reader{Rest: data}
	flags := r.Number()
	e.Stream, e.Position, e.Decided = string(r.Text()), r.Number(), flags&flagUndecided == 0
	if flags&flagClaim != 0 {
		e.Claim = backend.Claim{Producer: string(r.Text()), Sequence: r.Number(), Source: string(r.Text()), From: r.Text(), To: r.Text()}
	}
	count := r.Number()
	if count <= min(backend.MaxAppendRecords, uint64(len(r.Rest))) {
		if flags&flagMeta != 0 {
			e.Meta = make([][]byte, count)
			for i := range e.Meta {
				e.Meta[i] = r.Text()
			}
		}
		lengths := r
		for range count {
			r.Number()
		}
		e.Records = make([][]byte, count)
		for i := range e.Records {
			e.Records[i] = r.Take(lengths.Number())
		}
	}
	if r.Short || len(r.Rest) > 0 || uint64(len(e.Records)) != count || flags > flagClaim|flagUndecided|flagMeta || e.Position == 0 || e.Check() != nil {
		return Append{}, fault.New(fault.ErrCorrupt, "not a well-formed append")
	}
	return e, nil
}
