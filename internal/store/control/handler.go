package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/fsm"
)

func (s *server) handle(w http.ResponseWriter, r *http.Request) {
	name, sameVersion := strings.CutPrefix(r.URL.Path, pathPrefix)
	serve := handlers[name]
	if !sameVersion || r.Method != http.MethodPost || serve == nil && name != sessionCall {
		http.Error(w, fmt.Sprintf("it speaks control protocol %s, which has no %s %.100q",
			strings.Trim(pathPrefix, "/"), r.Method, r.URL.Path), http.StatusNotFound)
		return
	}
	caller, admitted := s.enter(r.Header.Get(sessionHeader))
	err := fault.ErrClosed // also for a session with an earlier holder
	if admitted {
		defer s.handlers.Done()
	}
	if admitted && name == sessionCall {
		err = s.holdSession(w, r)
	} else if caller != nil {
		w, r = relayWarnings(w, r)
		err = s.guard(r.Context(), func() error {
			if err := s.admitCall(name, r); err != nil {
				return err
			}
			return serve(caller, w, r)
		})
	}
	if err != nil {
		answer(w, http.StatusUnprocessableEntity, wire.Encode(fault.Export(err)))
	}
}

// guard turns a panic into an error, which unlike a broken connection does not
// make the client try again. Work that Close has cancelled ends in ErrClosed.
func (s *server) guard(ctx context.Context, work func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			s.Logger().Error("control request panicked", "panic", p, "stack", string(debug.Stack()))
			err = fmt.Errorf("the request panicked in the process that holds the store, whose log has more: %v", p)
		}
	}()
	if err = work(); ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return context.Cause(ctx)
	}
	return err
}

// holdSession answers with the name of a new session, which lasts as long as
// the request.
func (s *server) holdSession(w http.ResponseWriter, r *http.Request) error {
	id, caller := rand.Text(), newSession(s)
	if err := s.addSession(id, caller); err != nil {
		return err
	}

	w.Header().Set(sessionHeader, id)
	w.Header().Set(readsHeader, format.Latest.String())
	if view, err := s.Watch(r.Context(), backend.Watch{}); err == nil && view.Replicated {
		w.Header().Set(memberHeader, "true")
	}
	if http.NewResponseController(w).Flush() == nil {
		ticks := time.NewTicker(pulseInterval)
		defer ticks.Stop()
		caller.awaitEnd(r.Context(), readsOf(r.Header), ticks.C)
	}

	s.mu.Lock()
	delete(s.sessions, id)
	s.mu.Unlock()
	if s.life.Err() == nil { // else it is the holder that goes
		caller.noteKilled()
	}
	return caller.leave(context.WithoutCancel(r.Context()), nothing{}) // never fails
}

func (s *server) addSession(id string, caller *session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.sessions) >= s.maxSessions {
		// At ErrClosed a client of any release tries again for a while.
		return fault.Mark(fault.ErrClosed, fault.New(fault.ErrTooLarge, "the process that holds the store has %d other commands at work, "+
			"which is all that its limit on open files allows; end some, or raise that limit (ulimit -n)", len(s.sessions)))
	}
	s.sessions[id] = caller
	return nil
}

func (m *method[Q, A]) serve(s *session, w http.ResponseWriter, r *http.Request) error {
	q, err := readRequest(r, m.limit, m.decode)
	if err != nil {
		return err
	}
	a, err := m.run(s, r.Context(), q)
	if err == nil {
		answer(w, http.StatusOK, wire.Encode(a))
	}
	return err
}

// serveBlock answers with the bare block, straight from the database's memory.
func (s *session) serveBlock(w http.ResponseWriter, r *http.Request) error {
	index, err := readRequest(r, maxRequestBytes, wire.Decode[uint64])
	if err != nil {
		return err
	}
	return s.ViewBlock(r.Context(), index, func(encoded []byte) error {
		answer(w, http.StatusOK, encoded)
		return nil
	})
}

func readRequest[Q any](r *http.Request, limit int64, decode func([]byte) (Q, error)) (q Q, err error) {
	name := strings.TrimPrefix(r.URL.Path, pathPrefix)
	if err := checkSize(name, r.ContentLength, limit); err != nil {
		return q, err
	}
	body, err := readBody(r.Body, r.ContentLength, nil)
	if err == nil {
		q, err = decode(body)
	}
	if err != nil { // not wrapped: ErrCorrupt would blame the store
		return q, fault.New(fault.ErrInvalid, "bad %s request: %v", name, err)
	}
	return q, nil
}

// answer flushes, because Close cuts connections once the handlers return. A
// failed write means that nobody listens.
func answer(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
	_ = http.NewResponseController(w).Flush()
}

// writerCalls are all that a client needs to store records. They mean the same in
// every format version, so the hosts that feed a store can be upgraded after it.
var writerCalls = []string{
	sessionCall, leaveMethod.name, readyMethod.name, infoMethod.name, watchMethod.name,
	positionMethod.name, appendMethod.name, settleMethod.name, reportMethod.name, pulseMethod.name, submitMethod.name,
}

func readsOf(h http.Header) format.Version {
	v, _ := strconv.ParseUint(h.Get(readsHeader), 10, 64)
	return format.Version(v).OrReleased()
}

// admitCall keeps a client that is older than the store from reading or changing
// what it does not understand.
func (s *server) admitCall(name string, r *http.Request) error {
	if slices.Contains(writerCalls, name) {
		return nil
	}
	return s.Format().CheckFor(readsOf(r.Header), "store")
}

// serveSubmit lets such a client only set up a stream.
func (s *session) serveSubmit(w http.ResponseWriter, r *http.Request) error {
	m := submitMethod
	m.run = func(s *session, ctx context.Context, c fsm.Command) (nothing, error) {
		if err := s.Format().CheckFor(readsOf(r.Header), "store"); err != nil && !c.IsSetting() {
			return nothing{}, err
		}
		return s.submit(ctx, c)
	}
	return m.serve(s, w, r)
}
