package backend

import "github.com/weir/weir/internal/base/fault"

// MaxTransactionStreams bounds the entries of a Transaction.
const MaxTransactionStreams = 256

// A Transaction appends to several streams and moves a consumer, all or none.
type Transaction struct {
	Entries []Entry
	Move    *Move
}

// A Receipt is the outcome of a Transaction.
type Receipt struct {
	// Offsets has that of the first record of each entry.
	Offsets []uint64 `cbor:"1,keyasint,omitempty"`
	// Duplicate says that it repeats an earlier one, and has changed nothing.
	Duplicate bool `cbor:"2,keyasint,omitempty"`
	// Position is the consumer's offset afterwards, and Created is its stream's.
	Position uint64 `cbor:"3,keyasint,omitempty"`
	Created  uint64 `cbor:"4,keyasint,omitempty"`
}

// Check refuses a transaction that no store would take.
func (t Transaction) Check() error {
	if len(t.Entries) > MaxTransactionStreams {
		return fault.New(fault.ErrTooLarge, "an append to %d streams is over the limit of %d", len(t.Entries), MaxTransactionStreams)
	}
	size, records, streams := int64(0), 0, map[string]bool{}
	for _, e := range t.Entries {
		if err := e.Check(); err != nil {
			return err
		}
		if streams[e.Stream] {
			return fault.New(fault.ErrInvalid, "the append has two entries for stream %q; put its records in one", e.Stream)
		}
		size, records, streams[e.Stream] = size+e.RecordBytes(), records+len(e.Records), true
	}
	if size > MaxAppendBytes || records > MaxAppendRecords {
		return fault.New(fault.ErrTooLarge, "an append of %d bytes in %d records is over the limit of 4 MiB and %d records, in all its streams together",
			size, records, MaxAppendRecords)
	}
	if t.Move == nil {
		return nil
	}
	return t.Move.check()
}
