package node

import (
	"context"
	"slices"
)

// Outside a cluster, an append learns its offset before it is in a block. So whatever
// else moves the end of a stream holds that stream meanwhile, and appends wait.

// A latch opens once, for all its users.
type latch struct {
	users int
	open  chan struct{}
}

// useLatch joins or makes the latch of a stream. The caller holds mu.
func useLatch(latches map[string]*latch, stream string) *latch {
	if latches[stream] == nil {
		latches[stream] = &latch{open: make(chan struct{})}
	}
	latches[stream].users++
	return latches[stream]
}

// hold is called with the admission. Release follows once the streams' appends so far are stored.
func (n *Node) hold(streams []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, stream := range streams {
		delete(n.next, stream)
		useLatch(n.holds, stream)
	}
}

func (n *Node) releaseHold(streams []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, stream := range streams {
		h := n.holds[stream]
		if h.users--; h.users == 0 {
			close(h.open)
			delete(n.holds, stream)
		}
	}
}

// nextOffset returns 0 in a cluster. The caller holds the admission, so no new hold comes.
func (n *Node) nextOffset(ctx context.Context, stream string) (uint64, error) {
	if next, known := n.next[stream]; known || n.cluster != nil {
		return next, nil
	}
	n.mu.Lock()
	h := n.holds[stream]
	n.mu.Unlock()
	if h != nil {
		select {
		case <-h.open:
		case <-n.stopped.Done():
		case <-n.space.Stalled():
			return 0, n.space.StallErr()
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	return n.machine.Stream(stream).Next, n.Err()
}

// whileHolding stores the appends to some streams, and then runs change. That outlasts
// ctx, since a command may still be applied after its caller has given up.
func (n *Node) whileHolding(ctx context.Context, streams []string, change func(context.Context) error) error {
	if err := n.admit(ctx); err != nil {
		return err
	}
	n.hold(streams)
	n.mu.Lock()
	unstored := slices.ContainsFunc(streams, func(stream string) bool { return len(n.unstored[stream]) > 0 })
	transacting := slices.ContainsFunc(streams, func(stream string) bool { return n.holds[stream].users > 1 })
	n.mu.Unlock()
	done := make(chan error, 1)
	n.holding.Go(func() {
		defer n.releaseHold(streams)
		var err error
		if unstored || transacting {
			err = n.generator.Flush(n.stopped, streams...)
		}
		if err == nil {
			err = change(n.stopped)
		}
		done <- err
	})
	<-n.admission
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
