package kv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
)

const (
	logSuffix   = ".log"
	bottomLevel = 6
	// longestPause is the most time between two looks at what Purge waits for.
	longestPause = 100 * time.Millisecond
)

// ScanKeys is Scan without fetching values, so it reads no blob file.
func (db *DB) ScanKeys(lower, upper []byte, visit func(key []byte) (more bool, err error)) error {
	noValue := func(*cursor) ([]byte, error) { return nil, nil }
	return db.scan(lower, upper, noValue, func(key, _ []byte) (bool, error) { return visit(key) })
}

// Purge returns once no file of the DB holds a value that was deleted or
// overwritten in [lower, upper) before the call, and a power cut cannot bring one
// back. Keys may stay. Unlike Scan's, upper is required.
//
// It waits for the snapshots that were taken before the last commit, and for the
// reads that hold replaced files, so its caller must not be one of those. All
// else goes on meanwhile, though commits are slowed if they leave it no room. Close
// ends it with fault.ErrClosed. After an error or a crash, a new call does what is left.
//
// It compacts the range, and rewrites every blob file that has a dead value, of
// whatever key: nothing records whose such a value was.
func (db *DB) Purge(ctx context.Context, lower, upper []byte) error {
	if !db.calls.enter() {
		return fault.ErrClosed
	}
	defer db.calls.leave()
	if len(lower) == 0 {
		lower = []byte{0} // the least key
	}
	switch {
	case upper == nil:
		return fault.New(fault.ErrInvalid, "a purge needs an upper bound")
	case db.overlay:
		return fault.New(fault.ErrInvalid, "%s was opened to change no file, so it cannot be purged", db.health.dir)
	case bytes.Compare(lower, upper) >= 0:
		return db.Err()
	}
	// An abandoned call of Pebble may still read the bounds.
	p := purge{db: db, lower: bytes.Clone(lower), upper: bytes.Clone(upper)}
	if err := p.run(ctx); err != nil {
		return fmt.Errorf("purge %s: %w", db.health.dir, err)
	}
	return nil
}

// A purge is one call of Purge. Each of its steps fixes what it waits for when it
// starts, so that later commits cannot keep it from ending.
type purge struct {
	db           *DB
	lower, upper []byte
}

func (p purge) run(ctx context.Context) error {
	start, err := p.nextSeqNum(ctx)
	if err != nil {
		return err
	}
	if err := p.dropLogs(ctx); err != nil {
		return err
	}
	if err := p.awaitSnapshots(ctx, start); err != nil {
		return err
	}
	if err := p.compactToBottom(ctx, start); err != nil {
		return err
	}
	if err := p.rewritePinnedTables(ctx); err != nil {
		return err
	}
	if err := p.rewriteBlobs(ctx); err != nil {
		return err
	}
	// A rewrite whose input has lost its last reference runs on, and may create its
	// output after the first listing. The input stays until the rewrite has ended.
	for range 2 {
		if err := p.awaitRemovals(ctx); err != nil {
			return err
		}
	}
	return p.call(ctx, func() error { return disk.SyncDir(p.db.files, p.db.health.dir) })
}

// dropLogs flushes, and removes each log that may hold a commit from before the
// call. That is any log, as a recycled one keeps the tail of its earlier lives.
func (p purge) dropLogs(ctx context.Context) error {
	p.db.files.noReuse.Add(1)
	defer p.db.files.noReuse.Add(-1)
	// A flush starts a log. After the first, no log is being renamed, so the listing
	// misses none. After the second, Pebble needs none of those listed.
	if err := p.flush(ctx); err != nil {
		return err
	}
	logs, err := p.list(ctx, func(name string) bool { return strings.HasSuffix(name, logSuffix) })
	if err != nil {
		return err
	}
	if err := p.flush(ctx); err != nil {
		return err
	}
	for _, name := range logs {
		if err := p.remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// awaitSnapshots returns once every snapshot sees all commits before start.
func (p purge) awaitSnapshots(ctx context.Context, start pebble.SeqNum) error {
	return poll(ctx, func() (bool, error) {
		m, err := ask(ctx, p.db, func() (*pebble.Metrics, error) { return p.db.pebble.Metrics(), nil })
		return err == nil && (m.Snapshots.Count == 0 || m.Snapshots.EarliestSeqNum >= start), err
	})
}

// compactToBottom brings the range's entries from before end, which are flushed, to
// the bottom level, where each meets those that it replaces.
//
// Compact stops one level below the deepest table that it saw at its start, so one
// call may not do. But each takes every entry down a level at least. That bound
// ends the loop where newer entries look old, since Pebble has zeroed their numbers.
func (p purge) compactToBottom(ctx context.Context, end pebble.SeqNum) error {
	p.db.pacer.begin()
	defer p.db.pacer.end()
	for range bottomLevel {
		left, err := p.distanceToBottom(ctx, end)
		if err != nil || left == 0 {
			return err
		}
		if err := p.compact(ctx, end, left); err != nil {
			return err
		}
	}
	return nil
}

// distanceToBottom sums the levels that the tables with entries from before end have yet to go down.
func (p purge) distanceToBottom(ctx context.Context, end pebble.SeqNum) (distance int, err error) {
	levels, err := p.tables(ctx)
	for level, tables := range levels {
		for _, table := range tables {
			if table.SmallestSeqNum < end {
				distance += bottomLevel - level
			}
		}
	}
	return distance, err
}

// compact calls Compact once, and tells the pacer of each new low in distanceToBottom.
func (p purge) compact(ctx context.Context, end pebble.SeqNum, least int) error {
	const inPieces = true // in one, it would also rewrite the tables in the gaps between its inputs
	result := p.db.startCompaction(ctx, p.lower, p.upper, inPieces)
	for {
		select {
		case err := <-result:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(longestPause):
		}
		left, err := p.distanceToBottom(ctx, end)
		if err != nil {
			return err
		}
		if left < least {
			least = left
			p.db.pacer.noteProgress()
		}
	}
}

// rewritePinnedTables rewrites the bottom tables in which a snapshot has kept a
// value beside its successor. Compact does so only if something comes down on them.
// That is a deletion of range keys here: a DB has none, so it can harm no key.
func (p purge) rewritePinnedTables(ctx context.Context) error {
	levels, err := p.tables(ctx, pebble.WithProperties())
	if err != nil {
		return err
	}
	pinned := slices.DeleteFunc(levels[bottomLevel], func(table pebble.SSTableInfo) bool {
		return table.Properties.SnapshotPinnedKeys == 0
	})
	if len(pinned) == 0 {
		return nil
	}
	p.db.written.Store(true)
	err = p.call(ctx, func() error {
		b := p.db.pebble.NewBatch()
		for _, table := range pinned {
			from := max(string(table.Smallest.UserKey), string(p.lower))
			to := min(string(table.Largest.UserKey)+"\x00", string(p.upper))
			if err := b.RangeKeyDelete([]byte(from), []byte(to), nil); err != nil {
				return err
			}
		}
		return b.Commit(pebble.NoSync)
	})
	if err != nil {
		return err
	}
	end, err := p.nextSeqNum(ctx)
	if err != nil {
		return err
	}
	if err := p.flush(ctx); err != nil {
		return err
	}
	return p.compactToBottom(ctx, end)
}

// rewriteBlobs has Pebble replace each blob file that has a value to which no table refers.
func (p purge) rewriteBlobs(ctx context.Context) error {
	live, err := p.liveSet(ctx)
	if err != nil || len(live.wasteful) == 0 {
		return err
	}
	// Pebble takes the file with the most garbage first. A snapshot keeps later
	// deletions from sending the files that it has done to the front again.
	snapshot, err := p.db.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	p.db.purging.Add(1)
	defer p.db.purging.Add(-1)
	p.db.pacer.begin()
	defer p.db.pacer.end()
	// Pebble looks for such work at the end of each flush and compaction.
	if err := p.flush(ctx); err != nil {
		return err
	}
	// A file's first rewrite may have begun earlier, and so keep what has died since.
	waiting := live.wasteful
	for range 2 {
		if live, err = p.awaitReplacement(ctx, slices.Collect(maps.Values(waiting))); err != nil {
			return err
		}
		maps.DeleteFunc(live.wasteful, func(id uint64, _ string) bool { return waiting[id] == "" })
		waiting = live.wasteful
	}
	return nil
}

// awaitReplacement returns a version that uses none of the named files.
func (p purge) awaitReplacement(ctx context.Context, names []string) (live liveSet, err error) {
	err = poll(ctx, func() (done bool, err error) {
		if live, err = p.liveSet(ctx); err != nil {
			return false, err
		}
		before := len(names)
		names = slices.DeleteFunc(names, func(name string) bool { return !live.files[name] })
		if len(names) < before {
			p.db.pacer.noteProgress()
		}
		return len(names) == 0, nil
	})
	return live, err
}

// awaitRemovals returns once each table and blob file that is in the directory now
// has gone from it, or has been seen in use. Those in use are clean by now.
func (p purge) awaitRemovals(ctx context.Context) error {
	waiting, err := p.list(ctx, isDataFile)
	if err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		live, err := p.liveSet(ctx)
		if err != nil {
			return false, err
		}
		names, err := p.list(ctx, isDataFile)
		if err != nil {
			return false, err
		}
		waiting = slices.DeleteFunc(waiting, func(name string) bool {
			_, exists := slices.BinarySearch(names, name)
			return !exists || live.files[name]
		})
		for _, name := range waiting {
			if _, failed := p.db.files.unremoved.Load(p.path(name)); failed {
				if err := p.remove(ctx, name); err != nil {
					return false, err
				}
			}
		}
		return len(waiting) == 0, nil
	})
}

func (p purge) liveSet(ctx context.Context) (liveSet, error) {
	return ask(ctx, p.db, func() (liveSet, error) { return currentLiveSet(p.db.pebble) })
}

// tables returns the tables that overlap the range, by level.
func (p purge) tables(ctx context.Context, options ...pebble.SSTablesOption) ([][]pebble.SSTableInfo, error) {
	return ask(ctx, p.db, func() ([][]pebble.SSTableInfo, error) {
		return p.db.pebble.SSTables(append(options, pebble.WithKeyRangeFilter(p.lower, p.upper))...)
	})
}

// nextSeqNum returns a sequence number above those of all commits so far. Pebble
// tells it only to a batch.
func (p purge) nextSeqNum(ctx context.Context) (pebble.SeqNum, error) {
	return ask(ctx, p.db, func() (pebble.SeqNum, error) {
		b := p.db.pebble.NewBatch()
		_ = b.LogData(nil, nil) // never fails, and keeps Pebble from skipping the batch
		if err := b.Commit(pebble.NoSync); err != nil {
			return 0, err
		}
		return b.SeqNum(), nil
	})
}

func (p purge) flush(ctx context.Context) error {
	flushed, err := ask(ctx, p.db, p.db.pebble.AsyncFlush)
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-p.db.Failed():
		return p.db.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// list returns the wanted names in the directory, sorted.
func (p purge) list(ctx context.Context, wanted func(name string) bool) ([]string, error) {
	names, err := ask(ctx, p.db, func() ([]string, error) { return p.db.files.List(p.db.health.dir) })
	names = slices.DeleteFunc(names, func(name string) bool { return !wanted(name) })
	slices.Sort(names)
	return names, err
}

func (p purge) path(name string) string { return p.db.files.PathJoin(p.db.health.dir, name) }

func (p purge) remove(ctx context.Context, name string) error {
	return p.call(ctx, func() error {
		if err := p.db.files.Remove(p.path(name)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// call runs what may wait for a parked goroutine, unless ctx has ended or Close has begun.
func (p purge) call(ctx context.Context, call func() error) error {
	_, err := ask(ctx, p.db, func() (struct{}, error) { return struct{}{}, call() })
	return err
}

// ask is call for a function with a result.
func ask[T any](ctx context.Context, db *DB, call func() (T, error)) (T, error) {
	var none, result T
	if !db.calls.enter() {
		return none, fault.ErrClosed
	}
	defer db.calls.leave()
	err := db.health.write(func() (err error) {
		if err = ctx.Err(); err == nil {
			result, err = call()
		}
		return describe(db.health.dir, err)
	})
	if err != nil {
		return none, err // an abandoned call may still set result
	}
	return result, nil
}

// poll waits for a state that Pebble has no call to wait for.
func poll(ctx context.Context, reached func() (bool, error)) error {
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		if done, err := reached(); done || err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
