package fsm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/table"
)

// LastPayload returns the log index through which this machine has every payload
// that is kept. It includes what an unfinished Import has brought.
func (m *Machine) LastPayload() (uint64, error) {
	last := m.Header().Applied
	err := m.reads.Scan(table.KeptKey(last), table.In(table.Kept).End(), func(k, _ []byte) (bool, error) {
		last = table.IndexOf(k)
		return true, nil
	})
	return last, err
}

func (m *Machine) noteFetched() {
	applied := m.Header().Applied
	last, err := m.LastPayload()
	m.fetched.Store(err != nil || last > applied)
}

// Export sends the machine as it is now, less the payloads up to a log index. It
// copies nothing beforehand, and stops at a block that is damaged.
func (m *Machine) Export(after uint64, send func(backend.Piece) error) error {
	return m.WithSnapshot(func(snapshot *kv.Snapshot) error { return export(snapshot, after, send) })
}

// WithSnapshot lends use the tables as they are between two commands.
func (m *Machine) WithSnapshot(use func(*kv.Snapshot) error) (err error) {
	var snapshot *kv.Snapshot
	if err := m.BetweenCommands(func() (err error) { snapshot, err = m.db.Snapshot(); return err }); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, snapshot.Close()) }()
	return use(snapshot)
}

func export(snapshot *kv.Snapshot, after uint64, send func(backend.Piece) error) error {
	out := pager{flush: send}
	err := snapshot.Scan(table.KeptKey(after+1), table.In(table.Kept).End(), func(k, _ []byte) (bool, error) {
		payloadKey := table.PayloadKey(table.IndexOf(k))
		command, _, err := snapshot.Get(payloadKey)
		if err = cmp.Or(err, VerifyCommand(command)); err != nil {
			return false, fmt.Errorf("the block at log index %d: %w", table.IndexOf(k), err)
		}
		return true, out.add(payloadKey, command)
	})
	for i := 0; err == nil && i < len(table.Replicated); i++ {
		prefix := table.In(table.Replicated[i])
		err = snapshot.Scan(prefix, prefix.End(), func(k, value []byte) (bool, error) {
			return true, out.add(bytes.Clone(k), bytes.Clone(value))
		})
	}
	if err != nil {
		return err
	}
	out.piece.Last = true
	return send(out.piece)
}

// A pager gathers entries into pieces of about backend.PageBytes.
type pager struct {
	piece backend.Piece
	size  int
	flush func(backend.Piece) error
}

func (p *pager) add(k, value []byte) error {
	p.piece.Keys, p.piece.Values = append(p.piece.Keys, k), append(p.piece.Values, value)
	p.size += len(k) + len(value)
	if p.size < backend.PageBytes {
		return nil
	}
	piece := p.piece
	p.piece, p.size = backend.Piece{}, 0
	return p.flush(piece)
}

// Import takes what another machine's Export sends, and becomes that machine
// unless it is at least as far already. Until the last piece is durable nothing
// changes but that payloads are added, which a later attempt need not fetch again.
func (m *Machine) Import(receive func() (backend.Piece, error)) error {
	if err := m.Err(); err != nil { // Open needs the incoming tables as they are
		return err
	}
	m.fetched.Store(true)
	defer m.noteFetched()
	incoming := table.In(table.Incoming)
	for first, last := true, false; !last; first = false {
		piece, err := receive()
		if err != nil {
			return err
		}
		batch := m.db.NewBatch()
		if first {
			batch.DeleteRange(incoming, incoming.End())
		}
		if err := stagePiece(batch, piece, m.Header().Applied); err != nil {
			batch.Discard()
			return err
		}
		if err := batch.Commit(false); err != nil {
			return err
		}
		last = piece.Last
	}
	return m.BetweenCommands(func() error {
		if err := m.markArrived(); err != nil {
			return err
		}
		m.torn = m.finishImport()
		return m.torn
	})
}

// Err returns nil unless an Import failed while it replaced the tables. The
// machine then changes no more, and Open finishes the work.
func (m *Machine) Err() error { return m.BetweenCommands(func() error { return nil }) }

func stagePiece(batch *kv.Batch, piece backend.Piece, applied uint64) error {
	if len(piece.Keys) != len(piece.Values) {
		return fault.New(fault.ErrCorrupt, "a piece of a snapshot has keys without values")
	}
	for i, k := range piece.Keys {
		if isPayloadKey(k) {
			if err := VerifyCommand(piece.Values[i]); err != nil {
				return err
			}
			if table.IndexOf(k) > applied { // the others are in use, or dropped
				batch.Set(k, piece.Values[i])
				batch.Set(table.KeptKey(table.IndexOf(k)), nil)
			}
		} else if err := checkRow(k, piece.Values[i]); err != nil {
			return err
		} else {
			batch.Set(slices.Concat(table.In(table.Incoming), k), piece.Values[i])
		}
	}
	return nil
}

func isPayloadKey(k []byte) bool { return len(k) == len(table.PayloadKey(0)) && k[0] == table.Payload }

// checkRow refuses, while the old tables are still there, a row that would keep
// the machine from opening or whose key lacks the numbers that readers take.
func checkRow(k, value []byte) (err error) {
	if len(k) == 0 || !slices.Contains(table.Replicated, k[0]) {
		return fault.New(fault.ErrNewerFormat, "a snapshot has a table that this weir does not know; upgrade weir")
	}
	const number = 8
	wellFormed := true
	switch k[0] {
	case table.Header:
		_, err = table.DecodeHeader(value)
		wellFormed = len(k) == 1
	case table.Stream:
		_, err = wire.DecodeStrict[backend.Stream](value)
	case table.Job:
		_, err = wire.DecodeStrict[jobs.Record](value)
	case table.Saved:
		_, err = wire.DecodeStrict[table.SavedRow](value)
		wellFormed = len(k) > 1+number
	case table.Kept:
		wellFormed = len(k) == 1+number
	case table.Block:
		wellFormed = len(k) > 1+number
	case table.Time:
		wellFormed = len(k) > 1+2*number
	}
	if err == nil && !wellFormed {
		err = fault.New(fault.ErrCorrupt, "a snapshot has the malformed key %.100q", k)
	}
	return err
}

// markArrived makes sure first that every block is here. An Import that is
// resumed from an older machine lacks those that the newer one had dropped.
func (m *Machine) markArrived() error {
	incoming := table.In(table.Incoming)
	lower, upper := slices.Concat(incoming, table.KeptKey(m.Header().Applied+1)), slices.Concat(incoming, table.In(table.Kept).End())
	err := m.db.Scan(lower, upper, func(k, _ []byte) (bool, error) {
		kept, err := m.Keeps(table.IndexOf(k))
		if err == nil && !kept {
			err = fault.New(fault.ErrCorrupt, "the snapshot came without the block at log index %d", table.IndexOf(k))
		}
		return true, err
	})
	if err != nil {
		return err
	}
	batch := m.db.NewBatch()
	batch.Set(table.In(table.Arrived), nil)
	return batch.Commit(true)
}

// finishImport moves whole incoming tables into place, a page at a time. The
// header goes with the last page, so after a crash Open does it all again.
func (m *Machine) finishImport() error {
	if _, arrived, err := m.db.Get(table.In(table.Arrived)); err != nil || !arrived {
		return err
	}
	incoming := table.In(table.Incoming)
	header, err := table.LoadHeader(m.db, slices.Concat(incoming, table.In(table.Header)))
	if err != nil {
		return err
	}
	m.reads.mu.Lock()
	defer m.reads.mu.Unlock()
	m.jobWrites.Add(1)
	last := m.db.NewBatch()
	defer last.Discard()
	if header.Applied > m.Header().Applied {
		if err := m.clearTables(); err != nil {
			return err
		}
		if err := m.copyIncoming(last); err != nil {
			return err
		}
	}
	last.DeleteRange(incoming, table.In(table.Arrived).End())
	if err := last.Commit(true); err != nil {
		return err
	}
	return m.loadSummary()
}

func (m *Machine) clearTables() error {
	batch := m.db.NewBatch()
	defer batch.Discard()
	kept := table.In(table.Kept)
	err := m.db.Scan(kept, kept.End(), func(k, _ []byte) (bool, error) {
		_, stillKept, err := m.db.Get(slices.Concat(table.In(table.Incoming), k))
		if err == nil && !stillKept {
			// Without a log to ask, as in Open, the payload must stay.
			dropPayload(batch, table.IndexOf(k), func(index uint64) bool { return m.logHolds == nil || m.logHolds(index) })
		}
		return true, err
	})
	if err != nil {
		return err
	}
	for _, id := range table.Replicated {
		if id != table.Header {
			batch.DeleteRange(table.In(id), table.In(id).End())
		}
	}
	return batch.Commit(false)
}

func (m *Machine) copyIncoming(last *kv.Batch) error {
	write := func(batch *kv.Batch, piece backend.Piece) *kv.Batch {
		for i, k := range piece.Keys {
			batch.Set(k, piece.Values[i])
		}
		return batch
	}
	pages := pager{flush: func(piece backend.Piece) error { return write(m.db.NewBatch(), piece).Commit(false) }}
	incoming := table.In(table.Incoming)
	err := m.db.Scan(incoming, incoming.End(), func(k, value []byte) (bool, error) {
		k = k[len(incoming):]
		if k[0] == table.Header {
			last.Set(k, value)
			return true, nil
		}
		return true, pages.add(bytes.Clone(k), bytes.Clone(value))
	})
	write(last, pages.piece)
	return err
}
