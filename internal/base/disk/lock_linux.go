package disk

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// lockFile locks the open file and not, as Pebble does, the process, which would lose the
// lock by merely reading it, as in a copy of the directory. The two kinds exclude each other.
func lockFile(path string) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	set := func(kind int16) error { return unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind}) }
	if err := set(unix.F_WRLCK); err != nil {
		_ = file.Close() // nothing was written
		return nil, err
	}
	// A child that is being started shares the file for a moment, so closing is not enough.
	return closerFunc(func() error { return errors.Join(set(unix.F_UNLCK), file.Close()) }), nil
}
