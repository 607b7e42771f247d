package kv

import (
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/fault"
)

// describe makes Pebble's reports of damage match fault.ErrCorrupt.
func describe(err error) error {
	if err == nil {
		return nil
	}
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return damaged(info.Path, info.Details)
	}
	if pebble.IsCorruptionError(err) {
		return damaged("the store", err)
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
	case strings.Contains(err.Error(), "unknown format major version"): // it has no sentinel
		return fault.New(fault.ErrNewerFormat, "%s was written by a newer weir: %w; upgrade weir", dir, err)
	case files.faulted:
		return fmt.Errorf("open %s: %w", dir, err)
	case files.lastOpened != dir:
		return damaged(fmt.Sprintf("%s (last read: %s)", dir, files.PathBase(files.lastOpened)), err)
	default:
		return damaged(dir, err)
	}
}
