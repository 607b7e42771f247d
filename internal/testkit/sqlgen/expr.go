package sqlgen

import (
	"regexp"
	"slices"
	"strings"
)

// A column is any text that gives a value where it is in scope: a name, a group's key, or a call.
type column struct {
	sql  string
	kind Kind
}

// A scope is what an expression may read.
type scope struct {
	columns []column
	// subqueries is how deep those may nest. They refer to the columns only if correlated.
	subqueries int
	correlated bool
	// grouped means that they include aggregates, which a FILTER cannot read.
	grouped bool
}

// where returns the columns whose kind passes a test.
func (s scope) where(test func(Kind) bool) []column {
	return slices.DeleteFunc(slices.Clone(s.columns), func(c column) bool { return !test(c.kind) })
}

func (s scope) of(k Kind) []column       { return s.where(func(other Kind) bool { return other == k }) }
func (s scope) upTo(limit Kind) []column { return s.where(func(k Kind) bool { return k <= limit }) }

// In a template, {int} is an expression of that kind, {int!} a column or else a literal, {int#} a
// literal, and {a|b} a choice of words. {T} is of one kind throughout, and {1} repeats the first.
var placeholder = regexp.MustCompile(`\{[^{}]+\}`)

// fill expands a template, in which {T} has the kind t.
func (g gen) fill(template string, t Kind, s scope, depth int) string {
	var filled []string
	return placeholder.ReplaceAllStringFunc(template, func(p string) string {
		text, name := "", p[1:len(p)-1]
		switch k := kindNamed(strings.TrimRight(name, "!#"), t); {
		case name == "1":
			text = filled[0]
		case k < 0:
			text = pick(g, strings.Split(name, "|"))
		case strings.HasSuffix(name, "#"):
			text = g.literal(k)
		case strings.HasSuffix(name, "!"):
			text = g.leaf(k, s)
		default:
			text = g.expr(k, s, depth-1)
		}
		filled = append(filled, text)
		return text
	})
}

func kindNamed(name string, t Kind) Kind {
	for k := range kinds {
		if kinds[k].placeholder == name {
			return Kind(k)
		}
	}
	if name == "T" {
		return t
	}
	return -1
}

// expr returns an expression that needs no parentheses around it.
func (g gen) expr(k Kind, s scope, depth int) string {
	g = g.part()
	switch roll := g.n(100); {
	case depth <= 0 || roll < 35 && len(s.of(k)) > 0 || roll == 0:
		return g.leaf(k, s)
	case roll >= 96 && s.subqueries > 0:
		return g.scalarSubquery(k, s.subqueries-1)
	case k == Bool:
		return g.predicate(s, depth)
	case roll >= 82 || templates[k] == nil:
		if k <= sortable && g.n(2) == 1 {
			return g.fill(pick(g, ofSortable), k, s, depth)
		}
		return g.fill(pick(g, ofAnyKind), k, s, depth)
	}
	return g.fill(pick(g, templates[k]), k, s, depth)
}

func (g gen) leaf(k Kind, s scope) string {
	if columns := s.of(k); len(columns) > 0 && g.n(8) < 7 {
		return pick(g, columns).sql
	}
	return g.literal(k)
}

func (g gen) literal(k Kind) string {
	value := g.value(k)
	quoted := "'" + strings.ReplaceAll(value, "'", "''") + "'"
	switch roll := g.n(20); {
	case roll == 19:
		return "NULL::" + k.Type()
	case roll == 18 && g.mode == Select && k <= Text:
		return "⟪" + value + "⟫::text::" + k.Type()
	case k == Int || k == Numeric || k == Bool:
		if value[0] == '-' {
			return "(" + value + ")"
		}
		return value
	case roll%2 == 1:
		return k.Type() + " " + quoted
	}
	return quoted + "::" + k.Type()
}

// key returns an expression up to a kind that reads a column, as a GROUP BY or a join needs.
func (g gen) key(s scope, limit Kind) column {
	g = g.part()
	candidates := s.upTo(limit)
	if len(candidates) == 0 {
		return column{"(" + s.columns[0].sql + " IS NULL)", Bool}
	}
	c := pick(g, candidates)
	if common := s.of(g.kind(limit)); len(common) > 0 {
		c = pick(g, common)
	}
	return g.vary(c)
}

// vary sometimes applies a function that keeps a column's kind and many of its matches.
func (g gen) vary(c column) column {
	if forms := keyForms[c.kind]; forms != nil && g.chance(20) {
		c.sql = strings.ReplaceAll(pick(g, forms), "@", c.sql)
	}
	return c
}

// predicate is true more often than not, so that filters leave rows.
func (g gen) predicate(s scope, depth int) string {
	g = g.part()
	switch roll := g.n(100); {
	case roll >= 70 && s.subqueries > 0:
		return g.subqueryPredicate(s)
	case roll >= 45 && roll < 65 && depth > 0:
		form := g.oneOf("(@ OR @)", "(@ OR @)", "(@ AND @)", "(NOT @ OR @)", "(@ AND @ OR @)", "(NOT (@ AND @))", "(@ IS NOT FALSE)")
		words := strings.Split(form, "@")
		for i := range len(words) - 1 {
			words[i] += g.predicate(s, depth-1)
		}
		return strings.Join(words, "")
	case roll >= 33 && roll < 45:
		return g.fill(pick(g, templates[Bool]), Bool, s, depth)
	}
	if len(s.columns) == 0 {
		return g.literal(Bool)
	}
	c := g.key(s, sortable)
	if g.n(10) < 9 { // a comparison with itself shows little
		s.columns = slices.DeleteFunc(slices.Clone(s.columns), func(other column) bool { return strings.Contains(c.sql, other.sql) })
	}
	return "(" + c.sql + g.fill(pick(g, comparisons), c.kind, s, depth) + ")"
}
