package fsm

import (
	"context"
	"sync"

	"github.com/weir/weir/internal/fault"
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

	mu  sync.Mutex
	err error
}

// NewLocal returns a log that continues from what m has applied.
func NewLocal(m *Machine) *Local { return &Local{machine: m} }

// Submit implements Log.
func (l *Local) Submit(_ context.Context, commands ...Command) ([]Result, error) {
	entries := make([]Entry, len(commands))
	for i, c := range commands {
		entries[i].Command = c.Encode()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return nil, l.err
	}
	applied := l.machine.Header().Applied
	for i := range entries {
		entries[i].Index = applied + 1 + uint64(i)
	}
	results, err := l.machine.Apply(entries...)
	if err != nil {
		l.err = fault.Mark(fault.ErrFailed, err)
	}
	return results, l.err
}
