package raftrepl

import (
	"bytes"
	"errors"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"

	"github.com/weir/weir/internal/base/clock"
)

// withHeldSync gives a log with one entry, whose next sync waits for release.
func withHeldSync(t *testing.T, leads bool, test func(r logRig, release func())) {
	synctest.Test(t, func(t *testing.T) {
		var holding atomic.Bool
		released := make(chan struct{})
		r := newLogRigOn(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileSyncData && holding.Load() {
				<-released
			}
			return nil
		})))
		r.commit(putEntry(1, 1, "first"))
		r.check(r.awaitStored(1))
		r.leads = func() bool { return leads }
		holding.Store(true)
		test(r, func() { close(released) })
	})
}

// wantHeld starts calls that must not return before the release.
func (r logRig) wantHeld(release func(), calls ...func()) {
	r.t.Helper()
	var ends []chan struct{}
	for i, call := range calls {
		done := make(chan struct{})
		ends = append(ends, done)
		go func() {
			defer close(done)
			call()
		}()
		if synctest.Wait(); clock.HasFired(done) {
			r.t.Errorf("call %d returned before the sync", i)
		}
	}
	release()
	for _, done := range ends {
		<-done
	}
}

func TestLeaderSendsAnEntryBeforeItsSyncButCommitsItAfter(t *testing.T) {
	withHeldSync(t, true, func(r logRig, release func()) {
		entry, read := putEntry(2, 2, "second"), new(raft.Log)
		r.check(errors.Join(r.StoreLog(entry), r.GetLog(2, read)))
		if !bytes.Equal(read.Data, entry.Data) || r.stored(2) != 1 {
			t.Errorf("before the sync, read %q and stored up to %d", read.Data, r.stored(2))
		}
		a := &applier{storage: r.storage, committed: func(*raft.Log) {}}
		r.wantHeld(release, func() { a.Apply(entry) })
		if applied := r.machine.Header().Applied; applied != 2 || r.stored(2) != 2 {
			t.Errorf("after the sync, applied %d and stored up to %d", applied, r.stored(2))
		}
	})
}

func TestOtherEntriesWaitForTheirSync(t *testing.T) {
	for name, c := range map[string]struct {
		leads bool
		entry *raft.Log
	}{
		"a follower's command":     {false, putEntry(2, 2, "second")},
		"a leader's configuration": {true, &raft.Log{Index: 2, Term: 1, Type: raft.LogConfiguration}},
	} {
		t.Run(name, func(t *testing.T) {
			withHeldSync(t, c.leads, func(r logRig, release func()) {
				r.wantHeld(release, func() { r.check(r.StoreLog(c.entry)) })
			})
		})
	}
}

func TestOneWriteIsLateAtATime(t *testing.T) {
	withHeldSync(t, true, func(r logRig, release func()) {
		r.check(r.StoreLog(putEntry(2, 2, "second")))
		r.wantHeld(release, func() { r.check(r.StoreLog(putEntry(3, 3, "third"))) })
		r.check(r.awaitStored(3))
	})
}

func TestAnEntryWhoseLateWriteFailedIsNotCommitted(t *testing.T) {
	r := newLogRig(t)
	r.commit(putEntry(1, 1, "first"))
	failed := &lateWrite{first: 2, done: make(chan struct{}), err: syscall.EIO}
	close(failed.done)
	r.late.Store(failed)
	a := &applier{storage: r.storage, fail: func(err error) error { return err }, committed: func(*raft.Log) { t.Error("it was announced") }}
	if answer := a.Apply(putEntry(2, 2, "second")); answer != nil || !errors.Is(a.err, syscall.EIO) || r.stored(2) != 1 {
		t.Errorf("got the answer %v and the error %v, and stored up to %d", answer, a.err, r.stored(2))
	}
}
