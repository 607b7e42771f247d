package wal

import (
	"errors"
	"sync"
	"time"

	"github.com/weir/weir/internal/base/disk"
)

// Buffers above keepBufferBytes are dropped after idleAfter without an append.
const (
	keepBufferBytes = 1 << 20
	idleAfter       = time.Second
)

// The writer writes a log, mostly from its own goroutine. While it syncs one
// buffer, appends fill the other, and so form the next group.
type writer struct {
	log          *Log
	segmentBytes int

	busy    sync.Mutex // guards the rest; taken before the log's lock
	active  *segment
	next    uint64 // index of the next entry to write
	spare   []byte
	grouped bool // whether the last group had several entries
}

// take swaps the buffers. The caller holds both locks.
func (w *writer) take() (frames []byte, g *group) {
	l := w.log
	frames, g = l.pending, l.group
	if len(frames) > 0 {
		w.grouped = l.last > w.next
	}
	l.pending, l.group, l.woken = w.spare[:0], newGroup(), false
	return frames, g
}

// finish gives a group its outcome, and releases busy.
func (w *writer) finish(frames []byte, g *group, err error) {
	if err != nil {
		g.err = w.log.fail(err)
	}
	w.spare = frames
	w.busy.Unlock()
	close(g.done)
}

// commitHere reports whether it has taken on what is pending.
func (w *writer) commitHere() bool {
	l := w.log
	if !w.busy.TryLock() {
		return false
	}
	l.mu.Lock()
	// A large entry would leave a buffer that only the writer's goroutine frees.
	if len(l.pending) > keepBufferBytes/2 || w.grouped || l.last != w.next || l.refusal() != nil || w.active.size+len(l.pending) > w.segmentBytes {
		l.mu.Unlock()
		w.busy.Unlock()
		return false
	}
	frames, g := w.take()
	l.mu.Unlock()

	s := w.active
	_, count := s.seal(frames, w.segmentBytes)
	w.next += count
	s.padding.Before(s.file, int64(s.size), len(frames), int64(w.segmentBytes))
	written, err := disk.Unretried(s.file).Write(frames)
	s.size += written
	if disk.IsFull(err) && disk.Unretried(s.file) != s.file {
		go func() { w.finish(frames, g, s.write(frames[written:])) }()
		return true
	}
	if err == nil {
		err = s.file.SyncData()
	}
	w.finish(frames, g, err)
	return true
}

func (w *writer) run() {
	l := w.log
	defer close(l.stopped)
	for closed := false; !closed; {
		w.awaitWork()
		w.busy.Lock()
		l.mu.Lock()
		frames, g := w.take()
		err := l.err
		closed = l.closed
		l.mu.Unlock()

		if err == nil {
			err = w.commit(frames)
		}
		w.finish(frames, g, err)
	}

	w.busy.Lock()
	defer w.busy.Unlock()
	var err error
	if l.failure() == nil {
		err = w.active.writeClosingFrame()
	}
	if err = errors.Join(err, w.active.file.Close()); err != nil {
		_ = l.fail(err) // Close returns it
	}
}

// awaitWork sleeps until there are frames or the log is closed. It frees what
// a burst left behind if that takes long.
func (w *writer) awaitWork() {
	l := w.log
	w.busy.Lock()
	l.mu.Lock()
	oversized := max(cap(l.pending), cap(w.spare)) > keepBufferBytes
	l.mu.Unlock()
	w.busy.Unlock()
	if oversized {
		select {
		case <-l.wake:
			return
		case <-time.After(idleAfter):
		}
		w.busy.Lock()
		w.spare = nil
		w.busy.Unlock()
		l.mu.Lock()
		if len(l.pending) == 0 {
			l.pending = nil
		}
		l.mu.Unlock()
	}
	<-l.wake
}

// commit makes frames durable, with one write and one sync per segment touched.
func (w *writer) commit(frames []byte) error {
	for len(frames) > 0 {
		size, count := w.active.seal(frames, w.segmentBytes)
		if count == 0 {
			if err := w.rotate(); err != nil {
				return err
			}
			continue
		}
		if err := w.active.write(frames[:size]); err != nil {
			return err
		}
		frames = frames[size:]
		w.next += count
	}
	return nil
}

func (w *writer) rotate() error {
	l := w.log
	fresh, err := l.dir.create(w.next, w.segmentBytes)
	if err != nil {
		return err
	}
	full := w.active
	w.active = fresh
	err = full.file.Close()

	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = append(l.segments, w.next)
	return err
}
