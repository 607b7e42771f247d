package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/server/postgres/internal/pgvalue"
)

// maxRunning is how many portals of one session may have rows left, each of which has one of the server's places.
const maxRunning = 4

// A portal is a statement with the values of its parameters, and how far it has run.
type portal struct {
	*prepared
	values  []*expr.Expr
	formats pgvalue.Formats
	held    int
	// undescribed is for the simple protocol, where the client learns the columns with the rows.
	undescribed bool

	started bool
	// run is nil before the start and after the end. A statement about the session has only its tag.
	run *run
	tag string
}

func (s *session) execute(m *pgproto3.Execute) error {
	p, err := s.portalNamed(m.Portal)
	switch {
	case err != nil:
		return err
	case p.kind == 0:
		s.out.send(&pgproto3.EmptyQueryResponse{})
		return nil
	case !p.started:
		err = s.startPrepared(p)
	case s.block.failed:
		err = errFailedBlock
	case p.columns == nil:
		err = refuse(codeWrongState, "portal %.100q has already run", m.Portal)
	}
	if err == nil {
		err = s.fetch(p, max(int(int32(m.MaxRows)), 0))
	}
	if err == nil {
		return nil
	}
	s.closePortal(m.Portal)
	return explain(err, p.text)
}

func (s *session) startPrepared(p *portal) error {
	running := 0
	for _, other := range s.portals {
		if other.run != nil {
			running++
		}
	}
	if running >= maxRunning && !p.kind.IsSession() {
		return refuse(codeLimit, "a session can have %d queries with rows left to fetch", maxRunning).hint("close one, or fetch all its rows")
	}
	statements, release, err := s.split(p.text)
	if err != nil {
		return err
	}
	return s.start(p, statements[0], release)
}

// start carries out a statement about the session, and sets any other going. It calls release when that has ended.
func (s *session) start(p *portal, statement bind.Statement, release func()) (err error) {
	p.started = true
	var work func(context.Context, *run) (int64, error)
	if err = s.admit(statement); err == nil {
		work, err = s.workFor(p, statement)
	}
	if err != nil || work == nil {
		release()
		return err
	}
	ctx, cancel := s.withTimeout(s.ctx)
	p.run = startRun(ctx, p.formats, p.checkColumns, func(ctx context.Context, r *run) (int64, error) {
		defer release()
		return work(ctx, r)
	})
	context.AfterFunc(p.run.ctx, cancel)
	return nil
}

// workFor returns nil for a statement that it has carried out itself.
func (s *session) workFor(p *portal, statement bind.Statement) (_ func(context.Context, *run) (int64, error), err error) {
	switch {
	case statement.Kind == bind.Show:
		columns, rows, err := s.show(statement.Command.Name)
		return func(_ context.Context, r *run) (int64, error) {
			if err := r.Columns(columns); err != nil {
				return 0, err
			}
			return 0, r.Rows(rows)
		}, err
	case statement.Kind.IsSession():
		p.tag, err = s.command(statement.Kind, statement.Command)
		return nil, err
	}
	db, values := s.database(nil), p.values
	return func(ctx context.Context, r *run) (int64, error) {
		return db.With(func(o *database.Options) { o.Warn = r.warn }).Exec(ctx, statement, values, r)
	}, nil
}

// checkColumns refuses to give rows that the client would misread.
func (p *portal) checkColumns(columns []vec.Column) error {
	same := func(a, b vec.Column) bool {
		return a.Name == b.Name && pgcatalog.TypeOf(a.Type) == pgcatalog.TypeOf(b.Type)
	}
	if p.undescribed || slices.EqualFunc(columns, p.columns, same) {
		return nil
	}
	changed := refuse(codeNotSupported, "cached plan must not change result type").
		hint("the columns have changed since the statement was prepared; prepare it again, and declare those of a stream with CREATE TABLE")
	changed.routine = "RevalidateCachedQuery" // by which JDBC knows to prepare it again
	return changed
}

// fetch sends a portal's rows, up to a limit unless that is 0.
func (s *session) fetch(p *portal, limit int) error {
	sent := 0
	if r := p.run; r != nil {
		x := s.exchange
		stop := context.AfterFunc(x.ctx, func() { r.cancel(context.Cause(x.ctx)) })
		defer stop()
		var ended bool
		if sent, ended = s.relay(p, limit); !ended {
			s.out.send(&pgproto3.PortalSuspended{})
			return s.out.err
		}
		p.stop()
		if r.err != nil {
			return r.err
		}
		if p.kind == bind.Insert {
			sent = int(r.affected)
		}
		if database.Writes(bind.Statement{Kind: p.kind}) {
			x.writes++
		}
	}
	s.out.send(&pgproto3.CommandComplete{CommandTag: []byte(p.commandTag(sent))})
	return s.out.err
}

func (s *session) relay(p *portal, limit int) (sent int, ended bool) {
	r := p.run
	for s.out.err == nil && (limit == 0 || sent < limit) {
		if len(r.unsent) > 0 {
			rows, n := r.unsent.Take(max(limit-sent, 0))
			s.out.sendEncoded(rows)
			sent += n
			continue
		}
		e, open := <-r.events
		switch {
		case !open:
			return sent, true
		case e.warning != "":
			s.warn(codeWarning, e.warning)
			s.out.flush()
		case e.columns != nil && p.undescribed:
			s.out.send(e.columns)
		}
		r.unsent = e.rows
	}
	return sent, false
}

var tags = map[bind.Kind]string{
	bind.Explain: "EXPLAIN", bind.Show: "SHOW", bind.CreateTable: "CREATE TABLE", bind.DropTable: "DROP TABLE",
	bind.CreateView: "CREATE MATERIALIZED VIEW", bind.DropView: "DROP MATERIALIZED VIEW", bind.RefreshView: "REFRESH MATERIALIZED VIEW",
}

func (p *portal) commandTag(rows int) string {
	switch {
	case p.kind == bind.Select:
		return fmt.Sprintf("SELECT %d", rows)
	case p.kind == bind.Insert:
		return fmt.Sprintf("INSERT 0 %d", rows)
	case p.tag != "":
		return p.tag
	}
	return tags[p.kind]
}

func (p *portal) stop() {
	if p.run != nil {
		p.run.stop()
		p.run = nil
	}
}

func (s *session) portalNamed(name string) (*portal, error) {
	if p := s.portals[name]; p != nil {
		return p, nil
	}
	return nil, refuse(codeNoPortal, "portal %.100q does not exist", name)
}

func (s *session) closePortal(name string) {
	if p := s.portals[name]; p != nil {
		p.stop()
		s.heldBytes -= p.held
		delete(s.portals, name)
	}
}

func (s *session) closePortals() {
	for name := range s.portals {
		s.closePortal(name)
	}
}
