package bind

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/rivo/uniseg"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/sqlstate"
)

// An Error says what is wrong with a statement, and where. It matches fault.ErrNotFound
// for a table that is not there, fault.ErrTooLarge for a limit, and else fault.ErrInvalid.
type Error struct {
	Message, Hint, Statement string
	// Position is the offset in Statement of the word's first byte, or -1.
	Position int

	kind error
	code sqlstate.Code
}

// Error returns the message, the line with a caret under the word, and the hint.
func (e *Error) Error() string {
	text := e.Message
	if e.Position >= 0 && e.Position <= len(e.Statement) {
		text += "\n" + excerpt(e.Statement[:e.Position], e.Statement[e.Position:])
	}
	if e.Hint != "" {
		text += "\nhint: " + e.Hint
	}
	return text
}

// Unwrap returns the sentinel.
func (e *Error) Unwrap() error {
	if e.kind == nil {
		return fault.ErrInvalid
	}
	return e.kind
}

// As lets sqlstate.Of find the code.
func (e *Error) As(target any) bool {
	code, ok := target.(*sqlstate.Code)
	if ok {
		*code = cmp.Or(e.code, sqlstate.Mistake)
	}
	return ok
}

// codeOf knows the two commonest kinds by their wording, before any of the user's words are filled in.
func codeOf(format string) sqlstate.Code {
	switch {
	case strings.HasPrefix(format, "syntax error"):
		return sqlstate.Syntax
	case strings.Contains(format, "not supported"):
		return sqlstate.NotSupported
	}
	return ""
}

// excerptBytes is how much of a line is shown on each side of the caret, and of a word in a message.
const excerptBytes = 70

func excerpt(before, after string) string {
	label := fmt.Sprintf("line %d: ", strings.Count(before, "\n")+1)
	before = before[strings.LastIndexByte(before, '\n')+1:]
	if len(before) > excerptBytes {
		before = "..." + strings.ToValidUTF8(before[len(before)-excerptBytes:], "")
	}
	after, _, _ = strings.Cut(after, "\n")
	before = label + printable(before)
	return before + strings.TrimRight(printable(shorten(after)), " ") + "\n" + strings.Repeat(" ", uniseg.StringWidth(before)) + "^"
}

func shorten(text string) string {
	if len(text) <= excerptBytes {
		return text
	}
	return strings.ToValidUTF8(text[:excerptBytes], "") + "..."
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// A failure ends the binding of a statement, as a panic that Bind recovers. Any of the
// binder's many small steps can fail, and none has anything to undo.
type failure struct{ err error }

func (e *Error) raise() { panic(failure{e}) }

func (e *Error) hint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) as(kind error) *Error {
	e.kind = kind
	switch {
	case errors.Is(kind, fault.ErrNotFound):
		e.code = sqlstate.UndefinedTable
	case errors.Is(kind, fault.ErrTooLarge):
		e.code = sqlstate.LimitExceeded
	}
	return e
}

func (e *Error) coded(code sqlstate.Code) *Error {
	e.code = code
	return e
}

// suggest replaces the hint if one of the names is near the wanted one.
func (e *Error) suggest(wanted string, names []string) *Error {
	if len(wanted) > excerptBytes {
		return e
	}
	best, least := "", min(3, (utf8.RuneCountInString(wanted)+1)/3)+1
	for _, name := range names {
		if d := levenshtein.ComputeDistance(fold(wanted), fold(shorten(name))); d < least {
			best, least = name, d
		}
	}
	if best == "" {
		return e
	}
	return e.hint("did you mean %q?", best)
}

// listed names the first few.
func listed(names []string) string {
	const most = 12
	text := printable(strings.Join(names[:min(len(names), most)], ", "))
	if len(names) > most {
		text += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return text
}
