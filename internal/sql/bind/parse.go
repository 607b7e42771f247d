package bind

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgplex/pgparser/nodes"
	"github.com/pgplex/pgparser/parser"
)

// The parser's tree has no locations, does not say which names were quoted, cuts long
// names short and loses the numbers of parameters. So it is given each name, string and
// parameter as tag and the token's index, which binder.word looks up.
const tag = "\x00"

// maxRetries bounds how often a statement is parsed again with a keyword taken for a name.
const maxRetries = 20

// needsAs has the unreserved keywords that PostgreSQL takes for a column's alias only after AS.
var needsAs = []string{
	"year", "month", "day", "hour", "minute", "second", "char", "character", "precision", "varying", "filter", "over", "within", "without",
}

func (s *Statement) parse() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = s.errorAt(0, "the statement cannot be parsed: %v", cause)
		}
	}()
	if err := s.decodeTokens(); err != nil {
		return err
	}
	if err := s.checkCommand(); err != nil {
		return err
	}
	tree, stop := s.parseTokens()
	// The grammar lacks PostgreSQL's rule for a keyword as an alias without AS.
	for retries := 0; tree == nil && retries < maxRetries && s.mayBeAlias(stop); retries++ {
		s.tokens[stop].kind = tokenName
		tree, stop = s.parseTokens()
	}
	if tree == nil {
		return s.syntaxError(stop)
	}
	s.tree, s.Kind = tree, kindOf(tree)
	if s.isSessionCommand() {
		return s.readCommand()
	}
	if s.Kind == 0 {
		return s.refuseCommand()
	}
	return s.checkDropped()
}

// parseTokens returns the tree, or nil and the index of the token at which the parser stopped.
func (s *Statement) parseTokens() (tree nodes.Node, stop int) {
	var text []byte
	starts, trimFroms := make([]int, 0, len(s.tokens)+1), s.trimFroms()
	for i, t := range s.tokens {
		starts = append(starts, len(text))
		switch t.kind {
		case tokenName, tokenQuoted, tokenParam:
			text = append(strconv.AppendInt(append(text, `"`+tag...), int64(i), 10), '"')
		case tokenString:
			text = append(strconv.AppendInt(append(text, `'`+tag...), int64(i), 10), '\'')
		default:
			text = append(text, t.text...)
		}
		if trimFroms[i] {
			text = append(text, " '"+trimMark+"',"...)
		}
		text = append(text, ' ')
	}
	starts = append(starts, len(text))
	list, err := parser.Parse(string(text) + ";")
	if syntax, ok := errors.AsType[*parser.ParseError](err); ok {
		// The position is where the token ends.
		next, _ := slices.BinarySearch(starts, syntax.Position)
		return nil, max(next-1, 0)
	}
	if err != nil || list.Len() != 1 {
		return nil, 0
	}
	return list.Items[0], 0
}

func (s *Statement) mayBeAlias(i int) bool {
	t := s.token(i)
	return t.kind == tokenKeyword && !isReserved(t) && !slices.Contains(needsAs, t.text)
}

func isReserved(t token) bool {
	return t.kind == tokenKeyword && parser.LookupKeyword(t.text).Category >= parser.TypeFuncNameKeyword
}

func (s *Statement) syntaxError(stop int) *Error {
	for _, i := range []int{stop, stop - 1} {
		if s.isMeantAsName(i, stop) {
			return s.errorAt(i, "syntax error near %q, which is a reserved word", s.source(i)).
				hint("to use it as a name, quote it: %q", s.token(i).text)
		}
	}
	if stop >= len(s.tokens) {
		return s.errorAt(stop, "syntax error at the end of the statement, after %q", shorten(s.source(stop-1)))
	}
	err := s.errorAt(stop, "syntax error near %q", shorten(s.source(stop)))
	switch {
	case stop == 0:
		return err.hint(commandsHint).suggest(s.token(0).text, []string{"SELECT", "INSERT", "CREATE", "DROP", "REFRESH", "EXPLAIN", "WITH"})
	case s.token(stop - 1).is("interval"):
		return err.hint("an interval is in quotes: INTERVAL '10 seconds'")
	case strings.HasPrefix(s.source(stop), "-") && s.token(stop-1).end == s.token(stop).start:
		return err.hint(`a name with a sign in it needs double quotes: "my-logs"`)
	case strings.Contains(s.source(stop), "`") || strings.Contains(s.source(stop-1), "`"):
		return err.hint("a name is quoted with double quotes")
	case slices.Contains(needsAs, s.token(stop).text):
		return err.hint("as an alias, it needs AS before it")
	}
	return err
}

// isMeantAsName reports whether a token is a reserved word, and the parser gets further with a name in its place.
func (s *Statement) isMeantAsName(i, stop int) bool {
	next := s.token(i + 1)
	if i <= 0 || !isReserved(s.token(i)) || s.token(i).is("from") && next.kind != tokenSign && !isReserved(next) {
		return false
	}
	if next.kind == tokenEnd && slices.Contains([]string{"where", "and", "or", "not", "having", "join", "on"}, s.token(i).text) {
		return false
	}
	s.tokens[i].kind = tokenName
	tree, further := s.parseTokens()
	s.tokens[i].kind = tokenKeyword
	return tree != nil || further > stop+1
}

func kindOf(tree nodes.Node) Kind {
	switch n := tree.(type) {
	case *nodes.SelectStmt:
		return Select
	case *nodes.ExplainStmt:
		return Explain
	case *nodes.InsertStmt:
		return Insert
	case *nodes.CreateStmt:
		return CreateTable
	case *nodes.RefreshMatViewStmt:
		return RefreshView
	case *nodes.CreateTableAsStmt:
		if n.Objtype == nodes.OBJECT_MATVIEW {
			return CreateView
		}
	case *nodes.DropStmt:
		return map[nodes.ObjectType]Kind{nodes.OBJECT_TABLE: DropTable, nodes.OBJECT_MATVIEW: DropView}[nodes.ObjectType(n.RemoveType)]
	}
	return 0
}

const commandsHint = "the statements are SELECT, INSERT, EXPLAIN, CREATE and DROP of a TABLE or a MATERIALIZED VIEW, and REFRESH"

// checkCommand refuses other statements by their first words, so that the rest of the grammar is never reached.
func (s *Statement) checkCommand() error {
	first, second := s.token(0), s.token(1)
	if first.kind != tokenKeyword || s.isSessionCommand() {
		return nil
	}
	switch first.text {
	case "select", "with", "values", "table", "explain", "insert", "refresh":
		return nil
	case "create", "drop":
		if second.is("table") || second.is("materialized") || second.kind != tokenKeyword && second.text != "user" {
			return nil
		}
	}
	return s.refuseCommand()
}

func (s *Statement) refuseCommand() *Error {
	const growsHint = "a stream only grows: INSERT a newer row, and read the latest for each key with DISTINCT ON"
	name, hint := strings.ToUpper(s.token(0).text), commandsHint
	switch name {
	case "UPDATE", "DELETE", "MERGE", "TRUNCATE":
		hint = growsHint
	case "WITH":
		name, hint = "WITH before UPDATE, DELETE or MERGE", growsHint
	case "BEGIN", "START", "COMMIT", "ROLLBACK":
		hint = "there are no transactions: each statement commits by itself"
	case "SHOW":
		hint = "read information_schema.tables or information_schema.columns"
	case "ALTER":
		hint = "DROP it and CREATE it again; DROP TABLE deletes no record"
	case "CREATE", "DROP":
		switch second := s.token(1); second.text {
		case "view":
			hint = fmt.Sprintf("use %s MATERIALIZED VIEW", name)
			name += " VIEW"
		case "or":
			name, hint = "CREATE OR REPLACE", "DROP it and CREATE it again"
		case "table":
			name, hint = "CREATE TABLE AS", "use CREATE MATERIALIZED VIEW, or CREATE TABLE and then INSERT ... SELECT"
		default:
			name += " " + strings.ToUpper(second.text)
		}
	}
	return s.errorAt(0, "%s is not supported", name).hint("%s", hint)
}
