package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/fsm"
)

// maxAttempts ends a call that brings down every holder that it reaches.
const maxAttempts = 100

// A client is a backend that follows its store from one holder to the next.
type client struct {
	fsm.Submitter

	target  target
	log     *slog.Logger
	appends *appendQueue
	direct  atomic.Pointer[server] // takes the appends instead, until it is handed over

	life     context.Context
	end      context.CancelFunc
	close    func() error
	watchers sync.WaitGroup

	// turn is a lock that a context can give up on. It guards the rest.
	turn    *semaphore.Weighted
	link    *link // nil between holders
	jobs    map[string]attachment
	sources map[sourceKey]backend.SourceStatus
}

var _ backend.Backend = (*client)(nil)

func newClient(t target, l *link) *client {
	c := &client{
		target: t, log: t.options.Logger,
		turn: semaphore.NewWeighted(1), jobs: map[string]attachment{}, sources: map[sourceKey]backend.SourceStatus{},
	}
	c.life, c.end = context.WithCancel(context.Background())
	c.close, c.Submitter = sync.OnceValue(c.shutDown), c.submit
	c.appends = newAppendQueue(c.sendAppends, c.missingQuorum)
	if l.held != nil {
		c.direct.Store(l.held.server)
	}
	c.adopt(l)
	return c
}

func (c *client) lock(ctx context.Context) error {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	if c.life.Err() != nil {
		c.unlock()
		return fault.ErrClosed
	}
	return nil
}

func (c *client) unlock() { c.turn.Release(1) }

// A final error ends a call even if its holder is gone.
type final struct{ error }

// repeat runs attempt on one holder after another, until one of them answers.
func (c *client) repeat(caller context.Context, attempt func(context.Context, *link) error) error {
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	var broken *link
	for attempts := 1; ; attempts++ {
		l, err := c.linkAfter(ctx, broken)
		if err == nil {
			err = attemptOn(ctx, l, attempt)
		}
		stop, isFinal := errors.AsType[final](err)
		switch {
		case err == nil:
			return nil
		case caller.Err() != nil:
			return caller.Err()
		case c.life.Err() != nil:
			return fault.ErrClosed
		case isFinal:
			return stop.error
		case !holderIsGone(err) || l != nil && l.held != nil && !l.hasEnded():
			return err
		case attempts == maxAttempts:
			return fmt.Errorf("gave up after %d attempts: %w", attempts, err)
		}
		broken = l
	}
}

// attemptOn makes one attempt at a call, and tells what holds it up. A store in
// this process logs that by itself.
func attemptOn(ctx context.Context, l *link, attempt func(context.Context, *link) error) error {
	if l.held == nil {
		defer whileWaiting(ctx, l.explainWait)()
	}
	return attempt(ctx, l)
}

// linkAfter returns the current link, or a new one if that is broken.
func (c *client) linkAfter(ctx context.Context, broken *link) (*link, error) {
	if err := c.lock(ctx); err != nil {
		return nil, err
	}
	defer c.unlock()
	if c.link != nil && c.link != broken && !c.link.hasEnded() {
		return c.link, nil
	}
	c.dropBrokenLink()
	l, err := c.target.reach(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.retake(ctx, l); err != nil {
		return nil, errors.Join(err, l.close())
	}
	c.log.Info("attached to the store again", "dir", c.target.dir, "holder", l.held != nil)
	c.adopt(l)
	return l, nil
}

func (c *client) dropLink() (err error) {
	if c.link != nil {
		err, c.link = c.link.close(), nil
	}
	return err
}

// dropBrokenLink closes a link that has ended. For a held one, that is the handover.
func (c *client) dropBrokenLink() {
	held := c.link != nil && c.link.held != nil
	if err := c.dropLink(); err != nil {
		c.log.Warn("the store was not closed cleanly for its next holder", "dir", c.target.dir, "error", err)
	}
	if held {
		c.target.holdAfter = time.Now().Add(handoverGrace)
	}
}

// adopt makes l the current link. A client with a job or a source does not wait
// for its next call to replace a link that ends, lest they look stopped.
func (c *client) adopt(l *link) {
	c.link = l
	if l.member {
		// Opened here it would refuse writes, and keep the node from starting again.
		c.target.neverHold = true
	}
	if l.held == nil && l.reads >= format.V2 {
		c.watchers.Go(func() { c.sendPulses(l) })
	}
	c.watchers.Go(func() {
		select {
		case <-l.ended:
		case <-c.life.Done():
		}
		if c.lock(c.life) != nil {
			return
		}
		needed := c.link == l && len(c.jobs)+len(c.sources) > 0
		if c.link == l {
			c.dropBrokenLink()
		}
		c.unlock()
		if !needed {
			return
		}
		if err := c.repeat(c.life, func(context.Context, *link) error { return nil }); err != nil && c.life.Err() == nil {
			c.log.Warn("cannot attach to the store again", "dir", c.target.dir, "error", err)
		}
	})
}

// Logger implements backend.Backend.
func (c *client) Logger() *slog.Logger { return c.log }

// Close implements backend.Backend. It first waits for the queued appends, and
// fails if they did, or if they go on waiting for a quorum.
func (c *client) Close() error { return c.close() }

func (c *client) shutDown() error {
	err := c.appends.close()
	c.end()
	_ = c.turn.Acquire(context.Background(), 1) // never fails
	closeErr := c.dropLink()
	c.unlock()
	c.watchers.Wait()
	return cmp.Or(err, closeErr)
}
