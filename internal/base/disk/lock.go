package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/base/fault"
)

// Windows' error codes, spelled out so that any system can test what follows from them.
const (
	windowsInvalidFunction  = syscall.Errno(1)
	windowsTooManyOpenFiles = syscall.Errno(4)
	windowsAccessDenied     = syscall.Errno(5)
	windowsWriteProtect     = syscall.Errno(19)
	windowsSharingViolation = syscall.Errno(32)
	windowsLockViolation    = syscall.Errno(33)
	windowsHandleDiskFull   = syscall.Errno(39)
	windowsNotSupported     = syscall.Errno(50)
	windowsInvalidParameter = syscall.Errno(87)
	windowsDiskFull         = syscall.Errno(112)
)

// ErrHeld matches the error of Lock or LockShared if another has the lock.
var ErrHeld = errors.New("the lock is held")

// ownLocks are those that this process has on real files. Closing any descriptor
// of such a file may release its lock, so none is opened a second time.
var (
	ownLocksMu sync.Mutex
	ownLocks   []*ownLock
)

type ownLock struct {
	file    fs.FileInfo
	release io.Closer
	shared  bool
	users   int
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

// Lock creates the file at path, and locks it against all others.
func Lock(files vfs.FS, path string) (io.Closer, error) {
	take := func(lockFile func(string) (io.Closer, error)) (io.Closer, error) {
		lock, err := lockFile(path)
		if err != nil {
			return nil, lockError(runtime.GOOS, path, err)
		}
		return lock, nil
	}
	if vfs.Root(files) != vfs.Default {
		return take(files.Lock)
	}
	return takeOrJoin(path, false, func() (io.Closer, error) { return take(lockFile) })
}

// LockShared locks the file at path against Lock, and writes nothing. Where there
// is no such file, or the file system has no locks, no one can hold it either.
func LockShared(files vfs.FS, path string) (io.Closer, error) {
	if _, err := os.Stat(path); vfs.Root(files) != vfs.Default || errors.Is(err, fs.ErrNotExist) {
		return io.NopCloser(nil), nil
	}
	return takeOrJoin(path, true, func() (io.Closer, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, lockError(runtime.GOOS, path, err)
		}
		if err := lockForReading(file); err != nil && isHeld(runtime.GOOS, err) {
			return nil, errors.Join(ErrHeld, file.Close())
		}
		return file, nil
	})
}

// takeOrJoin calls take only if this process has no lock on the file, by any of its names.
func takeOrJoin(path string, shared bool, take func() (io.Closer, error)) (io.Closer, error) {
	ownLocksMu.Lock()
	defer ownLocksMu.Unlock()
	file, _ := os.Stat(path) // take creates the file, or meets the same error
	for _, lock := range ownLocks {
		if !os.SameFile(file, lock.file) {
			continue
		}
		if !shared || !lock.shared {
			return nil, ErrHeld
		}
		return lock.join(), nil
	}
	release, err := take()
	if err != nil {
		return nil, err
	}
	file, _ = os.Stat(path) // nil is the same as no file
	lock := &ownLock{file: file, release: release, shared: shared}
	ownLocks = append(ownLocks, lock)
	return lock.join(), nil
}

func (l *ownLock) join() io.Closer {
	l.users++
	return closerFunc(sync.OnceValue(l.leave))
}

func (l *ownLock) leave() error {
	ownLocksMu.Lock()
	defer ownLocksMu.Unlock()
	l.users--
	if l.users > 0 {
		return nil
	}
	ownLocks = slices.DeleteFunc(ownLocks, func(other *ownLock) bool { return other == l })
	return l.release.Close()
}

// lockError drops the cause of a held lock, which may look like a denied permission.
func lockError(goos, path string, err error) error {
	if isHeld(goos, err) {
		return ErrHeld
	}
	if _, named := errors.AsType[*fs.PathError](err); named {
		return err
	}
	return &fs.PathError{Op: "lock", Path: path, Err: err}
}

// isHeld tells a lock that another has from one that cannot be taken at all.
// Unix opens the file and then locks it; on Windows, opening it is the lock.
func isHeld(goos string, err error) bool {
	_, fromOpen := errors.AsType[*fs.PathError](err)
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case !fromSystem: // Pebble keeps track of the locks of this process
		return !fromOpen
	case goos == "windows":
		return errno == windowsSharingViolation || errno == windowsLockViolation || errno == syscall.EAGAIN
	default:
		return !fromOpen && (errno == syscall.EAGAIN || errno == syscall.EACCES)
	}
}

// IsReadOnly reports whether err says that this process may not change a file.
func IsReadOnly(err error) bool { return isReadOnly(runtime.GOOS, err) }

func isReadOnly(goos string, err error) bool {
	return fault.IsAny(err, fs.ErrPermission, syscall.EROFS) ||
		goos == "windows" && fault.IsAny(err, windowsAccessDenied, windowsWriteProtect)
}

// CheckWritable returns an error that IsReadOnly if the system says, without a
// write, that one of the paths cannot be changed.
func CheckWritable(files vfs.FS, paths ...string) error {
	if vfs.Root(files) != vfs.Default {
		return nil
	}
	for _, path := range paths {
		if err := mayWrite(path); IsReadOnly(err) {
			return &fs.PathError{Op: "write", Path: path, Err: err}
		}
	}
	return nil
}
