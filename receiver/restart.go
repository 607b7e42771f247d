package receiver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

const (
	// ackGrace is how long a stopped receiver waits for its last acks.
	ackGrace = 10 * time.Second
	// settleTime is how long an attempt must last to count as running, where nothing
	// better shows that it works.
	settleTime = time.Second
)

// supervise runs receiver number i until it ends, is stopped or fails for good.
func (s *Supervisor) supervise(ctx context.Context, i int, r Receiver) {
	name := s.Status()[i].Name
	logger := s.backend.Logger().With("stream", s.stream, "source", name)
	_, isSingleUse := r.(singleUse)
	report := &statusReporter{supervisor: s, index: i, logger: logger}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = s.options.MinBackoff, s.options.MaxBackoff

	warnOfOtherNode := sync.OnceFunc(func() {
		logger.Warn("another node reads this source too, so each record is stored by whichever is first")
	})

	for ctx.Err() == nil {
		before := report.status()
		running := report.begin(ctx, before.State == Restarting || before.State == Failed)
		err := s.attempt(ctx, i, name, logger, func(ctx context.Context, w *Writer) error {
			return receive(ctx, r, w, before.State, running)
		})
		after := report.status()
		if after.Records > before.Records {
			pauses.Reset()
		}
		pause := pauses.NextBackOff()
		final := isPermanent(err) || errors.Is(err, weir.ErrNoSpace) && isFinite(r) && !s.options.KeepGoing
		switch {
		case final && (!s.options.KeepGoing || isStoreFailure(err) || errors.Is(err, errCannotListen)):
			logger.Error("receiver failed", "error", err, backend.Returned)
			report.enter(ctx, Failed, err)
			s.giveUp(err)
			return
		case final && (isSingleUse || isFinite(r) || ctx.Err() != nil):
			logger.Error("receiver failed, and is not read any further", "error", err)
			report.enter(ctx, Failed, err)
			return
		case final:
			if after.State != Failed || after.LastError.Error() != err.Error() {
				logger.Error("receiver failed, and goes on once the cause is mended", "error", err)
			}
			report.enter(ctx, Failed, err)
			pause = s.options.MaxBackoff
		case ctx.Err() != nil:
			continue
		case err == nil:
			report.enter(ctx, Ended, nil)
			return
		case s.lostToOtherNode(ctx, err):
			warnOfOtherNode()
			running() // it has reached its source
		default:
			report.enter(ctx, Restarting, err)
			logger.Warn("receiver failed and will restart", "error", err, "pause", pause)
		}
		clock.Sleep(ctx, pause)
	}
	report.enter(ctx, Stopped, nil)
}

// receive calls a receiver in the way that tells best when it is running.
func receive(ctx context.Context, r Receiver, w *Writer, state State, running func()) error {
	if r, ok := r.(remote); ok {
		return r.ReceiveRemote(ctx, w, running, w.usePart)
	}
	if state == Failed {
		defer time.AfterFunc(settleTime, running).Stop()
	} else {
		running()
	}
	return r.Receive(ctx, w)
}

// lostToOtherNode reports whether another node has stored the same records first. That
// is no failure: a source outlives a node only if several read it.
func (s *Supervisor) lostToOtherNode(ctx context.Context, cause error) bool {
	if !errors.Is(cause, weir.ErrCursor) {
		return false
	}
	view, err := s.backend.Watch(ctx, backend.Watch{})
	return err == nil && view.Replicated
}

// attempt calls Receive once, and waits for the outcome of all that it stored.
func (s *Supervisor) attempt(ctx context.Context, i int, name string, logger *slog.Logger, receive func(context.Context, *Writer) error) error {
	cursor, err := s.store.Cursor(ctx, s.stream, name)
	if err != nil {
		return err
	}
	receiving, interrupt := context.WithCancel(ctx)
	defer interrupt()
	failed, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	w := &Writer{
		store: s.store, stream: s.stream, source: name, cursorName: name, pacer: s.pacer, logger: logger, origin: s.options.Origin,
		cursor: cursor, inFlight: make(chan pending, maxInFlight),
		failed: failed, fail: func(cause error) { fail(cause); interrupt() },
	}
	acks, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() {
		if clock.Sleep(acks, ackGrace) {
			w.fail(fmt.Errorf("source %q was stopped, and its last records were not acknowledged within %v, "+
				"as when a cluster has no quorum; they may still be stored", name, ackGrace))
			abandon()
		}
	})()
	var collector sync.WaitGroup
	collector.Go(func() {
		w.collectAcks(acks, func(records int) {
			if err := guard(logger, "OnAck", func() error { s.acknowledged(i, records); return nil }); err != nil {
				w.fail(Permanent(err))
			}
		})
	})
	err = guard(logger, "source "+name, func() error { return receive(receiving, w) })
	w.close()
	collector.Wait()

	lost := context.Cause(failed)
	switch {
	case lost == nil:
		return err
	case ctx.Err() != nil || isPermanent(err): // no restart will make up for it
		return Permanent(lost)
	}
	return lost
}

// guard turns a panic in a user's code into an error.
func guard(logger *slog.Logger, what string, f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%s panicked: %v", what, p)
			logger.Error("panic", "error", err, "stack", string(debug.Stack()))
		}
	}()
	return f()
}
