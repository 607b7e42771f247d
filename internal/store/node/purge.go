package node

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/store/fsm"
)

const purgePause = 100 * time.Millisecond

// Erasures implements backend.Backend.
func (n *Node) Erasures(_ context.Context, stream string) ([]backend.Erasure, error) {
	return n.machine.Erasures(stream)
}

// Purge implements backend.Backend.
func (n *Node) Purge(ctx context.Context, e backend.Erasure) (away []string, err error) {
	if err := cmp.Or(backend.CheckName("stream", e.Stream), backend.CheckName("erasure", e.ID)); err != nil {
		return nil, err
	}
	ctx, done := n.space.UnlessStalled(ctx)
	defer func() {
		if err = done(err); err != nil {
			err = fmt.Errorf("the erased records may still be in some files, so erase them again: %w", n.blameQuorum(err, "the erasure is not finished"))
		}
	}()
	err = n.submit(ctx, fsm.Command{Purge: &e})
	if err == nil && n.cluster != nil {
		err = n.cluster.CatchUp(ctx)
	}
	// It rises again if a late command has brought a copy.
	for purged := uint64(0); err == nil && purged < n.machine.Header().Purge; {
		purged = n.machine.Header().Purge
		var here errgroup.Group
		here.Go(func() error { return n.purgeForErasure(ctx) })
		if n.cluster != nil {
			away, err = n.cluster.PurgeOthers(ctx, purged)
		}
		err = cmp.Or(here.Wait(), err)
	}
	return away, err
}

// purgeForErasure holds up no read, since the erasure has not returned yet.
func (n *Node) purgeForErasure(ctx context.Context) error {
	n.awaited.Store(n.machine.Header().Purge)
	err := n.purgeHere(ctx)
	if err != nil { // it may return all the same, and count this node as away
		n.awaited.Store(0)
	}
	return err
}

func (n *Node) purgeIfDue(ctx context.Context) (int64, error) { return clock.Never, n.purgeHere(ctx) }

// purgeHere rids this node's files of every block that was dropped up to the header's
// Purge. The marker notes that last, so after a crash it is all done again.
func (n *Node) purgeHere(ctx context.Context) error {
	index := n.machine.Header().Purge
	if index <= n.purged.Load() {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.stopped, cancel)()
	if err := n.purging.Acquire(ctx, 1); err != nil {
		return cmp.Or(n.Err(), err)
	}
	defer n.purging.Release(1)
	if index <= n.purged.Load() {
		return nil
	}
	if err := n.purgeFiles(ctx, index); err != nil {
		return cmp.Or(n.Err(), err)
	}
	return n.withQuietMarker(ctx, func() error {
		n.dir.Marker.Purged = index
		if err := n.dir.WriteMarker(); err != nil {
			return n.fail(err)
		}
		n.purged.Store(index)
		return nil
	})
}

func (n *Node) purgeFiles(ctx context.Context, index uint64) error {
	if err := n.withQuietMarker(ctx, func() error { return n.replaceLog(ctx) }); err != nil {
		return err
	}
	if n.cluster != nil {
		if err := n.dropLog(ctx, index); err != nil {
			return err
		}
	}
	if err := n.machine.DropOrphans(index); err != nil {
		return err
	}
	removed, err := n.dir.RemoveLeftovers()
	if err != nil {
		return err
	} else if len(removed) > 0 {
		n.loggerFor(ctx).Warn("an erasure has deleted what repairs had set aside", "paths", removed)
	}
	lower, upper := fsm.PayloadRange()
	if err := n.db.Purge(ctx, lower, upper); err != nil {
		return err
	}
	return n.history.Erase() // last, so that it also covers the errors of jobs that were reading those blocks
}

// dropLog first adds an entry if need be: a log keeps its last, which may be a copy of erased records.
func (n *Node) dropLog(ctx context.Context, through uint64) error {
	if n.machine.Header().Applied == through {
		if err := n.submit(ctx, fsm.Command{}); err != nil {
			return err
		}
	}
	return n.cluster.DropLog(ctx, through)
}

// withQuietMarker calls change with the admission, while no log is being created.
func (n *Node) withQuietMarker(ctx context.Context, change func() error) error {
	if err := n.admit(ctx); err != nil {
		return err
	}
	defer func() { <-n.admission }()
	if n.creation != nil {
		if err := n.openLog(ctx); err != nil {
			return err
		}
	}
	return change()
}

// replaceLog stores what the write-ahead log holds and removes it. The next append starts another.
func (n *Node) replaceLog(ctx context.Context) error {
	n.mu.Lock()
	used := n.lastIndex > 0
	n.mu.Unlock()
	if !used {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout) // appends wait meanwhile
	defer cancel()
	if err := n.generator.Flush(ctx); err != nil {
		return err
	}
	if err := n.retire(n.detachLog()); err != nil {
		return n.fail(err)
	}
	return nil
}
