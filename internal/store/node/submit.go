package node

import (
	"cmp"
	"context"
	"errors"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/fsm"
)

// Submit applies a command from outside the store. A job's commit, or its next start
// if that was cut short, leaves no staged state to fold.
func (n *Node) Submit(ctx context.Context, c fsm.Command) error {
	switch err := n.submitExternal(ctx, c); {
	case err != nil:
		return err
	case c.Commit != nil:
		return n.finishFolding(ctx, c.Commit.Job)
	case c.Register != nil:
		return n.finishFolding(ctx, c.Register.Job)
	case c.Reset != nil && n.Format() >= format.V2:
		return n.tidy(ctx, c.Reset.Job)
	case c.Unsave != nil:
		return n.tidy(ctx, c.Unsave.Job)
	}
	return nil
}

func (n *Node) submitExternal(ctx context.Context, c fsm.Command) (err error) {
	if err := c.CheckExternal(n.machine.Header()); err != nil {
		return err
	}
	if c.Reset != nil && n.registry.isRunning(c.Reset.Job) {
		return fault.New(fault.ErrJobRunning, "job %q is running; stop it first", c.Reset.Job)
	}
	if !c.IsFromJob() { // a job waits for space
		var done func(error) error
		ctx, done = n.space.UnlessStalled(ctx)
		defer func() { err = done(err) }()
	}
	if c.Register != nil && n.machine.Header().Sealed == 0 {
		// A new job starts after the seal, which must not be in 1970.
		if err := n.seal(ctx, n.now()); err != nil {
			return err
		}
	}
	if n.cluster != nil && c.Commit != nil {
		if c.Commit, err = n.splitCommit(ctx, *c.Commit); err != nil {
			return err
		}
	}
	apply := func(ctx context.Context) error {
		c.Stamp = n.stamp()
		return n.submit(ctx, c)
	}
	if n.cluster == nil && c.Commit != nil {
		if streams, err := n.machine.StagedStreams(c.Commit.Job); err != nil {
			return err
		} else if len(streams) > 0 {
			return n.whileHolding(ctx, streams, apply)
		}
	}
	if err = apply(ctx); n.cluster != nil && c.Rewrite != nil && errors.Is(err, fault.ErrStale) {
		err = cmp.Or(n.cluster.CatchUp(ctx), err) // its sender is about to look again
	}
	return err
}

// now returns store time, which in a cluster another leader may have moved on.
func (n *Node) now() int64 {
	if n.cluster != nil {
		n.clock.Raise(n.machine.Header().Clock)
	}
	return n.clock.Now()
}

// stamp returns the end of the present block interval.
func (n *Node) stamp() fsm.Stamp {
	interval := n.options.BlockInterval.Milliseconds()
	return fsm.Stamp{Time: clock.Ceil(n.now()+1, interval), Interval: interval}
}

func (n *Node) submit(ctx context.Context, commands ...fsm.Command) error {
	_, err := n.submitForResults(ctx, commands...)
	return err
}

// submitForResults returns the first refusal, if any, as its error.
func (n *Node) submitForResults(ctx context.Context, commands ...fsm.Command) ([]fsm.Result, error) {
	if err := n.writable(); err != nil {
		return nil, err
	}
	results, err := n.log.Submit(ctx, commands...)
	if errors.Is(err, fault.ErrFailed) && n.cluster == nil {
		err = n.fail(err)
	} else if err != nil && n.cluster == nil && n.stopped.Err() != nil {
		err = n.Err()
	}
	for _, result := range results {
		err = cmp.Or(err, result.Refusal)
	}
	return results, err
}

// RatchetFormat implements backend.Backend.
func (n *Node) RatchetFormat(ctx context.Context, to format.Version) (err error) {
	from := n.Format()
	if to <= from {
		return nil
	}
	if err := to.Check("store"); err != nil {
		return err
	}
	ctx, done := n.space.UnlessStalled(ctx) // or a store's first message would hang on a full disk
	defer func() { err = done(err) }()
	if n.cluster == nil {
		err = n.submit(ctx, fsm.Command{Ratchet: &fsm.Ratchet{Version: to}})
	} else {
		err = n.blameQuorum(n.cluster.RatchetFormat(ctx, to), "the format version may not have been raised")
	}
	if err == nil {
		n.Logger().Info("format version raised; earlier releases refuse the store from now on", "from", from, "to", to)
	}
	return err
}

// Format returns the store's format version.
func (n *Node) Format() format.Version { return n.machine.Header().Version }
