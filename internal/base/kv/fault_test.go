package kv

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/base/fault"
)

func isSync(op errorfs.Op) bool {
	return op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData || op.Kind == errorfs.OpFileSyncTo
}

func isChange(op errorfs.Op) bool { return op.Kind.ReadOrWrite() == errorfs.OpIsWrite }

// shortRun commits, flushes, compacts and reopens until the first error, and
// counts in durable the commits that it was promised.
func shortRun(dir string, durable *atomic.Int64) error {
	for life := range 2 {
		db, err := Open(dir, Options{})
		if err != nil {
			return err
		}
		for i := life * 6; i < life*6+6 && err == nil; i++ {
			switch i % 3 {
			case 0:
				err = put(db, i, true)
			case 1:
				err = errors.Join(put(db, i, false), db.NewBatch().Commit(true))
			case 2:
				err = errors.Join(put(db, i, false), flush(db))
			}
			if err == nil {
				durable.Store(int64(i + 1))
			}
		}
		if err = errors.Join(err, db.Close()); err != nil {
			return err
		}
	}
	return nil
}

func TestPowerCutAtEveryChange(t *testing.T) {
	type cut struct {
		files   *vfs.MemFS
		durable int64
	}
	var (
		mu      sync.Mutex
		cuts    []cut
		durable atomic.Int64
		mem     = vfs.NewCrashableMem()
		rng     = rand.New(rand.NewPCG(2, 2))
	)
	m := mount(t, errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if isChange(op) {
			mu.Lock()
			defer mu.Unlock()
			promised := durable.Load()
			for _, percent := range []int{0, 50, 100} {
				cuts = append(cuts, cut{mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rng}), promised})
			}
		}
		return nil
	})))
	check(t, shortRun(m.Root, &durable))
	names, err := mem.List(m.Root)
	check(t, err)
	if !strings.Contains(fmt.Sprint(names), ".blob") {
		t.Fatalf("no value was separated: %v", names)
	}
	for _, c := range cuts {
		m.Swap(c.files)
		db := open(t, m.Root)
		wantPrefix(t, db, int(c.durable))
		check(t, db.Close())
	}
}

func TestFaultAtEveryChange(t *testing.T) {
	for n := int64(1); ; n++ {
		var seen, durable atomic.Int64
		var hit atomic.Pointer[errorfs.Op]
		mem := vfs.NewCrashableMem()
		m := mount(t, errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if isChange(op) && seen.Add(1) == n {
				hit.Store(&op)
				return syscall.ENOSPC
			}
			return nil
		})))
		err := shortRun(m.Root, &durable)
		op := hit.Load()
		if op == nil {
			check(t, err)
			if n < 50 {
				t.Fatalf("the run made only %d changes", n)
			}
			return
		}
		isHint := op.Kind == errorfs.OpFilePreallocate || op.Kind == errorfs.OpFileWriteAt // the WAL's padding
		if op.Kind != errorfs.OpRemove && !isHint {
			wantErr(t, err, fault.ErrFailed, syscall.ENOSPC)
		}
		for _, files := range []vfs.FS{mem.CrashClone(vfs.CrashCloneCfg{}), mem} {
			m.Swap(files)
			db := open(t, m.Root)
			wantPrefix(t, db, int(durable.Load()))
			check(t, errors.Join(put(db, 0, true), db.Close()))
		}
	}
}

func TestReadFaultAtEveryRead(t *testing.T) {
	mem := vfs.NewCrashableMem()
	m := mount(t, mem)
	db := open(t, m.Root)
	check(t, errors.Join(put(db, 0, true), flush(db), put(db, 1, true), put(db, 2, true)))
	for n, hit := int64(1), true; hit; n++ {
		var seen atomic.Int64
		crashed := mem.CrashClone(vfs.CrashCloneCfg{})
		m.Swap(errorfs.Wrap(crashed, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if !isChange(op) && seen.Add(1) == n {
				return errorfs.ErrInjected
			}
			return nil
		})))
		db, err := Open(m.Root, Options{})
		if err == nil {
			_, _, err = db.Get(key(0))
			err = errors.Join(err, db.Close())
		}
		if errors.Is(err, fault.ErrCorrupt) {
			t.Fatalf("read %d: an I/O error is reported as damage: %v", n, err)
		}
		hit = seen.Load() >= n
		m.Swap(crashed)
		db = open(t, m.Root)
		wantPrefix(t, db, 3)
		check(t, db.Close())
	}
}

func TestFailureReleasesWritersAndKeepsReads(t *testing.T) {
	for _, suffix := range []string{".log", ".sst", ".blob", "MANIFEST"} {
		t.Run(suffix, func(t *testing.T) {
			var armed atomic.Bool
			m := mount(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
				if isSync(op) && strings.Contains(op.Path, suffix) && armed.CompareAndSwap(true, false) {
					return errorfs.ErrInjected
				}
				return nil
			})))
			db := open(t, m.Root)
			check(t, errors.Join(put(db, 0, true), flush(db), put(db, 1, true)))
			armed.Store(true)
			var writers sync.WaitGroup
			for range 8 {
				writers.Go(func() {
					var err error
					for err == nil {
						err = put(db, 2, true)
					}
					if !errors.Is(err, fault.ErrFailed) {
						t.Error(err)
					}
				})
			}
			writers.Wait()
			<-db.Failed()
			if err := db.Err(); !errors.Is(err, errorfs.ErrInjected) || !strings.Contains(err.Error(), suffix) {
				t.Fatalf("Err does not name the cause and the file: %v", err)
			}
			wantErr(t, put(db, 3, false), fault.ErrFailed)
			wantPrefix(t, db, 2)
			s, err := db.Snapshot()
			check(t, err)
			wantPrefix(t, s, 2)
			check(t, s.Close())
			wantErr(t, db.Close(), fault.ErrFailed)
			if left := len(db.files.open); left > 0 {
				t.Fatalf("%d files are still open", left)
			}
			wantPrefix(t, open(t, m.Root), 2)
		})
	}
}
