// Package server takes and gives a store's records over HTTP, and shows it at work.
//
//	POST /v1/streams/{name}  stores the body's lines as one append
//	GET  /v1/streams/{name}  reads or follows it as JSON Lines, if [Options] allow that
//	GET  /healthz            200 if writes can be acknowledged, else 503
//	GET  /metrics            Prometheus metrics; see [NewCollector]
//	GET  /                   the [Dashboard], if [Options] ask for it
//
// A POST is answered with 200 and {"records":2,"duplicate":false,"offset":0} once
// it is acknowledged. With the headers Weir-Producer: ID and Weir-Sequence: N (1,
// 2, 3...), a retry to any node of a cluster is stored once. A refusal has a body
// like {"error":"..."}. After a 503, or no answer, the records may or may not be
// stored. After any other refusal they are not.
//
// The module's docs/reference/http.md and docs/reference/openapi.yaml have all parameters, statuses and limits.
package server

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/store/control"
	"github.com/weir/weir/server/internal/dashboard/page"
)

const (
	ackTimeout    = 5 * time.Second
	bodyTimeout   = 30 * time.Second
	healthTimeout = 2 * time.Second
)

// Options configure a handler.
type Options struct {
	// Token is the bearer token that every request must carry, except for /healthz
	// and the dashboard's static files; serve it over TLS. Without one, only
	// programs on this machine are served, under a loopback name, and no web page
	// of another origin is.
	Token string
	// Read lets whoever may write also GET the records of every stream.
	Read bool
	// ReadToken is a bearer token that may GET the records of every stream, and
	// do nothing else. Without it or Read, nobody may.
	ReadToken string
	// Dashboard also serves the [Dashboard] at /. Whoever may write can then also
	// read every record. To keep the two apart, mount it with a token of its own.
	Dashboard bool
	// SQL turns on the dashboard's SQL page; see [DashboardOptions].
	SQL driver.Connector
	// Control also serves, under /control/, the API that streamctl --addr uses.
	// Whoever may write can then also read, reset jobs and remove members.
	Control bool

	_ [0]func() // not comparable, so that it can gain a field of any type
}

type handler struct {
	store      backend.Backend
	guard      guard
	ackTimeout time.Duration // includes the block interval
	// bodies bounds the bytes of the bodies in memory, and cutters how many are
	// cut into records at once, which for short lines takes more than the body.
	bodies  *budget
	cutters *semaphore.Weighted
	readers *readers
}

// New returns a handler for store, which it never closes. It bounds the time
// and the memory that bodies take; give the http.Server a ReadHeaderTimeout and
// an IdleTimeout too. A read outlasts the server's other time-outs, and a follower
// ends at its Shutdown.
func New(store *weir.Store, options Options) http.Handler {
	h := &handler{
		store: backend.Of(store), guard: newGuard(options.Token), ackTimeout: ackTimeout,
		bodies: newBudget(), cutters: semaphore.NewWeighted(maxCutters), readers: newReaders(),
	}
	if info, err := h.store.Info(context.Background()); err == nil { // else requests will fail and say why
		h.ackTimeout += info.BlockInterval
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", h.health)
	mux.Handle("GET /metrics", h.guard.protect(metricsHandler(store)))
	grants := newGrants(options)
	mux.Handle("POST /v1/streams/{name}", admit(grants.checkWrite, http.HandlerFunc(h.ingest)))
	mux.Handle("GET /v1/streams/{name}", admit(grants.checkRead, http.HandlerFunc(h.read)))
	if options.Dashboard {
		site := newSite(store, options.SQL)
		site.Appends = true
		pages := guardedDashboard(site, options.Token)
		mux.Handle("GET /{$}", pages)
		mux.Handle(page.Subtree, pages)
	}
	if options.Control {
		if api := control.Handler(h.store); api != nil {
			mux.Handle("POST "+control.MountPath+"/", h.guard.protect(api))
		}
	}
	return mux
}

func newSite(store *weir.Store, sql driver.Connector) *page.Site {
	site := page.NewSite(store, sql)
	site.Socket = control.HasSocket(site.Dir)
	return site
}

// health gives strangers only the kind of a failure, since its text may name files and nodes.
func (h *handler) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	err := h.store.Ready(ctx)
	if err == nil {
		reply(w, http.StatusOK, map[string]bool{"ready": true})
		return
	}
	if h.guard.check(r) != nil {
		err = kindOf(err)
	}
	reply(w, http.StatusServiceUnavailable, refusal{Message: query.InFlags(err).Error()})
}

func kindOf(err error) error {
	for _, kind := range []error{weir.ErrNoQuorum, weir.ErrFailed, weir.ErrNoSpace, weir.ErrClosed} {
		if errors.Is(err, kind) {
			return kind
		}
	}
	return errors.New("not ready")
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	// The wait for an ack may have used up the server's own time-out.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(bodyTimeout)) // not every writer has one
	setContentType(w, "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if nobody listens
}

func setContentType(w http.ResponseWriter, kind string) {
	w.Header().Set("Content-Type", kind)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}
