// Package records serves the record browser, which pages through a stream in
// both directions and searches it, with bounded work for each request.
package records

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/server/internal/dashboard/page"
)

const (
	pageEntries = 25
	atOnce      = 4
	// attempts is how often a request starts over when a trim overtakes it.
	attempts = 3
)

// A budget ends a search, which has by then looked at one block or window at least.
type budget struct {
	bytes int
	time  time.Duration
}

var defaultBudget = budget{bytes: 256 << 20, time: 2 * time.Second}

type service struct {
	*page.Site
	budget budget
	turns  *semaphore.Weighted
}

// Routes returns the routes of the Streams page.
func Routes(site *page.Site) page.Routes { return routes(site, defaultBudget) }

func routes(site *page.Site, b budget) page.Routes {
	s := &service{site, b, semaphore.NewWeighted(atOnce)}
	return page.Routes{"GET records": page.Answer(s.records), "GET record": page.Answer(s.record)}
}

// A listing has all that matches among the offsets from Start up to End.
// First <= Start <= End <= Next.
type listing struct {
	Entries     []entry // newest first
	Start, End  uint64
	First, Next uint64 // the stream's
	// Stopped says that the budget ended the search, at the side to which it went.
	Stopped bool
	// Seeking says that the time which was asked for is not among those offsets.
	Seeking bool
	// Keyless and Timeless, unless 0, say that none of so many newest records has a key or a time of its own, though the request goes by one.
	Keyless, Timeless uint64
}

func (s *service) records(_ http.ResponseWriter, r *http.Request) (listing, error) {
	q, err := parseRequest(r)
	if err != nil {
		return listing{}, err
	}
	return s.list(r.Context(), q)
}

// record gives more of one record than a listing has.
func (s *service) record(_ http.ResponseWriter, r *http.Request) (entry, error) {
	q, err := parseRequest(r)
	if err != nil {
		return entry{}, err
	}
	q.entries, q.detail = 1, wholeRecord
	l, err := s.list(r.Context(), q)
	if err != nil {
		return entry{}, err
	}
	if len(l.Entries) == 0 || l.Entries[0].Offset != q.offset || l.Entries[0].Gone != "" {
		return entry{}, fault.New(weir.ErrGap, "the stream no longer has a record at offset %d", q.offset)
	}
	return l.Entries[0], nil
}

func (s *service) list(ctx context.Context, q request) (l listing, err error) {
	if err := backend.CatchUp(ctx, s.Backend); err != nil { // a node that was away erases before it serves
		return l, err
	}
	if err := s.turns.Acquire(ctx, 1); err != nil {
		return l, err
	}
	defer s.turns.Release(1)
	w := &walker{reader: s.Backend, stream: q.stream, bytesLeft: s.budget.bytes, deadline: time.Now().Add(s.budget.time)}
	for range attempts {
		if l, err = s.attempt(ctx, w, q); !errors.Is(err, weir.ErrGap) {
			break
		}
	}
	return l, err
}

func (s *service) attempt(ctx context.Context, w *walker, q request) (l listing, err error) {
	view, err := s.Backend.Watch(ctx, backend.Watch{Streams: []string{q.stream}})
	if err != nil {
		return l, err
	}
	stream, exists := view.Streams[q.stream]
	if !exists {
		return l, fault.New(weir.ErrNotFound, "the store has no stream %q", q.stream)
	}
	l.First, l.Next = stream.First, stream.Next
	if q.ownTime || q.search.filter.Key != nil && q.offset == math.MaxUint64 { // where a search starts
		if err := w.noteLacks(ctx, q, &l); err != nil {
			return l, err
		}
	}
	from := min(max(q.offset, l.First), l.Next)
	if !q.time.IsZero() {
		at, found, err := w.seek(ctx, q, from, l.Next)
		if err != nil || !found {
			l.Start, l.End, l.Seeking, l.Stopped = from, at, true, at < l.Next
			return l, err
		}
		from = at
	}
	found := collector{search: q.search, limit: q.entries, detail: q.detail}
	if q.backward {
		l.End = from
		l.Start, err = w.backward(ctx, &found, l.First, from)
		l.Stopped = !found.full() && l.Start > l.First
	} else {
		l.Start = from
		l.End, err = w.forward(ctx, &found, from, l.Next)
		l.Stopped = !found.full() && l.End < l.Next
		slices.Reverse(found.entries)
	}
	l.Entries = found.entries
	return l, err
}
