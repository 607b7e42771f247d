package kv

import (
	"bytes"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/base/fault"
)

// maxBatchBytes stays clear of the size at which Pebble panics on 32-bit systems.
const maxBatchBytes = 1<<30 - 1<<10

var (
	errBatchSpent = fault.New(fault.ErrInvalid, "the batch was already committed or discarded")
	// Pebble's table writer miscompares two versions of the empty key.
	errEmptyKey = fault.New(fault.ErrInvalid, "a key must not be empty")
)

// A Batch is a list of changes, of less than 1 GiB, that commit atomically.
// Its methods copy their arguments, and leave any error to Commit.
type Batch struct {
	db     *DB
	pebble *pebble.Batch // nil once committed or discarded
	err    error
}

// NewBatch returns an empty batch.
func (db *DB) NewBatch() *Batch { return &Batch{db: db, pebble: db.pebble.NewBatch()} }

// Grow makes room for n more bytes. A large batch stays in memory until it is flushed,
// and one that grows by itself may be twice its size.
func (b *Batch) Grow(n int) {
	if n == 0 || b.err != nil || n > maxBatchBytes-b.pebble.Len() || b.pebble.Len()+n <= cap(b.pebble.Repr()) {
		return
	}
	grown := b.db.pebble.NewBatchWithSize(b.pebble.Len() + n)
	b.err = grown.Apply(b.pebble, nil)
	_ = b.pebble.Close() // fails only when called twice
	b.pebble = grown
}

// Set stores value under key, which must not be empty.
func (b *Batch) Set(key, value []byte) {
	if b.admit(key, value) {
		b.err = b.pebble.Set(key, value, nil)
	}
}

// Delete removes key, if it exists.
func (b *Batch) Delete(key []byte) {
	if b.admit(key, nil) {
		b.err = b.pebble.Delete(key, nil)
	}
}

// DeleteRange removes the keys in [lower, upper). Unlike Scan's, upper is required.
func (b *Batch) DeleteRange(lower, upper []byte) {
	if len(lower) == 0 {
		lower = []byte{0} // the least key
	}
	switch {
	case !b.admit(lower, upper):
	case upper == nil:
		b.err = fault.New(fault.ErrInvalid, "a range deletion needs an upper bound")
	case bytes.Compare(lower, upper) < 0:
		b.err = b.pebble.DeleteRange(lower, upper, nil)
	}
}

func (b *Batch) admit(key, value []byte) bool {
	switch {
	case b.err != nil:
	case len(key) == 0:
		b.err = errEmptyKey
	case int64(b.pebble.Len())+int64(len(key))+int64(len(value)) > maxBatchBytes:
		b.err = fault.New(fault.ErrTooLarge, "a batch must stay below 1 GiB; commit it in parts")
	}
	return b.err == nil
}

// Commit applies the batch and consumes it. With sync, a nil error means that it
// and every earlier commit are durable, even if it is empty. Without, a crash or
// failure may lose it, but then also every commit after it.
func (b *Batch) Commit(sync bool) error {
	defer b.Discard()
	if b.err != nil {
		return b.err
	}
	db := b.db
	if !db.calls.enter() {
		return fault.ErrClosed
	}
	defer db.calls.leave()

	batch := b.pebble
	b.pebble = nil // Pebble may be using it for ever if it fails
	if !batch.Empty() {
		db.written.Store(true)
	}
	if delay := db.pacer.delay(batch.Len()); delay > 0 {
		time.Sleep(delay)
	}
	return db.health.write(func() error {
		options := pebble.NoSync
		if sync && !db.scratch {
			options = pebble.Sync
			if batch.Empty() { // Pebble would skip it, sync and all
				_ = batch.LogData(nil, nil) // never fails
			}
		}
		if err := batch.Commit(options); err != nil {
			return db.health.fail(err)
		}
		return batch.Close()
	})
}

// Discard drops the batch. It does nothing after Commit or Discard.
func (b *Batch) Discard() {
	if b.pebble != nil {
		_ = b.pebble.Close() // fails only when called twice
	}
	b.pebble, b.err = nil, errBatchSpent
}
