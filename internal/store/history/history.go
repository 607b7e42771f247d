package history

import (
	"log/slog"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/backend/jobs"
)

// A Store is what a history needs to know of its node. It is called under the history's lock.
type Store interface {
	Now() int64
	// Job returns a record without a name if there is none.
	Job(name string) jobs.Record
	HasStream(name string) bool
}

// Options say where a history is kept.
type Options struct {
	Files vfs.FS
	Path  string
	// ReadOnly keeps every change in memory.
	ReadOnly bool
	Logger   *slog.Logger
}

// A History is the history of one node.
type History struct {
	store Store
	news  chan struct{}

	// saving is taken before mu, and guards file. Nothing holds mu while it uses the disk.
	saving sync.Mutex
	file   file

	mu      sync.Mutex
	jobs    map[string]*job
	sources map[sourceKey]*source
	watched watched
	// gone has the entries of the jobs and sources that were forgotten since the last save.
	gone []entry
	// urgent means that something has happened since the last save, other than that time has passed.
	urgent  bool
	savedAt int64
	problem string
}

// Open reads a history, or as much of it as is sound. It writes nothing.
func Open(store Store, options Options) *History {
	h := &History{
		store: store, news: make(chan struct{}, 1), file: file{Options: options},
		jobs: map[string]*job{}, sources: map[sourceKey]*source{},
	}
	h.load()
	h.savedAt = store.Now()
	return h
}

// News has a value once there is something to save.
func (h *History) News() <-chan struct{} { return h.news }

func (h *History) announce() {
	h.urgent = true
	select {
	case h.news <- struct{}{}:
	default:
	}
}
