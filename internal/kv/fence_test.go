package kv

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestNewMarkerIsDurableBeforeTheOldOneGoes(t *testing.T) {
	var mu sync.Mutex
	var unsyncedIn string // the directory of a marker that a power cut could still drop
	removed := 0
	dir := mount(t, vfs.WithLogging(vfs.NewMem(), func(format string, args ...any) {
		mu.Lock()
		defer mu.Unlock()
		verb, path, _ := strings.Cut(fmt.Sprintf(format, args...), ": ")
		marker := strings.HasPrefix(filepath.Base(path), "marker.")
		switch {
		case verb == "create" && marker:
			unsyncedIn = filepath.Dir(path)
		case verb == "sync" && filepath.Clean(path) == unsyncedIn:
			unsyncedIn = ""
		case verb == "remove" && marker:
			if removed++; unsyncedIn != "" {
				t.Errorf("%s was removed before its successor was durable", path)
			}
		}
	})).Root
	for i := range 2 {
		db := open(t, dir)
		check(t, put(db, i, true))
		check(t, flush(db))
		check(t, db.Close())
	}
	if removed == 0 {
		t.Fatal("Pebble moved no marker")
	}
}
