// Package replay has the routes of the Replay and Diff pages. They compute what streamctl replay
// and streamctl diff do, by the same code, and change nothing in the store.
package replay

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/server/internal/dashboard/page"
)

const (
	// maxCellBytes is how much of a key or a value is shown.
	maxCellBytes = 2000
	// maxTextBytes is about how much of those one answer has.
	maxTextBytes = 8 << 20
)

type limits struct {
	// rows is how many a replay sends, and heldBytes how much it keeps in order to choose them.
	rows, heldBytes int
	// differences is how many rows of each kind a diff sends, and comparedBytes the size of both sides together.
	differences   int
	comparedBytes int64
	atOnce        int64
	// wait is how long to wait for another replay to end, such as one that the same page has just dropped.
	wait, time time.Duration
}

var defaultLimits = limits{
	rows: 50_000, heldBytes: 64 << 20, differences: 10_000, comparedBytes: 1 << 30,
	atOnce: 2, wait: 2 * time.Second, time: 2 * time.Minute,
}

type service struct {
	*page.Site
	limits limits
	// Profiles have their own turns, so that a form is filled in while others' replays run.
	replays, profiles *semaphore.Weighted
}

// Routes returns the routes of the Replay and Diff pages.
func Routes(site *page.Site) page.Routes { return newService(site, defaultLimits).routes() }

func newService(site *page.Site, l limits) *service {
	return &service{site, l, semaphore.NewWeighted(l.atOnce), semaphore.NewWeighted(l.atOnce)}
}

func (s *service) routes() page.Routes {
	return page.Routes{
		"GET replay/streams":  page.Answer(s.streams),
		"POST replay/profile": inTurn(s, s.profiles, s.profile),
		"POST replay":         inTurn(s, s.replays, s.replay),
		"GET diff/jobs":       page.Answer(s.jobs),
		"GET diff/job":        page.Answer(s.job),
		"POST diff":           inTurn(s, s.replays, s.diff),
	}
}

var errOutOfTime = errors.New("out of time")

// inTurn answers a form once it has one of the turns. The work ends when the browser leaves, or at the limit of time.
func inTurn[T any](s *service, turns *semaphore.Weighted, work func(context.Context, *form) (T, error)) http.Handler {
	return page.Answer(func(w http.ResponseWriter, r *http.Request) (body T, _ error) {
		// These replace the server's own time-outs, which may be shorter. Not every writer has them.
		deadlines := http.NewResponseController(w)
		_ = deadlines.SetReadDeadline(time.Now().Add(page.TransferTimeout))
		_ = deadlines.SetWriteDeadline(time.Now().Add(s.limits.time + 2*page.TransferTimeout))
		f, err := readForm(http.MaxBytesReader(w, r.Body, maxFormBytes))
		if err != nil {
			return body, err
		}
		waiting, cancel := context.WithTimeout(r.Context(), s.limits.wait)
		defer cancel()
		if turns.Acquire(waiting, 1) != nil {
			return body, fault.New(page.ErrBusy,
				"this node is busy with other replays or diffs, of which it runs %d at once; try again shortly", s.limits.atOnce)
		}
		defer turns.Release(1)

		ctx, cancel := context.WithTimeoutCause(r.Context(), s.limits.time, errOutOfTime)
		defer cancel()
		if body, err = work(backend.WithCaller(ctx, f.warnings), f); err != nil && outOfTime(ctx) {
			err = fault.New(errOutOfTime, "stopped at this page's limit of %v; shorten the range, or use streamctl, which has no limit", s.limits.time)
		}
		return body, err
	})
}

func outOfTime(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errOutOfTime) }

// spareCores leaves half of them to live work.
func spareCores() int { return max(runtime.GOMAXPROCS(0)/2, 1) }

func (s *service) stream(ctx context.Context, name string) (backend.Stream, error) {
	if err := backend.CheckName("stream", name); err != nil {
		return backend.Stream{}, err
	}
	// A store that cannot write cannot put its latest records into blocks, but is still worth reading.
	if err := s.Backend.Settle(ctx, backend.Settling{Streams: []string{name}, Patient: true}); backend.OnlyReads(err) {
		backend.ForCaller(ctx, s.Backend).Logger().Warn("the latest records may not be shown", "error", err)
	} else if err != nil {
		return backend.Stream{}, err
	}
	view, err := s.Backend.Watch(ctx, backend.Watch{Streams: []string{name}})
	if err == nil && view.Streams[name].Name == "" {
		err = backend.NoSuchStream(name)
	}
	return view.Streams[name], err
}

func (s *service) streams(_ http.ResponseWriter, r *http.Request) ([]string, error) {
	info, err := s.Backend.Info(r.Context())
	names := []string{}
	for _, stream := range info.Streams {
		names = append(names, stream.Name)
	}
	return names, err
}
