package postgres

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/server/postgres/internal/pgvalue"
)

// bind makes a portal of a prepared statement.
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
	values, size, err := statement.decode(m)
	if err != nil {
		return err
	}
	p := &portal{prepared: statement, values: values, formats: m.ResultFormatCodes}
	if statement.columns != nil && !p.formats.Fit(len(statement.columns)) {
		return refuse(codeProtocol, "the result formats of a Bind message do not fit its %d columns", len(statement.columns))
	}
	p.held = len(m.DestinationPortal) + statement.bytes() + size + 2*len(p.formats)
	if err := s.hold(p.held); err != nil {
		return err
	}
	s.portals[m.DestinationPortal] = p
	s.out.send(&pgproto3.BindComplete{})
	return nil
}

// decode returns the values of the parameters, and their bytes.
func (p *prepared) decode(m *pgproto3.Bind) (values []*expr.Expr, size int, err error) {
	formats := pgvalue.Formats(m.ParameterFormatCodes)
	if len(m.Parameters) != len(p.params) {
		return nil, 0, refuse(codeProtocol, "a Bind message supplies %d parameters, but the statement requires %d", len(m.Parameters), len(p.params))
	} else if !formats.Fit(len(p.params)) {
		return nil, 0, refuse(codeProtocol, "the parameter formats of a Bind message do not fit its %d parameters", len(p.params))
	}
	values = make([]*expr.Expr, len(p.params))
	for i, data := range m.Parameters {
		if values[i], err = p.params[i].Decode(formats.IsBinary(i), data); err != nil {
			return nil, 0, fmt.Errorf("parameter $%d: %w", i+1, err)
		}
		if text := values[i].Value; text != nil {
			size += len(*text)
		}
		if size > maxHeldBytes { // a few bytes can be a very long number
			return nil, 0, errHoldsTooMuch
		}
	}
	return values, size, nil
}
