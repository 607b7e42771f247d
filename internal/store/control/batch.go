package control

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
)

// A packedEntry has all its records in one slice, each after its length as a
// uvarint, so that neither end allocates for each record. So has Meta, if any.
type packedEntry struct {
	Stream  string
	Claim   backend.Claim
	Records []byte
	Meta    []byte `cbor:",omitempty"`
}

// pack returns a copy that shares no memory with e.
func pack(e backend.Entry) packedEntry {
	return packedEntry{Stream: e.Stream, Claim: e.Claim.Clone(), Records: packList(e.Records), Meta: packList(e.Meta)}
}

func packList(list [][]byte) []byte {
	size := 0
	for _, item := range list {
		size += 1 + len(item) + len(item)>>7
	}
	packed := make([]byte, 0, size)
	for _, item := range list {
		packed = wire.AppendText(packed, item)
	}
	return packed
}

// unpack reuses the list of records that it is given.
func (p packedEntry) unpack(records [][]byte) (e backend.Entry, err error) {
	e = backend.Entry{Stream: p.Stream, Claim: p.Claim}
	if e.Records, err = unpackList(records[:0], p.Records); err == nil {
		e.Meta, err = unpackList(nil, p.Meta)
	}
	return e, err
}

func unpackList(list [][]byte, packed []byte) ([][]byte, error) {
	for r := (wire.Reader{Rest: packed}); len(r.Rest) > 0; {
		if list = append(list, r.Text()); r.Short || len(list) > backend.MaxAppendRecords {
			return nil, fault.New(fault.ErrInvalid, "bad append request: its records are cut short, or too many")
		}
	}
	return list, nil
}

// weight is a bound on the bytes that the entry takes in a queue or a request.
func (p packedEntry) weight() int64 {
	const namesAndOverhead = 512
	return int64(namesAndOverhead + len(p.Records) + len(p.Meta) + len(p.Claim.Source) + len(p.Claim.From) + len(p.Claim.To))
}

// isPlain is false if a holder of the first release would pass over some of it.
func (p packedEntry) isPlain() bool { return len(p.Meta) == 0 && p.Claim.Expect == nil }

// appended answers a batch of appends. The first len(Duplicates) are durable,
// Refusal is for the next, and the rest are to be sent again. In a cluster,
// where a refusal comes late, some of those may then prove to be duplicates.
type appended struct {
	Duplicates []bool
	Refusal    *fault.Portable
	// Offsets, but for a holder of the first release, has one more than the offset of
	// each, or 0 if that is unknown.
	Offsets []uint64 `cbor:",omitempty"`
}

// appendAll stops at a refusal, because the sequence numbers after it are wrong.
// After an error it is unknown how many entries were stored.
func (s *session) appendAll(ctx context.Context, entries []packedEntry) (a appended, err error) {
	var e backend.Entry
	var acks []backend.Ack
	refusesNumbers := false // as a node that acknowledges locally does
	for _, packed := range entries {
		var ack backend.Ack
		if e, err = packed.unpack(e.Records); err != nil {
			break
		}
		if ack, err = s.Append(ctx, e); err != nil {
			refusesNumbers = errors.Is(err, fault.ErrInvalid) && e.Check() == nil
			break
		}
		// Its refusal comes late, and those after it would be sent again and lose their offsets.
		if acks = append(acks, ack); e.Claim.Expect != nil {
			break
		}
	}
	if isRefusal(err) || refusesNumbers {
		a.Refusal = fault.Export(err)
	} else if len(acks) == 0 {
		return a, err
	} // else the next batch meets err again, if it lasts
	waiting, cancel := whileClientListens(ctx)
	defer cancel()
	settled, now := context.WithCancel(ctx) // a node that acknowledges locally must not wait for the offset
	now()
	for _, ack := range acks {
		duplicate, err := ack.Wait(waiting)
		if isRefusal(err) {
			a.Refusal = fault.Export(err)
			break
		} else if err != nil {
			return appended{}, err
		}
		offset, known, _ := ack.Offset(settled)
		if known {
			offset++
		}
		a.Duplicates, a.Offsets = append(a.Duplicates, duplicate), append(a.Offsets, offset)
	}
	return a, nil
}

type packedTransaction struct {
	Entries []packedEntry
	Move    *backend.Move
}

func (s *session) transact(ctx context.Context, p packedTransaction) (_ backend.Receipt, err error) {
	t := backend.Transaction{Entries: make([]backend.Entry, len(p.Entries)), Move: p.Move}
	for i, packed := range p.Entries {
		if t.Entries[i], err = packed.unpack(nil); err != nil {
			return backend.Receipt{}, err
		}
	}
	waiting, cancel := whileClientListens(ctx) // or Close would end it with an error that invites a repeat
	defer cancel()
	return s.Transact(waiting, t)
}

func isRefusal(err error) bool {
	return fault.IsAny(err, fault.ErrSequence, fault.ErrCursor, fault.ErrOffset, fault.ErrOlderMember)
}

// whileClientListens outlasts a request that the holder's Close has cancelled,
// since closing decides every append and the client should hear how.
func whileClientListens(request context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request))
	stop := context.AfterFunc(request, func() {
		if !errors.Is(context.Cause(request), fault.ErrClosed) {
			cancel()
		}
	})
	return ctx, func() {
		stop()
		cancel()
	}
}
