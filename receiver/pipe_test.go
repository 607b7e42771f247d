//go:build unix

package receiver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/weir/weir/receiver"
)

func TestNamedPipeHasNoCursor(t *testing.T) {
	store, path := open(t), filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	for range 2 {
		s := receiver.Start(t.Context(), store, stream, receiver.Options{}, receiver.File(path, receiver.FileOptions{}))
		must(t, os.WriteFile(path, []byte("a\nb"), 0o600))
		must(t, s.Wait())
	}
	wantStored(t, store, "a", "b", "a", "b")
}

func TestDescriptorHasNoCursor(t *testing.T) {
	store := open(t)
	for _, text := range []string{"first\n", "other\n"} {
		f, err := os.Open(newFile(t, text))
		must(t, err)
		must(t, ingest(t, store, fmt.Sprint("/dev/fd/", f.Fd())))
		must(t, f.Close())
	}
	wantStored(t, store, "first", "other")
}
