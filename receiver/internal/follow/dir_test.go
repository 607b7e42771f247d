package follow

import (
	"bytes"
	"compress/gzip"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// A memoryStore keeps cursors, and hands records to a function.
type memoryStore struct {
	cursors  map[string][]byte
	onRecord func(record []byte)
}

func (s memoryStore) Load(_ context.Context, name string) ([]byte, error) {
	return s.cursors[name], nil
}

func (s memoryStore) Append(_ context.Context, name string, of Records, _, to []byte) error {
	records := of.Data
	s.cursors[name] = to
	for _, record := range records {
		s.onRecord(record)
	}
	return nil
}

func (memoryStore) Flush(context.Context) error { return nil }

func (memoryStore) Quota() int { return 100 }

func TestDirOutlivesAChangeAfterAFilesLastAppend(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// The end of an archive is noted in an append of its own.
	var packed bytes.Buffer
	archive := gzip.NewWriter(&packed)
	_, err := archive.Write([]byte("a\n"))
	must(err)
	must(archive.Close())
	path, written := filepath.Join(t.TempDir(), "a.gz"), time.Now().Add(-time.Hour)
	must(os.WriteFile(path, packed.Bytes(), 0o600))
	must(os.Chtimes(path, written, written))

	stored := 0
	store := memoryStore{map[string][]byte{}, func([]byte) {
		stored++
		must(os.Chtimes(path, written, written.Add(time.Minute)))
	}}
	source := &Source{Name: "dir", Path: filepath.Dir(path), Options: Options{Once: true}, PlaceOf: PlaceOf}
	for range 2 {
		must(source.Dir(t.Context(), &Writer{CursorStore: store, Source: source.Name, Logger: slog.New(slog.DiscardHandler)}))
	}
	if stored != 1 {
		t.Errorf("stored %d records, want 1", stored)
	}
}
