package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
)

const (
	// stopGrace is how long the batch in hand gets to finish and commit.
	stopGrace    = 5 * time.Second
	hurriedGrace = 500 * time.Millisecond
	firstRetry   = 100 * time.Millisecond
	longestRetry = 30 * time.Second
)

// Until says when a run ends. A drain ends once the batch with the last stored
// record has committed.
type Until struct {
	// Draining means that the input is known to end.
	Draining bool
	// Backfill holds all watermarks still until then, and CloseWindows then closes all windows.
	Backfill, CloseWindows bool
	// After, unless nil, keeps the job live until it is closed.
	After <-chan struct{}
	// Partial, unless nil, then gets the rows of the windows that are still open.
	Partial io.Writer
}

// Run runs the job from its checkpoint, and again after each error that may pass.
func (j *Job) Run(ctx context.Context, b backend.Backend, until Until) error {
	if _, err := j.newGraph(); err != nil {
		return err
	}
	detach, err := b.AttachJob(ctx, j.Name, func(ctx context.Context, r backend.ReplayRequest, w io.Writer) error {
		return j.Replay(ctx, b, w, ReplayOptions{
			From: r.From, To: r.To, Cold: r.Cold, SkipGaps: r.SkipGaps, Output: r.Output, Committed: true,
			EventsFrom: r.EventsFrom, EventsTo: r.EventsTo, Rebuild: r.Rebuild,
		})
	})
	if err != nil {
		return err
	}
	defer detach()
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	hurry, endHurried := context.WithCancel(work)
	defer endHurried()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(stopGrace, abandon)
		time.AfterFunc(hurriedGrace, endHurried)
	})()

	pauses := &backoff.ExponentialBackOff{InitialInterval: firstRetry, MaxInterval: longestRetry, Multiplier: 2}
	wentBack, rulesNeededBy := map[string]bool{}, ""
	for {
		r := &run{
			scheduler: scheduler{hurry: hurry, job: j, backend: b, gaps: backend.Gaps(j.SkipGaps)},
			stop:      ctx, id: rand.Text(), Until: until, outputs: map[string]int64{}, wentBack: wentBack, rulesNeededBy: rulesNeededBy,
		}
		r.ctx = context.WithValue(work, runKey{}, r)
		err := r.execute()
		if need, is := errors.AsType[rulesError](err); is {
			rulesNeededBy = need.label
			continue
		}
		if err != nil && ctx.Err() == nil && !fault.IsAny(err, fault.ErrNotLeader, fault.ErrPipeClosed) {
			r.reportFailure(err)
		}
		if r.commits > 0 {
			pauses.Reset()
		}
		lacksRoom := errors.Is(err, fault.ErrNoSpace) || disk.IsOutOfFiles(err)
		if errors.Is(err, errSink) || lacksRoom && !until.Draining {
			err = r.backOff(pauses.NextBackOff(), err)
		} else if err == nil {
			return nil
		}
		// In a cluster another node has taken over, and this one waits for its turn.
		deposed := errors.Is(err, fault.ErrNotLeader) || r.view.Replicated && errors.Is(err, fault.ErrJobRunning)
		if err != nil && !deposed {
			return adviseOnGap(j.Name, err)
		}
	}
}

func (r *run) backOff(pause time.Duration, cause error) error {
	r.backend.Logger().Warn("the job cannot write, and will retry", "job", r.job.Name, "in", pause, "error", cause)
	view, err := r.backend.Watch(r.stop, backend.Watch{})
	if err == nil {
		_, err = r.backend.Watch(r.stop, backend.Watch{Until: view.Now + pause.Milliseconds(), Job: r.job.Name})
	}
	return err
}
