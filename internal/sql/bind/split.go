package bind

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/sqlstate"
)

// A Statement is one that has been parsed. It may be bound many times, also concurrently.
type Statement struct {
	// Text has neither the semicolon nor the comments around it.
	Text string
	Kind Kind
	// Command is set if Kind.IsSession.
	Command Command

	tokens []token
	tree   nodes.Node
	params int
	// inSession lets it be about a session.
	inSession bool
}

// Params returns the highest n of a $n.
func (s Statement) Params() int { return s.params }

// Split parses a script, whose statements are separated by semicolons. It leaves out empty
// ones, and fails if any is malformed or of a kind that is not supported.
func Split(script string) ([]Statement, error) { return split(script, false) }

// SplitSession is Split for a caller that keeps a client's session, and itself carries out the statements about that.
func SplitSession(script string) ([]Statement, error) { return split(script, true) }

func split(script string, inSession bool) ([]Statement, error) {
	var statements []Statement
	for at := 0; at < len(script); {
		s, next, err := cut(script, at)
		if err != nil {
			return nil, err
		}
		at, s.inSession = next, inSession
		if len(s.tokens) == 0 {
			continue
		}
		if err := s.parse(); err != nil {
			return nil, err
		}
		statements = append(statements, s)
	}
	return statements, nil
}

// Complete reports whether a script ends in a semicolon that is outside quotes and comments.
func Complete(script string) bool {
	complete := false
	for t := nextToken(script, 0); t.kind != tokenEnd; t = nextToken(script, t.end) {
		complete = t.is(";")
	}
	return complete
}

// cut takes the tokens of one statement, and returns the offset that follows it.
func cut(script string, from int) (s Statement, next int, err error) {
	t := nextToken(script, from)
	start := t.start
	for ; t.kind != tokenEnd && !t.is(";"); t = nextToken(script, t.end) {
		s.Text = script[start:t.end]
		s.tokens = append(s.tokens, token{kind: t.kind, start: t.start - start, end: t.end - start, text: t.text})
		if len(s.Text) > MaxBytes {
			return s, 0, s.errorAt(0, "the statement is longer than %d bytes", MaxBytes).
				hint("split it into several, or load the rows with ingest").as(fault.ErrTooLarge)
		}
	}
	return s, t.end, nil
}

func (s *Statement) decodeTokens() error {
	for i, r := range s.Text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(s.Text[i:], "\uFFFD") {
			return &Error{Message: "the statement has a NUL byte or invalid UTF-8", Statement: s.Text, Position: i, code: sqlstate.Syntax}
		}
	}
	for i := range s.tokens {
		t := &s.tokens[i]
		if problem := t.decode(); problem != "" {
			return s.errorAt(i, "syntax error: %s", problem)
		}
		if t.kind == tokenKeyword && s.isAlwaysName(i) {
			t.kind = tokenName
		}
		if t.kind == tokenParam {
			n, err := strconv.Atoi(t.text[1:])
			if err != nil || n < 1 || n > MaxParams {
				return s.errorAt(i, "there is no parameter %s", shorten(t.text)).hint("they go from $1 to $%d", MaxParams)
			}
			s.params = max(s.params, n)
		}
	}
	return nil
}

// isAlwaysName reports whether a keyword is to be kept from the grammar, which takes user for
// the current user and lacks the literal boolean 't'.
func (s *Statement) isAlwaysName(i int) bool {
	t := s.tokens[i]
	return t.is("user") || s.token(i-1).is(".") || t.is("boolean") && s.token(i+1).kind == tokenString
}

// token returns one by its index, or the end for an index out of range.
func (s *Statement) token(i int) token {
	if i < 0 || i >= len(s.tokens) {
		return token{start: len(s.Text), end: len(s.Text)}
	}
	return s.tokens[i]
}

// source returns a token as it was written.
func (s *Statement) source(i int) string { return s.Text[s.token(i).start:s.token(i).end] }

func (s *Statement) errorAt(i int, format string, args ...any) *Error {
	return &Error{Message: fmt.Sprintf(format, args...), Statement: s.Text, Position: s.token(i).start, code: codeOf(format)}
}
