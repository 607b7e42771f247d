package datadir

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/fsm"
)

const (
	// BackupFile makes a directory a backup.
	BackupFile = "WEIR-BACKUP"
	// restoringFile becomes the marker once the database beside it is whole.
	restoringFile = "RESTORING"
)

// EnclosingStore returns the store that is or holds path, which is absolute, or "".
func EnclosingStore(path string) string {
	for d := (Dir{Path: path, Files: disk.At(path)}); ; d.Path = filepath.Dir(d.Path) {
		// Some file systems would also find a program named weir.
		if info, err := d.Files.Stat(d.Join(MarkerFile)); err == nil && info.Size() < 4<<10 && d.ReadMarker() == nil {
			return d.Path
		}
		if d.Path == filepath.Dir(d.Path) {
			return ""
		}
	}
}

// Contents lists a directory, less what an empty one may hold. A missing one is empty.
func Contents(path string) ([]string, error) {
	files := disk.At(path)
	if info, err := files.Stat(path); err == nil && !info.IsDir() {
		return nil, fault.New(fault.ErrInvalid, "%s is a file; name a directory", path)
	}
	names, err := files.List(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.Contains([]string{lockFile, "lost+found", ".DS_Store", ".gitkeep"}, name)
	}), err
}

// refuseLookalike explains a directory without a marker that weir itself has filled.
func (d *Dir) refuseLookalike(names []string) error {
	if slices.Contains(names, BackupFile) {
		return fault.New(fault.ErrNotStore, "%s is a backup, not a store; make a store of it with %v", d.Path, fault.Restore.With(d.Path))
	}
	if slices.Contains(names, restoringFile) {
		return fault.New(fault.ErrNotStore, "a restore into %s has not finished; wait for it, or run it again", d.Path)
	}
	return nil
}

// Restore makes a new store in the empty directory at path from the pieces of
// an Export. Until it is whole and durable, the directory has no marker.
func Restore(path string, receive func() (backend.Piece, error)) (err error) {
	d := &Dir{Path: path, Files: disk.At(path)}
	if err := d.admitRestore(); err != nil {
		return err
	}
	if err := disk.MkdirAll(d.Files, path, 0o700); err != nil {
		return err
	}
	d.Lock, err = disk.Lock(d.Files, d.Join(lockFile))
	if errors.Is(err, disk.ErrHeld) {
		return fault.New(fault.ErrLocked, "%s is in use; name another directory", path)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Lock.Close()) }()
	if err := d.admitRestore(); err != nil { // someone may have come first
		return err
	}
	if err := d.restoreDatabase(receive); err != nil {
		d.undoRestore()
		return err
	}
	if err := d.Files.Rename(d.Join(restoringFile), d.Join(MarkerFile)); err != nil {
		return err
	}
	if err := disk.SyncParent(d.Files, path); err != nil {
		return err
	}
	return disk.SyncDir(d.Files, path)
}

// admitRestore takes what an unfinished restore has left for empty.
func (d *Dir) admitRestore() error {
	names, err := Contents(d.Path)
	unfinished := slices.Contains(names, restoringFile)
	names = slices.DeleteFunc(names, func(name string) bool {
		return name == restoringFile+disk.TempSuffix || unfinished && (name == restoringFile || name == DB)
	})
	if len(names) > 0 {
		return fault.New(fault.ErrInvalid, "%s is not empty: it holds %q; restore into an empty or new directory", d.Path, slices.Min(names))
	}
	return err
}

func (d *Dir) restoreDatabase(receive func() (backend.Piece, error)) error {
	if err := disk.WriteFile(d.Files, d.Join(restoringFile), nil); err != nil {
		return err
	}
	if err := d.removeDatabase(); err != nil {
		return err
	}
	db, err := kv.Open(d.Join(DB), kv.Options{})
	if err != nil {
		return err
	}
	machine, err := fsm.Open(db)
	if err == nil {
		err = machine.Import(receive)
	}
	if err = cmp.Or(err, db.Close()); err != nil {
		return err
	}
	header := machine.Header() // a backup holds no block that was dropped
	return disk.WriteChecked(d.Files, d.Join(restoringFile), Marker{Version: StoreVersion, Node: rand.Text(), Applied: header.Applied, Purged: header.Purge})
}

func (d *Dir) removeDatabase() error {
	if err := d.Files.RemoveAll(d.Join(DB)); err != nil {
		return err
	}
	return disk.SyncDir(d.Files, d.Path)
}

// undoRestore does what it can: the next restore removes the rest.
func (d *Dir) undoRestore() {
	if d.removeDatabase() == nil {
		_ = d.Files.Remove(d.Join(restoringFile + disk.TempSuffix))
		_ = d.Files.Remove(d.Join(restoringFile))
	}
}
