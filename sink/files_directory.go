package sink

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
)

// A directory holds the result files of one output. File number n is committed
// in three steps, each durable before the next begins:
//
//  1. its rows are written to .pending-(n mod 2);
//  2. the ledger is replaced by one that counts n files and names the last;
//  3. the pending file is renamed to that name.
//
// So with n files in the ledger, .pending-(n mod 2) exists only if step 3 is
// still to do, and the other pending file was never committed. Recovery thus
// needs no listing, and does not mind what has become of the result files.
type directory struct {
	files vfs.FS
	path  string
}

func openDirectory(path string) (directory, error) {
	d := directory{disk.At(path), path}
	if path == "" {
		return d, permanent("it needs a name")
	}
	if d.files == vfs.Default { // within a process, locks are told apart by their paths
		absolute, err := filepath.Abs(path)
		if err != nil {
			return d, err
		}
		d.path = absolute
	}
	if err := disk.MkdirAll(d.files, d.path, 0o777); err != nil {
		return d, err
	}
	info, err := d.files.Stat(d.path)
	if err == nil && !info.IsDir() {
		err = permanent("it is a file; name a directory")
	}
	return d, err
}

func (d directory) join(name string) string { return d.files.PathJoin(d.path, name) }

func (d directory) pendingPath(file uint64) string { return d.join(fmt.Sprint(".pending-", file%2)) }

func (d directory) sync() error { return disk.SyncDir(d.files, d.path) }

func (d directory) exists(path string) (bool, error) {
	_, err := d.files.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// explain names the directory, and marks the errors that waiting will not cure.
func (d directory) explain(err error) error {
	if err == nil {
		return nil
	}
	if fault.IsAny(err, fs.ErrPermission, syscall.EROFS, syscall.ENOTDIR) {
		err = permanent("%w; name a directory that can be written", err)
	}
	return fmt.Errorf("output directory %q: %w", d.path, err)
}

func (d directory) lock(out dstream.Output) (io.Closer, error) {
	lock, err := disk.Lock(d.files, d.join(".lock"))
	if !errors.Is(err, disk.ErrHeld) {
		return lock, err
	}
	// Waiting is of no use if the holder is another output.
	if _, err := d.readLedger(out); errors.Is(err, dstream.ErrPermanent) {
		return nil, err
	}
	return nil, errors.New("another writer has it locked; if that one is stuck, end the process that has .lock open")
}

// recover claims the directory for out, or finishes its last commit.
func (d directory) recover(out dstream.Output) (ledger, error) {
	l, err := d.readLedger(out)
	if err != nil {
		return l, err
	}
	if l.Version == 0 {
		l = ledger{Version: plainVersion, Job: out.Job, Output: out.Name}
		if err := disk.SyncParent(d.files, d.path); err != nil {
			return l, err
		}
		return l, d.writeLedger(l)
	}
	if err := d.sync(); err != nil { // step 2 or 3 may have been cut short of it
		return l, err
	}
	if unfinished, err := d.exists(d.pendingPath(l.Files)); err != nil || !unfinished || l.Files == 0 {
		return l, err
	}
	return l, d.renamePending(l)
}

// publish commits the pending file, whose contents are synced.
func (d directory) publish(next ledger) error {
	if taken, err := d.exists(d.join(next.LastFile)); err != nil {
		return err
	} else if taken {
		return nameTaken(next.LastFile)
	}
	if err := d.sync(); err != nil {
		return err
	}
	if err := d.writeLedger(next); err != nil {
		return err
	}
	return d.renamePending(next)
}

// renamePending gives the ledger's last file its name.
func (d directory) renamePending(l ledger) error {
	if err := d.rename(d.pendingPath(l.Files), l.LastFile); err != nil {
		return err
	}
	return d.sync()
}

// rename makes a result of a file, and never replaces another.
func (d directory) rename(pending, name string) error {
	result := d.join(name)
	taken, err := d.exists(result)
	if err != nil {
		return err
	}
	if taken { // a power cut in a rename may leave both names
		ours, errOurs := d.digest(pending)
		theirs, errTheirs := d.digest(result)
		if err := errors.Join(errOurs, errTheirs); err != nil {
			return err
		}
		if ours != theirs {
			return nameTaken(name)
		}
		return d.files.Remove(pending)
	}
	return d.files.Rename(pending, result)
}

func nameTaken(name string) error {
	return permanent("%s exists already and will not be overwritten; move it away", name)
}

func (d directory) digest(path string) (string, error) {
	f, err := d.files.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return string(hash.Sum(nil)), err
}
