package kv

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/fault"
)

// describe makes Pebble's reports of damage match fault.ErrCorrupt.
func describe(dir string, err error) error {
	if err == nil {
		return nil
	}
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return damaged(info.Path, info.Details)
	}
	if pebble.IsCorruptionError(err) {
		return damaged(dir, err)
	}
	return err
}

func damaged(where string, cause error) error {
	return fmt.Errorf("%w in %s: %w; restore the store from a replica or backup", fault.ErrCorrupt, where, cause)
}

// describeOpen classifies an error that pebble.Open returned. Pebble marks only
// some damage as such, but if the disk gave no error, the content is at fault.
func describeOpen(dir string, files *fencedFS, err error) error {
	files.mu.Lock()
	defer files.mu.Unlock()
	switch {
	case files.faulted:
		return fmt.Errorf("open %s: %w", dir, err)
	case files.PathDir(files.lastOpened) == files.PathJoin(dir):
		return damaged(fmt.Sprintf("%s (last read: %s)", dir, files.PathBase(files.lastOpened)), err)
	default:
		return damaged(dir, err)
	}
}
