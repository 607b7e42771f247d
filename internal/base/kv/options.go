package kv

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"

	"github.com/weir/weir/internal/base/disk"
)

// Options configures a DB. The zero value is durable and silent.
type Options struct {
	// Logger gets Pebble's messages at debug level, and errors at error level.
	Logger *slog.Logger
	// Scratch makes throw-away space: nothing is logged ahead or synced, and what
	// the directory holds after Close is undefined.
	Scratch bool
	// InMemory changes no file: recovery and commits last only until Close.
	InMemory bool
	// Retry, unless nil, keeps a full disk, or a lack of file descriptors, from
	// failing the DB. Without it, the DB waits a few seconds for a descriptor.
	Retry disk.Retry
	// MemTableBytes, unless 0, is a size below the usual 16 MiB, for a small disk.
	MemTableBytes int64
}

const (
	// Named rather than FormatNewest, so that a new Pebble does not upgrade stores.
	pebbleFormat = pebble.FormatValueSeparation

	memTableBytes = 16 << 20
	// Pebble charges memtables to the cache, and keeps a second one for reuse.
	cacheBytes = 32<<20 + 2*memTableBytes
)

func pebbleOptions(files *fencedFS, h *health) *pebble.Options {
	o := &pebble.Options{
		FS:                          files,
		Logger:                      pebbleLogger{h},
		FormatMajorVersion:          pebbleFormat,
		DisableWAL:                  files.noSync,
		CacheSize:                   cacheBytes,
		MemTableSize:                memTableBytes,
		MemTableStopWritesThreshold: 3,
		L0StopWritesThreshold:       32,
		MaxManifestFileSize:         8 << 20, // Open reads all of it
		// A range deletion frees no space until it is flushed.
		FlushDelayDeleteRange: 10 * time.Second,
		EventListener: &pebble.EventListener{
			BackgroundError:      func(err error) { h.failAndPark(describe(h.dir, err)) },
			BlobFileRewriteBegin: files.beginRewrite,
			BlobFileRewriteEnd:   files.endRewrite,
			// The default calls Fatalf. Whoever was reading gets the error anyway.
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				h.log.Error("damaged data", "file", info.Path, "error", info.Details.Error())
			},
		},
	}
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	for i := range o.Levels {
		o.Levels[i].FilterPolicy = bloom.FilterPolicy(10)
		// A table's filter is one block, which has to fit a shard of the cache.
		o.TargetFileSizes[i] = memTableBytes
	}
	// By default, each long read opens its file a second time.
	o.Local.ReadaheadConfig = objstorageprovider.NewReadaheadConfig()
	o.Local.ReadaheadConfig.Set(objstorageprovider.SysReadahead, objstorageprovider.SysReadahead)
	// Compactions prompted by reads would only rewrite what is already in order.
	o.Experimental.ReadSamplingMultiplier = -1
	o.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy { return separation(usualGarbage) }
	return o
}

func separation(garbage float64) pebble.ValueSeparationPolicy {
	return pebble.ValueSeparationPolicy{
		Enabled:               true,
		MinimumSize:           4 << 10,
		MaxBlobReferenceDepth: 1000,
		// Key ranges share blob files, so deleting one frees little without rewrites.
		TargetGarbageRatio: garbage,
		// With 0, a file made before the clock was set back would keep Purge waiting.
		RewriteMinimumAge: -100 * 365 * 24 * time.Hour,
	}
}

// adjust fits Pebble's options to a DB that takes writes.
func (db *DB) adjust(o *pebble.Options, wanted Options) {
	if wanted.MemTableBytes > 0 {
		o.MemTableSize = uint64(wanted.MemTableBytes)
		for i := range o.TargetFileSizes {
			o.TargetFileSizes[i] = wanted.MemTableBytes
		}
	}
	if wanted.Scratch { // it runs beside a store, and the system caches its files
		o.MemTableSize, o.CacheSize = memTableBytes/2, cacheBytes/2
	}
	if wanted.InMemory { // compactions would bring the whole store into memory
		o.DisableAutomaticCompactions, o.DisableTableStats, o.L0StopWritesThreshold = true, true, math.MaxInt32
	}
	o.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy { return separation(db.garbageTarget()) }
	o.CompactionConcurrencyRange = func() (lower, upper int) {
		if db.pacer.waiting.Load() > 0 { // one for Purge, and one for the commits
			return 2, 2
		}
		return 1, 1
	}
}

type pebbleLogger struct{ health *health }

func (l pebbleLogger) Infof(format string, args ...any)  { l.print(slog.LevelDebug, format, args) }
func (l pebbleLogger) Errorf(format string, args ...any) { l.print(slog.LevelError, format, args) }

// Fatalf must not return: Pebble would go on to report success.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.health.failAndPark(fmt.Errorf(format, args...))
}

func (l pebbleLogger) print(level slog.Level, format string, args []any) {
	if ctx, log := context.Background(), l.health.log; log.Enabled(ctx, level) {
		log.Log(ctx, level, fmt.Sprintf(format, args...))
	}
}
