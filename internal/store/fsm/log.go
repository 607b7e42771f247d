package fsm

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/base/fault"
)

// A Log puts commands in one order and has a Machine apply them.
type Log interface {
	// Submit returns once the commands are durable and applied on this node.
	// After an error it is unknown whether they were, so each is safe to repeat.
	Submit(ctx context.Context, commands ...Command) ([]Result, error)
}

// Local is the Log of a store with one node. It applies each command at once.
type Local struct {
	machine *Machine
	turn    *semaphore.Weighted // a lock that a context can give up on
	err     error
}

// putBuffers spare the collector a copy of every block. The machine keeps no view of a Put.
var putBuffers = sync.Pool{New: func() any { return new([]byte) }}

// NewLocal returns a log that continues from what m has applied.
func NewLocal(m *Machine) *Local { return &Local{machine: m, turn: semaphore.NewWeighted(1)} }

// Submit implements Log. It returns when ctx ends, as a full disk can hold up a
// write for long.
func (l *Local) Submit(ctx context.Context, commands ...Command) ([]Result, error) {
	entries := make([]Entry, len(commands))
	var borrowed []*[]byte
	for i, c := range commands {
		if c.Put == nil {
			entries[i].Command = c.Encode()
			continue
		}
		buffer := putBuffers.Get().(*[]byte)
		*buffer = c.encodeOver(*buffer)
		entries[i].Command, borrowed = *buffer, append(borrowed, buffer)
	}
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	var results []Result
	applied := make(chan error, 1)
	go func() {
		defer l.turn.Release(1)
		if l.err == nil {
			results, l.err = l.apply(entries)
		}
		for _, buffer := range borrowed {
			putBuffers.Put(buffer)
		}
		applied <- l.err
	}()
	select {
	case err := <-applied:
		return results, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *Local) apply(entries []Entry) ([]Result, error) {
	applied := l.machine.Header().Applied
	for i := range entries {
		entries[i].Index = applied + 1 + uint64(i)
	}
	results, err := l.machine.Apply(entries...)
	if err != nil {
		return nil, fault.Mark(fault.ErrFailed, err)
	}
	return results, nil
}
