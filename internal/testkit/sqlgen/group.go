package sqlgen

import (
	"slices"
	"strconv"
	"strings"
)

// A grouping has a scope of keys and then calls.
type grouping struct {
	scope
	keys []column
	// ofTables means that no column of its input has the name of an output, which it would hide.
	ofTables bool
}

func (by *grouping) alias(output int) string {
	if by.ofTables {
		return "c" + strconv.Itoa(output)
	}
	return strconv.Itoa(output + 1)
}

func (g gen) group(in scope) *grouping {
	g = g.part()
	out := &grouping{scope: scope{subqueries: in.subqueries, grouped: true}}
	out.ofTables = !strings.Contains(list(in.columns), ".c")
	if g.chance(80) {
		for range g.count(1, 2) {
			out.keys = append(out.keys, g.key(in, groupable))
		}
	}
	out.columns = append(slices.Clone(out.keys), g.calls(in)...)
	return out
}

// groupClauses names a key by its text or, if it is selected, by its alias or ordinal.
func (g gen) groupClauses(by *grouping, outputs []column) (clauses string) {
	g = g.part()
	keys := slices.Clone(by.keys)
	for i, key := range keys {
		if at := slices.Index(outputs, key); at >= 0 {
			keys[i].sql = g.oneOf(key.sql, strconv.Itoa(at+1), by.alias(at))
		}
	}
	if len(keys) > 0 {
		clauses = " GROUP BY " + list(keys)
	}
	if g.chance(22) {
		clauses += " HAVING " + g.predicate(by.scope, 1)
	}
	return clauses
}

func (g gen) calls(in scope) (calls []column) {
	in.subqueries = 0
	for range g.count(1, 4) {
		calls = append(calls, g.aggregate(in, false))
	}
	return calls
}

// aggregate returns a call for a group, or for a frame.
func (g gen) aggregate(in scope, framed bool) column {
	g = g.part()
	k := pick(g, []Kind{Int, Int, Int, Numeric, Numeric, Numeric, Bool, Float, Interval, Huge, RoughNumeric, RoughFloat})
	if len(in.of(k)) == 0 && g.n(3) == 1 {
		k = Numeric
	}
	template, t := pick(g, aggregates[k]), g.key(in, sortable).kind
	switch roll := g.n(100); {
	case roll >= 75 && t != Bool:
		k, template = t, "{min|max}(?{T})"
	case roll >= 68 && !framed:
		k, template = RoughFloat, "percentile_cont({0.5|0|1|0.25|0.99}) WITHIN GROUP (ORDER BY "+g.oneOf("{int}", "{float}", "{num}")+"{|| DESC})"
	case roll >= 65 && !framed && g.mode != Select:
		k, template = Int, "approx_count_distinct({T})"
	case roll >= 62 && !framed && g.mode != Select:
		k, template = RoughFloat, "approx_percentile({float}, {0.5|0.9})"
	}
	distinct := ""
	if !framed && g.chance(25) {
		distinct = "DISTINCT "
	}
	call := g.fill(strings.Replace(template, "?", distinct, 1), t, in, 1+g.n(2))
	if !in.grouped && g.chance(20) {
		call += " FILTER (WHERE " + g.predicate(in, 1) + ")"
	}
	return column{call, k}
}
