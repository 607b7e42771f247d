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
	"github.com/weir/weir/internal/node"
)

// ackGrace is how long a stopped receiver waits for its last acks.
const ackGrace = 10 * time.Second

// supervise runs receiver number i until it ends, is stopped or fails for good.
func (s *Supervisor) supervise(ctx context.Context, i int, r Receiver) {
	status := s.update(i, func(*Status) {})
	logger := s.backend.Logger().With("stream", s.stream, "source", status.Name)
	enter := func(state State, err error) {
		status = s.update(i, func(status *Status) {
			if status.State == Restarting && state == Running {
				status.Restarts++
			}
			if status.State = state; err != nil {
				status.LastError = err
			}
		})
		s.publish(ctx, status, logger)
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = s.options.MinBackoff, s.options.MaxBackoff

	tellOfRival := sync.OnceFunc(func() {
		logger.Warn("another node reads this source too, so each record is stored by whichever is first")
	})

	for ctx.Err() == nil {
		enter(Running, nil)
		before := status.Records
		err := s.attempt(ctx, i, r, status.Name, logger)
		switch {
		case isPermanent(err) || errors.Is(err, weir.ErrNoSpace) && isFinite(r):
			logger.Error("receiver failed", "error", err)
			enter(Failed, err)
			s.giveUp(err)
			return
		case ctx.Err() != nil:
			continue
		case err == nil:
			enter(Ended, nil)
			return
		}
		outrun := s.isOutrun(ctx, err)
		if outrun {
			status = s.update(i, func(*Status) {})
		} else {
			enter(Restarting, err)
		}
		if status.Records > before {
			pauses.Reset()
		}
		pause := pauses.NextBackOff()
		if outrun {
			tellOfRival()
		} else {
			logger.Warn("receiver failed and will restart", "error", err, "pause", pause)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	enter(Stopped, nil)
}

// isOutrun reports whether another node has stored the same records first. That
// is no failure: a source outlives a node only if several read it.
func (s *Supervisor) isOutrun(ctx context.Context, cause error) bool {
	if !errors.Is(cause, weir.ErrCursor) {
		return false
	}
	view, err := s.backend.Watch(ctx, node.Watch{})
	return err == nil && view.Replicated
}

// isFinite reports whether someone waits for the receiver to end, and so should
// hear of a full disk. Any other waits for space.
func isFinite(r Receiver) bool {
	switch r := r.(type) {
	case *file:
		return true
	case *tail:
		return r.options.Once
	case *dir:
		return r.options.Once
	}
	return false
}

// publish shows a status to those who ask the store. Of the receivers that
// have finished, only the failed ones stay listed.
func (s *Supervisor) publish(ctx context.Context, status Status, logger *slog.Logger) {
	report := node.SourceStatus{Stream: s.stream, Name: status.Name, Restarts: status.Restarts}
	if status.State != Ended && status.State != Stopped {
		report.State = string(status.State)
	}
	if status.LastError != nil {
		report.LastError = status.LastError.Error()
	}
	if err := s.backend.ReportSource(context.WithoutCancel(ctx), report); err != nil {
		logger.Debug("receiver status not published", "error", err)
	}
}

// attempt calls Receive once, and waits for the outcome of all that it stored.
func (s *Supervisor) attempt(ctx context.Context, i int, r Receiver, name string, logger *slog.Logger) error {
	cursor, err := s.store.Cursor(ctx, s.stream, name)
	if err != nil {
		return err
	}
	receiving, interrupt := context.WithCancel(ctx)
	defer interrupt()
	failed, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	w := &Writer{
		store: s.store, stream: s.stream, source: name, pacer: s.pacer, logger: logger,
		cursor: cursor, inFlight: make(chan pending, maxInFlight),
		failed: failed, fail: func(cause error) { fail(cause); interrupt() },
	}
	acks, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-acks.Done():
		case <-time.After(ackGrace):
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
	err = guard(logger, "source "+name, func() error { return r.Receive(receiving, w) })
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
