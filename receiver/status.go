package receiver

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir/internal/backend"
)

// A statusReporter keeps one receiver's status, in its supervisor and in the store.
type statusReporter struct {
	supervisor *Supervisor
	index      int
	logger     *slog.Logger

	mu sync.Mutex // orders what is published
	// attempt counts those that have ended, so that late news of one is ignored.
	attempt int
	// failedAt is the time of the last error, in milliseconds.
	failedAt int64
}

func (r *statusReporter) status() Status { return r.supervisor.update(r.index, func(*Status) {}) }

// begin counts an attempt, and returns what marks it as running. Until then the
// state stays: an attempt that hangs must not hide that the source is down.
func (r *statusReporter) begin(ctx context.Context, isRestart bool) (running func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.publish(ctx, func(status *Status) {
		if isRestart {
			status.Restarts++
		}
	})
	attempt := r.attempt
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if attempt == r.attempt && r.status().State != Running {
			r.publish(ctx, func(status *Status) { status.State = Running })
		}
	}
}

// enter ends the attempt in hand.
func (r *statusReporter) enter(ctx context.Context, state State, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attempt++
	r.publish(ctx, func(status *Status) {
		status.State = state
		if err != nil {
			status.LastError, r.failedAt = err, max(time.Now().UnixMilli(), r.failedAt+1)
		}
	})
}

// publish changes the status, and shows it to those who ask the store. Of the
// receivers that have finished, only the failed ones stay listed.
func (r *statusReporter) publish(ctx context.Context, change func(*Status)) {
	s := r.supervisor
	status := s.update(r.index, change)
	report := backend.SourceStatus{Stream: s.stream, Name: status.Name, Restarts: status.Restarts}
	if status.State != Ended && status.State != Stopped {
		report.State = string(status.State)
	}
	if status.LastError != nil {
		report.LastError, report.FailedAt = status.LastError.Error(), r.failedAt
	}
	if err := s.backend.ReportSource(context.WithoutCancel(ctx), report); err != nil {
		r.logger.Debug("receiver status not published", "error", err)
	}
}
