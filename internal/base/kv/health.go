package kv

import (
	"cmp"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
)

// stuckAfter is how long a failed Pebble gets to answer a call that only needs
// its mutex, before the mutex is taken to be held by a parked goroutine.
const stuckAfter = time.Second

// health records a DB's first failure and keeps callers clear of the goroutines
// that it parks.
type health struct {
	dir string
	log *slog.Logger

	failOnce sync.Once
	failed   chan struct{}
	cause    error // set before failed is closed

	stuckOnce sync.Once
	stuck     chan struct{}
}

func newHealth(dir string, log *slog.Logger) *health {
	log = cmp.Or(log, slog.New(slog.DiscardHandler))
	return &health{dir: dir, log: log, failed: make(chan struct{}), stuck: make(chan struct{})}
}

func (h *health) err() error {
	if clock.HasFired(h.failed) {
		return h.cause
	}
	return nil
}

// fail records the first failure and returns it.
func (h *health) fail(cause error) error {
	h.failOnce.Do(func() {
		h.cause = fault.New(fault.ErrFailed, "%s takes no more writes: %w; fix the cause and reopen the store", h.dir, cause)
		h.log.Error("storage has failed", "error", h.cause.Error())
		close(h.failed)
	})
	return h.cause
}

func (h *health) failAndPark(cause error) {
	_ = h.fail(cause)
	park()
}

// park never returns. Goexit or a panic would run Pebble's deferred calls, some
// of which unlock a mutex that is not held at the time, and that is fatal.
func park() { select {} }

func (h *health) failOnPanic(value any) error {
	return h.fail(fmt.Errorf("panic in Pebble: %v", value))
}

// start runs call on a goroutine that can be abandoned.
func (h *health) start(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() {
		defer func() {
			if value := recover(); value != nil {
				result <- h.failOnPanic(value)
			}
		}()
		result <- call()
	}()
	return result
}

// write runs a call that changes files, and gives it up if the DB fails. After
// an error the call may still be running.
func (h *health) write(call func() error) error {
	if err := h.err(); err != nil {
		return err
	}
	select {
	case err := <-h.start(call):
		return err
	case <-h.failed:
		return h.cause
	}
}

// locked runs a call that changes no file but may take Pebble's mutex. Most
// failures leave that free. After an error the call may still be running.
func (h *health) locked(call func() error) error {
	result := h.start(call)
	select {
	case err := <-result:
		return err
	case <-h.failed:
	}
	select {
	case err := <-result:
		return err
	case <-h.stuck:
	case <-time.After(stuckAfter):
		h.stuckOnce.Do(func() { close(h.stuck) })
	}
	return h.cause
}

// A gate counts the calls in progress, and can be shut against new ones. Unlike
// with an RWMutex, a call may enter again while shut is waiting for it.
type gate struct {
	mu     sync.Mutex
	isShut bool
	inside sync.WaitGroup
}

func (g *gate) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.isShut {
		g.inside.Add(1)
	}
	return !g.isShut
}

func (g *gate) leave() { g.inside.Done() }

// shut waits for those inside to leave.
func (g *gate) shut() {
	g.mu.Lock()
	g.isShut = true
	g.mu.Unlock()
	g.inside.Wait()
}
