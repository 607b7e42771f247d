package wal

import (
	"errors"
	"time"
)

// Buffers above keepBufferBytes are dropped after idleAfter without an append.
const (
	keepBufferBytes = 1 << 20
	idleAfter       = time.Second
)

// The writer is the one goroutine that writes a log. While it syncs one buffer,
// appends fill the other, and so form the next group.
type writer struct {
	log          *Log
	segmentBytes int
	active       *segment
	next         uint64 // index of the next entry to write
	spare        []byte
}

func (w *writer) run() {
	l := w.log
	defer close(l.stopped)
	for closed := false; !closed; {
		w.awaitWork()
		fresh := newGroup()

		l.mu.Lock()
		frames, g, err := l.pending, l.group, l.err
		l.pending, l.group, closed = w.spare[:0], fresh, l.closed
		l.mu.Unlock()

		if err == nil {
			if err = w.commit(frames); err != nil {
				err = l.fail(err)
			}
		}
		g.err = err
		close(g.done)
		w.spare = frames
	}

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
	l.mu.Lock()
	oversized := max(cap(l.pending), cap(w.spare)) > keepBufferBytes
	l.mu.Unlock()
	if oversized {
		select {
		case <-l.wake:
			return
		case <-time.After(idleAfter):
		}
		w.spare = nil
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
