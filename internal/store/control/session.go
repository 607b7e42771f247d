package control

import (
	"context"
	"slices"
	"sync"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/store/fsm"
)

// A session is one client's view of a held store. It keeps track of what must
// be undone when the client is gone.
type session struct {
	*server

	mu   sync.Mutex
	jobs map[string]func() // their detach functions; nil once the client has left

	// silence counts the ticks since the client's last sign of life. The server's lock guards it.
	silence int
}

func newSession(s *server) *session { return &session{server: s, jobs: map[string]func(){}} }

type sourceKey struct{ stream, name string }

// runningState is receiver.Running.
const runningState = "running"

// An attachment's replayer is code, so it stays in its process.
type attachment struct {
	Job    string
	replay backend.Replayer
}

func (s *session) info(ctx context.Context, _ nothing) (backend.Info, error) { return s.Info(ctx) }

func (s *session) catalog(ctx context.Context, _ nothing) (backend.Catalog, error) {
	return s.Catalog(ctx)
}

func (s *session) submit(ctx context.Context, c fsm.Command) (nothing, error) {
	return nothing{}, s.Submit(ctx, c)
}

func (s *session) verify(ctx context.Context, _ nothing) (backend.Findings, error) {
	_ = s.Settle(ctx, backend.Settling{CatchUpOnly: true}) // warns of a missing quorum; any store can be verified
	return s.Verify(ctx)
}

func (s *session) ready(ctx context.Context, q readyQuestion) error {
	if q.Quorum {
		if err := s.CheckQuorum(ctx); err != nil {
			return err
		}
	}
	return s.Ready(ctx)
}

func (s *session) attach(ctx context.Context, a attachment) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jobs == nil {
		return fault.ErrClosed
	}
	detach, err := s.AttachJob(ctx, a.Job, a.replay)
	if err == nil {
		s.jobs[a.Job] = detach
	}
	return err
}

func (s *session) detach(_ context.Context, job string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if detach := s.jobs[job]; detach != nil {
		detach()
		delete(s.jobs, job)
	}
	return nil
}

func (s *session) report(ctx context.Context, status backend.SourceStatus) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jobs == nil {
		return fault.ErrClosed
	}
	_ = s.pulse(ctx, nothing{}) // never fails
	return s.reportFor(ctx, s, status)
}

func (s *session) leave(ctx context.Context, _ nothing) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.withdrawAll(ctx, s)
	for _, detach := range s.jobs {
		detach()
	}
	s.jobs = nil
	return nil
}

// noteKilled is for a client whose session has ended. One that left in order has nothing attached by then.
func (s *session) noteKilled() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for job := range s.jobs {
		s.JobKilled(job)
	}
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	for key, reports := range s.reports {
		if slices.ContainsFunc(reports, func(r sourceReport) bool { return r.reporter == s && !r.status.HasEnded() }) {
			s.SourceKilled(key.stream, key.name, len(reports) > 1)
		}
	}
}

// ReportSource implements backend.Backend.
func (s *server) ReportSource(ctx context.Context, status backend.SourceStatus) error {
	return s.reportFor(ctx, nil, status)
}

// reportFor keeps each reporter's word on a source apart, since several hosts may
// read sources of one name. A nil reporter is the host.
func (s *server) reportFor(ctx context.Context, reporter *session, status backend.SourceStatus) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := sourceKey{status.Stream, status.Name}
	reporters := len(s.reports[key])
	s.withdraw(key, reporter)
	if status.State != "" {
		s.reports[key] = append(s.reports[key], sourceReport{reporter, status})
	}
	if reporters > 0 && len(s.reports[key]) > reporters {
		s.SourceJoined(key.stream, key.name)
	}
	return s.publish(ctx, key)
}

type sourceReport struct {
	reporter *session
	status   backend.SourceStatus
}

func (s *server) withdraw(key sourceKey, reporter *session) {
	s.reports[key] = slices.DeleteFunc(s.reports[key], func(r sourceReport) bool { return r.reporter == reporter })
	if len(s.reports[key]) == 0 {
		delete(s.reports, key)
	}
}

// publish shows the latest report of trouble, lest a sound source hide it, or else the latest.
func (s *server) publish(ctx context.Context, key sourceKey) error {
	shown := backend.SourceStatus{Stream: key.stream, Name: key.name}
	for _, r := range s.reports[key] {
		if r.reporter.isSilent() && !r.status.HasEnded() {
			r.status.State = backend.SourceUnresponsive
		}
		if shown.State == "" || shown.State == runningState || r.status.State != runningState {
			shown = r.status
		}
	}
	return s.Node.ReportSource(ctx, shown)
}

func (s *server) withdrawAll(ctx context.Context, leaver *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.reports {
		s.withdraw(key, leaver)
		_ = s.publish(ctx, key) // never fails
	}
}
