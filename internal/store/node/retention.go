package node

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/store/fsm"
)

const (
	// upkeepDelay lets whoever has opened a store lengthen a retention before the
	// old one applies. The first append ends it.
	upkeepDelay = 10 * time.Second
	// The least pauses between two rounds of each loop.
	trimPause    = 20 * time.Millisecond
	reclaimPause = time.Second
	// A reclaim rewrites tables, so it waits until a 20th of the store is trimmed.
	reclaimShare = 20
	// heartbeat is how often an idle store whose records expire notes the time, so
	// that idleness never looks like a wrong clock.
	heartbeat = int64(24 * time.Hour / time.Millisecond)
)

// startUpkeep returns a function that stops it, after a last trim.
func (n *Node) startUpkeep() (stop func()) {
	ctx, cancel := context.WithCancel(n.stopped)
	n.reclaimed.Store(n.machine.Header().TrimmedBytes)
	var loops sync.WaitGroup
	if n.options.Upkeep {
		loops.Go(func() { n.repeatLater(ctx, trimPause, n.applyRetention) })
		loops.Go(func() { n.repeatLater(ctx, reclaimPause, n.reclaimIfDue) })
	}
	if n.cluster != nil {
		loops.Go(func() {
			select {
			case <-n.appended:
				n.repeat(ctx, trimPause, n.becomePrompt)
			case <-ctx.Done():
			}
		})
	}
	loops.Go(func() { n.repeat(ctx, mergePause, n.MergeDue) })
	loops.Go(func() { n.repeat(ctx, purgePause, n.purgeIfDue) })
	return func() {
		cancel()
		loops.Wait()
		if n.cluster == nil && n.Err() == nil {
			// What fails here is done at the next start, or shows in Close.
			_, _ = n.applyRetention(n.stopped)
			_, _ = n.reclaimIfDue(n.stopped)
		}
	}
}

// A round is a step of upkeep. It returns when it is next due, unless the store changes first.
type round func(context.Context) (next int64, err error)

func (n *Node) repeatLater(ctx context.Context, pause time.Duration, round round) {
	select {
	case <-n.appended:
	case <-time.After(upkeepDelay):
	case <-ctx.Done():
		return
	}
	n.repeat(ctx, pause, round)
}

// repeat runs a round whenever the store changes, and at the time that the last
// round has asked for. So an idle store sleeps.
func (n *Node) repeat(ctx context.Context, pause time.Duration, round round) {
	for reported := ""; ; {
		_, _, changed := n.machine.Snapshot(nil)
		_, roleChanged := n.role()
		next, err := round(ctx)
		if err != nil && ctx.Err() == nil && !fault.IsAny(err, fault.ErrFailed, fault.ErrClosed) {
			if err.Error() != reported {
				n.Logger().Warn("upkeep failed, and will be tried again", "error", err)
			}
			next, reported = n.now()+time.Minute.Milliseconds(), err.Error()
		} else {
			reported = ""
		}
		if n.sleep(ctx, next, changed, roleChanged) != nil {
			return
		}
		if !clock.Sleep(ctx, pause) {
			return
		}
	}
}

// applyRetention returns when the next block expires.
func (n *Node) applyRetention(ctx context.Context) (next int64, err error) {
	if role, _ := n.role(); !role.Leading {
		return clock.Never, nil
	}
	plan, err := n.trim(ctx, backend.TrimRequest{})
	if err != nil {
		return clock.Never, err
	}
	next = clock.Never
	for _, s := range n.machine.Streams() {
		if s.Retention.Age == 0 || s.Blocks == 0 {
			continue
		}
		now := n.now() // first, so that it cannot make next late
		expired, err := n.expiredThrough(s.Retention.Age)
		if err != nil {
			return clock.Never, err
		}
		next = min(next, n.machine.Header().Latest+heartbeat)
		// A block that a job or consumer holds back goes once that commits.
		held := slices.ContainsFunc(plan, func(t backend.Trimmed) bool { return t.Stream == s.Name && t.HeldByConsumer != "" })
		jobs := n.machine.Jobs()
		due, err := n.nextCut(s, saversOf(jobs, s.Name), expired)
		if err != nil {
			return clock.Never, err
		}
		if floor, _ := fsm.Floor(jobs, s.Name); due != clock.Never && s.FirstTime <= floor && !held {
			next = min(next, now+due-expired)
		}
	}
	if now := n.now(); next != clock.Never && now-n.machine.Header().Latest >= heartbeat {
		err = n.seal(ctx, now)
	}
	return next, err
}

func (n *Node) reclaimIfDue(ctx context.Context) (int64, error) {
	if garbage := n.machine.Header().TrimmedBytes - n.reclaimed.Load(); garbage == 0 || garbage < n.storedBytes()/reclaimShare {
		return clock.Never, nil
	}
	return clock.Never, n.reclaim(ctx, n.space.Err() != nil)
}

// reclaim gives the space of trimmed blocks back to the disk.
func (n *Node) reclaim(ctx context.Context, thorough bool) error {
	trimmed := n.machine.Header().TrimmedBytes
	lower, upper := fsm.PayloadRange()
	err := n.db.Reclaim(ctx, lower, upper, thorough)
	if err == nil {
		n.reclaimed.Store(trimmed)
	}
	return err
}

func (n *Node) storedBytes() (total uint64) {
	for _, s := range n.machine.Streams() {
		total += s.StoredBytes
	}
	return total
}
