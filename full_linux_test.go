//go:build integration

package weir_test

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
)

func TestFullRealDisk(t *testing.T) {
	testFullDisk(t, func(t *testing.T) string {
		root := t.TempDir()
		err := syscall.Mount("tmpfs", root, "tmpfs", 0, fmt.Sprint("size=", smallDiskBytes))
		if errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EACCES) {
			t.Skip("this user cannot mount a file system")
		}
		check(t, err)
		t.Cleanup(func() { check(t, syscall.Unmount(root, syscall.MNT_DETACH)) })
		return root
	})
}
