package sqlgen

import (
	"fmt"
	"slices"
	"strings"
)

const mostJoinedRows = 600

// A source is what follows FROM.
type source struct {
	sql     string
	columns []column
	rows    int
}

var joinWords = []string{" JOIN ", " JOIN ", " LEFT JOIN ", " LEFT JOIN ", " RIGHT JOIN ", " FULL JOIN "}

func (g gen) from(depth int) source {
	g = g.part()
	left := g.source(depth)
	for _, percent := range []int{30, 10} {
		g, chosen := g.maybe(percent)
		if !chosen {
			continue
		}
		right := g.source(depth)
		if left.rows*right.rows/4 > mostJoinedRows {
			break
		}
		both := slices.Concat(left.columns, right.columns)
		condition := g.equalities(scope{columns: left.columns}, scope{columns: right.columns})
		if g.chance(40) {
			condition += " AND " + g.predicate(scope{columns: both}, 1)
		}
		left = source{left.sql + pick(g, joinWords) + right.sql + " ON " + condition, both, max(left.rows, left.rows*right.rows/4)}
	}
	if g, chosen := g.maybe(4); chosen {
		right, alias := g.source(0), g.alias()
		totals := selecting(g.calls(scope{columns: right.columns}), " FROM "+right.sql, 1)
		left.sql += g.oneOf(", (", " CROSS JOIN (") + totals.sql + ") " + alias
		left.columns = slices.Concat(left.columns, totals.as(alias))
	}
	return left
}

// equalities returns one or two between a column of each side.
func (g gen) equalities(left, right scope) string {
	var all []string
	for len(all) == 0 || len(all) == 1 && g.chance(15) {
		l, r := g.pair(left, right)
		if g.n(2) == 1 {
			l, r = r, l
		}
		all = append(all, l+" = "+r)
	}
	return strings.Join(all, " AND ")
}

func (g gen) pair(left, right scope) (l, r string) {
	g = g.part()
	for range 4 {
		c := g.key(left, groupable)
		matches := right.of(c.kind)
		if numbers := []Kind{Int, Numeric, Float}; slices.Contains(numbers, c.kind) && (len(matches) == 0 || g.chance(10)) {
			matches = right.of(pick(g, numbers))
		}
		if len(matches) > 0 {
			return c.sql, g.vary(pick(g, matches)).sql
		}
	}
	return "(" + left.columns[0].sql + " IS NULL)", "(" + right.columns[0].sql + " IS NULL)"
}

func (g gen) source(depth int) source {
	g = g.part()
	alias := g.alias()
	switch {
	case len(g.ctes) > 0 && g.chance(65):
		r := pick(g, g.ctes)
		return source{r.sql + " " + alias, r.as(alias), r.rows}
	case depth > 0 && g.chance(50):
		r := g.query(shape{depth: depth - 1, limit: anyKind})
		return source{"(" + r.sql + ") " + alias, r.as(alias), r.rows}
	case g.chance(4):
		a, b, key := pick(g, Tables), pick(g, Tables), pick(g, []column{{"k", Int}, {"s", Text}, {"n", Numeric}})
		sql := fmt.Sprintf("(SELECT %s AS c0, a.v AS c1, b.u AS c2 FROM %s a%s%s b USING (%[1]s)) %[5]s", key.sql, a, pick(g, joinWords), b, alias)
		return source{sql, relation{kinds: []Kind{key.kind, Int, Text}}.as(alias), 3 * usualRows}
	case g.chance(10):
		table := pick(g, Tables)
		w := g.window(table, g.oneOf("ts", "ts", "t"), g.oneOf("k", "s"), alias, pick(g, windowKinds))
		return source{w.sql, append(w.bounds, columnsOfTable(alias)...), 2 * usualRows}
	}
	return source{pick(g, Tables) + " " + alias, columnsOfTable(alias), usualRows}
}

func columnsOfTable(alias string) (columns []column) {
	for _, c := range tableColumns {
		columns = append(columns, column{alias + "." + c.sql, c.kind})
	}
	return columns
}

// scalarSubquery gives at most one row.
func (g gen) scalarSubquery(k Kind, depth int) string {
	g = g.part()
	r, alias := g.query(shape{depth: depth, kinds: []Kind{k}, limit: anyKind}), g.alias()
	from := " FROM (" + r.sql + ") " + alias
	switch {
	case k > sortable:
		return g.literal(k)
	case k == Bool || g.chance(30):
		return "(SELECT c0" + from + " ORDER BY 1" + g.direction() + " LIMIT 1)"
	case k == Int && g.chance(40):
		return "(SELECT count(c0)" + from + ")"
	}
	return "(SELECT " + g.oneOf("max", "min") + "(c0)" + from + ")"
}

func (g gen) subqueryPredicate(s scope) string {
	g = g.part()
	not, depth := g.oneOf("", "NOT "), s.subqueries-1
	if len(s.columns) > 0 && (!s.correlated || g.n(2) == 0) {
		c := g.key(s, groupable)
		if c.kind <= sortable && g.chance(20) {
			return "(" + c.sql + g.oneOf(" >= ", " <= ", " <> ", " = ") + g.scalarSubquery(c.kind, depth) + ")"
		}
		if !s.correlated || g.chance(75) {
			return "(" + c.sql + " " + not + "IN (" + g.query(shape{depth: depth, kinds: []Kind{c.kind}, limit: groupable}).sql + "))"
		}
		inner := g.source(depth)
		in := scope{columns: inner.columns}
		return "(" + c.sql + " " + not + "IN (SELECT " + g.expr(c.kind, in, 1) + " FROM " + inner.sql + " WHERE " + g.equalities(s, in) + "))"
	}
	inner := g.source(depth)
	in := scope{columns: inner.columns}
	condition := g.predicate(in, 1)
	if s.correlated && len(s.columns) > 0 && g.n(10) < 9 {
		condition = g.equalities(s, in)
		if g.chance(50) {
			condition += " AND " + g.predicate(scope{columns: slices.Concat(in.columns, s.columns)}, 1)
		}
	}
	return "(" + not + "EXISTS (SELECT " + g.oneOf("1", "*") + " FROM " + inner.sql + " WHERE " + condition + "))"
}
