package control

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/base/disk"
)

const (
	socketName = "weir.sock"
	// maxSocketPath fits a socket address on every system: Darwin has 104 bytes
	// and Linux 108, the closing zero included.
	maxSocketPath = 103
)

// canHaveSocket is false on a simulated disk, which no other process can reach.
func canHaveSocket(dir string) bool { return disk.At(dir) == vfs.Default }

// HasSocket reports whether the holder of the open store in dir lets other processes use it.
func HasSocket(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, socketName))
	return err == nil
}

// listen makes the socket of the store in dir. The caller holds the store's
// lock, so whatever has the socket's name is left from a crash.
func listen(dir string) (net.Listener, error) {
	if needsPointer(runtime.GOOS, dir) {
		return listenElsewhere(dir)
	}
	return listenInPlace(dir)
}

// needsPointer reports whether the socket has to lie outside dir. On Windows,
// most users may not make the symbolic link that would shorten its path.
func needsPointer(goos, dir string) bool {
	return goos == "windows" && len(filepath.Join(dir, socketName+disk.TempSuffix, socketName)) > maxSocketPath
}

// listenElsewhere puts the socket in the user's temporary directory, and its path
// in a plain file that has the socket's name.
func listenElsewhere(dir string) (net.Listener, error) {
	temp, err := os.MkdirTemp("", "weir")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(temp, socketName)
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(temp))
	}
	listener = temporaryListener{listener, temp}
	if err := writePointer(dir, path); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

type temporaryListener struct {
	net.Listener
	dir string
}

func (l temporaryListener) Close() error { return errors.Join(l.Listener.Close(), os.RemoveAll(l.dir)) }

func writePointer(dir, path string) error {
	name := filepath.Join(dir, socketName)
	if err := os.RemoveAll(name + disk.TempSuffix); err != nil {
		return err
	}
	return disk.WriteFile(vfs.Default, name, []byte(path))
}

// readPointer returns the path that listenElsewhere has left in dir, if any.
func readPointer(dir string) (path string, found bool) {
	name := filepath.Join(dir, socketName)
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	text, err := os.ReadFile(name)
	return string(text), err == nil && filepath.Base(string(text)) == socketName
}

// listenInPlace binds where nobody else can look, and moves the socket into place
// only once it is owner-only.
func listenInPlace(dir string) (net.Listener, error) {
	private := filepath.Join(dir, socketName+disk.TempSuffix)
	if err := os.RemoveAll(private); err != nil {
		return nil, err
	}
	if err := os.Mkdir(private, 0o700); err != nil {
		return nil, err
	}
	defer os.RemoveAll(private)
	listener, err := withShortPath(private, func(path string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	bound := filepath.Join(private, socketName)
	if err = os.Chmod(bound, 0o600); err == nil {
		err = os.Rename(bound, filepath.Join(dir, socketName))
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func dial(ctx context.Context, dir string) (net.Conn, error) {
	dialPath := func(path string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", path) }
	if path, found := readPointer(dir); found {
		return dialPath(path)
	}
	return withShortPath(dir, dialPath)
}

// withShortPath lends use a name for the socket in dir that fits a socket
// address, if need be through a temporary symbolic link.
func withShortPath[T any](dir string, use func(path string) (T, error)) (none T, err error) {
	if path := filepath.Join(dir, socketName); len(path) <= maxSocketPath {
		return use(path)
	}
	root := os.TempDir()
	if len(filepath.Join(root, "weir4294967295", "d", socketName)) > maxSocketPath {
		root = "/tmp"
	}
	temp, err := os.MkdirTemp(root, "weir")
	if err == nil {
		defer os.RemoveAll(temp)
		err = os.Symlink(dir, filepath.Join(temp, "d"))
	}
	if err != nil {
		return none, fmt.Errorf("the path is too long for a socket, and a link to shorten it failed: %w", err)
	}
	return use(filepath.Join(temp, "d", socketName))
}
