package sink

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/clock"
)

const (
	defaultTryTimeout = 30 * time.Second
	firstPause        = 100 * time.Millisecond
	// retryInPlace is how long a row is tried before the job hears why it fails. It
	// is below the time after which the job reports a slow sink, without a cause.
	retryInPlace = 5 * time.Second
)

// A place is that of a row among all rows of an output.
type place struct {
	batch int64 // in milliseconds
	index int64 // in the batch, from 0
}

func (p place) before(q place) bool {
	return p.batch < q.batch || p.batch == q.batch && p.index < q.index
}

// progress is what one run of a job has delivered to a destination that keeps no
// position. It is not part of a sink, since a job makes its sinks anew for each
// retry, and would then send all rows before a failing one again each time.
type progress struct {
	committed dstream.Position
	next      place     // the rows before it have arrived
	notBefore time.Time // when the destination will take another try
}

// A run is told from others by its context, which lasts through its retries.
type progressKey struct {
	run <-chan struct{}
	out dstream.Output
}

var progresses sync.Map // of progressKey to *progress

func progressOf(ctx context.Context, out dstream.Output) *progress {
	key := progressKey{ctx.Done(), out}
	if key.run == nil {
		return new(progress)
	}
	p, found := progresses.LoadOrStore(key, new(progress))
	if !found {
		context.AfterFunc(ctx, func() { progresses.Delete(key) })
	}
	return p.(*progress)
}

// A delivery is the part of a transaction that [Func] and [Webhook] share. It
// numbers rows, gives them keys, and tries each until it has arrived.
type delivery struct {
	*progress
	out     dstream.Output
	timeout time.Duration
	seen    place // follows the last row that was numbered
}

func newDelivery(ctx context.Context, out dstream.Output, timeout time.Duration) delivery {
	if timeout == 0 {
		timeout = defaultTryTimeout
	}
	return delivery{progress: progressOf(ctx, out), out: out, timeout: timeout}
}

func (d *delivery) Position() dstream.Position { return d.committed }

// KeepsPosition tells the job that a position which has gone is no loss.
func (d *delivery) KeepsPosition() bool { return false }

func (d *delivery) Commit(_ context.Context, through time.Time) error {
	d.committed = dstream.Position{Epoch: d.out.Epoch, Batch: through}
	return nil
}

func (d *delivery) Abort() {}

// number returns the place of a batch's next row, and whether that is yet to arrive.
func (d *delivery) number(batch time.Time) (at place, due bool) {
	if millis := batch.UnixMilli(); millis != d.seen.batch {
		d.seen = place{batch: millis}
	}
	at = d.seen
	d.seen.index++
	return at, !at.before(d.next)
}

// key must never change: a row may be repeated by a later release. The content
// keeps a row from passing for the one that other code gave in its place.
func (d *delivery) key(at place, content []byte) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%s\x00%s\x00%s\x00%d\x00%d\x00", d.out.Epoch, d.out.Job, d.out.Name, at.batch, at.index)
	hash.Write(content)
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// A busyError asks for a pause before the next try.
type busyError struct {
	error
	pause time.Duration
}

// send delivers the rows up to last with try. It calls that at least twice
// before it leaves the retrying to the job.
func (d *delivery) send(ctx context.Context, last place, try func(context.Context) error) error {
	pauses := backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: retryInPlace, Multiplier: 2, RandomizationFactor: 0.2}
	for tries, started := 1, time.Now(); ; tries++ {
		if wait := time.Until(d.notBefore); wait > 0 {
			clock.Sleep(ctx, wait)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		err := d.tryOnce(ctx, try)
		if err == nil {
			d.next = place{last.batch, last.index + 1}
			return nil
		}
		pause := pauses.NextBackOff()
		if busy, is := errors.AsType[busyError](err); is {
			pause = max(pause, busy.pause)
		}
		d.notBefore = time.Now().Add(pause)
		if errors.Is(err, dstream.ErrPermanent) || tries > 1 && d.notBefore.Sub(started) > retryInPlace {
			return fmt.Errorf("row %d of batch %s: %w", last.index+1, clock.Time(last.batch).Format(time.RFC3339Nano), err)
		}
	}
}

func (d *delivery) tryOnce(ctx context.Context, try func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	err := try(bounded)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("no answer within the time-out of %v: %w", d.timeout, err)
	}
	return err
}
