package kv

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
)

const (
	inlineBytes = 30
	blobBytes   = 5 << 10
	markerBytes = 15
	markerStart = "MK#"
)

func payloadKey(i int) []byte { return binary.BigEndian.AppendUint64([]byte{'p'}, uint64(i)) }

// An erasure is a DB whose values each repeat a random marker, with a model of it.
type erasure struct {
	t     *testing.T
	mem   *vfs.MemFS
	mount disk.Mount
	db    *DB
	rng   *rand.Rand
	live  map[int][]byte
	dead  map[string]bool // by marker
	hook  atomic.Pointer[func(errorfs.Op) error]
}

func newErasure(t *testing.T) *erasure {
	e := &erasure{t: t, mem: vfs.NewCrashableMem(), rng: rand.New(rand.NewPCG(17, 17)), live: map[int][]byte{}, dead: map[string]bool{}}
	e.mount = mount(t, errorfs.Wrap(e.mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if hook := e.hook.Load(); hook != nil {
			return (*hook)(op)
		}
		return nil
	})))
	e.open()
	return e
}

// inBubble runs test on a fake clock, where waits cost nothing.
func inBubble(t *testing.T, test func(*erasure)) {
	synctest.Test(t, func(t *testing.T) { test(newErasure(t)) })
}

func (e *erasure) intercept(hook func(errorfs.Op) error) { e.hook.Store(&hook) }

func (e *erasure) open() {
	db, err := Open(e.mount.Root, Options{MemTableBytes: 256 << 10})
	check(e.t, err)
	e.t.Cleanup(func() { _ = db.Close() })
	e.db = db
}

func (e *erasure) reopen() {
	check(e.t, e.db.Close())
	e.open()
}

// set gives each key a new value, or deletes it if size is 0.
func (e *erasure) set(size int, keys ...int) {
	b := e.db.NewBatch()
	for _, i := range keys {
		if old, ok := e.live[i]; ok {
			e.dead[string(old[:markerBytes])] = true
		}
		if size == 0 {
			delete(e.live, i)
			b.Delete(payloadKey(i))
			continue
		}
		marker := fmt.Appendf(nil, "%s%012x", markerStart, e.rng.Uint64()>>16)
		e.live[i] = bytes.Repeat(marker, size/markerBytes)
		b.Set(payloadKey(i), e.live[i])
	}
	check(e.t, b.Commit(true))
}

func (e *erasure) delete(keys ...int) { e.set(0, keys...) }

func span(from, to int) (keys []int) {
	for i := from; i < to; i++ {
		keys = append(keys, i)
	}
	return keys
}

func (e *erasure) flush() { check(e.t, flush(e.db)) }

func (e *erasure) compact() {
	check(e.t, e.db.Reclaim(e.t.Context(), []byte("p"), []byte("q"), false))
}

func (e *erasure) snapshot() *Snapshot {
	s, err := e.db.Snapshot()
	check(e.t, err)
	return s
}

func (e *erasure) tryPurge() error {
	ctx, cancel := context.WithTimeout(e.t.Context(), 3*time.Minute)
	defer cancel()
	return e.db.Purge(ctx, []byte("p"), []byte("q"))
}

func (e *erasure) startPurge() <-chan error {
	result := make(chan error, 1)
	go func() { result <- e.tryPurge() }()
	return result
}

// startBlockedPurge needs a bubble.
func (e *erasure) startBlockedPurge() <-chan error {
	result := e.startPurge()
	select {
	case err := <-result:
		e.t.Fatalf("Purge did not wait: %v", err)
	case <-time.After(time.Second):
	}
	return result
}

// holders returns the files that have a dead value.
func (e *erasure) holders(files vfs.FS) (holders []string) {
	names, err := files.List(e.mount.Root)
	check(e.t, err)
	for _, name := range names {
		data, err := disk.ReadFile(files, files.PathJoin(e.mount.Root, name))
		check(e.t, err)
		for piece := range bytes.SplitSeq(data, []byte(markerStart)) {
			if rest := markerBytes - len(markerStart); len(piece) >= rest && e.dead[markerStart+string(piece[:rest])] {
				holders = append(holders, name)
				break
			}
		}
	}
	return holders
}

// cut returns the disk after a power cut that keeps so much of what is not synced.
func (e *erasure) cut(percent int) *vfs.MemFS {
	return e.mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: e.rng})
}

func (e *erasure) wantLive(r Reader) {
	e.t.Helper()
	found := 0
	check(e.t, r.Scan(payloadKey(0), payloadKey(1<<20), func(k, v []byte) (bool, error) {
		if found++; !bytes.Equal(v, e.live[int(binary.BigEndian.Uint64(k[1:]))]) {
			return false, fmt.Errorf("key %x has the wrong value", k)
		}
		return true, nil
	}))
	if found != len(e.live) {
		e.t.Fatalf("%d keys are left of %d", found, len(e.live))
	}
}

func (e *erasure) wantErased() {
	e.t.Helper()
	for _, percent := range []int{0, 100} {
		if names := e.holders(e.cut(percent)); len(names) > 0 {
			e.t.Fatalf("with %d%% of what is not synced, dead values are in %v", percent, names)
		}
	}
	e.wantLive(e.db)
}

func (e *erasure) purge() {
	e.t.Helper()
	check(e.t, e.tryPurge())
	e.wantErased()
}

func TestPurgeErases(t *testing.T) {
	// Each history calls erase once, which is too little garbage for Pebble to act on.
	histories := map[string]func(e *erasure, erase func()){
		"memtable": func(_ *erasure, erase func()) { erase() },
		"L0":       func(e *erasure, erase func()) { e.flush(); erase() },
		"bottom":   func(e *erasure, erase func()) { e.compact(); erase() },
		"reopened": func(e *erasure, erase func()) { erase(); e.reopen() },
		"recycled logs": func(e *erasure, erase func()) {
			erase()
			for range 3 {
				e.flush()
			}
		},
		"crashed": func(e *erasure, erase func()) {
			e.flush()
			erase()
			crashed := e.cut(0)
			check(e.t, e.db.Close())
			e.mem = crashed
			e.mount.Swap(crashed)
			e.open()
		},
		"compacted under a snapshot": func(e *erasure, erase func()) {
			s := e.snapshot()
			erase()
			e.compact()
			check(e.t, s.Close())
			e.reopen()
		},
	}
	for name, history := range histories {
		for _, size := range []int{inlineBytes, blobBytes} {
			for verb, newSize := range map[string]int{"deleted": 0, "overwritten": size} {
				t.Run(fmt.Sprintf("%s/%d bytes/%s", name, size, verb), func(t *testing.T) {
					inBubble(t, func(e *erasure) {
						e.set(inlineBytes, span(20, 40)...)
						e.set(size, span(0, 20)...)
						history(e, func() {
							e.set(newSize, 13)
							if len(e.holders(e.cut(100))) == 0 {
								e.t.Fatal("the search does not find the value")
							}
						})
						e.purge()
						// Pebble still counts on the logs that are gone.
						for i := range 4 {
							e.set(size, 100+i)
							e.flush()
						}
						e.reopen()
						e.wantErased()
					})
				})
			}
		}
	}
}

func TestPurgeErasesTheLargestValues(t *testing.T) {
	inBubble(t, func(e *erasure) {
		e.set(4<<20, 0, 1)
		e.delete(0)
		e.purge()
	})
}

// Each flush of Purge uses up one log of the recycler, which can hold more than that.
func TestPurgeEmptiesAFullRecycler(t *testing.T) {
	inBubble(t, func(e *erasure) {
		e.intercept(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, tableSuffix) {
				time.Sleep(time.Second)
			}
			return nil
		})
		for range 3 {
			e.set(inlineBytes, 0)
			e.delete(0)
			e.set(inlineBytes, 1)
			_, err := e.db.pebble.AsyncFlush()
			check(e.t, err)
		}
		time.Sleep(10 * time.Second)
		e.hook.Store(nil)
		e.set(inlineBytes, 1)
		e.purge()
	})
}

func TestPurgeRewritesATableOfOneKey(t *testing.T) {
	inBubble(t, func(e *erasure) {
		e.set(inlineBytes, 0)
		s := e.snapshot()
		e.set(inlineBytes, 0)
		e.compact()
		check(e.t, s.Close())
		e.purge()
	})
}

func TestPurgeWaitsOnlyForEarlierSnapshots(t *testing.T) {
	inBubble(t, func(e *erasure) {
		e.set(blobBytes, span(0, 20)...)
		earlier := e.snapshot()
		e.delete(3)
		result := e.startBlockedPurge()
		later := e.snapshot()
		if _, found, err := earlier.Get(payloadKey(3)); !found {
			e.t.Fatalf("the snapshot has lost its value: %v", err)
		}
		check(e.t, earlier.Close())
		check(e.t, <-result)
		e.wantErased()
		e.wantLive(later)
	})
}

func TestPurgeWaitsForAScanThatHoldsOldFiles(t *testing.T) {
	inBubble(t, func(e *erasure) {
		e.set(blobBytes, span(0, 20)...)
		e.flush()
		var result <-chan error
		check(e.t, e.db.ScanKeys(nil, nil, func([]byte) (bool, error) {
			e.delete(3)
			result = e.startBlockedPurge()
			return false, nil
		}))
		check(e.t, <-result)
		e.wantErased()
	})
}

// A rewrite that began before the purge copies values that die while it runs.
func TestPurgeOutlastsAnEarlierRewrite(t *testing.T) {
	for name, later := range map[string][]int{"one more value dies": {15}, "the whole file dies": span(10, 30)} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(e *erasure) {
				e.set(blobBytes, span(0, 30)...)
				e.compact()
				e.intercept(func(op errorfs.Op) error {
					// First the rewrite is slow, and then the removal of what it made.
					if strings.HasSuffix(op.Path, blobSuffix) {
						time.Sleep(map[errorfs.OpKind]time.Duration{errorfs.OpCreate: 5 * time.Second, errorfs.OpRemove: time.Second}[op.Kind])
					}
					return nil
				})
				e.delete(span(0, 10)...)
				e.compact()
				synctest.Wait()
				e.delete(later...)
				e.purge()
			})
		})
	}
}

func TestPurgeRewritesAFileFromTheFuture(t *testing.T) {
	e := newErasure(t)
	e.set(blobBytes, span(0, 20)...)
	check(t, e.db.Close())
	synctest.Test(t, func(t *testing.T) { // its clock starts in 2000
		e.t = t
		e.open()
		e.delete(3)
		e.purge()
	})
}

func TestPurgeLeavesCleanFilesAndRecyclingAlone(t *testing.T) {
	inBubble(t, func(e *erasure) {
		for i := range 5 {
			e.set(blobBytes, span(20*i, 20*i+20)...)
			e.compact()
		}
		e.delete(10)
		e.flush()
		e.delete(90)
		var blobs, tables, reused atomic.Int32
		e.intercept(func(op errorfs.Op) error {
			switch {
			case op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, blobSuffix):
				blobs.Add(1)
			case op.Kind == errorfs.OpRemove && strings.HasSuffix(op.Path, tableSuffix):
				tables.Add(1)
			case op.Kind == errorfs.OpRename && strings.HasSuffix(op.Path, logSuffix):
				reused.Add(1)
			}
			return nil
		})
		e.purge()
		e.purge()
		if blobs.Load() != 2 || tables.Load() != 4 { // each value's table, and its tombstone's
			e.t.Fatalf("two deletions cost %d blob files and %d tables", blobs.Load(), tables.Load())
		}
		for range 6 {
			e.flush()
		}
		if reused.Load() == 0 {
			e.t.Fatal("logs are no longer recycled")
		}
	})
}

func TestPurgeUnderLoad(t *testing.T) {
	e := newErasure(t)
	var stop atomic.Bool
	var load sync.WaitGroup
	defer load.Wait()
	defer stop.Store(true)
	load.Go(func() {
		rng := rand.New(rand.NewPCG(3, 3))
		for !stop.Load() {
			s, err := e.db.Snapshot()
			if err != nil {
				t.Error(err)
				return
			}
			b := e.db.NewBatch()
			b.Set(payloadKey(1<<20+rng.IntN(200)), make([]byte, rng.IntN(2*blobBytes)))
			b.Delete(payloadKey(1<<20 + rng.IntN(200)))
			_, _, err = s.Get(payloadKey(rng.IntN(100)))
			if err := errors.Join(err, b.Commit(false), s.Close()); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range 8 {
		for range 80 {
			e.set([]int{0, inlineBytes, 1 << 10, blobBytes}[e.rng.IntN(4)], e.rng.IntN(100))
		}
		other := e.startPurge()
		e.purge()
		check(t, <-other)
	}
}

// Whenever a compaction ends here, enough has been flushed for the next.
func TestPurgeEndsThoughCommitsKeepCompactionsBusy(t *testing.T) {
	inBubble(t, func(e *erasure) {
		e.set(blobBytes, span(0, 20)...)
		e.intercept(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpOpen && strings.HasSuffix(op.Path, tableSuffix) {
				time.Sleep(400 * time.Millisecond)
			}
			return nil
		})
		var stop atomic.Bool
		var load sync.WaitGroup
		defer load.Wait()
		defer stop.Store(true)
		load.Go(func() {
			for !stop.Load() {
				b := e.db.NewBatch()
				for i := range 25 {
					b.Set(payloadKey(1<<20+i), make([]byte, 2<<10))
				}
				if err := b.Commit(false); err != nil {
					e.t.Error(err)
				}
				time.Sleep(100 * time.Millisecond)
			}
		})
		time.Sleep(5 * time.Second)
		e.delete(3)
		e.purge()
	})
}

func TestPurgeEndsWithItsContextOrTheDB(t *testing.T) {
	inBubble(t, func(e *erasure) {
		e.set(inlineBytes, 0)
		e.snapshot()
		e.delete(0)
		wantErr(e.t, e.tryPurge(), context.DeadlineExceeded)
		result := e.startBlockedPurge()
		check(e.t, e.db.Close())
		wantErr(e.t, <-result, fault.ErrClosed)
		wantErr(e.t, e.tryPurge(), fault.ErrClosed)
		e.open()
		e.purge()
	})
}

func TestPurgeWithAFaultAtEveryChange(t *testing.T) {
	for n, hit := int64(1), true; hit; n++ {
		e := newErasure(t)
		e.set(blobBytes, span(0, 12)...)
		s := e.snapshot()
		e.delete(3)
		e.compact()
		check(t, s.Close())
		var seen atomic.Int64
		e.intercept(func(op errorfs.Op) error {
			if isChange(op) && seen.Add(1) == n {
				return errorfs.ErrInjected
			}
			return nil
		})
		err := e.tryPurge()
		e.hook.Store(nil)
		hit = seen.Load() >= n
		if err == nil {
			e.wantErased()
		} else if wantErr(t, err, errorfs.ErrInjected); e.db.Err() != nil {
			wantErr(t, e.tryPurge(), fault.ErrFailed)
		}
		_ = e.db.Close() // it may have failed
		e.mem = e.cut(50)
		e.mount.Swap(e.mem)
		e.open()
		e.purge()
		check(t, e.db.Close())
	}
}

func TestPurgeReportsAFileThatCannotBeRemoved(t *testing.T) {
	inBubble(t, func(e *erasure) {
		e.set(inlineBytes, 0, 1)
		e.flush()
		e.delete(0)
		e.intercept(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpRemove && strings.HasSuffix(op.Path, tableSuffix) {
				return errorfs.ErrInjected
			}
			return nil
		})
		wantErr(e.t, e.tryPurge(), errorfs.ErrInjected)
		e.hook.Store(nil)
		e.purge()
	})
}

func TestPurgeRefusals(t *testing.T) {
	e := newErasure(t)
	wantErr(t, e.db.Purge(t.Context(), []byte("p"), nil), fault.ErrInvalid)
	check(t, e.db.Purge(t.Context(), []byte("q"), []byte("p")))
	check(t, e.db.Purge(t.Context(), nil, []byte("q")))
	check(t, e.db.Close())
	db, err := Open(e.mount.Root, Options{InMemory: true})
	check(t, err)
	wantErr(t, db.Purge(t.Context(), nil, []byte("q")), fault.ErrInvalid)
	check(t, db.Close())
}

func TestScanKeysReadsNoBlobFile(t *testing.T) {
	e := newErasure(t)
	e.set(blobBytes, span(0, 10)...)
	e.delete(4)
	e.reopen()
	e.intercept(func(op errorfs.Op) error {
		if strings.HasSuffix(op.Path, blobSuffix) {
			t.Errorf("%s was used", op.Path)
		}
		return nil
	})
	var got []byte
	check(t, e.db.ScanKeys(payloadKey(2), payloadKey(7), func(key []byte) (bool, error) {
		got = append(got, key[8])
		return true, nil
	}))
	e.hook.Store(nil)
	if !bytes.Equal(got, []byte{2, 3, 5, 6}) {
		t.Fatalf("got keys %v", got)
	}
}
