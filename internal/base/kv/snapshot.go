package kv

import (
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/base/fault"
)

// A Snapshot implements [Reader] on the commits made before it was taken. It
// keeps their space from being freed until it is closed.
type Snapshot struct {
	reader
	pebble *pebble.Snapshot

	mu     sync.RWMutex
	closed bool
}

// Pin lends use a view of the commits made so far, for one goroutine at a time. It is
// cheaper than a Snapshot, but holds on to memtables and files, so use must be brief.
func (db *DB) Pin(use func(Reader) error) error {
	return db.iterate(nil, func(c *cursor) error {
		c.inCallback = true
		return use(reader{db: db, pinned: true, newIter: func(o *pebble.IterOptions) (*pebble.Iterator, error) {
			return c.Clone(pebble.CloneOptions{IterOptions: o})
		}})
	})
}

// Snapshot fixes a view of the store. The caller closes it.
func (db *DB) Snapshot() (*Snapshot, error) {
	if !db.calls.enter() {
		return nil, fault.ErrClosed
	}
	defer db.calls.leave()
	s := &Snapshot{}
	s.reader = reader{db: db, newIter: s.newIterUnlessClosed}
	err := db.health.locked(func() error {
		s.pebble = db.pebble.NewSnapshot()
		return nil
	})
	if err != nil {
		return nil, err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.snapshots[s] = struct{}{}
	return s, nil
}

func (s *Snapshot) newIterUnlessClosed(o *pebble.IterOptions) (*pebble.Iterator, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return nil, fault.ErrClosed
	}
	return s.pebble.NewIter(o)
}

// Close releases the snapshot. Reads in progress finish, and later ones return
// fault.ErrClosed. It does nothing if the snapshot or the DB is closed already.
func (s *Snapshot) Close() error {
	db := s.db
	if !db.calls.enter() {
		return nil
	}
	defer db.calls.leave()
	s.mu.Lock()
	again := s.closed
	s.closed = true
	s.mu.Unlock()
	if again {
		return nil
	}
	db.mu.Lock()
	delete(db.snapshots, s)
	db.mu.Unlock()
	// It may wait for a flush, and a failed DB has no space to free anyway.
	if err := db.health.write(s.pebble.Close); db.Err() == nil {
		return err
	}
	return nil
}
