package raftrepl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/node"
)

// A logRig is Raft's storage and its machine, on a simulated disk.
type logRig struct {
	*storage
	t *testing.T
}

func newLogRig(t *testing.T) logRig { return newLogRigOn(t, vfs.NewMem()) }

func newLogRigOn(t *testing.T, files vfs.FS) logRig {
	r, mount := logRig{t: t}, disk.NewMount(files)
	db, err := kv.Open(mount.Root, kv.Options{})
	r.check(err)
	t.Cleanup(func() {
		r.check(db.Close())
		mount.Unmount()
	})
	machine, err := fsm.Open(db)
	r.check(err)
	r.storage, err = openStorage(db, machine)
	r.check(err)
	return r
}

func (r logRig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func putEntry(index, position uint64, text string) *raft.Log {
	var b blocks.Builder
	b.Add([]byte(text))
	put := &fsm.Put{Stream: "s", Writer: fsm.Writer{Node: "n", Generation: 1}, First: position, Bytes: b.Bytes()}
	put.AddAppend(1, backend.Claim{})
	c := fsm.Command{Put: put, Stamp: fsm.Stamp{Time: 200, Interval: 200}, Block: b.Encode(nil, blocks.None)}
	return &raft.Log{Index: index, Term: 1, Type: raft.LogCommand, Data: c.Encode()}
}

func (r logRig) commit(logs ...*raft.Log) {
	r.t.Helper()
	r.check(r.StoreLogs(logs))
	for _, log := range logs {
		_, err := r.machine.Apply(fsm.Entry{Index: log.Index, Command: log.Data})
		r.check(err)
	}
}

// wantCopies counts the values in the database that hold each text.
func (r logRig) wantCopies(want int, texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		got := 0
		r.check(r.db.Scan(nil, nil, func(_, value []byte) (bool, error) {
			got += bytes.Count(value, []byte(text))
			return true, nil
		}))
		if got != want {
			r.t.Errorf("%q is stored %d times; want %d", text, got, want)
		}
	}
}

func (r logRig) wantRows(first, last uint64) {
	r.t.Helper()
	reopened, err := openStorage(r.db, r.machine)
	r.check(err)
	for _, s := range []*storage{r.storage, reopened} {
		if got, want := fmt.Sprint(s.first.Load(), s.last.Load()), fmt.Sprint(first, last); got != want {
			r.t.Errorf("the log spans %s; want %s", got, want)
		}
	}
}

// fetchPayloads is a snapshot that breaks off before its end.
func (r logRig) fetchPayloads(donor logRig) {
	r.t.Helper()
	r.check(donor.machine.Export(0, func(piece backend.Piece) error {
		piece.Last = false
		var failure error
		err := r.machine.Import(func() (_ backend.Piece, err error) {
			err, failure = failure, io.EOF
			return piece, err
		})
		if errors.Is(err, io.EOF) {
			return nil
		}
		return fmt.Errorf("the import did not break off: %w", err)
	}))
}

func TestTrimmingKeepsEachBlockOnce(t *testing.T) {
	r := newLogRig(t)
	r.commit(putEntry(1, 1, "first"), putEntry(2, 1, "retried"), putEntry(3, 2, "second"), putEntry(4, 3, "third"))
	r.check(r.StoreLog(putEntry(5, 4, "uncommitted")))
	r.wantCopies(1, "first", "retried", "second", "third", "uncommitted")

	r.check(r.saveSnapshot(snapshot{Index: 4, Term: 1}, func(*kv.Batch) {}))
	r.check(r.DeleteRange(1, 4))
	r.check(r.DeleteRange(5, 5))
	r.wantRows(4, 4)
	r.wantCopies(1, "first", "second", "third")
	r.wantCopies(0, "retried", "uncommitted")
	if err := r.GetLog(1, new(raft.Log)); !errors.Is(err, raft.ErrLogNotFound) {
		t.Errorf("a trimmed entry gives %v", err)
	}
}

func TestFetchedBlockOutlivesTheStaleEntryInItsPlace(t *testing.T) {
	donor, r := newLogRig(t), newLogRig(t)
	donor.commit(putEntry(1, 1, "first"), putEntry(2, 2, "second"))
	r.commit(putEntry(1, 1, "first"))
	r.check(r.StoreLog(&raft.Log{Index: 2, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(raft.Configuration{})}))
	r.fetchPayloads(donor)

	var log raft.Log
	if r.check(r.GetLog(2, &log)); log.Type != raft.LogNoop {
		t.Errorf("Raft is given the block as a %v", log.Type)
	}
	r.check(r.DeleteRange(2, 2))
	r.wantCopies(1, "first", "second")
}

// Such as a deposed leader's merge, which an erasure has to reach before the next append does.
func TestSnapshotEmptiesTheStaleEntriesAfterIt(t *testing.T) {
	r := newLogRig(t)
	r.commit(putEntry(1, 1, "first"))
	r.check(r.StoreLogs([]*raft.Log{putEntry(2, 2, "before"), putEntry(3, 3, "under"), putEntry(4, 4, "after")}))
	r.check(r.saveSnapshot(snapshot{Index: 3, Term: 2}, func(*kv.Batch) {}))
	r.wantRows(3, 4)
	r.wantCopies(1, "first")
	r.wantCopies(0, "before", "under", "after")
	var log raft.Log
	if r.check(r.GetLog(4, &log)); log.Term != 1 {
		t.Errorf("Raft finds no conflict in term %d", log.Term)
	}
}

func TestRecoveredLogStartsBeyondFetchedBlocks(t *testing.T) {
	donor, r := newLogRig(t), newLogRig(t)
	donor.commit(putEntry(1, 1, "first"), putEntry(2, 2, "second"), putEntry(3, 3, "third"))
	r.commit(putEntry(1, 1, "first"))
	r.fetchPayloads(donor)
	r.check(found(node.Parts{Node: "n", DB: r.db, Machine: r.machine}, "127.0.0.1:7000", format.Latest))

	var err error
	r.storage, err = openStorage(r.db, r.machine)
	r.check(err)
	r.commit(putEntry(r.last.Load()+1, 2, "after recovery"))
	r.wantCopies(1, "first", "after recovery")
}
