// Package postgres serves SQL on a store over PostgreSQL's protocol, so that psql, drivers and
// Grafana can query its streams and views. docs/guides/postgres.md says what differs from PostgreSQL.
//
// It does not keep views current; weirsql.KeepViews does.
package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/connlimit"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/weirsql"
)

// Options configure a Server. With the zero value it answers only this machine, and asks for no password.
type Options struct {
	// SQL has the functions in Go, and the memory and the workers of each statement, by default one
	// for each 64 MiB. However many there are, the queries together leave one core to appends.
	SQL weirsql.Options

	// Token, unless "", is the password that every client must give, unless it has ReadToken.
	Token string
	// ReadToken, unless "", is a password whose sessions may only read.
	ReadToken string
	// TLS is offered to every client. One on another machine must use it, and must have a token.
	TLS *tls.Config
	// ReadOnly lets no session write.
	ReadOnly bool

	// MaxConnections is how many clients may be logged in; 100 by default.
	MaxConnections int
	// MaxStatements is how many statements run at once; 8 by default. Another waits for up to 30 seconds.
	MaxStatements int
	// MaxSpillBytes is how much one statement may have in temporary files; 8 GiB by default.
	MaxSpillBytes int64
	// StatementTimeout bounds a statement until its last row is taken; 5 minutes by default.
	StatementTimeout time.Duration
	// IdleTimeout is how long a client may send nothing; an hour by default.
	IdleTimeout time.Duration
}

func (o Options) withDefaults() Options {
	o.MaxConnections = cmp.Or(o.MaxConnections, min(100, connlimit.Share()/2))
	o.StatementTimeout = cmp.Or(o.StatementTimeout, database.DefaultTimeout)
	o.IdleTimeout = cmp.Or(o.IdleTimeout, time.Hour)
	if o.TLS != nil {
		o.TLS = o.TLS.Clone()
		o.TLS.NextProtos = []string{"postgresql"} // a configuration may be shared with HTTP
	}
	return o
}

func (o Options) check() error {
	switch {
	case o.MaxConnections < 0 || o.MaxStatements < 0 || o.MaxSpillBytes < 0 || o.StatementTimeout < 0 || o.IdleTimeout < 0 ||
		o.SQL.Memory < 0 || o.SQL.Workers < 0:
		return fault.New(fault.ErrInvalid, "a limit in postgres.Options is negative; 0 gives its default")
	case o.Token != "" && o.Token == o.ReadToken:
		return fault.New(fault.ErrInvalid, "the ReadToken in postgres.Options is the Token that may do everything; make another")
	}
	return nil
}

// A Server answers PostgreSQL's clients. It is safe for concurrent use.
type Server struct {
	options Options
	db      *database.DB
	logger  *slog.Logger
	clients *clients
	// longTexts counts the bytes of the long statements that are in memory as trees.
	longTexts *semaphore.Weighted

	// accepting ends when Shutdown is called, and running when that stops waiting.
	accepting, running context.Context
	stopAccepting      context.CancelFunc
	stopRunning        context.CancelCauseFunc

	mu    sync.Mutex // orders the start of a task and the end of accepting
	tasks sync.WaitGroup
}

// New returns a server for a store, which must stay open until Shutdown has returned.
func New(store *weir.Store, options Options) (*Server, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	db, err := weirsql.Connector(store, options.SQL).(database.Provider).Database()
	if err != nil {
		return nil, err
	}
	options = options.withDefaults()
	limits := database.Limits{
		ReadOnly: options.ReadOnly, Statements: options.MaxStatements, Timeout: options.StatementTimeout, Spill: options.MaxSpillBytes,
	}
	s := &Server{
		options: options, db: db.Limited(limits), logger: backend.Of(store).Logger(),
		clients: newClients(options.MaxConnections), longTexts: semaphore.NewWeighted(maxMessageBytes),
	}
	s.accepting, s.stopAccepting = context.WithCancel(context.Background())
	s.running, s.stopRunning = context.WithCancelCause(context.Background())
	return s, nil
}

// Serve answers the clients of a plain listener, as the protocol starts TLS by itself. It closes the
// listener and returns nil once Shutdown is called.
func (s *Server) Serve(listener net.Listener) error {
	const acceptPause = 100 * time.Millisecond
	defer listener.Close()
	stop := context.AfterFunc(s.accepting, func() { _ = listener.Close() })
	defer stop()
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			s.start(conn)
		case s.accepting.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // such as too many open files, which passes
			s.logger.Warn("cannot accept a PostgreSQL client", "error", err)
			clock.Sleep(s.accepting, acceptPause)
		}
	}
}

func (s *Server) start(conn net.Conn) {
	s.clients.arrive(s.accepting, conn)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.accepting.Err() != nil {
		_ = conn.Close()
		return
	}
	s.tasks.Go(func() { s.serveConn(conn) })
}

// Shutdown takes no more clients, and ends each session once its statement is done. If ctx ends
// first, it stops the statements, waits for that, and returns the context's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	s.stopAccepting()
	s.mu.Unlock()
	stop := context.AfterFunc(ctx, func() { s.stopRunning(errShutdown) })
	s.tasks.Wait()
	if !stop() {
		return ctx.Err()
	}
	return nil
}
