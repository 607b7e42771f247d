package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
)

// longTextBytes is the length from which a text waits its turn to be parsed, as its tree is a hundred times as large.
const longTextBytes = 16 << 10

// query answers a message of the simple protocol.
func (s *session) query(text string) error {
	s.closePortal("")
	s.closeStatement("")
	statements, release, err := s.split(text)
	if err != nil {
		return err
	}
	defer release()
	if len(statements) == 0 {
		s.out.send(&pgproto3.EmptyQueryResponse{})
	}
	for _, statement := range statements {
		if err := s.queryOne(statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) queryOne(statement bind.Statement) error {
	p := &portal{prepared: &prepared{kind: statement.Kind}, undescribed: true}
	defer p.stop()
	if err := s.start(p, statement, func() {}); err != nil {
		return err
	}
	return s.fetch(p, 0)
}

// split parses a text. The caller calls release once it is done with the statements.
func (s *session) split(text string) (_ []bind.Statement, release func(), _ error) {
	release = func() {}
	if size := int64(len(text)); size >= longTextBytes {
		if err := s.withinTime(func(ctx context.Context) error { return s.server.longTexts.Acquire(ctx, size) }); err != nil {
			return nil, nil, err
		}
		release = func() { s.server.longTexts.Release(size) }
	}
	statements, err := bind.SplitSession(text)
	if err != nil {
		release()
	}
	return statements, release, err
}

// withinTime does work that the client can cancel, in the time of one statement.
func (s *session) withinTime(work func(context.Context) error) error {
	ctx, cancel := s.withTimeout(s.exchange.ctx)
	defer cancel()
	return causeOf(ctx, work(ctx))
}

func (s *session) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := s.server.options.StatementTimeout
	if own := s.settings.StatementTimeout(); own > 0 && own < limit {
		return context.WithTimeoutCause(ctx, own, timedOut(own).hint("that is this session's statement_timeout"))
	}
	return context.WithTimeoutCause(ctx, limit, timedOut(limit).hint("that is the server's limit; read fewer records, or keep a materialized view"))
}

func timedOut(limit time.Duration) *refusal {
	return refuse(codeCancelled, "canceling statement due to statement timeout, after %v", limit)
}

// causeOf says why ctx has ended, in place of an error that only says that it has.
func causeOf(ctx context.Context, err error) error {
	ended := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, database.ErrTimeout)
	if ctx.Err() != nil && ended && !errors.Is(err, database.ErrOutcomeUnknown) {
		return context.Cause(ctx)
	}
	return err
}

// database returns the server's, with the settings as they are now.
func (s *session) database(warn func(string)) *database.DB {
	settings := s.settings.All()
	return s.server.db.With(func(o *database.Options) {
		o.Warn, o.Settings = warn, func() map[string]string { return settings }
	})
}
