package kv

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
)

// A DB is an open store. It implements [Reader] on the latest commits.
type DB struct {
	reader
	pebble  *pebble.DB
	files   *fencedFS
	health  *health
	scratch bool
	overlay bool // whether changes stay in memory

	calls     gate // shut by Close
	closeOnce sync.Once
	written   atomic.Bool
	thorough  atomic.Int32 // counts such calls of Reclaim
	purging   atomic.Int32 // counts the calls of Purge that wait for blob files to be rewritten
	pacer     pacer

	mu        sync.Mutex
	snapshots map[*Snapshot]struct{}
}

// Open opens the store in dir, and creates it if there is none.
func Open(dir string, o Options) (*DB, error) {
	base := disk.At(dir)
	if o.InMemory {
		base = newOverlayFS(base, dir)
	}
	return openWith(dir, base, o, func(db *DB, options *pebble.Options) (err error) {
		db.adjust(options, o)
		if options.DisableConsistencyCheck, err = checkBeforeOpen(db.files, dir); err != nil {
			return fmt.Errorf("open %s: %w", dir, err)
		}
		return nil
	})
}

// openWith opens Pebble on base, once prepare has checked the files and set the options.
func openWith(dir string, base vfs.FS, o Options, prepare func(*DB, *pebble.Options) error) (*DB, error) {
	if o.Retry == nil {
		o.Retry = awaitDescriptor
	}
	h := newHealth(dir, o.Logger)
	files := newFencedFS(disk.Retrying(base, o.Retry), h, o.Scratch)
	db := &DB{files: files, health: h, scratch: o.Scratch || o.InMemory, overlay: o.InMemory, snapshots: map[*Snapshot]struct{}{}}
	db.pacer.memTableBytes = cmp.Or(max(o.MemTableBytes, 0), memTableBytes)
	err := h.write(func() (err error) {
		options := pebbleOptions(files, h)
		if err := prepare(db, options); err != nil {
			return err
		}
		db.pebble, err = openPebble(dir, files, options)
		return err
	})
	if err != nil {
		files.release()
		return nil, err
	}
	db.reader = reader{db: db, newIter: db.pebble.NewIter}
	return db, nil
}

// Err returns nil until the DB fails, and then an error that matches
// fault.ErrFailed and the cause.
func (db *DB) Err() error { return db.health.err() }

// Failed is closed when the DB fails.
func (db *DB) Failed() <-chan struct{} { return db.health.failed }

// Close waits for the calls in progress, closes any open snapshots, and flushes
// what was written, so that the next Open has nothing to replay. It returns Err
// if the DB has failed. Calls made once Close has begun return fault.ErrClosed.
// A callback of View or Scan must not call Close, which would wait for it.
func (db *DB) Close() error {
	err := fault.ErrClosed
	db.closeOnce.Do(func() {
		db.calls.shut()
		err = db.health.write(db.closePebble)
		db.files.release()
	})
	return err
}

func (db *DB) closePebble() error {
	var err error
	for s := range db.snapshots { // no call can reach them any more
		err = errors.Join(err, s.pebble.Close())
	}
	if db.written.Load() && !db.scratch {
		err = errors.Join(err, db.pebble.Flush())
	}
	if err = errors.Join(err, db.pebble.Close()); err == nil && !db.scratch {
		err = noteClosed(db.files, db.health.dir)
	}
	if err != nil {
		return fmt.Errorf("close %s: %w", db.health.dir, describe(db.health.dir, err))
	}
	return nil
}
