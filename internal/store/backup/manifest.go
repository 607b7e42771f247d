// Package backup keeps a copy of a store in a directory of files that never
// change, and makes a new store from such a copy. A manifest lists the files, and
// replacing it is what moves a backup from one moment to the next.
//
// The bytes are specified in docs/internals/stored-formats.md.
package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/datadir"
)

// A manifest has no Tables until the first backup has finished.
type manifest struct {
	// Version is the store's.
	Version format.Version `json:"version"`
	Epoch   string         `json:"epoch"`
	Applied uint64         `json:"applied"`
	Time    int64          `json:"time_ms"`
	// Provisional, unless 0, is the first log index that a read-only store had only
	// in memory. Its blocks from there on have packs of their own, which the next
	// backup replaces.
	Provisional uint64 `json:"provisional,omitempty"`
	// Files counts the names that are used up.
	Files  uint64 `json:"files"`
	Tables file   `json:"tables,omitzero"`
	Packs  []file `json:"packs,omitempty"`
}

// A file holds rows. Those of a pack are blocks, in order, up to the log index Last.
type file struct {
	Number uint64 `json:"number"`
	Rows   int64  `json:"rows"`
	Bytes  int64  `json:"bytes"`
	CRC    uint32 `json:"crc"`
	Last   uint64 `json:"last,omitempty"`
}

func (f file) name() string { return fmt.Sprintf("%010d.rows", f.Number) }

var fileName = regexp.MustCompile(`^\d{10,}\.rows$`)

func (m manifest) finished() bool { return m.Tables != file{} }

// settled returns the last log index that the store's files had.
func (m manifest) settled() uint64 {
	if m.Provisional > 0 {
		return m.Provisional - 1
	}
	return m.Applied
}

func (m manifest) all() []file {
	if !m.finished() {
		return nil
	}
	return append(m.Packs[:len(m.Packs):len(m.Packs)], m.Tables)
}

// A Summary describes a backup.
type Summary struct {
	// Time is the store's when the backup began.
	Time int64
	// Blocks and Bytes are what it holds.
	Blocks, Bytes int64
	// The rest is what this call has changed.
	CopiedBlocks, CopiedBytes, FreedBlocks int64
}

func (m manifest) summary() Summary {
	s := Summary{Time: m.Time, Bytes: m.Tables.Bytes}
	for _, pack := range m.Packs {
		s.Blocks, s.Bytes = s.Blocks+pack.Rows, s.Bytes+pack.Bytes
	}
	return s
}

// A directory holds a backup. Its path is absolute and has no links.
type directory struct {
	files vfs.FS
	path  string
}

func directoryAt(path string) (d directory, err error) {
	if path == "" {
		return d, fault.New(fault.ErrInvalid, "the name of a directory is missing")
	}
	files := disk.At(path)
	if files != vfs.Default {
		return directory{files, path}, nil
	}
	path, err = filepath.Abs(path)
	return directory{files, withoutLinks(path)}, err
}

// withoutLinks resolves as much of path as exists.
func withoutLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(withoutLinks(parent), filepath.Base(path))
	}
	return path
}

func (d directory) join(name string) string { return d.files.PathJoin(d.path, name) }

func (d directory) damaged(name, reason string) error {
	return fault.New(fault.ErrCorrupt, "%s is damaged: %s; use another backup, and make the next one in a new directory", d.join(name), reason)
}

func (d directory) readManifest() (m manifest, found bool, err error) {
	data, err := disk.ReadFile(d.files, d.join(datadir.BackupFile))
	if errors.Is(err, fs.ErrNotExist) {
		return m, false, nil
	} else if err != nil {
		return m, false, err
	}
	switch err = disk.DecodeChecked(data, &m); {
	case m.Version > format.Latest:
		err = m.Version.Check(d.join(datadir.BackupFile) + ": backup")
	case err != nil:
		err = d.damaged(datadir.BackupFile, err.Error())
	}
	return m, true, err
}

func (d directory) writeManifest(m manifest) error {
	m.Version = m.Version.OrReleased()
	return disk.WriteChecked(d.files, d.join(datadir.BackupFile), m)
}

// checkSizes notices a file that is gone or cut short, without reading any.
func (d directory) checkSizes(m manifest) error {
	for _, f := range m.all() {
		info, err := d.files.Stat(d.join(f.name()))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return d.damaged(f.name(), "it is missing")
		case err != nil:
			return err
		case info.Size() != f.Bytes:
			return d.damaged(f.name(), fmt.Sprintf("it has %d bytes instead of %d", info.Size(), f.Bytes))
		}
	}
	return nil
}

// sweep removes the files that m, the directory's manifest, does not list.
func (d directory) sweep(m manifest) error {
	// Or a power cut could bring back a manifest that lists them.
	if err := disk.SyncDir(d.files, d.path); err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, f := range m.all() {
		listed[f.name()] = true
	}
	names, err := d.files.List(d.path)
	for _, name := range names {
		if fileName.MatchString(name) && !listed[name] {
			err = errors.Join(err, d.files.Remove(d.join(name)))
		}
	}
	return err
}
