package sqlgen

import (
	"slices"
	"strings"
)

// few returns some columns that can be sorted, of a scope.
func (g gen) few(s scope) scope {
	g = g.part()
	out := scope{subqueries: s.subqueries, grouped: s.grouped}
	for range g.count(2, 4) {
		out.columns = append(out.columns, g.key(s, sortable))
	}
	return out
}

func (g gen) partitionBy(s scope) string {
	g = g.part()
	if !g.chance(70) {
		return ""
	}
	keys := []column{g.key(s, groupable)}
	if g.chance(20) {
		keys = append(keys, g.key(s, groupable))
	}
	return "PARTITION BY " + list(keys) + " "
}

// sortKeys lists all the columns, from a random one on.
func (g gen) sortKeys(columns []column) string {
	g = g.part()
	first := g.n(len(columns))
	var keys []string
	for _, c := range slices.Concat(columns[first:], columns[:first]) {
		keys = append(keys, c.sql+g.direction())
	}
	return strings.Join(keys, ", ")
}

// over adds calls of window functions to a scope, and returns the WINDOW clause that they need.
//
// Those that tell tied rows apart share one order of all that is left in scope. With two such
// orders, nothing would say which of two equal rows gets which pair of results.
func (g gen) over(in scope) (out scope, clause string) {
	g = g.part()
	var calls []column
	if g.chance(60) {
		in = g.few(in)
		name, plain := g.alias(), scope{columns: in.columns, grouped: in.grouped}
		clause = " WINDOW " + name + " AS (" + g.partitionBy(plain) + "ORDER BY " + g.sortKeys(in.columns) + ")"
		for range g.count(1, 3) {
			calls = append(calls, g.positional(plain, name, g.frame("ROWS", "1", "2", "0", "5")))
		}
	}
	for len(calls) == 0 || len(calls) < 4 && g.chance(35) {
		calls = append(calls, g.byValue(scope{columns: in.columns, grouped: in.grouped}))
	}
	return scope{columns: slices.Concat(in.columns, calls), subqueries: in.subqueries}, clause
}

// positional returns a call over a named window with a total order.
func (g gen) positional(s scope, window, frame string) column {
	g = g.part()
	switch g.n(5) {
	case 0:
		return column{"row_number() OVER " + window, Int}
	case 1, 2:
		c := pick(g, s.columns)
		rest := g.fill(g.oneOf("", ", {1|2|0|3}", ", {1|2}, {T}"), c.kind, s, 1)
		return column{g.oneOf("lag(", "lead(") + c.sql + rest + ") OVER " + window, c.kind}
	}
	call := g.aggregate(s, true)
	call.sql += " OVER (" + window + " " + frame + ")"
	return call
}

var rangeDistances = map[Kind][]string{
	Int: {"1", "0", "3"}, Numeric: {"1", "0.5", "2.25"}, Float: {"1", "0.5"},
	Time: {"interval '4 seconds'", "interval '1 second'", "interval '1 month'"}, Date: {"interval '1 day'", "interval '30 days'"},
}

// byValue returns a call that gives tied rows the same result.
func (g gen) byValue(s scope) column {
	g = g.part()
	key := g.key(s, sortable)
	window := g.partitionBy(s)
	if g.n(4) == 0 {
		return column{g.oneOf("rank", "dense_rank") + "() OVER (" + window + "ORDER BY " + key.sql + g.direction() + ")", Int}
	}
	if g.chance(80) {
		window += "ORDER BY " + key.sql + g.direction()
		if g.chance(70) {
			window += " " + g.frame("RANGE", rangeDistances[key.kind]...)
		}
	}
	call := g.aggregate(s, true)
	call.sql += " OVER (" + window + ")"
	return call
}

func (g gen) frame(unit string, distances ...string) string {
	g = g.part()
	edges := []string{"UNBOUNDED PRECEDING", "CURRENT ROW", "UNBOUNDED FOLLOWING"}
	if distances != nil {
		edges = []string{edges[0], "@ PRECEDING", edges[1], "@ FOLLOWING", edges[2]}
	}
	start := g.n(len(edges) - 1)
	end := max(1, start+g.n(len(edges)-start))
	frame := unit + " BETWEEN " + edges[start] + " AND " + edges[end]
	for strings.Contains(frame, "@") {
		frame = strings.Replace(frame, "@", pick(g, distances), 1)
	}
	return frame
}

// topN filters on a rank. With row_number, it keeps only the columns that it sorts by.
func (g gen) topN(want shape) relation {
	g = g.part()
	from := g.from(want.depth - 1)
	s := g.few(scope{columns: from.columns})
	rank, keys := g.oneOf("row_number", "row_number", "rank", "dense_rank"), s.columns
	if rank != "row_number" {
		keys = keys[:1+g.n(2)]
	}
	call := rank + "() OVER (" + g.partitionBy(s) + "ORDER BY " + g.sortKeys(keys) + ")"
	ranked := selecting(append(slices.Clone(s.columns), column{call, Int}), " FROM "+from.sql, from.rows)

	alias := g.alias()
	columns := ranked.as(alias)
	filter := g.rankFilter(columns[len(columns)-1].sql)
	if g.n(2) == 0 {
		columns = columns[:len(columns)-1]
	}
	if g.chance(20) {
		filter += " AND " + g.predicate(scope{columns: columns}, 1)
	}
	return selecting(g.outputs(want, scope{columns: columns}), " FROM ("+ranked.sql+") "+alias+" WHERE "+filter, min(from.rows, usualRows))
}

func (g gen) rankFilter(rank string) string {
	return strings.Replace(g.oneOf("@ = 1", "@ <= 2", "@ <= 3", "@ < 3", "@ = 2", "@ BETWEEN 2 AND 4", "5 > @"), "@", rank, 1)
}
