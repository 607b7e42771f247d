// Package datadir is a store's directory: its lock and marker, its write-ahead logs
// and their entries, and the steps by which a repair or a restore replaces its files.
package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
)

// What a store's directory holds.
const (
	MarkerFile = "WEIR"
	lockFile   = "LOCK"
	DB         = "db"
	WAL        = "wal"
	// HistoryFile is package history's. The store is whole without it.
	HistoryFile = "HISTORY"
)

// StoreVersion is the format of the directory and its marker.
const StoreVersion = 1

// The Marker makes a directory a store. Its file is a line of JSON and a line
// with that line's CRC-32.
type Marker struct {
	Version int    `json:"version"`
	Node    string `json:"node"`
	// Applied is a log index that the database has reached, so that one that
	// has lost its end, or is gone, is not taken for a younger store.
	Applied uint64 `json:"applied"`
	// Generation is that of the latest write-ahead log.
	Generation uint64 `json:"generation"`
	// Logging means that this log may hold records that are not in blocks yet.
	Logging bool `json:"logging,omitempty"`
	// Purged is the header's Purge when this node's files were last rid of dropped blocks.
	Purged uint64 `json:"purged,omitempty"`
}

// A Dir is a store's directory, locked.
type Dir struct {
	Path   string
	Files  vfs.FS
	Lock   io.Closer
	Marker Marker
	// Unwritable says why nothing in it may be changed, if so. The lock is then shared.
	Unwritable error
}

// Open locks the store at path, and founds one there unless it must exist.
func Open(path string, mustExist bool) (_ *Dir, err error) {
	if path == "" {
		return nil, fault.New(fault.ErrInvalid, "a store needs the name of a directory")
	}
	d := &Dir{Path: path, Files: disk.At(path)}
	if err := d.admit(mustExist); err != nil {
		return nil, err
	}
	if err := d.lockOrShare(); err != nil {
		return nil, err
	}
	if _, err := d.FinishSwap(); err != nil {
		return nil, errors.Join(err, d.Lock.Close())
	}
	if err = d.ReadMarker(); errors.Is(err, fs.ErrNotExist) {
		err = d.found()
	}
	if err != nil {
		return nil, errors.Join(err, d.Lock.Close())
	}
	return d, nil
}

// found makes the directory a store. Whoever created it may not have synced its
// parent, and a power cut would then take the whole store.
func (d *Dir) found() error {
	if err := disk.SyncParent(d.Files, d.Path); err != nil {
		return err
	}
	d.Marker = Marker{Version: StoreVersion, Node: rand.Text()}
	return d.WriteMarker()
}

// admit checks, before anything is written, that the directory is a store or
// may become one, and creates it if it is missing.
func (d *Dir) admit(mustExist bool) error {
	if info, err := d.Files.Stat(d.Path); err == nil && !info.IsDir() {
		return fault.New(fault.ErrNotStore, "%s is a file; a store needs a directory", d.Path)
	}
	names, err := Contents(d.Path)
	if err != nil {
		return err
	}
	if slices.Contains(names, MarkerFile) {
		return d.ReadMarker()
	}
	if err := d.refuseLookalike(names); err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == MarkerFile+disk.TempSuffix })
	if len(names) > 0 {
		return fault.New(fault.ErrNotStore, "%s is not a weir store: it holds %q but no %s file; name a store, or an empty or new directory",
			d.Path, slices.Min(names), MarkerFile)
	}
	if mustExist {
		return fault.New(fault.ErrNotStore, "there is no weir store in %s; check the path, or create one by storing records there", d.Path)
	}
	return disk.MkdirAll(d.Files, d.Path, 0o700)
}

// Join returns a path within the directory.
func (d *Dir) Join(names ...string) string {
	return d.Files.PathJoin(append([]string{d.Path}, names...)...)
}

// Lacks reports whether path is known not to exist.
func (d *Dir) Lacks(path string) bool {
	_, err := d.Files.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// ReadMarker loads d.Marker.
func (d *Dir) ReadMarker() error {
	path := d.Join(MarkerFile)
	data, err := disk.ReadFile(d.Files, path)
	if err != nil {
		return err
	}
	d.Marker = Marker{}
	if disk.DecodeChecked(data, &d.Marker) != nil {
		return fault.New(fault.ErrCorrupt, "%s is damaged; `streamctl verify` checks the rest of the store, and `streamctl repair` rebuilds this file", path)
	}
	if d.Marker.Version > StoreVersion {
		return fault.New(fault.ErrNewerFormat, "%s: store format version %d is newer than %d, the latest that this weir reads; upgrade weir",
			path, d.Marker.Version, StoreVersion)
	}
	return nil
}

// WriteMarker stores d.Marker durably.
func (d *Dir) WriteMarker() error {
	return disk.WriteChecked(d.Files, d.Join(MarkerFile), d.Marker)
}

// Size adds up the files under path. Those that vanish meanwhile count as 0.
func (d *Dir) Size(path string) (total int64) {
	info, err := d.Files.Stat(path)
	if err != nil {
		return 0
	}
	if !info.IsDir() {
		return info.Size()
	}
	names, _ := d.Files.List(path)
	for _, name := range names {
		total += d.Size(d.Files.PathJoin(path, name))
	}
	return total
}

// LogPath returns the folder of one write-ahead log.
func (d *Dir) LogPath(generation uint64) string {
	return d.Join(WAL, fmt.Sprintf("%010d", generation))
}

// ListLogs returns the generations that have a log, in order.
func (d *Dir) ListLogs() (generations []uint64, err error) {
	names, err := d.Files.List(d.Join(WAL))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range names {
		if generation, err := strconv.ParseUint(name, 10, 64); err == nil {
			generations = append(generations, generation)
		}
	}
	slices.Sort(generations)
	return generations, err
}

// LogsWrittenAt returns the time of the last write to any write-ahead log, or 0.
func (d *Dir) LogsWrittenAt() (latest int64, err error) {
	generations, err := d.ListLogs()
	if err != nil {
		return 0, err
	}
	for _, generation := range generations {
		names, err := d.Files.List(d.LogPath(generation))
		if err != nil {
			return 0, err
		}
		for _, name := range names {
			info, err := d.Files.Stat(d.Files.PathJoin(d.LogPath(generation), name))
			if err != nil {
				return 0, err
			}
			latest = max(latest, info.ModTime().UnixMilli())
		}
	}
	return latest, nil
}

// lockOrShare takes the lock or, if the store cannot be written, a share in it
// that keeps writers away.
func (d *Dir) lockOrShare() error {
	given := d.Path
	err := d.resolve()
	if err == nil {
		err = disk.CheckWritable(d.Files, d.Path, d.Join(DB), d.Join(WAL))
	}
	if err == nil {
		d.Lock, err = disk.Lock(d.Files, d.Join(lockFile))
	}
	if disk.IsReadOnly(err) && (!d.Lacks(d.Join(MarkerFile)) || !d.Lacks(d.Join(DB))) {
		d.Unwritable = fault.New(fault.ErrFailed, "the store in %s is read-only (%w); make it writable for this user, or use a copy of it", d.Path, err)
		d.Lock, err = disk.LockShared(d.Files, d.Join(lockFile))
	}
	if errors.Is(err, disk.ErrHeld) {
		return fault.New(fault.ErrLocked, "the store in %s is already open, in this process or another; close it there first", given)
	}
	return err
}

// resolve makes the path absolute and free of links.
func (d *Dir) resolve() (err error) {
	if d.Files != vfs.Default {
		return nil
	}
	if d.Path, err = filepath.Abs(d.Path); err == nil {
		d.Path, err = filepath.EvalSymlinks(d.Path)
	}
	return err
}

// LockAsItIs locks a store whatever its marker says.
func LockAsItIs(path string, toChange bool) (_ *Dir, err error) {
	d := &Dir{Path: path, Files: disk.At(path), Lock: io.NopCloser(nil)}
	lostMarker := !d.Lacks(d.Join(DB)) && d.Lacks(d.Join(restoringFile)) &&
		(!d.Lacks(d.Join(WAL)) || !d.Lacks(d.Join(DB, "CLOSED")))
	if err := d.admit(true); err != nil && !errors.Is(err, fault.ErrCorrupt) && (!errors.Is(err, fault.ErrNotStore) || !lostMarker) {
		return nil, err
	}
	if !toChange && d.Lacks(d.Join(lockFile)) {
		return d, d.resolve()
	}
	if err := d.lockOrShare(); errors.Is(err, fault.ErrLocked) {
		return nil, fault.New(fault.ErrLocked, "the store in %s is open; stop the process that holds it, and try again", path)
	} else if err != nil {
		return nil, err
	}
	if toChange && d.Unwritable != nil {
		return nil, errors.Join(d.Unwritable, d.Lock.Close())
	}
	return d, nil
}
