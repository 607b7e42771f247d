package postgres

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/expr"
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
	text string
	kind bind.Kind // 0 for an empty one
	// params are the types in which the client sends them.
	params []pgcatalog.Type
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
	p := &prepared{text: m.Query, params: make([]pgcatalog.Type, len(m.ParameterOIDs))}
	for i, oid := range m.ParameterOIDs {
		var known bool
		if p.params[i], known = pgcatalog.TypeByOID(oid); oid != 0 && !known {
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
	params := make([]pgcatalog.Type, max(len(p.params), len(d.Params)))
	copy(params, p.params)
	d.Params = append(d.Params, make([]vec.Type, len(params)-len(d.Params))...)
	for i, t := range params {
		if t.Kind == vec.Unknown {
			params[i] = pgcatalog.TypeOf(d.Params[i])
		}
	}
	p.params, p.columns, p.described = params, d.Columns, s.exchange
	return nil
}

func (s *session) description(statement bind.Statement, params []pgcatalog.Type) (d database.Description, err error) {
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
		given[i] = pgvalue.TypeFor(t)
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

func (s *session) bind(m *pgproto3.Bind) error {
	if m.DestinationPortal == "" {
		s.closePortal("")
	}
	statement, err := s.statementNamed(m.PreparedStatement)
	switch {
	case err != nil:
		return err
	case s.portals[m.DestinationPortal] != nil:
		return refuse(codeDuplicatePortal, "portal %.100q already exists", m.DestinationPortal)
	case len(s.portals) >= maxPortals:
		return refuse(codeLimit, "a session can have %d portals", maxPortals).hint("close some, or end the transaction")
	}
	p := &portal{prepared: statement, formats: m.ResultFormatCodes, held: len(m.DestinationPortal) + statement.bytes() + 2*len(m.ResultFormatCodes)}
	if p.values, err = statement.decode(m); err != nil {
		return err
	}
	if statement.columns != nil && !p.formats.Fit(len(statement.columns)) {
		return refuse(codeProtocol, "the result formats of a Bind message do not fit its %d columns", len(statement.columns))
	}
	for _, value := range p.values {
		p.held += len(*cmp.Or(value.Value, new("")))
	}
	if err := s.hold(p.held); err != nil {
		return err
	}
	s.portals[m.DestinationPortal] = p
	s.out.send(&pgproto3.BindComplete{})
	return nil
}

func (p *prepared) decode(m *pgproto3.Bind) (values []*expr.Expr, err error) {
	formats := pgvalue.Formats(m.ParameterFormatCodes)
	if len(m.Parameters) != len(p.params) {
		return nil, refuse(codeProtocol, "a Bind message supplies %d parameters, but the statement requires %d", len(m.Parameters), len(p.params))
	} else if !formats.Fit(len(p.params)) {
		return nil, refuse(codeProtocol, "the parameter formats of a Bind message do not fit its %d parameters", len(p.params))
	}
	values, size := make([]*expr.Expr, len(p.params)), 0
	for i, data := range m.Parameters {
		if values[i], err = pgvalue.Decode(p.params[i], formats.IsBinary(i), data); err != nil {
			return nil, fmt.Errorf("parameter $%d: %w", i+1, err)
		}
		if size += len(*cmp.Or(values[i].Value, new(""))); size > maxHeldBytes { // a few bytes can be a very long number
			return nil, errHoldsTooMuch
		}
	}
	return values, nil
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
		oids[i] = t.OID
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
