package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/server/postgres/internal/pgvalue"
)

type code = sqlstate.Code

// The SQLSTATEs of sessions. Package sqlstate has those of statements.
const (
	codeWarning            code = "01000"
	codeProtocol           code = "08P01"
	codeNotSupported            = sqlstate.NotSupported
	codeInBlock            code = "25001"
	codeReadOnly           code = "25006"
	codeNoBlock            code = "25P01"
	codeFailedBlock        code = "25P02"
	codeNoStatement        code = "26000"
	codeNotAuthorized      code = "28000"
	codeWrongPassword      code = "28P01"
	codeNoPortal           code = "34000"
	codeNoSavepoint        code = "3B001"
	codeDuplicatePortal    code = "42P03"
	codeDuplicateStatement code = "42P05"
	codeTooManyConnections code = "53300"
	codeLimit                   = sqlstate.LimitExceeded
	codeWrongState         code = "55000"
	codeCancelled          code = "57014"
	codeShutdown           code = "57P01"
	codeIdle               code = "57P05"
	codeInternal           code = "XX000"
)

// kinds gives a code to an error that has none. The first that matches counts.
var kinds = []struct {
	err  error
	code code
}{
	{database.ErrOutcomeUnknown, "40003"},
	{database.ErrReadOnly, codeReadOnly},
	{database.ErrTimeout, codeCancelled},
	{database.ErrBusy, "53000"},
	{fault.ErrTooLarge, codeLimit},
	{fault.ErrNoSpace, "53100"},
	{fault.ErrNotFound, sqlstate.UndefinedTable},
	{fault.ErrInUse, "2BP01"},
	{fault.ErrCorrupt, "XX001"},
	{fault.ErrFailed, "58030"},
	{fault.ErrClosed, codeShutdown},
	{fault.ErrNoQuorum, "58000"},
	{fault.ErrNotLeader, codeWrongState},
	{fault.ErrGap, codeWrongState},
	{fault.ErrStale, codeWrongState},
	{fault.ErrIncompatible, codeWrongState},
	{fault.ErrOlderMember, codeWrongState},
	{fault.ErrNewerFormat, codeNotSupported},
	{fault.ErrInvalid, "22000"},
}

var (
	errCancelled = refuse(codeCancelled, "canceling statement due to user request")
	errShutdown  = refuse(codeShutdown, "terminating connection because the server is shutting down")
	errIdle      = refuse(codeIdle, "terminating connection because it was idle for too long")
)

// A refusal is an error as the client gets it.
type refusal struct {
	code            code
	message, advice string
	// position counts characters from 1, or is 0.
	position int
	routine  string
}

func refuse(code code, format string, args ...any) *refusal {
	return &refusal{code: code, message: fmt.Sprintf(format, args...)}
}

func (r *refusal) hint(advice string) *refusal {
	r.advice = advice
	return r
}

func (r *refusal) Error() string { return r.message }

func (r *refusal) response(severity string) *pgproto3.ErrorResponse {
	return &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(r.code), Routine: r.routine,
		Message: pgvalue.Clean(r.message), Hint: pgvalue.Clean(r.advice), Position: int32(r.position),
	}
}

// explain takes an error in the text of a query. The client draws its own caret from the position.
func explain(err error, text string) *refusal {
	if r, is := errors.AsType[*refusal](err); is {
		return r
	}
	r := &refusal{code: codeOf(err), message: err.Error()}
	mistake, is := errors.AsType[*bind.Error](err)
	if !is {
		return r
	}
	if before, after, found := strings.Cut(r.message, mistake.Error()); found {
		r.message, r.advice = before+mistake.Message, strings.TrimSpace(mistake.Hint+after)
	}
	if start, _ := mistake.Place(text); start >= 0 {
		r.position = utf8.RuneCountInString(text[:start]) + 1
	}
	return r
}

func codeOf(err error) code {
	own := sqlstate.Of(err)
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			return cmp.Or(own, kind.code)
		}
	}
	return cmp.Or(own, codeInternal)
}
