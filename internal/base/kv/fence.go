package kv

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
)

// An access is a kind of file operation, by how it meets a failure.
type access int

const (
	reading  access = iota // goes on after a failure; Pebble copes with its errors
	tidying                // fenced off by a failure; Pebble copes with its errors
	changing               // fenced off by a failure; its error is one
)

// fencedFS is the file system that Pebble gets. It never returns from a change
// that fails, nor from one that is tried after the DB has failed.
type fencedFS struct {
	vfs.FS
	health *health
	noSync bool
	cached int  // how many files Pebble may keep open between reads
	gate   gate // shut by release

	rewrites sync.Map // of the input's path to *rewrite

	noReuse   atomic.Int32 // counts the calls of Purge that need each new log to be a new file
	unremoved sync.Map     // has the paths that Remove failed on, which Pebble does not try again

	mu         sync.Mutex
	open       map[*fencedFile]struct{}
	lastOpened string // for Pebble's errors that name no file
	faulted    bool   // whether Pebble has been given an I/O error
}

func newFencedFS(files vfs.FS, h *health, noSync bool) *fencedFS {
	return &fencedFS{
		FS: files, health: h, noSync: noSync, cached: cachedFiles(disk.OpenFileLimit(), noSync),
		open: map[*fencedFile]struct{}{},
	}
}

// release waits for the operations in progress, parks all later ones, and
// closes the files that Pebble has left open.
func (f *fencedFS) release() {
	f.gate.shut()
	f.mu.Lock()
	defer f.mu.Unlock()
	for file := range f.open {
		_ = file.File.Close() // nothing unsynced in it was promised to anyone
	}
	clear(f.open)
}

func fenced[T any](f *fencedFS, kind access, verb, path string, op func() (T, error)) (T, error) {
	if kind != reading && f.health.err() != nil || !f.gate.enter() {
		park()
	}
	result, err := func() (T, error) {
		defer f.gate.leave()
		return op()
	}()
	switch {
	case err == nil:
	case kind == changing:
		if _, named := errors.AsType[*fs.PathError](err); !named && !errors.Is(err, fault.ErrCorrupt) {
			err = &fs.PathError{Op: verb, Path: path, Err: err}
		}
		f.health.failAndPark(err)
	case (kind == reading || verb == "remove") && !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist):
		f.mu.Lock()
		f.faulted = true
		f.mu.Unlock()
	}
	return result, err
}

func (f *fencedFS) do(kind access, verb, path string, op func() error) error {
	_, err := fenced(f, kind, verb, path, func() (struct{}, error) { return struct{}{}, op() })
	return err
}

func (f *fencedFS) openFile(kind access, path string, open func() (vfs.File, error)) (vfs.File, error) {
	return fenced(f, kind, "open", path, func() (vfs.File, error) {
		inner, err := open()
		if err != nil {
			return nil, err
		}
		file := &fencedFile{File: inner, files: f, path: path, kind: kind}
		if kind == changing && strings.HasSuffix(path, logSuffix) {
			info, err := inner.Stat() // a recycled one is long already
			if err != nil {
				return nil, errors.Join(err, inner.Close())
			}
			file.padding = &disk.Padding{End: info.Size()}
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.open[file] = struct{}{}
		f.lastOpened = path
		return file, nil
	})
}

func (f *fencedFS) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	f.letEvictionsCatchUp()
	return f.openFile(reading, name, func() (vfs.File, error) {
		if strings.HasSuffix(name, blobSuffix) {
			return openBlob(f.FS, name, opts...)
		}
		return f.FS.Open(name, opts...)
	})
}

func (f *fencedFS) OpenDir(name string) (vfs.File, error) {
	return f.openFile(reading, name, func() (vfs.File, error) { return disk.OpenDir(f.FS, name) })
}

func (f *fencedFS) Create(name string, c vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := f.openFile(changing, name, func() (vfs.File, error) {
		// Pebble syncs the directory only after it has made both a MANIFEST and the
		// marker that names it, so a power cut could keep just the marker.
		if strings.HasPrefix(f.PathBase(name), "marker.manifest.") && !f.noSync {
			if err := disk.SyncDir(f.FS, f.PathDir(name)); err != nil {
				return nil, err
			}
		}
		if strings.HasSuffix(name, blobSuffix) {
			if err := f.loadRewrites(); err != nil {
				return nil, err
			}
		}
		return f.FS.Create(name, c)
	})
	if err == nil && strings.HasSuffix(name, tableSuffix) {
		file = newBufferedFile(file)
	}
	return file, err
}

func (f *fencedFS) OpenReadWrite(name string, c vfs.DiskWriteCategory, opts ...vfs.OpenOption) (vfs.File, error) {
	return f.openFile(changing, name, func() (vfs.File, error) { return f.FS.OpenReadWrite(name, c, opts...) })
}

// ReuseForWrite recycles a log, unless Purge forbids that or has removed the log.
func (f *fencedFS) ReuseForWrite(from, to string, c vfs.DiskWriteCategory) (vfs.File, error) {
	return f.openFile(changing, to, func() (vfs.File, error) {
		if f.noReuse.Load() == 0 {
			if file, err := f.FS.ReuseForWrite(from, to, c); !errors.Is(err, fs.ErrNotExist) {
				return file, err
			}
		} else if err := f.FS.Remove(from); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		return f.FS.Create(to, c)
	})
}

func (f *fencedFS) Link(from, to string) error {
	return f.do(changing, "link", to, func() error { return f.FS.Link(from, to) })
}

func (f *fencedFS) Rename(from, to string) error {
	return f.do(changing, "rename", from, func() error { return f.FS.Rename(from, to) })
}

func (f *fencedFS) MkdirAll(dir string, _ os.FileMode) error {
	return f.do(changing, "mkdir", dir, func() error { return f.FS.MkdirAll(dir, 0o700) })
}

func (f *fencedFS) Remove(name string) error {
	// Pebble moves a marker by making a new file and removing the old one, with no
	// sync between, so a power cut could keep just the removal.
	if strings.HasPrefix(f.PathBase(name), "marker.") && !f.noSync {
		dir := f.PathDir(name)
		if err := f.do(changing, "sync", dir, func() error { return disk.SyncDir(f.FS, dir) }); err != nil {
			return err
		}
	}
	err := f.do(tidying, "remove", name, func() error { return f.FS.Remove(name) })
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		f.unremoved.Delete(name)
	} else {
		f.unremoved.Store(name, true)
	}
	return err
}

func (f *fencedFS) RemoveAll(name string) error {
	return f.do(tidying, "remove", name, func() error { return f.FS.RemoveAll(name) })
}

func (f *fencedFS) List(dir string) ([]string, error) {
	return fenced(f, reading, "list", dir, func() ([]string, error) { return f.FS.List(dir) })
}

func (f *fencedFS) Stat(name string) (vfs.FileInfo, error) {
	return fenced(f, reading, "stat", name, func() (vfs.FileInfo, error) { return f.FS.Stat(name) })
}

// Lock takes none, or an abandoned Pebble would hold it for ever.
func (f *fencedFS) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (f *fencedFS) Unwrap() vfs.FS { return f.FS }

type fencedFile struct {
	vfs.File
	files *fencedFS
	path  string
	// kind is that of Stat and Close: Pebble panics if they fail on its WAL.
	kind access
	// padding is set for a WAL, where Pebble takes zeros for the end, as in a recycled one.
	padding *disk.Padding
	written int64
}

func (f *fencedFile) Read(p []byte) (int, error) {
	return fenced(f.files, reading, "read", f.path, func() (int, error) { return f.File.Read(p) })
}

func (f *fencedFile) ReadAt(p []byte, offset int64) (int, error) {
	source := f.source()
	return fenced(f.files, reading, "read", f.path, func() (int, error) { return source.ReadAt(p, offset) })
}

func (f *fencedFile) Write(p []byte) (int, error) {
	return fenced(f.files, changing, "write", f.path, func() (int, error) {
		if f.padding != nil {
			f.padding.Before(f.File, f.written, len(p), math.MaxInt64)
		}
		f.written += int64(len(p))
		return f.File.Write(p)
	})
}

func (f *fencedFile) WriteAt(p []byte, offset int64) (int, error) {
	return fenced(f.files, changing, "write", f.path, func() (int, error) { return f.File.WriteAt(p, offset) })
}

func (f *fencedFile) Preallocate(offset, length int64) error {
	return f.files.do(tidying, "preallocate", f.path, func() error { return f.File.Preallocate(offset, length) })
}

func (f *fencedFile) Stat() (vfs.FileInfo, error) {
	return fenced(f.files, f.kind, "stat", f.path, f.File.Stat)
}

func (f *fencedFile) Sync() error     { return f.sync(f.File.Sync) }
func (f *fencedFile) SyncData() error { return f.sync(f.File.SyncData) }

func (f *fencedFile) SyncTo(length int64) (fullSync bool, err error) {
	err = f.sync(func() (err error) {
		fullSync, err = f.File.SyncTo(length)
		return err
	})
	return fullSync, err
}

func (f *fencedFile) sync(op func() error) error {
	if f.files.noSync {
		return nil
	}
	return f.files.do(changing, "sync", f.path, op)
}

func (f *fencedFile) Close() error {
	return f.files.do(f.kind, "close", f.path, func() error {
		f.files.mu.Lock()
		delete(f.files.open, f)
		f.files.mu.Unlock()
		return f.File.Close()
	})
}
