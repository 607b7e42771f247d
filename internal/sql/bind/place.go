package bind

import (
	"regexp"
	"strings"

	"github.com/pgplex/pgparser/parser"
)

// Place returns the offsets of the word at fault in the script that the statement came from.
// They are equal at the statement's end, and -1 if the error has no place in that script.
func (e *Error) Place(script string) (start, end int) {
	// Of two statements with the same text, the first is the one that fails.
	for at := 0; at < len(script) && e.Position >= 0 && e.Position <= len(e.Statement); {
		s, next, err := cut(script, at)
		if s.Text == e.Statement {
			offset := nextToken(script, at).start
			return offset + e.Position, offset + nextToken(s.Text, e.Position).end
		} else if err != nil {
			break
		}
		at = next
	}
	return -1, -1
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// QuoteName spells a table's or a column's name so that a statement means exactly it.
func QuoteName(name string) string {
	if keyword := parser.LookupKeyword(name); plainName.MatchString(name) && (keyword == nil || keyword.Category == parser.UnreservedKeyword) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}
