package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/server/postgres/internal/settings"
)

const maxSavepoints = 100

// A block is what lies between BEGIN and COMMIT. weir has no transactions, so a block only
// reads, and a rollback has nothing to take back but settings.
type block struct {
	// savepoints is empty outside a block. The first is the BEGIN, and has no name.
	savepoints []savepoint
	failed     bool
}

type savepoint struct {
	name     string
	settings settings.Snapshot
}

func (b *block) open() bool { return len(b.savepoints) > 0 }

func (b *block) status() byte {
	switch {
	case b.failed:
		return 'E'
	case b.open():
		return 'T'
	}
	return 'I'
}

var errFailedBlock = refuse(codeFailedBlock, "current transaction is aborted, commands ignored until end of transaction block")

// admit refuses a statement that the session cannot run now.
func (s *session) admit(statement bind.Statement) error {
	kind, writes := statement.Kind, database.Writes(statement)
	switch {
	case s.exchange.ctx.Err() != nil:
		return context.Cause(s.exchange.ctx)
	case s.block.failed && kind != bind.Commit && kind != bind.Rollback && kind != bind.RollbackTo:
		return errFailedBlock
	case writes && s.server.options.ReadOnly:
		return refuse(codeReadOnly, "cannot write, as this server's PostgreSQL port is read-only")
	case writes && s.readOnly:
		return refuse(codeReadOnly, "cannot write, as this session's token may only read")
	case writes && s.settings.ReadOnly():
		return refuse(codeReadOnly, "cannot write in a read-only transaction")
	case writes && s.block.open():
		return refuse(codeInBlock, "cannot write inside a transaction block, since weir could not roll that back").
			hint("turn autocommit on, or leave out BEGIN; each INSERT is atomic by itself")
	case s.exchange.writes > 0 && (kind == bind.Begin || kind == bind.Rollback):
		return refuse(codeNotSupported, "a write cannot be rolled back, so neither BEGIN nor ROLLBACK can be sent together with one").
			hint("send the write by itself")
	}
	return nil
}

// remainingWrites is for an error after which PostgreSQL would have taken back what was sent with it.
func remainingWrites(n int) string {
	if n == 1 {
		return " (1 write that was sent before it remains, as weir has no transactions)"
	}
	return fmt.Sprintf(" (%d writes that were sent before it remain, as weir has no transactions)", n)
}

func (s *session) begin(modes map[string]string) error {
	before := s.settings.Snapshot()
	if err := s.settings.SetModes(modes); err != nil {
		return err
	}
	if s.block.open() {
		s.warn(codeInBlock, "there is already a transaction in progress")
	} else {
		s.block.savepoints = []savepoint{{settings: before}}
	}
	return nil
}

// end returns the tag of what it did, as a block that has failed is rolled back.
func (s *session) end(commit, chain bool) (tag string, _ error) {
	tag = "COMMIT"
	if !commit || s.block.failed {
		tag = "ROLLBACK"
	}
	switch {
	case !s.block.open() && chain:
		return "", refuse(codeNoBlock, "%s AND CHAIN can only be used in transaction blocks", tag)
	case !s.block.open():
		s.warn(codeNoBlock, "there is no transaction in progress")
	case tag == "ROLLBACK":
		s.settings.Restore(s.block.savepoints[0].settings)
	}
	s.block, s.exchange.writes = block{}, 0
	s.closePortals()
	s.settings.EndTransaction()
	s.exchange.settings = s.settings.Snapshot()
	if chain {
		return tag, s.begin(nil)
	}
	return tag, nil
}

var errNoBlock = refuse(codeNoBlock, "savepoints can only be used in transaction blocks")

func (s *session) addSavepoint(name string) error {
	switch {
	case !s.block.open():
		return errNoBlock
	case len(s.block.savepoints) > maxSavepoints || len(name) > settings.MaxBytes:
		return refuse(codeLimit, "a transaction can have %d savepoints, with names of up to %d bytes", maxSavepoints, settings.MaxBytes)
	}
	s.block.savepoints = append(s.block.savepoints, savepoint{strings.Clone(name), s.settings.Snapshot()})
	return nil
}

// leaveSavepoint drops those after the latest of that name, and either goes back to it or drops it too.
func (s *session) leaveSavepoint(name string, rollBack bool) error {
	if !s.block.open() {
		return errNoBlock
	}
	for i, point := range slices.Backward(s.block.savepoints[1:]) {
		if point.name != name {
			continue
		}
		s.block.savepoints = s.block.savepoints[:i+1]
		if rollBack {
			s.block.savepoints, s.block.failed = append(s.block.savepoints, point), false
			s.settings.Restore(point.settings)
		}
		return nil
	}
	return refuse(codeNoSavepoint, "savepoint %.100q does not exist", name)
}
