package sqlgen

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A relation is a SELECT whose columns are c0, c1 and so on, or the name of one.
type relation struct {
	sql     string
	kinds   []Kind
	rows    int // a guess, which keeps joins small
	ordered bool
}

// as returns the relation's columns under an alias.
func (r relation) as(alias string) (columns []column) {
	for i, k := range r.kinds {
		columns = append(columns, column{alias + ".c" + strconv.Itoa(i), k})
	}
	return columns
}

// A shape is what is asked of a SELECT.
type shape struct {
	depth int
	// kinds, unless nil, are those of its columns. Otherwise it chooses them, up to limit.
	kinds []Kind
	limit Kind
}

func (g gen) statement() relation {
	depth := pick(g, []int{0, 1, 1, 1, 2, 2})
	if g.mode == Timed {
		t := g.timed(1 + depth/2 + g.n(2))
		g.Delay, g.Once = t.delay, t.once
		return t.relation
	}
	if g, chosen := g.maybe(map[Mode]int{Select: 8, Mixed: 60}[g.mode]); chosen {
		g.ctes = append(g.ctes, g.define(g.timed(1+g.n(2)).relation))
	}
	if g, chosen := g.maybe(25); chosen {
		g.ctes = append(g.ctes, g.define(g.query(shape{depth: depth - 1, limit: anyKind})))
	}
	return g.query(shape{depth: depth, limit: anyKind})
}

// define makes a relation a CTE.
func (g gen) define(r relation) relation {
	name := fmt.Sprint(g.Name, "_", len(g.with)+1)
	g.with = append(g.with, Definition{name, r.sql})
	return relation{sql: name, kinds: r.kinds, rows: r.rows}
}

func (g gen) query(want shape) relation {
	g = g.part()
	sorted := !slices.ContainsFunc(want.kinds, func(k Kind) bool { return k > sortable }) && g.chance(18)
	if sorted {
		want.limit = sortable
	}
	var r relation
	var leading []string
	switch {
	case want.depth > 0 && g.chance(15):
		r = g.union(want)
	case want.depth > 0 && g.chance(15):
		r = g.topN(want)
	default:
		var s scope
		if r, s = g.block(want); sorted && len(s.columns) > 0 && g.chance(30) {
			leading = append(leading, g.key(s, sortable).sql+g.direction())
		}
	}
	if sorted {
		r = g.orderBy(r, leading)
	}
	return r
}

// orderBy sorts by every column, so that rows which tie are the same.
func (g gen) orderBy(r relation, keys []string) relation {
	g = g.part()
	first := g.n(len(r.kinds))
	for i := range r.kinds {
		i = (first + i) % len(r.kinds)
		keys = append(keys, g.oneOf("c"+strconv.Itoa(i), strconv.Itoa(i+1))+g.direction())
	}
	r.sql += " ORDER BY " + strings.Join(keys, ", ")
	if g.mode != Select || g.chance(75) {
		r.sql += " LIMIT " + g.oneOf("3", "1", "2", "5", "5", "8", "8", "20", "20", "1000") + g.oneOf("", "", "", " OFFSET 1", " OFFSET 2")
	} else if g.chance(20) {
		r.sql += g.oneOf(" OFFSET 2", " OFFSET 1", " LIMIT ALL", " LIMIT 0")
	}
	r.ordered = g.mode == Select
	return r
}

func (g gen) direction() string {
	return g.oneOf("", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST")
}

func (g gen) union(want shape) relation {
	g = g.part()
	word := " UNION ALL "
	if !slices.ContainsFunc(want.kinds, Kind.Rough) && g.chance(50) {
		word, want.limit = " UNION ", min(want.limit, groupable)
	}
	want.depth--
	r := g.query(want)
	r.sql, r.ordered, want.kinds = "("+r.sql+")", false, r.kinds
	for range g.count(1, 2) {
		next := g.query(want)
		r.sql, r.rows = r.sql+word+"("+next.sql+")", r.rows+next.rows
	}
	return r
}

// block returns one SELECT, and what its ORDER BY may read beside its columns.
func (g gen) block(want shape) (relation, scope) {
	g = g.part()
	from := g.from(want.depth)
	s, clauses := scope{columns: from.columns, subqueries: want.depth, correlated: true}, " FROM "+from.sql
	if g, chosen := g.maybe(45); chosen {
		clauses += " WHERE " + g.predicate(s, 2)
	}
	var grouping *grouping
	if g, chosen := g.maybe(42); chosen {
		grouping = g.group(s)
		s, from.rows = grouping.scope, min(from.rows, usualRows)
	}
	var windows string
	if g, chosen := g.maybe(22); chosen && g.mode == Select {
		s, windows = g.over(s)
	}
	distinct := !slices.ContainsFunc(want.kinds, Kind.Rough) && g.chance(15)
	if distinct {
		want.limit = min(want.limit, groupable)
	}
	outputs := g.outputs(want, s)
	if grouping != nil {
		clauses += g.groupClauses(grouping, outputs)
	}
	r := selecting(outputs, clauses+windows, from.rows)
	if distinct {
		r.sql, s = "SELECT DISTINCT"+strings.TrimPrefix(r.sql, "SELECT"), scope{}
	}
	return r, s
}

// outputs favours the last columns of a scope, which are its calls.
func (g gen) outputs(want shape, s scope) (outputs []column) {
	g = g.part()
	for _, k := range want.kinds {
		outputs = append(outputs, column{g.expr(k, s, g.n(3)), k})
	}
	if want.kinds != nil {
		return outputs
	}
	candidates := s.upTo(want.limit)
	if !s.correlated {
		slices.Reverse(candidates)
	}
	for i := range g.count(1, 6) {
		switch g := g.part(); {
		case len(candidates) == 0 || g.n(10) >= 6:
			k := g.kind(want.limit)
			outputs = append(outputs, column{g.expr(k, s, 2), k})
		case s.correlated && i > 0:
			outputs = append(outputs, pick(g, candidates))
		default:
			outputs = append(outputs, candidates[i%len(candidates)])
		}
	}
	return outputs
}

func selecting(outputs []column, clauses string, rows int) relation {
	r := relation{rows: rows}
	var list []string
	for i, c := range outputs {
		list, r.kinds = append(list, c.sql+" AS c"+strconv.Itoa(i)), append(r.kinds, c.kind)
	}
	r.sql = "SELECT " + strings.Join(list, ", ") + clauses
	return r
}

func list(columns []column) string {
	var texts []string
	for _, c := range columns {
		texts = append(texts, c.sql)
	}
	return strings.Join(texts, ", ")
}
