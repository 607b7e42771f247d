package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/store/fsm"
)

// longestTrustedLeap is the longest that a store may have been closed and still
// grow older by it. A longer leap is taken for a wrong clock, and ages nothing.
const longestTrustedLeap = int64(35 * 24 * time.Hour / time.Millisecond)

// Trim implements backend.Backend.
func (n *Node) Trim(ctx context.Context, r backend.TrimRequest) (_ []backend.Trimmed, err error) {
	if r.Stream != "" && n.machine.Stream(r.Stream).Name == "" {
		return nil, backend.NoSuchStream(r.Stream)
	}
	ctx, done := n.space.UnlessStalled(ctx)
	defer func() { err = done(err) }()
	if r.DryRun {
		return n.planTrims(ctx, r)
	}
	if r.MaxBytes != nil {
		err = n.submit(ctx, fsm.Command{Retain: &fsm.Retain{Retention: backend.Retention{Bytes: *r.MaxBytes}}})
	}
	for _, s := range n.machine.Streams() {
		if err == nil && r.Retention != nil && covers(r, s) {
			err = n.submit(ctx, fsm.Command{Retain: &fsm.Retain{Stream: s.Name, Retention: *r.Retention}})
		}
	}
	if err != nil {
		return nil, err
	}
	trimmed, err := n.trim(ctx, r)
	if err != nil {
		return nil, err
	}
	return trimmed, n.reclaim(ctx, true)
}

func covers(r backend.TrimRequest, s backend.Stream) bool {
	return r.Stream == "" || r.Stream == s.Name
}

func (n *Node) trim(ctx context.Context, r backend.TrimRequest) ([]backend.Trimmed, error) {
	plan, err := n.planTrims(ctx, r)
	for i := 0; err == nil && i < len(plan); i++ {
		t := plan[i]
		if t.Overruns != "" {
			n.loggerFor(ctx).Warn("the store is at its size cap, and removes records that a job has not processed", "stream", t.Stream, "job", t.Overruns)
		}
		if t.OverrunsConsumer != "" {
			n.loggerFor(ctx).Warn("the store is at its size cap, and removes records that a consumer has not committed", "stream", t.Stream, "consumer", t.OverrunsConsumer)
		}
		err = n.trimStream(ctx, t, t.Overruns != "" || t.OverrunsConsumer != "")
	}
	if err == nil {
		err = n.expireSavepoints(ctx)
	}
	return plan, err
}

// trimStream sends a command for each page. One that takes nothing has met a new floor.
func (n *Node) trimStream(ctx context.Context, t backend.Trimmed, force bool) error {
	for previous := t.To; ; {
		first := n.machine.Stream(t.Stream).First
		if first >= t.To || first == previous {
			return nil
		}
		previous = first
		err := n.submit(ctx, fsm.Command{Trim: &fsm.Trim{Stream: t.Stream, Before: t.To, Force: force, Created: t.Created}})
		if err == nil && n.cluster != nil {
			err = n.cluster.CatchUp(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// A trimming is the plan for one stream while it is being made.
type trimming struct {
	backend.Trimmed
	machine *fsm.Machine
	stream  backend.Stream
	floor   int64
	job     string            // that sets the floor
	slowest *backend.Consumer // once there is a page
	page    []backend.BlockRef
}

// oldest returns the first block that the plan leaves, if there is one.
func (t *trimming) oldest() (_ backend.BlockRef, found bool, err error) {
	if t.slowest == nil {
		slowest, err := t.machine.SlowestConsumer(t.Stream)
		if err != nil {
			return backend.BlockRef{}, false, err
		}
		t.slowest = &slowest
	}
	if len(t.page) == 0 && t.To < t.stream.Next {
		// Most plans take few blocks, so pages grow with what has been taken.
		t.page, err = t.machine.Blocks(backend.BlockQuery{Stream: t.Stream, Offset: t.To, Limit: int(min(t.Blocks, 1<<20)) + 2})
	}
	if len(t.page) == 0 || t.To >= t.stream.Next {
		return backend.BlockRef{}, false, err
	}
	return t.page[0], true, nil
}

func (t *trimming) take() (storedBytes uint64) {
	b := t.page[0]
	t.page, t.To, t.Through, t.HeldForReplay = t.page[1:], b.End(), b.Time, ""
	t.Records, t.Blocks, t.Bytes = t.Records+uint64(b.Records), t.Blocks+1, t.Bytes+uint64(b.StoredBytes)
	if b.Time > t.floor {
		t.HeldBy, t.Overruns = "", t.job
	}
	if b.End() > t.slowest.Offset {
		t.HeldByConsumer, t.OverrunsConsumer = "", t.slowest.Name
	}
	return uint64(b.StoredBytes)
}

func (t *trimming) isNeeded(b backend.BlockRef) bool {
	return b.Time > t.floor || b.End() > t.slowest.Offset
}

// retain takes the blocks up to a time, and those beyond a size, above the floor.
func (t *trimming) retain(through int64, keepBytes uint64) error {
	for t.stream.FirstTime <= through || keepBytes > 0 && t.stream.StoredBytes > keepBytes {
		b, found, err := t.oldest()
		if !found || b.Time > through && (keepBytes == 0 || t.stream.StoredBytes <= keepBytes+t.Bytes) {
			return err
		}
		if b.Time > t.floor {
			t.HeldBy = t.job
		}
		if b.End() > t.slowest.Offset {
			t.HeldByConsumer = t.slowest.Name
		}
		if t.isNeeded(b) {
			break
		}
		t.take()
	}
	return nil
}

// planTrims returns the streams from which r removes something, or would if no
// job or consumer held it back.
func (n *Node) planTrims(ctx context.Context, r backend.TrimRequest) ([]backend.Trimmed, error) {
	for {
		_, _, changed := n.machine.Snapshot(nil)
		plan, err := n.tryPlan(r)
		if !errors.Is(err, fault.ErrGap) {
			return plan, err
		}
		// Another trim has come in between. It shows once it is durable.
		if err := n.sleep(ctx, clock.Never, changed, nil); err != nil {
			return nil, err
		}
	}
}

func (n *Node) tryPlan(r backend.TrimRequest) (plan []backend.Trimmed, err error) {
	var all []*trimming
	jobs := n.machine.Jobs()
	total, maxBytes := uint64(0), *cmp.Or(r.MaxBytes, new(n.machine.Header().MaxBytes))
	for _, s := range n.machine.Streams() {
		t := &trimming{Trimmed: backend.Trimmed{Stream: s.Name, To: s.First, Created: s.Created}, machine: n.machine, stream: s}
		t.floor, t.job = fsm.Floor(jobs, s.Name)
		if covers(r, s) {
			retention := *cmp.Or(r.Retention, &s.Retention)
			expired, err := n.expiredThrough(retention.Age)
			if err != nil {
				return nil, err
			}
			if savers := saversOf(jobs, s.Name); len(savers) > 0 {
				err = n.retainForReplay(t, savers, expired, r.Through, retention.Bytes)
			} else {
				err = t.retain(max(expired, r.Through), retention.Bytes)
			}
			if err != nil {
				return nil, err
			}
		}
		all, total = append(all, t), total+s.StoredBytes-min(t.Bytes, s.StoredBytes)
	}
	for maxBytes > 0 && total > maxBytes {
		victim, err := nextUnderCap(all)
		if err != nil {
			return nil, err
		} else if victim == nil {
			break
		}
		total -= min(victim.take(), total) // a merge may have changed the sizes
	}
	for _, t := range all {
		if t.Blocks > 0 || t.HeldBy != "" || t.HeldByConsumer != "" || t.HeldForReplay != "" {
			plan = append(plan, t.Trimmed)
		}
	}
	return plan, nil
}

// nextUnderCap returns the stream with the oldest block that no one needs or, if
// there is none, with the oldest of all.
func nextUnderCap(all []*trimming) (next *trimming, _ error) {
	var least int64
	for _, t := range all {
		b, found, err := t.oldest()
		if err != nil {
			return nil, err
		}
		rank := b.Time
		if !t.isNeeded(b) {
			rank -= clock.Never
		}
		if found && (next == nil || rank < least) {
			next, least = t, rank
		}
	}
	return next, nil
}

// expiredThrough returns the time up to which blocks have reached an age, or 0
// for no age.
func (n *Node) expiredThrough(age int64) (int64, error) {
	if age == 0 {
		return 0, nil
	}
	now, header := n.now(), n.machine.Header()
	var leaps []backend.Leap
	if header.LastLeap > min(now, header.Latest)-age {
		var err error
		if leaps, err = n.machine.Leaps(0, longestTrustedLeap); err != nil {
			return 0, err
		}
	}
	if now-header.Latest > longestTrustedLeap { // no seal has recorded it yet
		leaps = append(leaps, backend.Leap{From: header.Latest, To: now})
	}
	through := now - age
	for _, leap := range slices.Backward(leaps) {
		if through < leap.To {
			through -= leap.To - leap.From
		}
	}
	return max(through, 0), nil
}
