package node

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log/slog"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/datadir"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/repair"
	"github.com/weir/weir/wal"
)

// Each Open writes a log of its own, in wal/<generation>, so no file is ever
// appended to after a crash and no position is used twice.

// A logCreation may outlast the append that began it, while it waits for space
// or for a descriptor.
type logCreation struct {
	done chan struct{}
	log  *wal.Log
	err  error
}

// openLog sets n.wal, if need be. The caller holds the admission.
func (n *Node) openLog(ctx context.Context) error {
	if n.wal != nil {
		return nil
	}
	if n.creation == nil {
		n.createLog(nil)
	}
	select {
	case <-n.creation.done:
		return n.adoptLog()
	case <-n.space.Stalled():
		return n.space.StallErr()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// createLog begins a creation, which first retires old, unless that is nil.
func (n *Node) createLog(old *wal.Log) {
	c := &logCreation{done: make(chan struct{})}
	n.creation = c
	n.space.SetDescriptorTimeout(0) // it has a writer to serve now
	go func() {
		defer close(c.done)
		if old != nil {
			c.err = n.retire(old)
		}
		if c.err == nil {
			c.log, c.err = n.nextLog()
		}
	}()
}

// detachLog ends a generation whose appends are all stored. The caller holds the admission.
func (n *Node) detachLog() (old *wal.Log) {
	old, n.wal, n.creation, n.last, n.transactions, n.bulkBytes = n.wal, nil, nil, &loggedAck{}, 0, 0
	clear(n.positions)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lastIndex = 0
	return old
}

// retire closes and removes a detached log.
func (n *Node) retire(old *wal.Log) error {
	n.trimming.Wait()
	if err := old.Close(); err != nil {
		return err
	}
	return n.retireLogs()
}

// adoptLog waits for the creation. The caller holds the admission.
func (n *Node) adoptLog() error {
	<-n.creation.done
	n.wal, n.writer = n.creation.log, fsm.Writer{Node: n.dir.Marker.Node, Generation: n.dir.Marker.Generation}
	if n.creation.err != nil {
		return n.fail(n.creation.err)
	}
	n.began()
	return nil
}

// nextLog starts the next generation. The marker names it before any append
// enters it: a generation that was used twice would have its appends skipped as
// already applied.
func (n *Node) nextLog() (*wal.Log, error) {
	m := &n.dir.Marker
	m.Generation++
	log, err := wal.Create(n.dir.LogPath(m.Generation), wal.Options{SegmentBytes: n.segmentBytes(), Retry: n.space.Retry})
	if err != nil {
		return nil, err
	}
	applied, err := n.machine.Sync()
	if err != nil {
		return log, err
	}
	m.Applied, m.Logging = applied, true
	return log, n.dir.WriteMarker()
}

// recoverLogs stores what earlier runs logged but did not store.
func (n *Node) recoverLogs() error {
	if path := n.dir.LogPath(n.dir.Marker.Generation); n.dir.Marker.Logging && n.dir.Lacks(path) {
		return fault.New(fault.ErrCorrupt, "the write-ahead log %s is missing, and may have held acknowledged records; "+
			"put it back, or create it as an empty directory to go on without them", path)
	}
	for _, stream := range append(n.machine.Streams(), backend.Stream{}) { // the last is for transactions
		// A marker copied at another moment than the database may be behind it.
		generation, _, err := n.machine.Applied(stream.Name, n.dir.Marker.Node)
		if err != nil {
			return err
		}
		n.dir.Marker.Generation = max(n.dir.Marker.Generation, generation)
	}
	generations, err := n.dir.ListLogs()
	if err != nil || len(generations) == 0 {
		return err
	}
	for _, generation := range generations {
		n.dir.Marker.Generation = max(n.dir.Marker.Generation, generation)
		if err := n.recoverLog(generation); err != nil {
			return err
		}
	}
	return n.retireLogs()
}

func (n *Node) recoverLog(generation uint64) error {
	n.writer = fsm.Writer{Node: n.dir.Marker.Node, Generation: generation}
	applied, recovered, caughtUp := map[string]uint64{}, 0, n.cluster == nil
	for frame, err := range n.readLog(generation) {
		if err != nil {
			return err
		}
		e, err := datadir.DecodeEntry(frame.Data)
		if err != nil {
			return fmt.Errorf("%s, entry %d: %w", n.dir.LogPath(generation), frame.Index, err)
		}
		stored, err := n.isStored(e, applied)
		if err == nil && !stored && !caughtUp { // lest it send again what has been stored, and perhaps erased
			clear(applied)
			caughtUp = true
			if err = n.cluster.CatchUp(n.stopped); err == nil {
				stored, err = n.isStored(e, applied)
			}
		}
		if err != nil {
			return err
		} else if stored {
			continue
		}
		if err := n.generator.WaitForRoom(n.stopped); err != nil {
			return err
		}
		n.buffer(e, wal.Ticket{}, 0)
		recovered += len(e.Records)
	}
	n.Logger().Info("write-ahead log recovered", "generation", generation, "records", recovered)
	return n.generator.Flush(n.stopped)
}

// isStored keeps in applied how many appends of n.writer each stream had at the first look.
func (n *Node) isStored(e datadir.Append, applied map[string]uint64) (bool, error) {
	if _, known := applied[e.Stream]; !known {
		reached, appends, err := n.machine.Applied(e.Stream, n.writer.Node)
		if err != nil {
			return false, err
		}
		if reached != n.writer.Generation {
			appends = 0
		}
		applied[e.Stream] = appends
	}
	return e.Position <= applied[e.Stream], nil
}

// readLog is wal.Read, but goes on where it was after a wait for a descriptor.
func (n *Node) readLog(generation uint64) iter.Seq2[wal.Entry, error] {
	return func(yield func(wal.Entry, error) bool) {
		var last uint64
		err := n.space.Retry(func() error {
			for entry, err := range wal.Read(n.dir.LogPath(generation)) {
				if err != nil || entry.Index > last && !yield(entry, nil) {
					return err
				}
				last = max(last, entry.Index)
			}
			return nil
		})
		if err != nil {
			yield(wal.Entry{}, err)
		}
	}
}

// retireLogs removes all logs, once everything in them is in durable blocks.
func (n *Node) retireLogs() error {
	generations, err := n.dir.ListLogs()
	applied, syncErr := n.machine.Sync()
	if err = cmp.Or(err, syncErr); err != nil || len(generations) == 0 && applied == n.dir.Marker.Applied {
		return err
	}
	n.dir.Marker.Applied, n.dir.Marker.Logging = applied, false
	if err := n.dir.WriteMarker(); err != nil || len(generations) == 0 {
		return err
	}
	for _, generation := range generations {
		if err := n.space.Retry(func() error { return wal.Remove(n.dir.LogPath(generation)) }); err != nil {
			return err
		}
		if err := n.dir.Files.RemoveAll(n.dir.LogPath(generation)); err != nil {
			return err
		}
	}
	return disk.SyncDir(n.dir.Files, n.dir.Join(datadir.WAL))
}

// A store whose files cannot be changed is recovered in memory, so that a reader
// sees every acknowledged record, and then refuses all writes.

// openDatabase lets a passing command at least read a store that has no room to
// open. Any other holder would stay unable to write after space had returned.
func (n *Node) openDatabase() (err error) {
	path := n.dir.Join(datadir.DB)
	options := kv.Options{Logger: n.options.Logger, Retry: n.space.Retry, MemTableBytes: n.space.Unit()}
	n.noRoom = n.dir.Unwritable
	if n.noRoom == nil {
		n.db, err = kv.Open(path, options)
		if !disk.IsFull(err) || n.options.Upkeep || n.options.Cluster != nil {
			return err
		}
		n.noRoom = fault.New(fault.ErrNoSpace, "the disk of %s is so full that the store can only be read; free a few megabytes", n.dir.Path)
	}
	if n.options.Cluster != nil {
		return n.noRoom
	}
	options.InMemory = true
	n.db, err = kv.Open(path, options)
	return err
}

// startReading is the end of Open for a node that takes no writes.
func (n *Node) startReading() error {
	n.readOnly = true
	if n.noRoom != nil {
		level := slog.LevelInfo
		if n.options.Upkeep { // such a holder is there to write
			level = slog.LevelWarn
		}
		n.Logger().Log(n.stopped, level, "the store can only be read", "error", n.noRoom)
	}
	if n.dir.Unwritable == nil {
		return nil
	}
	if !n.member { // only the cluster's log may add blocks to a member
		stored := n.machine.Header().Applied
		if err := repair.RecoverInMemory(n.stopped, n.dir, n.db, n.machine); err != nil {
			return err
		}
		if header := n.machine.Header(); header.Applied > stored {
			n.provisional = stored + 1
			n.clock.Raise(header.Clock)
		}
	}
	n.dir.Marker.Logging = false
	return nil
}

// ChangesFiles is false if nothing may be written to the store's directory.
func (n *Node) ChangesFiles() bool { return n.dir.Unwritable == nil }
