package kv

import (
	"context"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/base/fault"
)

// The share of deleted values in blob files above which Pebble rewrites some.
const (
	usualGarbage    = 0.2
	thoroughGarbage = 0.01
)

func (db *DB) garbageTarget() float64 {
	switch {
	case db.purging.Load() > 0:
		return 0
	case db.thorough.Load() > 0:
		return thoroughGarbage
	default:
		return usualGarbage
	}
}

// Reclaim frees the space of what was deleted in [lower, upper). Up to a fifth
// of the large values' space may stay taken, and the rest comes back in the
// background, unless it is thorough.
func (db *DB) Reclaim(ctx context.Context, lower, upper []byte, thorough bool) error {
	if !db.calls.enter() {
		return fault.ErrClosed
	}
	defer db.calls.leave()
	if thorough {
		db.thorough.Add(1)
		defer db.thorough.Add(-1)
	}
	db.written.Store(true)
	var err error
	select {
	case err = <-db.startCompaction(ctx, lower, upper, false):
	case <-ctx.Done():
		return ctx.Err()
	}
	// Pebble has no call that waits for its rewrites, or for the removal of files.
	const pause, quietLooks = 10 * time.Millisecond, 3
	for quiet := 0; thorough && err == nil && quiet < quietLooks; quiet++ {
		time.Sleep(pause)
		var m *pebble.Metrics
		err = db.health.write(func() error {
			m = db.pebble.Metrics()
			return ctx.Err()
		})
		if err == nil && (m.Compact.NumInProgress > 0 || m.Table.ObsoleteCount > 0 || m.BlobFiles.ObsoleteCount > 0) {
			quiet = -1
		}
	}
	return describe(db.health.dir, err)
}

// startCompaction may outlast ctx, and Close then waits for it: Pebble can panic in the
// background if a queued compaction is cancelled.
func (db *DB) startCompaction(ctx context.Context, lower, upper []byte, inPieces bool) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := ask(ctx, db, func() (struct{}, error) {
			return struct{}{}, db.pebble.Compact(context.WithoutCancel(ctx), lower, upper, inPieces)
		})
		result <- err
	}()
	return result
}

// EstimateBytes returns about how much of the disk [lower, upper) takes. It
// leaves out what is still only in memory.
func (db *DB) EstimateBytes(lower, upper []byte) (uint64, error) {
	if !db.calls.enter() {
		return 0, fault.ErrClosed
	}
	defer db.calls.leave()
	size, err := db.pebble.EstimateDiskUsage(lower, upper)
	return size, describe(db.health.dir, err)
}
