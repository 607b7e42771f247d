package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"

	"github.com/weir/weir/internal/base/fault"
)

// Verify checks the MANIFEST and every block of every table and blob file, from
// the disk and not from the cache. It reports each damaged file once. Its own
// error is never one of damage.
func (db *DB) Verify(ctx context.Context, report func(damage error)) error {
	if !db.calls.enter() {
		return fault.ErrClosed
	}
	defer db.calls.leave()
	paths, err := db.liveFiles()
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err = db.verifyFile(path); err == nil {
			continue
		}
		// A compaction may have removed the file meanwhile.
		if live, failure := db.liveFiles(); failure != nil {
			return failure
		} else if !slices.Contains(live, path) {
			continue
		}
		if !errors.Is(err, fault.ErrCorrupt) {
			return err
		}
		report(err)
	}
	return nil
}

func (db *DB) liveFiles() ([]string, error) {
	var paths []string
	add := func(name string) { paths = append(paths, db.files.PathJoin(db.health.dir, name)) }
	err := db.health.locked(func() error {
		manifest, err := atomicfs.ReadMarker(db.files, db.health.dir, "manifest")
		if manifest != "" { // a listing can miss it while it is being replaced
			add(manifest)
		}
		live, failure := currentLiveSet(db.pebble)
		for name := range live.files {
			add(name)
		}
		return cmp.Or(err, failure)
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

const tableSuffix = ".sst"

func isDataFile(name string) bool {
	return strings.HasSuffix(name, blobSuffix) || strings.HasSuffix(name, tableSuffix)
}

func (db *DB) verifyFile(path string) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = damaged(path, fmt.Errorf("it cannot be decoded: %v", value))
		}
	}()
	if name := db.files.PathBase(path); !isDataFile(name) {
		return checkManifest(db.files.FS, db.health.dir, name)
	}
	file, err := db.files.FS.Open(path)
	if err != nil {
		return describeMissing(path, err)
	}
	if strings.HasSuffix(path, tableSuffix) {
		return db.verifyTable(path, file)
	}
	defer file.Close()
	return checkBlob(path, file)
}

// verifyTable closes the file.
func (db *DB) verifyTable(path string, file vfs.File) error {
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	o := pebbleOptions(db.files, db.health)
	o.EnsureDefaults()
	table, err := sstable.NewReader(context.Background(), readable, o.MakeReaderOptions())
	if err != nil {
		_ = readable.Close() // it was only read
	} else {
		defer table.Close()
		err = table.ValidateBlockChecksums()
	}
	if pebble.IsCorruptionError(err) {
		return damaged(path, err)
	}
	return err
}
