package postgres

import (
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/server/postgres/internal/settings"
)

// command carries out a statement about the session, other than SHOW.
func (s *session) command(kind bind.Kind, c bind.Command) (tag string, _ error) {
	switch kind {
	case bind.Set:
		return "SET", s.settings.Set(c.Name, c.Value, c.Local)
	case bind.Reset:
		return "RESET", s.settings.Reset(c.Name, c.Local)
	case bind.SetTransaction:
		return "SET", s.settings.SetModes(c.Modes)
	case bind.Begin:
		return "BEGIN", s.begin(c.Modes)
	case bind.Commit, bind.Rollback:
		return s.end(kind == bind.Commit, c.Chain)
	case bind.Savepoint:
		return "SAVEPOINT", s.addSavepoint(c.Name)
	case bind.Release:
		return "RELEASE", s.leaveSavepoint(c.Name, false)
	case bind.RollbackTo:
		return "ROLLBACK", s.leaveSavepoint(c.Name, true)
	case bind.Discard:
		return s.discard(c.Name)
	case bind.Deallocate:
		return s.deallocate(c.Name)
	case bind.Close:
		return s.closeCursor(c.Name)
	case bind.Unlisten: // pools send it, and nobody can listen
		return "UNLISTEN", nil
	}
	return "", refuse(codeNotSupported, "this statement is not supported")
}

func (s *session) discard(what string) (tag string, _ error) {
	if what != "" { // there are no plans, sequences or temporary tables to discard
		return "DISCARD " + strings.ToUpper(what), nil
	}
	if s.block.open() {
		return "", refuse(codeInBlock, "DISCARD ALL cannot run inside a transaction block")
	}
	s.closePortals()
	s.closeNamedStatements()
	return "DISCARD ALL", s.settings.Reset("", false)
}

func (s *session) deallocate(name string) (tag string, _ error) {
	if name == "" {
		s.closeNamedStatements()
		return "DEALLOCATE ALL", nil
	}
	_, err := s.statementNamed(name)
	s.closeStatement(name)
	return "DEALLOCATE", err
}

func (s *session) closeNamedStatements() {
	for name := range s.statements {
		if name != "" {
			s.closeStatement(name)
		}
	}
}

func (s *session) closeCursor(name string) (tag string, _ error) {
	if name == "" {
		s.closePortals()
		return "CLOSE CURSOR ALL", nil
	}
	_, err := s.portalNamed(name)
	s.closePortal(name)
	return "CLOSE CURSOR", err
}

// show gives one setting, or all for "".
func (s *session) show(name string) ([]vec.Column, *vec.Batch, error) {
	text := vec.Of(vec.Text)
	if name != "" {
		value, err := s.settings.Get(name)
		rows := &vec.Batch{Len: 1, Columns: []*vec.Vector{{Type: text, Texts: []string{value}}}}
		return []vec.Column{{Name: settings.Spelling(name), Type: text}}, rows, err
	}
	columns := []vec.Column{{Name: "name", Type: text}, {Name: "setting", Type: text}, {Name: "description", Type: text}}
	all, rows := s.settings.All(), vec.NewBatch(vec.Types(columns))
	rows.Resize(len(all))
	for i, name := range slices.Sorted(maps.Keys(all)) {
		rows.Columns[0].Texts[i], rows.Columns[1].Texts[i] = settings.Spelling(name), all[name]
	}
	return columns, rows, nil
}
