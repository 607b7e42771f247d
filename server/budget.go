package server

import (
	"context"
	"sync"
	"time"
)

const (
	// maxHeldBytes bounds the bodies in memory. All but one of them share
	// sharedBytes. That one can always grow to its end, so that bodies which are
	// each half read never wait for one another.
	maxHeldBytes = 128 << 20
	sharedBytes  = maxHeldBytes - maxBufferBytes
	// slowAfter is how long a client may keep the server waiting, in all, before
	// its memory can go to another.
	slowAfter = time.Second
	// slowCheckInterval is how often a body that lacks memory checks for a slow one.
	slowCheckInterval = 50 * time.Millisecond
)

// A budget reserves memory for bodies: those of requests as they arrive or, in
// another budget, those of answers until they are sent.
type budget struct {
	mu           sync.Mutex
	reservations map[*reservation]struct{}
	shared       int64 // the sum of all reservations but sole
	sole         *reservation
	released     chan struct{} // closed and replaced when a reservation ends
}

// A reservation is the memory of one body. The budget's lock guards its fields.
type reservation struct {
	budget *budget
	bytes  int64
	// waited sums the waits for the client that have ended, and waitingSince is zero between two.
	waited       time.Duration
	waitingSince time.Time
	// interrupt ends the wait in progress, once the reservation is revoked.
	// It is nil once it has failed, as it does with a writer that has no deadlines.
	interrupt func() error
	revoked   bool
}

func newBudget() *budget {
	return &budget{reservations: map[*reservation]struct{}{}, released: make(chan struct{})}
}

func (b *budget) open(interrupt func() error) *reservation {
	r := &reservation{budget: b, interrupt: interrupt}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reservations[r] = struct{}{}
	return r
}

// growTo waits until the reservation can be that large.
func (r *reservation) growTo(ctx context.Context, bytes int64) error {
	for {
		grown, released := r.tryToGrow(bytes)
		if grown {
			return nil
		}
		select {
		case <-released:
		case <-time.After(slowCheckInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *reservation) tryToGrow(bytes int64) (grown bool, released <-chan struct{}) {
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.sole == r:
	case b.shared+bytes-r.bytes <= sharedBytes:
		b.shared += bytes - r.bytes
	case b.sole == nil:
		b.sole, b.shared = r, b.shared-r.bytes
	default:
		b.revokeLargestSlow()
		return false, b.released
	}
	r.bytes = bytes
	return true, nil
}

// revokeLargestSlow takes one at a time, since that may be enough. It takes
// none if the slow hold too little to be why memory is short.
func (b *budget) revokeLargestSlow() {
	var largest *reservation
	var slowBytes int64
	for r := range b.reservations {
		if r.revoked {
			return
		}
		if !r.isSlow() {
			continue
		}
		slowBytes += r.bytes
		if largest == nil || r.bytes > largest.bytes {
			largest = r
		}
	}
	if slowBytes < sharedBytes/4 {
		if !b.sole.isSlow() {
			return
		}
		largest = b.sole
	}
	if err := largest.interrupt(); err != nil {
		largest.interrupt = nil
	} else {
		largest.revoked = true
	}
}

func (r *reservation) isSlow() bool {
	return r.interrupt != nil && !r.waitingSince.IsZero() && r.waited+time.Since(r.waitingSince) >= slowAfter
}

func (r *reservation) beginWait() {
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	r.waitingSince = time.Now()
}

// endWait returns how long the client took.
func (r *reservation) endWait() (took time.Duration, revoked bool) {
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	took = time.Since(r.waitingSince)
	r.waited, r.waitingSince = r.waited+took, time.Time{}
	return took, r.revoked
}

func (r *reservation) release() {
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sole == r {
		b.sole = nil
	} else {
		b.shared -= r.bytes
	}
	delete(b.reservations, r)
	close(b.released)
	b.released = make(chan struct{})
}
