package weir

import (
	"cmp"
	"context"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
)

// The limits of one append: the sum of its records' lengths, and their number.
const (
	MaxAppendBytes   = backend.MaxAppendBytes   // 4 MiB
	MaxAppendRecords = backend.MaxAppendRecords // 1,048,576
)

// Append adds records to a stream, all or none, and creates the stream if need
// be. They are durable when it returns nil. If ctx ends first, they may or may
// not be stored; give an [Entry] a producer to make a retry safe. A ctx without
// a deadline may be noticed only after the sync in progress.
//
// A stream's name is 1 to 128 ASCII letters, digits, '_', '.' or '-', and does
// not start with '.' or '-'.
func (s *Store) Append(ctx context.Context, stream string, records ...[]byte) error {
	_, hasDeadline := ctx.Deadline()
	ack, err := s.backend().Append(ctx, backend.Entry{Stream: stream, Records: records, Awaited: !hasDeadline})
	if err == nil {
		_, err = ack.Wait(ctx)
	}
	return err
}

// AppendMessages is Append for messages, and returns the offset of the first.
func (s *Store) AppendMessages(ctx context.Context, stream string, messages ...Message) (offset uint64, err error) {
	return s.AppendEntry(ctx, Entry{Stream: stream, Messages: messages})
}

// AppendEntry is AppendAsync followed by [Ack.Offset].
func (s *Store) AppendEntry(ctx context.Context, e Entry) (offset uint64, err error) {
	_, hasDeadline := ctx.Deadline()
	return s.start(ctx, e, !hasDeadline).Offset(ctx)
}

// An Entry is one append, with what makes it safe to repeat.
type Entry struct {
	Stream  string
	Records [][]byte
	// Messages take the place of Records.
	Messages []Message

	// ExpectOffset, unless nil, must be the offset that the first record gets: 0 for
	// a new stream. Otherwise the append gets ErrOffset, so of writers that expect
	// the same offset, on any nodes, one wins.
	ExpectOffset *uint64

	// Producer names a sender, who numbers its appends to the stream 1, 2, 3...
	// A Sequence that was stored before is acknowledged and dropped; one that
	// skips ahead gets ErrSequence. A producer is forgotten after no less than
	// a week without an append.
	Producer string
	Sequence uint64

	// Source names where the records come from, such as a file. Cursor, up to
	// 64 KiB, says where to go on reading after them, and is stored with them.
	// PreviousCursor must equal the stored one, or the append gets ErrCursor.
	Source         string
	PreviousCursor []byte
	Cursor         []byte
}

// AppendAsync starts an append and returns without waiting for the disk, so
// that one goroutine can keep many in flight. It blocks while the store's queue
// is full. Appends are stored in the order of their calls, and the entry's
// memory may be reused as soon as the call returns.
func (s *Store) AppendAsync(ctx context.Context, e Entry) (Ack, error) {
	ack := s.start(ctx, e, false)
	return ack, ack.err
}

func (s *Store) start(ctx context.Context, e Entry, awaited bool) Ack {
	entry, err := e.forBackend()
	if err != nil {
		return Ack{err: err}
	}
	entry.Awaited = awaited
	pending, err := s.backend().Append(ctx, entry)
	return Ack{pending: pending, err: err}
}

func (e Entry) forBackend() (entry backend.Entry, err error) {
	entry = backend.Entry{Stream: e.Stream, Records: e.Records, Claim: backend.Claim{
		Producer: e.Producer, Sequence: e.Sequence, Source: e.Source, From: e.PreviousCursor, To: e.Cursor, Expect: e.ExpectOffset,
	}}
	if len(e.Messages) > 0 && len(e.Records) > 0 {
		err = fault.New(ErrInvalid, "an entry has either records or messages; a message with only Data is a plain record")
	} else if len(e.Messages) > 0 {
		err = backend.SetMessages(&entry, e.Messages)
	}
	return entry, err
}

// A Receipt is the outcome of an append to several streams.
type Receipt struct {
	// Offsets has that of the first record of each entry, unless it is a Duplicate.
	Offsets []uint64
	// Duplicate reports that the same append was stored before, and nothing now.
	Duplicate bool
}

// AppendAll stores entries for up to 256 different streams, all or none. Together
// they have the limits of one append. Readers, jobs and backups get them at the same
// moment. If any has a sequence number that was stored before, it is a duplicate.
//
// It raises the store's format version to 2.
func (s *Store) AppendAll(ctx context.Context, entries ...Entry) (Receipt, error) {
	done, err := s.transact(ctx, entries, nil)
	return Receipt{Offsets: done.Offsets, Duplicate: done.Duplicate}, err
}

func (s *Store) transact(ctx context.Context, entries []Entry, move *backend.Move) (_ backend.Receipt, err error) {
	t := backend.Transaction{Entries: make([]backend.Entry, len(entries)), Move: move}
	for i, e := range entries {
		if t.Entries[i], err = e.forBackend(); err != nil {
			return backend.Receipt{}, err
		}
	}
	return s.backend().Transact(ctx, t)
}

// An Ack is the outcome of an append in flight.
type Ack struct {
	pending backend.Ack
	err     error // from AppendAsync
}

// Wait returns a nil error once the append is durable. Duplicate reports that
// its sequence number had been stored before. The zero Ack returns at once.
func (a Ack) Wait(ctx context.Context) (duplicate bool, err error) {
	if a.err != nil || a.pending == nil {
		return false, a.err
	}
	return a.pending.Wait(ctx)
}

// Offset waits as Wait does, and returns the offset of the append's first record.
// On a node that acknowledges locally, it waits for the quorum.
//
// It returns ErrNoOffset for an append that is stored but whose offset is unknown.
func (a Ack) Offset(ctx context.Context) (uint64, error) {
	if a.err != nil || a.pending == nil {
		return 0, cmp.Or(a.err, ErrNoOffset)
	}
	offset, known, err := a.pending.Offset(ctx)
	if err == nil && !known {
		err = ErrNoOffset
	}
	return offset, err
}

// NextOffset returns the offset that a stream's next record gets: 0 if there is no
// such stream.
func (s *Store) NextOffset(ctx context.Context, stream string) (uint64, error) {
	at, err := s.backend().Position(ctx, backend.PositionQuery{Stream: stream})
	return at.Next, err
}

// Sequence returns the number of a producer's last append to a stream, or 0.
func (s *Store) Sequence(ctx context.Context, stream, producer string) (uint64, error) {
	at, err := s.backend().Position(ctx, backend.PositionQuery{Stream: stream, Producer: producer})
	return at.Sequence, err
}

// Cursor returns the cursor of a source's last append to a stream, or nil.
func (s *Store) Cursor(ctx context.Context, stream, source string) ([]byte, error) {
	at, err := s.backend().Position(ctx, backend.PositionQuery{Stream: stream, Source: source})
	return at.Cursor, err
}
