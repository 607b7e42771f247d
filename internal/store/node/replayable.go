package node

import (
	"context"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/store/fsm"
)

// Retention cuts the input of a job that takes savepoints by schedule only at the Floor
// of one whose batch is beyond the limit of retention, so that every batch within it can
// be replayed. With several such jobs the earliest cut holds, and each has a savepoint
// between there and the limit.

// saversOf returns the names of the jobs that read a stream and take savepoints by schedule.
func saversOf(all []jobs.Record, stream string) (names []string) {
	for _, job := range all {
		if job.Definition.SavepointEvery != 0 && job.Definition.Reads(stream) {
			names = append(names, job.Name)
		}
	}
	return names
}

// retainForReplay is t.retain for a stream with savers. Only the blocks up to manual go regardless of them.
func (n *Node) retainForReplay(t *trimming, savers []string, expired, manual int64, keepBytes uint64) error {
	oversized, err := n.oversizedThrough(t.stream, keepBytes)
	limit := max(expired, oversized)
	if err != nil || t.stream.Blocks == 0 || t.stream.FirstTime > max(limit, manual) {
		return err
	}
	if _, _, err := t.oldest(); err != nil { // finds the slowest consumer
		return err
	}
	unprocessed, err := n.firstTime(backend.BlockQuery{Stream: t.Stream, After: t.floor})
	if err != nil {
		return err
	}
	unread, err := n.firstTime(backend.BlockQuery{Stream: t.Stream, Offset: t.slowest.Offset})
	if err != nil {
		return err
	}
	cut, holder := clock.Never, ""
	for _, job := range savers {
		floor, _, err := n.machine.CutFor(job, limit, min(unprocessed, unread)-1)
		if err != nil {
			return err
		} else if floor < cut {
			cut, holder = floor, job
		}
	}
	if err := t.retain(max(cut, manual), 0); err != nil {
		return err
	}
	if unprocessed <= limit {
		t.HeldBy = t.job
	}
	if unread <= limit {
		t.HeldByConsumer = t.slowest.Name
	}
	b, found, err := t.oldest()
	if found && b.Time <= limit && !t.isNeeded(b) {
		t.HeldForReplay = holder
	}
	return err
}

// firstTime returns that of the first block that q selects, or Never.
func (n *Node) firstTime(q backend.BlockQuery) (int64, error) {
	q.Limit, q.Untrimmed = 1, true
	page, err := n.machine.Blocks(q)
	if len(page) == 0 {
		return clock.Never, err
	}
	return page[0].Time, nil
}

// A sizeMark says how many stored bytes a stream has from its first offset up to another.
type sizeMark struct{ created, first, offset, bytes uint64 }

// oversizedThrough returns the time up to which a stream's blocks are beyond keepBytes, or
// 0. They wait for a savepoint through many rounds, so each goes on from the last one's mark.
func (n *Node) oversizedThrough(s backend.Stream, keepBytes uint64) (int64, error) {
	if keepBytes == 0 || s.StoredBytes <= keepBytes {
		n.sizeMarks.Delete(s.Name)
		return 0, nil
	}
	excess := s.StoredBytes - keepBytes
	stored, _ := n.sizeMarks.Load(s.Name)
	at, _ := stored.(sizeMark)
	if at.created != s.Created || at.first != s.First || at.bytes >= excess {
		at = sizeMark{created: s.Created, first: s.First, offset: s.First}
	}
	mark := at
	defer func() { n.sizeMarks.Store(s.Name, mark) }()
	for limit := 4; ; limit = min(2*limit, 1<<12) {
		page, err := n.machine.Blocks(backend.BlockQuery{Stream: s.Name, Offset: at.offset, Limit: limit, Untrimmed: true})
		if len(page) == 0 {
			return clock.Never - 1, err
		}
		for _, b := range page {
			if at.bytes >= excess {
				return b.Time - 1, nil
			}
			mark = at
			at.offset, at.bytes = b.End(), at.bytes+uint64(b.StoredBytes)
		}
	}
}

// nextCut returns the time that must expire before age takes more of a stream, or Never
// if that waits for a new savepoint.
func (n *Node) nextCut(s backend.Stream, savers []string, expired int64) (int64, error) {
	if len(savers) == 0 || s.FirstTime > expired {
		return s.FirstTime, nil
	}
	next := clock.Never
	for _, job := range savers {
		_, batch, err := n.machine.CutFor(job, expired, expired)
		if err != nil {
			return 0, err
		}
		next = min(next, batch)
	}
	return next, nil
}

// expireSavepoints also ends the work that a crash has left of a removal or a reset.
func (n *Node) expireSavepoints(ctx context.Context) error {
	for _, job := range n.machine.Jobs() {
		if job.Saved.Number == 0 {
			continue
		}
		expired, err := n.machine.Expired(job)
		for i := 0; err == nil && i < len(expired); i++ {
			err = n.submit(ctx, fsm.Command{Unsave: &fsm.Unsave{Job: job.Name, Number: expired[i], Expired: true}})
		}
		if err == nil && (len(expired) > 0 || isUntidy(job)) {
			err = n.tidy(ctx, job.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
