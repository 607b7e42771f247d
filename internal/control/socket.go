package control

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/disk"
)

const (
	socketName = "weir.sock"
	// maxSocketPath fits a socket address on every system: Darwin has 104 bytes
	// and Linux 108, the closing zero included.
	maxSocketPath = 103
)

// canHaveSocket is false on a simulated disk, which no other process can reach.
func canHaveSocket(dir string) bool { return disk.At(dir) == vfs.Default }

// listen binds where nobody else can look, and moves the socket into place only
// once it is owner-only. The caller holds the store's lock, so whatever has
// either name is left from a crash.
func listen(dir string) (net.Listener, error) {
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
	return withShortPath(dir, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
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
