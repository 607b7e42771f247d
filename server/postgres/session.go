package postgres

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/server/postgres/internal/pgvalue"
	"github.com/weir/weir/server/postgres/internal/settings"
)

// A session is a client that has logged in. One goroutine runs it, and others only call interrupt.
type session struct {
	server   *Server
	out      *outbox
	key      pgproto3.BackendKeyData
	readOnly bool
	settings *settings.Settings
	block    block

	statements map[string]*prepared
	portals    map[string]*portal
	heldBytes  int // by both

	// ctx ends when the client has gone or the server stops.
	ctx context.Context
	// mu is held to change exchange, and by others to read it.
	mu       sync.Mutex
	exchange *exchange
}

// An exchange lasts from a client's message until the server says that it is ready for the next query.
type exchange struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	// failed has the messages up to the next Sync skipped.
	failed bool
	// writes counts the statements that PostgreSQL would take back after an error.
	writes int
	// settings are what an error outside a block goes back to.
	settings settings.Snapshot
}

func (s *Server) newSession(out *outbox, startup *pgproto3.StartupMessage, readOnly bool) (*session, error) {
	n := &session{server: s, out: out, readOnly: readOnly, statements: map[string]*prepared{}, portals: map[string]*portal{}}
	var warnings []string
	var err error
	if n.settings, warnings, err = settings.New(startup.Parameters, readOnly); err != nil {
		return nil, explain(err, "")
	}
	secretBytes := 32
	if startup.ProtocolVersion == pgproto3.ProtocolVersion30 {
		secretBytes = 4
	}
	if err := s.clients.add(n, secretBytes); err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		n.warn(codeWarning, warning)
	}
	out.send(&n.key)
	out.stall = min(maxStall, s.options.StatementTimeout)
	return n, nil
}

// serve returns nil if the client says goodbye. Raw is the connection beneath any TLS.
func (s *session) serve(raw net.Conn, messages *decoder) error {
	ctx, cancel := context.WithCancelCause(s.server.running)
	s.ctx = ctx
	stop := context.AfterFunc(s.server.running, func() { time.AfterFunc(farewell, func() { _ = raw.Close() }) })
	defer stop()

	in := &inbox{chunks: make(chan []byte, readAhead), idle: time.NewTimer(s.server.options.IdleTimeout), closing: s.server.accepting.Done()}
	var reading sync.WaitGroup
	reading.Go(func() {
		in.fill(ctx, s.out.conn)
		cancel(errGone)
	})
	defer func() {
		cancel(errGone)
		s.closePortals()
		_ = raw.SetReadDeadline(time.Now()) // if it fails, so has the read
		reading.Wait()
	}()
	return s.answerAll(messages, in)
}

func (s *session) answerAll(messages *decoder, in *inbox) error {
	messages.source = in
	messages.SetMaxBodyLen(maxMessageBytes)
	s.ready()
	for s.out.err == nil && s.ctx.Err() == nil {
		in.idle.Reset(s.server.options.IdleTimeout)
		message, err := messages.Receive()
		if err != nil {
			return explainUnread(err)
		}
		if _, isLast := message.(*pgproto3.Terminate); isLast {
			return nil
		}
		s.answer(message)
	}
	return cmp.Or(s.out.err, context.Cause(s.ctx))
}

func explainUnread(err error) error {
	if tooLong, is := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); is {
		return refuse(codeLimit, "a message of %d bytes is over the limit of %d MiB", tooLong.ActualBodyLen, maxMessageBytes>>20).
			hint("send fewer rows at a time, or load them with ingest or over HTTP")
	}
	if _, isRefusal := errors.AsType[*refusal](err); isRefusal || errors.Is(err, errGone) {
		return err
	}
	return refuse(codeProtocol, "cannot read the client's message: %v", err)
}

func (s *session) answer(message pgproto3.FrontendMessage) {
	if s.exchange == nil {
		x := &exchange{settings: s.settings.Snapshot()}
		x.ctx, x.cancel = context.WithCancelCause(s.ctx)
		s.setExchange(x)
	}
	if _, isSync := message.(*pgproto3.Sync); isSync {
		s.ready()
		return
	}
	if s.exchange.failed {
		return
	}
	switch m := message.(type) {
	case *pgproto3.Query:
		s.fail(s.query(m.String), m.String)
		s.ready()
	case *pgproto3.Parse:
		s.fail(s.parse(m), m.Query)
	case *pgproto3.Bind:
		s.fail(s.bind(m), "")
	case *pgproto3.Describe:
		s.fail(s.describe(m), "")
	case *pgproto3.Execute:
		s.fail(s.execute(m), "")
	case *pgproto3.Close:
		s.fail(s.close(m), "")
	case *pgproto3.Flush:
		s.out.flush()
	case *pgproto3.CopyData, *pgproto3.CopyDone, *pgproto3.CopyFail: // a client may send these behind a COPY that is refused
	default:
		s.fail(refuse(codeNotSupported, "only queries are supported, and no other kind of message"), "")
		s.ready()
	}
}

func (s *session) setExchange(x *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.exchange != nil {
		s.exchange.cancel(nil)
	}
	s.exchange = x
}

// interrupt cancels what the client has asked for so far, if anything.
func (s *session) interrupt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.exchange != nil {
		s.exchange.cancel(errCancelled)
	}
}

// fail tells the client of an error in a text, unless that is nil.
func (s *session) fail(err error, text string) {
	if err == nil {
		return
	}
	s.exchange.failed = true
	if s.block.failed = s.block.open(); !s.block.failed {
		s.settings.Restore(s.exchange.settings)
	}
	if s.ctx.Err() != nil && !errors.Is(err, database.ErrOutcomeUnknown) { // the session ends, with its own last word
		return
	}
	response := explain(err, text).response("ERROR")
	if n := s.exchange.writes; n > 0 {
		response.Message += remainingWrites(n)
	}
	s.out.send(response)
	s.out.flush()
}

// ready ends the exchange.
func (s *session) ready() {
	if s.ctx.Err() != nil {
		return
	}
	if !s.block.open() {
		s.closePortals()
		s.settings.EndTransaction()
	}
	s.setExchange(nil)
	for name, value := range s.settings.Unreported() {
		s.out.send(&pgproto3.ParameterStatus{Name: name, Value: pgvalue.Clean(value)})
	}
	s.out.send(&pgproto3.ReadyForQuery{TxStatus: s.block.status()})
	s.out.flush()
}

func (s *session) warn(code code, line string) {
	if s.settings.WantsWarnings() {
		s.out.send((*pgproto3.NoticeResponse)(refuse(code, "%s", line).response("WARNING")))
	}
}
