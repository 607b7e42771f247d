package raftrepl

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/base/wire"
)

const (
	// callTimeout bounds the silence in a call, beyond the time that its bytes take at slowestRate.
	callTimeout      = 20 * time.Second
	maxQuestionBytes = 128 << 20
	maxAnswerBytes   = 1<<30 + 16<<20 // a piece of a snapshot may hold the largest value of state
)

// A call goes from one node to another over HTTP. The question, and each of
// its answers, is CBOR in a frame.
type call[Q, A any] string

type nothing struct{}

const (
	submitCall  call[[][]byte, []portableResult]  = "/submit"
	commitCall  call[nothing, uint64]             = "/commit"
	appliedCall call[nothing, uint64]             = "/applied"
	joinCall    call[joinRequest, joinAnswer]     = "/join"
	removeCall  call[string, nothing]             = "/remove"
	fetchCall   call[fetchRequest, backend.Piece] = "/fetch"
	ratchetCall call[format.Version, nothing]     = "/ratchet"
	entryCall   call[entryRequest, []byte]        = "/entry"
	purgeCall   call[uint64, purgeProgress]       = "/purge"
	purgedCall  call[nothing, uint64]             = "/purged"
	shipCall    call[[]string, nothing]           = "/ship"
	runsCall    call[nothing, backend.NodeRuns]   = "/runs"
)

type answer[A any] struct {
	Value   A
	Failure *fault.Portable
}

func (m *member) newClient() *http.Transport {
	calls := lane{m.network, purposeCall}
	return &http.Transport{
		DisableCompression: true,
		IdleConnTimeout:    time.Minute,
		DialContext: func(_ context.Context, _, host string) (net.Conn, error) {
			name, _, _ := strings.Cut(host, ":")
			to, err := hex.DecodeString(name)
			if err != nil {
				return nil, err
			}
			return calls.Dial(peer(to), 0)
		},
	}
}

func (m *member) serveCalls() {
	mux := http.NewServeMux()
	submitCall.serve(mux, m.serveSubmit)
	commitCall.serve(mux, m.serveCommit)
	appliedCall.serve(mux, func(context.Context, nothing) (uint64, error) { return m.applied(), nil })
	joinCall.serve(mux, m.serveJoin)
	removeCall.serve(mux, m.serveRemove)
	ratchetCall.serve(mux, m.serveRatchet)
	entryCall.serve(mux, m.serveEntry)
	shipCall.serve(mux, m.serveShip)
	purgedCall.serve(mux, func(context.Context, nothing) (uint64, error) { return m.Machine.Header().Purge, nil })
	runsCall.serve(mux, func(context.Context, nothing) (backend.NodeRuns, error) { return m.Runs(), nil })
	purgeCall.serveStream(mux, m.servePurge)
	fetchCall.serveStream(mux, m.serveFetch)

	m.server = &http.Server{
		Handler: mux, ReadHeaderTimeout: callTimeout, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return m.ctx },
		ErrorLog:    slog.NewLogLogger(m.Logger.Handler(), slog.LevelError),
	}
	m.running.Go(func() { _ = m.server.Serve(lane{m.network, purposeCall}) }) // it ends only with the lane
}

func (c call[Q, A]) serve(mux *http.ServeMux, handle func(context.Context, Q) (A, error)) {
	c.serveStream(mux, func(ctx context.Context, q Q, send func(A) error) error {
		a, err := handle(ctx, q)
		if err != nil {
			return err
		}
		return send(a)
	})
}

func (c call[Q, A]) serveStream(mux *http.ServeMux, handle func(ctx context.Context, q Q, send func(A) error) error) {
	mux.HandleFunc("POST "+string(c), func(w http.ResponseWriter, r *http.Request) {
		write := func(a answer[A]) error {
			data := wire.Encode(a)
			if err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(timeToSend(data))); err != nil {
				return err
			}
			return wire.WriteFrame(w, 0, data)
		}
		q, err := readFrame[Q](r.Body, maxQuestionBytes, new(bytes.Buffer))
		if err == nil {
			err = handle(r.Context(), q, func(a A) error { return write(answer[A]{Value: a}) })
		}
		if err != nil {
			_ = write(answer[A]{Failure: fault.Export(err)}) // else the caller is gone
		}
	})
}

func (c call[Q, A]) ask(ctx context.Context, m *member, to peer, q Q) (a A, err error) {
	err = c.stream(ctx, m, to, q, func(next func() (A, error)) (err error) {
		a, err = next()
		return err
	})
	return a, err
}

// stream lets use take answers until it has the last.
func (c call[Q, A]) stream(ctx context.Context, m *member, to peer, q Q, use func(next func() (A, error)) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var question bytes.Buffer
	_ = wire.WriteFrame(&question, 0, wire.Encode(q)) // never fails
	silence := time.AfterFunc(timeToSend(question.Bytes()), cancel)
	defer silence.Stop()
	// A peer is no valid host name, but its hex is.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+hex.EncodeToString([]byte(to))+string(c), &question)
	if err != nil {
		return err
	}
	response, err := m.client.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the node at %s answers %s with %s", addrOf(to), c, response.Status)
	}
	var buffer bytes.Buffer
	err = use(func() (A, error) {
		silence.Reset(callTimeout)
		defer silence.Stop()
		a, err := readFrame[answer[A]](progressReader{response.Body, silence}, maxAnswerBytes, &buffer)
		if err == nil {
			err = a.Failure.Err()
		}
		return a.Value, err
	})
	if err == nil { // reading to the end lets the connection be used again
		silence.Reset(callTimeout)
		_, _ = io.Copy(io.Discard, response.Body)
	}
	return err
}

func timeToSend(data []byte) time.Duration { return callTimeout + transferTime(len(data), slowestRate) }

// A progressReader restarts a timer whenever bytes arrive.
type progressReader struct {
	io.Reader
	silence *time.Timer
}

func (r progressReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.silence.Reset(callTimeout)
	return n, err
}

func readFrame[T any](r io.Reader, limit uint32, buffer *bytes.Buffer) (v T, err error) {
	if _, err := wire.ReadFrame(r, 0, limit, buffer); err != nil {
		return v, err
	}
	return wire.Decode[T](buffer.Bytes())
}
