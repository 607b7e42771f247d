package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
)

const maxCutters = 4

type receipt struct {
	Records   int     `json:"records"`
	Duplicate bool    `json:"duplicate"`
	Offset    *uint64 `json:"offset,omitempty"`
	Warning   string  `json:"warning,omitempty"`
}

// An upload is a request on its way into the store.
type upload struct {
	head
	records  int
	doubt    string
	ack      backend.Ack
	refused  error // by the store, in place of an ack
	deadline time.Time
}

func (h *handler) ingest(w http.ResponseWriter, r *http.Request) {
	u := upload{deadline: time.Now().Add(h.ackTimeout)}
	var err error
	if u.head, err = parseHead(r); err == nil {
		err = h.submit(w, r, &u)
	}
	if err != nil {
		w.Header().Set("Connection", "close") // or the server would first wait for the body
		refuse(w, h.explain(err))
		return
	}
	ctx, cancel := context.WithDeadline(r.Context(), u.deadline)
	defer cancel()
	if done, err := u.await(ctx); err != nil {
		refuse(w, h.explainVerdict(ctx, u.entry, err))
	} else {
		done.Warning = cmp.Or(warnOfIgnored(r), u.doubt)
		reply(w, http.StatusOK, done)
	}
}

func (u *upload) await(ctx context.Context) (done receipt, err error) {
	if u.refused != nil {
		return done, u.refused
	}
	done.Records = u.records
	if done.Duplicate, err = u.ack.Wait(ctx); err != nil {
		return done, err
	}
	// The offset comes with the ack, except on a node that acknowledges locally,
	// whose answer must not wait for the quorum.
	ended, end := context.WithCancel(ctx)
	end()
	if offset, known, _ := u.ack.Offset(ended); known {
		done.Offset = &offset
	}
	return done, nil
}

// submit holds the body only until the store has taken it, not until the ack.
func (h *handler) submit(w http.ResponseWriter, r *http.Request, u *upload) error {
	memory := h.bodies.open(func() error { return http.NewResponseController(w).SetReadDeadline(time.Now()) })
	defer memory.release()
	body, err := u.readBody(w, r, memory)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(r.Context(), u.deadline)
	defer cancel()
	if err := h.cutters.Acquire(ctx, 1); err != nil {
		return err
	}
	defer h.cutters.Release(1)
	entry, err := u.entryOf(body)
	if err != nil {
		return err
	}
	if u.records = len(entry.Records); u.body == "" {
		u.doubt = doubtLines(entry.Records)
	}
	u.ack, u.refused = h.store.Append(ctx, entry) // a store in a cluster gives the same verdicts later
	return nil
}

// explainVerdict adds to a conflict where the producer or the stream stands.
func (h *handler) explainVerdict(ctx context.Context, e backend.Entry, err error) error {
	skipped := errors.Is(err, weir.ErrSequence)
	if !skipped && !errors.Is(err, weir.ErrOffset) {
		return h.explain(err)
	}
	r := &refusal{status: http.StatusConflict, Message: err.Error()}
	switch at, err := h.store.Position(ctx, backend.PositionQuery{Stream: e.Stream, Producer: e.Claim.Producer}); {
	case err != nil: // the message has it too
	case skipped:
		r.Expected = at.Sequence + 1
	default:
		r.NextOffset = &at.Next
	}
	return r
}

// explain says why a deadline has passed, and what the sender can do.
func (h *handler) explain(err error) error {
	const advice = "send it again, with " + producerHeader + " and " + sequenceHeader + " so that it is stored once"
	switch {
	case errors.Is(err, fault.ErrOlderMember):
		return fmt.Errorf("nothing is stored, since a key, a header, a time, a tombstone and, in a cluster, an expected offset need a newer format: %w", err)
	case errors.Is(err, weir.ErrNoQuorum):
		return fmt.Errorf("no quorum acknowledged the append; %s (%w)", advice, err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the append was not acknowledged in %v, because the store is overloaded or has no quorum; %s", h.ackTimeout, advice)
	}
	return err
}
