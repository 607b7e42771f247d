package bind

import (
	"slices"

	"github.com/weir/weir/internal/base/fault"
)

// The clauses that may stand around a query in parentheses.
type clauses uint8

const (
	withClause clauses = 1 << iota
	orderClause
	limitClause
)

// A bracket is what has been seen between two parentheses, or outside all.
type bracket struct {
	// body means that it has a query of its own, not only one in further parentheses.
	body bool
	// keys means that it is in a list after BY.
	keys bool
	// own are its clauses, and inner those of the query that it encloses.
	own, inner clauses
}

func (b bracket) all() clauses {
	if b.body {
		return b.own
	}
	return b.own | b.inner
}

// checkDropped refuses what the parser accepts but leaves out of its tree, or makes look like
// something else. Above all, of a clause both inside and outside a query's parentheses it keeps one.
func (s *Statement) checkDropped() error {
	stack := []bracket{{}}
	for i := range len(s.tokens) + 1 {
		t, top := s.token(i), &stack[len(stack)-1]
		switch {
		case t.is("("):
			stack = append(stack, bracket{})
			if len(stack) > MaxDepth {
				return s.errorAt(i, "parentheses are nested more than %d deep", MaxDepth).as(fault.ErrTooLarge)
			}
		case t.is(")") || t.kind == tokenEnd:
			if !top.body && top.own&top.inner != 0 {
				return s.errorAt(i-1, "WITH, ORDER BY, LIMIT or OFFSET both inside and outside a query's parentheses is not supported").
					hint("write SELECT * FROM (...) AS inner_query, with the outer clause there")
			}
			if top.own&orderClause != 0 && s.token(i+1).is("within") {
				return s.errorAt(i+1, "a call cannot have both ORDER BY and WITHIN GROUP")
			}
			if len(stack) > 1 {
				stack = stack[:len(stack)-1]
				if outer := &stack[len(stack)-1]; outer.own&^withClause == 0 {
					outer.inner = top.all()
				}
			}
		case t.is(",") && top.own&limitClause != 0:
			return s.errorAt(i, "LIMIT with a comma is not supported").hint("write LIMIT count OFFSET start")
		case t.is("+") && top.keys && (s.token(i-1).is("by") || s.token(i-1).is(",")) && s.token(i+1).kind == tokenNumber:
			return s.errorAt(i, "a plus sign before a number is not supported as a key").hint("leave it out for the position of a column")
		case t.kind == tokenKeyword && !s.isAlias(i):
			if err := s.checkKeyword(i, top); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Statement) isAlias(i int) bool {
	next := s.token(i + 1)
	starts := slices.Contains([]string{"select", "values", "table", "with"}, s.tokens[i].text)
	return s.token(i-1).is("as") && (!starts || next.is(",") || next.is("from"))
}

func (s *Statement) checkKeyword(i int, top *bracket) error {
	next := s.token(i + 1)
	switch s.tokens[i].text {
	case "select", "values", "union", "intersect", "except", "partition":
		top.body, top.keys = true, false
	case "by":
		top.keys = true
	case "table":
		top.body = top.body || !s.token(i-1).is("create")
	case "order":
		if next.is("by") {
			top.own |= orderClause
		}
	case "limit", "offset", "fetch":
		top.own |= limitClause
	case "with", "without":
		if next.is("oids") && s.token(0).is("create") && s.token(1).is("table") {
			return s.errorAt(i+1, "OIDS is not supported")
		}
		if before := s.token(i - 1); s.tokens[i].is("with") && !next.is("(") && !before.is(")") {
			top.own |= withClause
		}
	case "similar":
		return s.errorAt(i, "SIMILAR is not supported").hint("use LIKE, ~ or regexp_extract")
	case "treat":
		if next.is("(") {
			return s.errorAt(i, "TREAT is not supported").hint("use CAST")
		}
	}
	return nil
}
