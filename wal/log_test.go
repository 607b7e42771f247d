package wal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/goleak"

	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var check = expect.NoError

func wantErr(t testing.TB, err error, kinds ...error) {
	t.Helper()
	for _, kind := range kinds {
		if !errors.Is(err, kind) {
			t.Fatalf("got error %v, want one that matches %q", err, kind)
		}
	}
}

func mount(t testing.TB, files vfs.FS) disk.Mount {
	m := disk.NewMount(files)
	t.Cleanup(m.Unmount)
	return m
}

func create(t testing.TB, dir string, segmentBytes int64) *Log {
	t.Helper()
	l, err := Create(dir, Options{SegmentBytes: segmentBytes})
	check(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func commit(l *Log, parts ...[]byte) error {
	ticket, err := l.Append(parts...)
	if err != nil {
		return err
	}
	return ticket.Wait(context.Background())
}

func readAll(dir string) (entries []Entry, _ error) {
	for e, err := range Read(dir) {
		if err != nil {
			return entries, err
		}
		entries = append(entries, Entry{e.Index, bytes.Clone(e.Data)})
	}
	return entries, nil
}

func TestRoundTrip(t *testing.T) {
	dir := t.TempDir() + "/a/b"
	l := create(t, dir, 200)
	appends := [][][]byte{{}, {[]byte("a"), nil, []byte("bc")}, {make([]byte, maxEntryBytes)}, {[]byte("z")}}
	for i, parts := range appends {
		ticket, err := l.Append(parts...)
		if err != nil || ticket.Index != uint64(i+1) {
			t.Fatalf("append %d got index %d, %v", i+1, ticket.Index, err)
		}
	}
	_, err := l.Append(appends[2][0], []byte("x"))
	wantErr(t, err, fault.ErrTooLarge)
	check(t, l.Close())

	entries, err := readAll(dir)
	check(t, err)
	if len(entries) != len(appends) {
		t.Fatalf("read %d entries of %d", len(entries), len(appends))
	}
	for i, e := range entries {
		if e.Index != uint64(i+1) || !bytes.Equal(e.Data, bytes.Join(appends[i], nil)) {
			t.Fatalf("entry %d has index %d and data %.20q", i+1, e.Index, e.Data)
		}
	}
	for _, err := range Read(dir) {
		check(t, err)
		break // the runtime panics if Read goes on
	}

	wantErr(t, commit(l), ErrClosed)
	wantErr(t, l.Trim(1), ErrClosed)
	wantErr(t, l.Close(), ErrClosed)
	_, err = Create(dir, Options{})
	wantErr(t, err, fault.ErrInvalid)
	check(t, Remove(dir))
	create(t, dir, 200)
	check(t, Remove(dir+"/absent"))
	for _, size := range []int64{-1, maxSegmentBytes + 1} {
		_, err = Create(t.TempDir(), Options{SegmentBytes: size})
		wantErr(t, err, fault.ErrInvalid)
	}
}

func TestTrimKeepsWhatIsStillNeeded(t *testing.T) {
	for through, first := range []uint64{1, 1, 1, 4, 4, 4, 7, 7, 7, 7, 7} {
		dir := mount(t, vfs.NewMem()).Root
		l := nineEntries(t, dir)
		check(t, errors.Join(l.Trim(uint64(through)), l.Close()))
		entries, err := readAll(dir)
		check(t, err)
		if entries[0].Index != first || len(entries) != int(10-first) {
			t.Errorf("Trim(%d) left %d entries from %d, want from %d", through, len(entries), entries[0].Index, first)
		}
	}
}

// stalledLog has a writer that is stuck in a sync until release is called.
func stalledLog(t *testing.T) (l *Log, syncs *atomic.Int64, release func()) {
	var armed atomic.Bool
	syncs = new(atomic.Int64)
	entered, released := make(chan struct{}), make(chan struct{})
	l = create(t, mount(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData && armed.Load() && syncs.Add(1) == 1 {
			close(entered)
			<-released
		}
		return nil
	}))).Root, 0)
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	armed.Store(true)
	_, err := l.Append()
	check(t, err)
	<-entered
	return l, syncs, release
}

func TestAppendsDuringASyncShareTheNext(t *testing.T) {
	l, syncs, release := stalledLog(t)
	var ticket Ticket
	part := []byte("part")
	if allocs := testing.AllocsPerRun(1000, func() { ticket, _ = l.Append(part, part) }); allocs > 0 {
		t.Errorf("%v allocations per Append", allocs)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	wantErr(t, ticket.Wait(cancelled), context.Canceled)
	check(t, Ticket{}.Wait(cancelled))
	release()
	check(t, ticket.Wait(t.Context()))
	check(t, ticket.Wait(cancelled))
	if syncs.Load() != 2 {
		t.Fatalf("%d syncs for two groups", syncs.Load())
	}
}

func TestIdleLogDropsLargeBuffers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := create(t, mount(t, vfs.NewMem()).Root, 0)
		large := make([]byte, 2*keepBufferBytes)
		check(t, errors.Join(commit(l, large), commit(l, large)))
		time.Sleep(2 * idleAfter)
		for range 2 { // the buffers take turns
			l.mu.Lock()
			size := cap(l.pending)
			l.mu.Unlock()
			if size > keepBufferBytes {
				t.Fatalf("an idle log holds %d bytes", size)
			}
			check(t, commit(l))
		}
	})
}

func TestAppendAndTrimRaceWithClose(t *testing.T) {
	dir := mount(t, vfs.NewMem()).Root
	l := create(t, dir, 4096)
	const trimmed = 500
	var acked sync.Map
	var running sync.WaitGroup
	enough := make(chan struct{})
	for writer := range 16 {
		running.Go(func() {
			for i := 0; ; i++ {
				data := fmt.Appendf(nil, "%d/%d", writer, i)
				ticket, err := l.Append(data)
				if err == nil {
					if err := ticket.Wait(t.Context()); err != nil {
						t.Errorf("Close lost an entry that Append took: %v", err)
					}
					acked.Store(ticket.Index, data)
					err = l.Trim(min(ticket.Index, trimmed))
				}
				if ticket.Index == 2000 {
					close(enough)
				}
				if err != nil {
					if !errors.Is(err, ErrClosed) {
						t.Error(err)
					}
					return
				}
			}
		})
	}
	<-enough
	check(t, l.Close())
	running.Wait()

	entries, err := readAll(dir)
	check(t, err)
	for _, e := range entries {
		if data, ok := acked.LoadAndDelete(e.Index); !ok || !bytes.Equal(data.([]byte), e.Data) {
			t.Fatalf("entry %d is %q, want %q", e.Index, e.Data, data)
		}
	}
	for index := range acked.Range {
		if index.(uint64) > trimmed {
			t.Fatalf("entry %d is lost", index)
		}
	}
}

func TestCommitLeavesAFullDiskToWaitElsewhere(t *testing.T) { synctest.Test(t, commitOnAFullDisk) }

func commitOnAFullDisk(t *testing.T) {
	var full atomic.Bool
	mount := disk.NewMount(errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpFileWrite {
			return syscall.ENOSPC
		}
		return nil
	})))
	defer mount.Unmount()
	freed := make(chan struct{})
	log, err := Create(mount.Root, Options{Retry: func(change func() error) error {
		if full.Load() {
			<-freed
		}
		return change()
	}})
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range []string{"before", "while full", "after"} {
		synctest.Wait() // the writer is free only a moment after a ticket is done
		full.Store(entry == "while full")
		ticket, err := log.Queue([]byte(entry))
		log.Commit()
		select {
		case <-ticket.Done():
			if full.Load() {
				t.Fatal("an entry that the disk has refused has an outcome")
			}
		default:
			if !full.Swap(false) {
				t.Fatalf("the lone entry %q was left to another goroutine", entry)
			}
			close(freed)
		}
		if err = errors.Join(err, ticket.Wait(t.Context())); err != nil {
			t.Fatal(err)
		}
	}
	var entries []string
	err = log.Close()
	for entry, failure := range Read(mount.Root) {
		entries, err = append(entries, string(entry.Data)), errors.Join(err, failure)
	}
	if got := strings.Join(entries, ", "); err != nil || got != "before, while full, after" {
		t.Fatalf("the log has %q (%v)", got, err)
	}
}
