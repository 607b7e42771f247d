package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/fsm"
)

// A prompt ack takes a block of its own. Once their partition is complete, the leader
// puts one block in the place of the small ones, so a trickle takes no more space than
// if it had waited.

const (
	mergePause = 100 * time.Millisecond
	// mergeBlocks bounds one merge, and mergeGroup those that share a sync.
	mergeBlocks = 2048
	mergeGroup  = 16
)

// MergeDue merges the partitions that are complete, and returns when the next one is.
func (n *Node) MergeDue(ctx context.Context) (next int64, err error) {
	for again := true; again && err == nil; {
		if role, _ := n.role(); !role.Leading || n.space.Err() != nil {
			return clock.Never, nil
		}
		next, again, err = n.mergeOnce(ctx)
	}
	return next, err
}

// mergeOnce makes one merge in each stream that has one due.
func (n *Node) mergeOnce(ctx context.Context) (next int64, merged bool, failure error) {
	next = clock.Never
	for streams := range slices.Chunk(n.machine.Unmerged(), mergeGroup) {
		var group []fsm.Command
		for _, s := range streams {
			c, due, err := n.planMerge(s)
			if next = min(next, due); c.Rewrite != nil {
				group = append(group, c)
			} else if !errors.Is(err, fault.ErrGap) { // a trim or an erasure came first
				failure = cmp.Or(failure, err)
			}
		}
		if len(group) == 0 {
			continue
		}
		if err := n.submit(ctx, group...); err != nil && !errors.Is(err, fault.ErrStale) {
			return next, false, err
		}
		merged = true
	}
	if merged { // a damaged block in one stream must not hold up the others
		failure = nil
	}
	return next, merged, failure
}

// planMerge returns a command, or else when there will be one.
func (n *Node) planMerge(s backend.Stream) (c fsm.Command, due int64, err error) {
	// Most of the time only the open partition is left, and a look at it would be wasted.
	if s.Unmerged.Start >= s.Open.Offset && s.Open.Weight > 0 && s.Next-s.Unmerged.Start < mergeBlocks && n.now() < s.LastTime {
		return c, s.LastTime, nil
	}
	page, err := n.machine.Blocks(backend.BlockQuery{Stream: s.Name, Offset: s.Unmerged.Start, Limit: 2 * mergeBlocks, Untrimmed: true})
	if err != nil {
		return c, clock.Never, err
	}
	run := firstRun(page)
	if len(run) == 0 {
		merged := s.Unmerged.End
		if len(page) > 0 {
			merged = page[len(page)-1].End()
		}
		return fsm.Command{Rewrite: &backend.Rewrite{Stream: s.Name, Merged: merged}}, clock.Never, nil
	}
	last := run[len(run)-1]
	if last.End() == page[len(page)-1].End() && len(run) < mergeBlocks && n.now() < last.Time {
		return c, last.Time, nil
	}
	var out blocks.Builder
	for _, ref := range run {
		err := n.machine.ViewBlock(ref.Index, func(encoded []byte) error {
			block, err := blocks.Decode(encoded)
			backend.CopyRecords(&out, ref.Kept(block), 0, ref.Records)
			return err
		})
		if err != nil {
			return c, clock.Never, err
		}
	}
	r := backend.NewRewrite(s.Name, run, &out)
	r.Merged = last.End()
	return fsm.Command{Rewrite: &r, Block: out.Encode(nil, n.options.Codec)}, clock.Never, nil
}

// firstRun returns the first small blocks that follow each other in a partition.
func firstRun(page []backend.BlockRef) []backend.BlockRef {
	for start, whole := range page {
		end := start + 1
		for end < min(len(page), start+mergeBlocks) && max(page[start].Weight(), page[end].Weight()) < fsm.SmallBlock && whole.Join(page[end]) {
			end++
		}
		if end > start+1 {
			return page[start:end]
		}
	}
	return nil
}

// becomePrompt is for a node that has taken an append. It raises the format version of a cluster
// that no earlier release has founded; one that has been upgraded is left free to go back.
func (n *Node) becomePrompt(ctx context.Context) (next int64, err error) {
	if n.Format() < format.V2 && n.cluster.FoundedFor() >= format.V2 {
		err = n.RatchetFormat(ctx, format.V2)
	}
	if n.Format() >= format.V2 {
		n.generator.BePrompt() // for the appends that wait already
	} else if errors.Is(err, fault.ErrOlderMember) {
		n.Logger().Debug("acks wait for the block interval", "reason", err)
		clock.Sleep(ctx, 5*time.Second)
		err = nil
	}
	return clock.Never, err
}
