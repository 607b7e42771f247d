package raftrepl

import (
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/kv"
)

// A leader writes commands to its own log while it sends them, as in section 10.2.1
// of the Raft thesis. Raft then counts them as stored too soon, so its commit index
// is neither applied nor passed on before that write has ended.

// A lateWrite goes on after StoreLogs has returned. Every later change to the log waits for it.
type lateWrite struct {
	first uint64
	done  chan struct{}
	err   error // set before done is closed
}

// writeLate consumes a batch that stores the entries from first on. It needs mu.
func (s *storage) writeLate(batch *kv.Batch, first uint64) {
	w := &lateWrite{first: first, done: make(chan struct{})}
	s.late.Store(w)
	go func() {
		defer close(w.done)
		w.err = batch.Commit(true)
		_ = s.broken(w.err) // those who wait get it
	}()
}

// awaitStored returns once the entries up to an index are durable.
func (s *storage) awaitStored(index uint64) error {
	w := s.late.Load()
	if w == nil || index < w.first {
		return nil
	}
	<-w.done
	return w.err
}

// stored lowers an index to that of the last entry that is durable.
func (s *storage) stored(index uint64) uint64 {
	w := s.late.Load()
	if w == nil || clock.HasFired(w.done) && w.err == nil {
		return index
	}
	return min(index, w.first-1)
}
