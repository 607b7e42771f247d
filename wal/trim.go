package wal

import (
	"errors"
	"fmt"
	"io/fs"
)

// Trim removes the segments whose entries all have an index of at most through,
// except the one being written. A crash midway leaves a suffix of the log.
// It touches no file if there is nothing to remove, and never holds up Append.
func (l *Log) Trim(through uint64) error {
	l.trimMu.Lock()
	defer l.trimMu.Unlock()
	for {
		l.mu.Lock()
		segments, err := l.segments, l.refusal()
		l.mu.Unlock()
		if err != nil || len(segments) < 2 || segments[1]-1 > through {
			return err
		}
		if err := l.dir.files.Remove(l.dir.segmentPath(segments[0])); err != nil {
			return fmt.Errorf("wal: trim %s: %w", l.dir.path, err)
		}
		// Unsynced removals may land in any order, and so leave a gap.
		if err := l.dir.sync(); err != nil {
			return l.fail(err)
		}
		l.mu.Lock()
		l.segments = l.segments[1:]
		l.mu.Unlock()
	}
}

// Remove removes the segments of the log in dir, which must not be open, and
// leaves the directory. A crash midway leaves a suffix of the log. A directory
// that does not exist is not an error.
func Remove(dir string) error {
	if err := directoryAt(dir).removeSegments(); err != nil {
		return fmt.Errorf("wal: remove %s: %w", dir, err)
	}
	return nil
}

func (d directory) removeSegments() error {
	segments, err := d.list()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// A process that died may have left a removal unsynced.
	if err := d.sync(); err != nil {
		return err
	}
	for _, first := range segments {
		if err := d.files.Remove(d.segmentPath(first)); err != nil {
			return err
		}
		if err := d.sync(); err != nil {
			return err
		}
	}
	return nil
}
