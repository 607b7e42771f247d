package control

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/base/wire"
)

// maxPartBytes bounds a part of a replay's output.
const maxPartBytes = 1 << 20

// inParts returns a handler whose answer is a frame for each part that run sends,
// then an empty frame, then the CBOR of a *fault.Portable.
func inParts[Q any](run func(*session, context.Context, Q, partWriter) error) handler {
	return func(s *session, w http.ResponseWriter, r *http.Request) error {
		q, err := readRequest(r, maxRequestBytes, wire.Decode[Q])
		if err != nil {
			return err
		}
		out := partWriter{w}
		err = s.guard(r.Context(), func() error { return run(s, r.Context(), q, out) })
		// These fail only if nobody listens.
		_ = out.send(nil)
		_, _ = w.Write(wire.Encode(fault.Export(err)))
		_ = http.NewResponseController(w).Flush()
		return nil
	}
}

type partWriter struct{ w http.ResponseWriter }

func (p partWriter) Write(output []byte) (written int, err error) {
	for part := range slices.Chunk(output, maxPartBytes) {
		if err := p.send(part); err != nil {
			return written, err
		}
		written += len(part)
	}
	return written, nil
}

func (p partWriter) send(part []byte) error {
	if w, relays := p.w.(warningWriter); relays {
		for _, line := range w.warnings.take() {
			if err := wire.WriteFrame(w, warningBit, line); err != nil {
				return err
			}
		}
	}
	if err := wire.WriteFrame(p.w, 0, part); err != nil {
		return err
	}
	return http.NewResponseController(p.w).Flush()
}

// receiveParts posts a request, and lends take each part of the answer.
func (l *link) receiveParts(ctx context.Context, name string, body []byte, take func(part []byte) error) error {
	response, err := l.post(ctx, name, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var part bytes.Buffer
	for {
		flags, err := wire.ReadFrame(response.Body, warningBit, math.MaxInt32, &part)
		if err != nil {
			return lost(err)
		}
		if flags == warningBit {
			l.warner.relay(part.Bytes())
		} else if part.Len() == 0 {
			break
		} else if err := take(part.Bytes()); err != nil {
			return err
		}
	}
	// What has arrived decides: a closing holder may not end the body properly.
	rest, readErr := io.ReadAll(response.Body)
	f, err := wire.Decode[*fault.Portable](rest)
	switch {
	case err == nil:
		return f.Err()
	case readErr != nil:
		return lost(readErr)
	}
	return err
}

// A streamMethod is a call with many answers, one in each part.
type streamMethod[Q, A any] struct {
	name string
	run  func(*session, context.Context, Q, func(A) error) error
}

func stream[Q, A any](name string, run func(*session, context.Context, Q, func(A) error) error) streamMethod[Q, A] {
	handlers[name] = inParts(func(s *session, ctx context.Context, q Q, out partWriter) error {
		return run(s, ctx, q, func(a A) error { return out.send(wire.Encode(a)) })
	})
	return streamMethod[Q, A]{name, run}
}

// call makes one attempt. One that has had an answer is not to be repeated.
func (m streamMethod[Q, A]) call(ctx context.Context, l *link, q Q, take func(A) error) (err error) {
	begun := false
	err = m.receive(ctx, l, q, func(a A) error {
		begun = true
		return take(a)
	})
	if begun && holderIsGone(err) {
		return final{fmt.Errorf("the %s broke off, and must be started again: %w", m.name, err)}
	}
	return err
}

func (m streamMethod[Q, A]) receive(ctx context.Context, l *link, q Q, take func(A) error) error {
	if l.held != nil {
		return m.run(l.held, ctx, q, take)
	}
	return l.receiveParts(ctx, m.name, wire.Encode(q), func(part []byte) error {
		a, err := wire.Decode[A](part)
		if err != nil {
			return err
		}
		return take(a)
	})
}

func (c *client) Export(ctx context.Context, after uint64, send func(backend.Piece) error) error {
	return c.repeat(ctx, func(ctx context.Context, l *link) error { return exportMethod.call(ctx, l, after, send) })
}

func (c *client) ScanState(ctx context.Context, q backend.StateQuery, send func(backend.StatePage) error) error {
	isReleased := false
	err := c.repeat(ctx, func(ctx context.Context, l *link) error {
		isReleased = l.held == nil && l.reads == format.Released
		if isReleased {
			return nil
		}
		return scanMethod.call(ctx, l, q, send)
	})
	if err != nil || !isReleased {
		return err
	}
	// The first release has no snapshots to scan.
	record, err := c.Job(ctx, q.Job)
	if err == nil {
		err = backend.SendPages(ctx, q, record, c.State, send)
	}
	if now, failed := c.Job(ctx, q.Job); failed == nil && now.Committed != record.Committed {
		c.log.Warn("the job committed during the scan, which may mix batches until the store's holder is upgraded", "job", q.Job)
	}
	return err
}

// A replayQuestion is a backend.ReplayRequest whose times are plain numbers.
type replayQuestion struct {
	Job, Output    string
	From, To       instant
	Cold, SkipGaps bool
	// Later is nil unless the request has what the first release does not know.
	Later *laterReplay `cbor:",omitempty"`
}

type laterReplay struct {
	EventsFrom, EventsTo instant
	Rebuild              bool
}

type instant struct{ Seconds, Nanoseconds int64 }

func instantOf(t time.Time) instant { return instant{t.Unix(), int64(t.Nanosecond())} }

func (i instant) time() time.Time { return time.Unix(i.Seconds, i.Nanoseconds).UTC() }

func (s *session) replay(ctx context.Context, q replayQuestion, out partWriter) error {
	r := backend.ReplayRequest{Job: q.Job, Output: q.Output, From: q.From.time(), To: q.To.time(), Cold: q.Cold, SkipGaps: q.SkipGaps}
	if later := q.Later; later != nil {
		r.EventsFrom, r.EventsTo, r.Rebuild = later.EventsFrom.time(), later.EventsTo.time(), later.Rebuild
	}
	return s.ReplayJob(ctx, r, out)
}

// ReplayJob implements backend.Backend. A replay that has begun to write is not
// repeated.
func (c *client) ReplayJob(ctx context.Context, r backend.ReplayRequest, w io.Writer) error {
	if err := c.lock(ctx); err != nil {
		return err
	}
	own := c.jobs[r.Job].replay
	c.unlock()
	if own != nil {
		return own(ctx, r, w)
	}
	return c.repeat(ctx, func(ctx context.Context, l *link) error {
		if l.held != nil {
			return l.held.ReplayJob(ctx, r, w)
		}
		q := replayQuestion{Job: r.Job, Output: r.Output, From: instantOf(r.From), To: instantOf(r.To), Cold: r.Cold, SkipGaps: r.SkipGaps}
		if !r.EventsFrom.IsZero() || !r.EventsTo.IsZero() || r.Rebuild {
			if l.reads == format.Released {
				return fault.New(fault.ErrOlderMember, "the process that holds the store is the first release, "+
					"which can neither select a replay's rows by event time nor be told to rebuild; upgrade it")
			}
			q.Later = &laterReplay{instantOf(r.EventsFrom), instantOf(r.EventsTo), r.Rebuild}
		}
		begun := false
		err := l.receiveParts(ctx, replayCall, wire.Encode(q), func(output []byte) error {
			begun = true
			_, err := w.Write(output)
			return err
		})
		if begun && holderIsGone(err) {
			return final{fmt.Errorf("the replay of job %q broke off: %w", r.Job, err)}
		}
		return err
	})
}
