package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
)

const (
	maxQueuedBytes = 16 << 20
	// A batch ends with the entry that takes it past batchBytes.
	batchBytes = 4 << 20
	// quorumTimeout is how long Close lets appends wait for a quorum: long
	// enough for an election.
	quorumTimeout = 5 * time.Second
)

// An appendQueue sends a client's appends in order, one batch at a time. Those
// without a producer get the queue's own, so that any batch is safe to repeat.
type appendQueue struct {
	send          func(context.Context, []packedEntry) (appended, error)
	missingQuorum func() error
	room          *semaphore.Weighted
	abandon       context.CancelCauseFunc
	sent          chan struct{} // closed when the sender ends
	// producers holds the queue's own last stored append to each stream. Only
	// the sender uses it.
	producers map[string]producer
	// unnumbered is set, by the sender too, once the store has refused all numbers.
	unnumbered bool

	mu      sync.Mutex
	changed sync.Cond
	pending []*queuedAppend // the batch in flight comes first
	closing bool
	// err fails all later appends: once the fate of one is unknown, the next
	// could leave a gap in the stream, or be taken for a repeat.
	err error
}

type producer struct {
	name     string
	sequence uint64
}

type queuedAppend struct {
	queue     *appendQueue
	entry     packedEntry
	done      chan struct{}
	duplicate bool
	offset    uint64 // as in appended.Offsets
	err       error
}

func (a *queuedAppend) Wait(ctx context.Context) (bool, error) {
	select {
	case <-a.done:
	case <-ctx.Done():
	}
	if !clock.HasFired(a.done) {
		return false, a.queue.explain(ctx.Err())
	}
	return a.duplicate, a.err
}

func (a *queuedAppend) Offset(ctx context.Context) (uint64, bool, error) {
	if _, err := a.Wait(ctx); err != nil || a.offset == 0 {
		return 0, false, err
	}
	return a.offset - 1, true, nil
}

// explain adds to a missed deadline that there is no quorum, if that is so.
func (q *appendQueue) explain(ended error) error {
	if errors.Is(ended, context.DeadlineExceeded) {
		if err := q.missingQuorum(); err != nil {
			return fault.Mark(ended, undecided(err))
		}
	}
	return ended
}

func undecided(noQuorum error) error {
	return fmt.Errorf("records that were not acknowledged may still be stored later: %w", noQuorum)
}

func newAppendQueue(send func(context.Context, []packedEntry) (appended, error), missingQuorum func() error) *appendQueue {
	ctx, abandon := context.WithCancelCause(context.Background())
	q := &appendQueue{
		send: send, missingQuorum: missingQuorum, abandon: abandon, sent: make(chan struct{}),
		room: semaphore.NewWeighted(maxQueuedBytes), producers: map[string]producer{},
	}
	q.changed.L = &q.mu
	go q.sendLoop(ctx)
	return q
}

func (q *appendQueue) add(ctx context.Context, e backend.Entry) (backend.Ack, error) {
	if err := e.Check(); err != nil {
		return nil, err
	}
	a := &queuedAppend{queue: q, entry: pack(e), done: make(chan struct{})}
	if err := q.room.Acquire(ctx, a.entry.weight()); err != nil {
		return nil, q.explain(err)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	err := q.err
	if q.closing {
		err = fault.ErrClosed
	}
	if err != nil {
		q.room.Release(a.entry.weight())
		return nil, err
	}
	q.pending = append(q.pending, a)
	q.changed.Signal()
	return a, nil
}

// drain waits for the appends made so far. A refusal is their callers' concern.
func (q *appendQueue) drain(ctx context.Context) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.pending) == 0 {
		return q.err
	}
	last := q.pending[len(q.pending)-1]
	q.mu.Unlock()
	_, err := last.Wait(ctx)
	q.mu.Lock()
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return err
	}
	return q.err
}

// resumeAfterFullDisk takes appends again. It is for a caller that is about to
// ask what was stored, and so will leave no gap.
func (q *appendQueue) resumeAfterFullDisk() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if errors.Is(q.err, fault.ErrNoSpace) {
		q.err = nil
	}
}

func (q *appendQueue) close() error {
	q.mu.Lock()
	q.closing = true
	q.changed.Signal()
	q.mu.Unlock()
	defer q.abandon(nil)
	for {
		select {
		case <-q.sent:
			return q.err
		case <-time.After(quorumTimeout):
			if err := q.missingQuorum(); err != nil {
				q.abandon(undecided(err))
			}
		}
	}
}

func (q *appendQueue) sendLoop(ctx context.Context) {
	defer close(q.sent)
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.pending) > 0 || !q.closing {
		if len(q.pending) == 0 {
			q.changed.Wait()
			continue
		}
		waiting := q.pending
		q.mu.Unlock()
		batch := q.number(waiting)
		outcome, err := q.send(ctx, batch)
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		q.mu.Lock()
		q.err = err
		if err == nil {
			q.record(batch, outcome)
		} else {
			clear(q.producers) // it is unknown which of their numbers are used
		}
		for err != nil && len(q.pending) > 0 {
			q.finishFirst(false, err)
		}
	}
}

// number returns the next batch. Only a stored append uses up its number, so
// one that is sent again gets the same as before.
func (q *appendQueue) number(waiting []*queuedAppend) (batch []packedEntry) {
	for size := int64(0); len(batch) < len(waiting) && size < batchBytes; {
		e := waiting[len(batch)].entry
		if _, named := q.producers[e.Stream]; !named {
			q.producers[e.Stream] = producer{name: rand.Text()}
		}
		batch, size = append(batch, e), size+e.weight()
	}
	next := maps.Clone(q.producers)
	for i := range batch {
		if e := &batch[i]; e.Claim.Producer == "" && !q.unnumbered {
			p := next[e.Stream]
			p.sequence++
			next[e.Stream], e.Claim.Producer, e.Claim.Sequence = p, p.name, p.sequence
		}
	}
	return batch
}

func (q *appendQueue) record(batch []packedEntry, outcome appended) {
	for i, duplicate := range outcome.Duplicates {
		own := q.pending[0].entry.Claim.Producer == ""
		if e := batch[i]; own {
			q.producers[e.Stream] = producer{e.Claim.Producer, e.Claim.Sequence}
		}
		if i < len(outcome.Offsets) {
			q.pending[0].offset = outcome.Offsets[i]
		}
		q.finishFirst(duplicate && !own, nil)
	}
	refusal := outcome.Refusal.Err()
	if refusal == nil {
		return
	}
	if e := q.pending[0].entry; e.Claim.Producer == "" && errors.Is(refusal, fault.ErrSequence) {
		delete(q.producers, e.Stream) // the store has forgotten it after an idle week
	} else if e.Claim.Producer == "" && errors.Is(refusal, fault.ErrInvalid) && !q.unnumbered {
		q.unnumbered = true
	} else {
		q.finishFirst(false, refusal)
	}
}

func (q *appendQueue) finishFirst(duplicate bool, err error) {
	a := q.pending[0]
	q.pending[0], q.pending = nil, q.pending[1:]
	q.room.Release(a.entry.weight())
	a.entry, a.duplicate, a.err = packedEntry{}, duplicate, err
	close(a.done)
}
