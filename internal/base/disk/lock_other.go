//go:build !linux

package disk

import (
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func lockFile(path string) (io.Closer, error) { return vfs.Default.Lock(path) }
