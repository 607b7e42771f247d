package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/server/postgres/internal/pgvalue"
)

// What one session may keep.
const (
	maxStatements = 1000
	maxPortals    = 100
	maxHeldBytes  = 16 << 20
	// itemBytes is about what a parameter or a column takes, beside its text.
	itemBytes = 128
)

// A prepared statement is kept as its text, which is far smaller than its tree.
type prepared struct {
	text   string
	kind   bind.Kind // 0 for an empty one
	params []pgvalue.Param
	// columns is nil if it gives no rows.
	columns []vec.Column
	// described is the exchange in which the columns were found.
	described *exchange
}

func (p *prepared) bytes() int {
	n := len(p.text) + itemBytes*(len(p.params)+len(p.columns))
	for _, c := range p.columns {
		n += len(c.Name)
	}
	return n
}

func (s *session) parse(m *pgproto3.Parse) error {
	if m.Name == "" {
		s.closeStatement("")
	}
	switch {
	case s.statements[m.Name] != nil:
		return refuse(codeDuplicateStatement, "prepared statement %.100q already exists", m.Name)
	case m.Name != "" && len(s.statements) >= maxStatements:
		return refuse(codeLimit, "a session can have %d prepared statements", maxStatements).hint("close some, or send DEALLOCATE ALL")
	}
	p := &prepared{text: m.Query, params: make([]pgvalue.Param, len(m.ParameterOIDs))}
	for i, oid := range m.ParameterOIDs {
		var known bool
		if p.params[i], known = pgvalue.ParamOf(oid); !known {
			return refuse(codeNotSupported, "parameter $%d has the type with OID %d, which is not supported", i+1, oid).
				hint("pass a string, a number, a boolean, a time, a date, an interval or JSON")
		}
	}
	if err := s.findTypes(p); err != nil {
		return err
	}
	if err := s.hold(len(m.Name) + p.bytes()); err != nil {
		return err
	}
	s.statements[m.Name] = p
	s.out.send(&pgproto3.ParseComplete{})
	return nil
}

// findTypes sets all but the text of p, and keeps the types that its parameters already have.
func (s *session) findTypes(p *prepared) error {
	statements, release, err := s.split(p.text)
	if err != nil {
		return err
	}
	defer release()
	if len(statements) > 1 {
		return refuse(sqlstate.Syntax, "cannot insert multiple commands into a prepared statement")
	}
	var d database.Description
	if len(statements) == 1 {
		p.kind = statements[0].Kind
		if d, err = s.description(statements[0], p.params); err != nil {
			return err
		}
	}
	p.columns, p.described = d.Columns, s.exchange
	p.params, err = completeParams(p.params, d)
	return err
}

// completeParams fills in the types that the client has left open.
func completeParams(given []pgvalue.Param, d database.Description) ([]pgvalue.Param, error) {
	params := make([]pgvalue.Param, max(len(given), len(d.Params)))
	for i := range params {
		found := pgvalue.Param{Type: pgcatalog.TypeOf(vec.Of(vec.Text))}
		if i < len(d.Params) {
			found = pgvalue.Param{Type: pgcatalog.TypeOf(d.Params[i]), Array: slices.Contains(d.Arrays, i)}
		}
		switch {
		case i >= len(given) || given[i].Type.Kind == vec.Unknown:
			params[i] = found
		case given[i].Array && !found.Array:
			return nil, refuse(codeNotSupported, "parameter $%d is an array, which is not supported there", i+1).hint("use it as in x = ANY($1)")
		default:
			params[i] = given[i]
		}
	}
	return params, nil
}

func (s *session) description(statement bind.Statement, params []pgvalue.Param) (d database.Description, err error) {
	if err := s.admit(statement); err != nil {
		return d, err
	}
	if statement.Kind == bind.Show {
		d.Columns, _, err = s.show(statement.Command.Name)
		return d, err
	} else if statement.Kind.IsSession() {
		return d, nil
	}
	given := make([]vec.Type, len(params))
	for i, t := range params {
		given[i] = t.ConstType()
	}
	db := s.database(func(string) {}) // it warns when it runs
	err = s.withinTime(func(ctx context.Context) error {
		return db.Within(ctx, func(ctx context.Context) (err error) {
			d, err = db.Describe(ctx, statement, given)
			return err
		})
	})
	if statement.Kind == bind.Select && d.Columns == nil {
		d.Columns = []vec.Column{}
	}
	return d, err
}

func (s *session) describe(m *pgproto3.Describe) error {
	switch m.ObjectType {
	case 'S':
		return s.describeStatement(m.Name)
	case 'P':
		return s.describePortal(m.Name)
	}
	return refuse(codeProtocol, "a Describe message is of neither a statement nor a portal")
}

func (s *session) describeStatement(name string) error {
	p, err := s.statementNamed(name)
	if err != nil {
		return err
	}
	oids := make([]uint32, len(p.params))
	for i, t := range p.params {
		oids[i] = t.OID()
	}
	s.out.send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
	s.sendColumns(p.columns, nil)
	return nil
}

// describePortal looks at the columns anew, since those of a stream follow its records.
func (s *session) describePortal(name string) error {
	p, err := s.portalNamed(name)
	if err != nil {
		return err
	}
	if !p.started && p.kind == bind.Select && p.described != s.exchange && len(p.formats) <= 1 {
		fresh := *p.prepared
		if err := s.findTypes(&fresh); err != nil {
			return explain(err, p.text)
		}
		p.prepared = &fresh
	}
	s.sendColumns(p.columns, p.formats)
	return nil
}

func (s *session) sendColumns(columns []vec.Column, formats pgvalue.Formats) {
	if columns == nil {
		s.out.send(&pgproto3.NoData{})
	} else {
		s.out.send(pgvalue.Describe(columns, formats))
	}
}

func (s *session) close(m *pgproto3.Close) error {
	switch m.ObjectType {
	case 'S':
		s.closeStatement(m.Name)
	case 'P':
		s.closePortal(m.Name)
	default:
		return refuse(codeProtocol, "a Close message is of neither a statement nor a portal")
	}
	s.out.send(&pgproto3.CloseComplete{})
	return nil
}

func (s *session) statementNamed(name string) (*prepared, error) {
	if p := s.statements[name]; p != nil {
		return p, nil
	}
	return nil, refuse(codeNoStatement, "prepared statement %.100q does not exist", name)
}

func (s *session) closeStatement(name string) {
	if p := s.statements[name]; p != nil {
		s.heldBytes -= len(name) + p.bytes()
		delete(s.statements, name)
	}
}

var errHoldsTooMuch = refuse(codeLimit, "the prepared statements and portals of a session can take %d MiB", maxHeldBytes>>20).
	hint("close some, or send DEALLOCATE ALL")

func (s *session) hold(bytes int) error {
	if s.heldBytes+bytes > maxHeldBytes {
		return errHoldsTooMuch
	}
	s.heldBytes += bytes
	return nil
}
