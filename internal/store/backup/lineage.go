package backup

import (
	"bytes"
	"iter"
	"reflect"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/store/fsm"
)

var errDiverged = fault.New(fault.ErrInvalid, "it holds a history of this store from which the store has diverged, "+
	"as one does that goes on from an earlier copy of its files; name a new directory")

// admit refuses a store that cannot have grown from the one that was backed up.
func (m manifest) admit(h backend.Header) error {
	switch {
	case h.Epoch == "":
		return fault.New(fault.ErrNotFound, "the node has not joined its cluster, and holds nothing yet; back up another")
	case !m.finished():
		return nil
	case h.Epoch != m.Epoch:
		return fault.New(fault.ErrInvalid, "it holds the backup of another store, or of the one from which this was restored; name a new directory")
	case h.Applied < m.settled():
		return fault.New(fault.ErrInvalid, "it holds a later state of this store (command %d) than the store has (%d); "+
			"restore from it, or name a new directory", m.Applied, h.Applied)
	}
	return nil
}

// A lineage walks the old backup's blocks beside the store's. Two copies of a
// store share their epoch and reuse log indexes, so only the blocks tell them apart.
type lineage struct {
	applied uint64
	next    func() (row, error, bool)
	stop    func()

	key    []byte           // of block
	block  *fsm.StreamBlock // the old one that is next, or nil
	staged map[uint64]bool  // old blocks that had no place in a stream yet
	// streams has the store's, and removed says whether it has removed any since.
	streams map[string]backend.Stream
	removed bool
}

func newLineage(d directory, old manifest) *lineage {
	rows := func(func(row, error) bool) {}
	if old.finished() {
		rows = d.rows(old.Tables)
	}
	l := &lineage{applied: old.settled(), staged: map[uint64]bool{}, streams: map[string]backend.Stream{}}
	l.next, l.stop = iter.Pull2(rows)
	return l
}

// follow takes the store's rows in order.
func (l *lineage) follow(key []byte, is fsm.Row) error {
	if is.Stream != nil {
		l.streams[is.Stream.Name] = *is.Stream
	}
	if is.Block == nil {
		return nil
	}
	now := is.Block
	if err := l.passGone(key, now); err != nil {
		return err
	}
	if l.block == nil || !bytes.Equal(l.key, key) {
		if !now.Lost && now.Index <= l.applied && !l.staged[now.Index] {
			return errDiverged
		}
		return nil
	}
	old := l.block
	l.block = nil
	if !reflect.DeepEqual(old, now) && (!now.Lost || now.Time != old.Time) && !l.isGone(old, now) {
		return errDiverged
	}
	return nil
}

func (l *lineage) finish() error { return l.passGone(nil, nil) }

// isGone reports whether an old block has been trimmed, removed with its stream, or
// replaced by the store's next one, which may be nil.
func (l *lineage) isGone(old, next *fsm.StreamBlock) bool {
	s, exists := l.streams[old.Stream]
	if !exists || s.Created > l.applied {
		return l.removed
	}
	return old.End() <= s.First || next != nil && next.Stream == old.Stream && next.Time == old.Time && next.Offset <= old.Offset &&
		(next.Lost || next.Rewritten && next.Index > l.applied)
}

// passGone moves past the old blocks before the store's next one, which has key, or past
// all if that is nil. The store lacks them.
func (l *lineage) passGone(key []byte, next *fsm.StreamBlock) error {
	for {
		if l.block != nil {
			if key != nil && bytes.Compare(l.key, key) >= 0 {
				return nil
			}
			if !l.isGone(l.block, next) {
				return errDiverged
			}
		}
		l.block = nil
		r, err, more := l.next()
		if err != nil || !more {
			return err
		}
		is, err := fsm.ReadRow(r.key, r.value)
		if err != nil {
			return err
		}
		if is.Block != nil && is.Block.Index <= l.applied {
			l.key, l.block = r.key, is.Block
		}
		if is.Staged != 0 {
			l.staged[is.Staged] = true
		}
	}
}
