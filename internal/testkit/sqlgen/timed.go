package sqlgen

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A timed relation has an event time in c0, and an integer key in c1.
type timed struct {
	relation
	// delay is how far the watermark must be past a row's c0 for it to be settled.
	delay time.Duration
	// once means that a job takes no row back, so that frames can follow.
	once bool
	// ended means that c0 is no longer an event time.
	ended bool
}

// timed returns operators on event time, in as many layers as depth, each of which drops late rows.
func (g gen) timed(depth int) timed {
	if depth == 0 {
		return g.events()
	}
	g = g.part()
	in := g.timedInput(depth - 1)
	switch roll := g.n(10); {
	case roll < 4 || roll >= 8 && !in.once:
		return g.windowed(in)
	case roll < 7:
		return g.boundedJoin(in, g.timedInput(g.n(depth)))
	case roll < 8:
		return g.topByWindow(in)
	}
	return g.framed(in)
}

func (g gen) timedInput(depth int) timed {
	if depth > 0 && g.chance(90) {
		defined := len(g.with)
		if t := g.timed(depth); !t.ended && t.rows <= mostJoinedRows/4 {
			return t
		}
		g.with = g.with[:defined]
	}
	return g.events()
}

func (g gen) events() timed {
	g = g.part()
	r := g.eventsOf(shape{limit: sortable})
	if g.chance(15) {
		other := g.eventsOf(shape{kinds: r.kinds[2:]})
		r.sql, r.rows = r.sql+" UNION ALL "+other.sql, r.rows+other.rows
	}
	return timed{relation: r, once: true}
}

func (g gen) eventsOf(want shape) relation {
	alias := g.alias()
	s := scope{columns: columnsOfTable(alias), correlated: true}
	clauses := " FROM " + pick(g, Tables) + " " + alias
	if g.chance(20) {
		clauses += " WHERE " + g.predicate(s, 1)
	}
	return selecting(append([]column{s.columns[1], s.columns[0]}, g.outputs(want, s)...), clauses, usualRows)
}

func (g gen) windowed(in timed) timed {
	g = g.part()
	alias, kind := g.alias(), pick(g, windowKinds)
	w, s := g.window(g.define(in.relation).sql, "c0", "c1", alias, kind), scope{columns: in.as(alias)}
	keys, key := slices.Clone(w.bounds), column{"count(*)", Int}
	if kind == "session" && strings.Contains(w.sql, ", c1)") || g.chance(60) {
		key = s.columns[1]
		keys = append(keys, key)
	}
	out := timed{delay: in.delay, once: true}
	if g.chance(15) {
		keys = append(keys, g.key(s, sortable))
		out.ended = keys[len(keys)-1].kind == Time // the group may close by that instead
	}
	if kind == "session" && (!in.once || in.delay > 0) { // its rows do not come in order
		out.once, out.ended = false, true
	}
	outputs := []column{w.bounds[1], key, w.bounds[0]}
	if kind != "session" && g.n(2) == 1 {
		outputs[0], outputs[2], out.delay = w.bounds[0], w.bounds[1], in.delay+w.size
	}
	calls := g.calls(s)
	clauses := " FROM " + w.sql + " GROUP BY " + list(keys)
	if g.chance(15) {
		clauses += " HAVING " + g.predicate(scope{columns: calls}, 1)
	}
	out.relation = selecting(append(outputs, calls...), clauses, in.rows)
	return out
}

// timeBound returns a condition on two times, and how far apart it lets them be.
func (g gen) timeBound(l, r string) (string, time.Duration) {
	g = g.part()
	from := pick(g, []int{0, -2, -5, 1})
	to := from + pick(g, []int{4, 2, 9, 0})
	low, high := l+" + "+seconds(from), l+" + "+seconds(to)
	return g.oneOf(
		r+" BETWEEN "+low+" AND "+high,
		r+" >= "+low+" AND "+r+" < "+high,
		low+" < "+r+" AND "+r+" - "+seconds(to)+" <= "+l,
		r+" = "+l,
	), time.Duration(max(-from, to)) * time.Second
}

func (g gen) boundedJoin(left, right timed) timed {
	g = g.part()
	a, b := g.alias(), g.alias()
	l, r := left.as(a), right.as(b)
	both := scope{columns: slices.Concat(l, r), correlated: true}
	bound, reach := g.timeBound(l[0].sql, r[0].sql)
	condition := fmt.Sprintf(g.oneOf("%s = %s", "%s = %s", "%s %% 2 = %s %% 2"), l[1].sql, r[1].sql) + " AND " + bound
	if g.chance(25) {
		condition += " AND " + g.predicate(both, 1)
	}
	out := timed{delay: max(left.delay, right.delay) + reach, once: left.once && right.once}
	first, second := " FROM ("+left.sql+") "+a, "("+right.sql+") "+b
	if g.chance(15) {
		not := g.oneOf("", "NOT ")
		exists := " WHERE " + not + "EXISTS (SELECT 1 FROM " + second + " WHERE " + condition + ")"
		out.relation, out.once = selecting(l, first+exists, left.rows), out.once && not == ""
		return out
	}
	word, lead := pick(g, joinWords), slices.Clone(l[:2])
	out.once = out.once && word == " JOIN "
	switch word {
	case " RIGHT JOIN ":
		lead = slices.Clone(r[:2])
	case " FULL JOIN ":
		lead[0].sql, out.ended = "coalesce("+l[0].sql+", "+r[0].sql+")", true
	}
	outputs := slices.Concat(lead, l[:1], r[:1], g.outputs(shape{limit: sortable}, both))
	out.relation = selecting(outputs, first+word+second+" ON "+condition, left.rows+right.rows)
	return out
}

func (g gen) topByWindow(in timed) timed {
	g = g.part()
	alias, outer := g.alias(), g.alias()
	w := g.window(g.define(in.relation).sql, "c0", "c1", alias, g.oneOf("tumble", "hop"))
	kept := scope{columns: in.as(alias)}.upTo(sortable)
	partition := list(w.bounds) + g.oneOf("", ", "+kept[1].sql)
	rank, keys := g.oneOf("row_number", "rank", "dense_rank"), kept
	if rank != "row_number" {
		keys = []column{pick(g, kept)}
	}
	call := column{rank + "() OVER (PARTITION BY " + partition + " ORDER BY " + g.sortKeys(keys) + ")", Int}
	ranked := selecting(slices.Concat(w.bounds[1:], kept[1:], kept[:1], []column{call}), " FROM "+w.sql, in.rows)
	columns := ranked.as(outer)
	clauses := " FROM (" + ranked.sql + ") " + outer + " WHERE " + g.rankFilter(columns[len(columns)-1].sql)
	return timed{relation: selecting(columns[:len(columns)-g.n(2)], clauses, in.rows), delay: in.delay, once: true}
}

// framed adds calls over the rows up to each, in the order of event time.
func (g gen) framed(in timed) timed {
	g = g.part()
	alias, name := g.alias(), g.alias()
	s := scope{columns: scope{columns: in.as(alias)}.upTo(sortable)}
	window := g.oneOf("PARTITION BY "+s.columns[1].sql+" ", "") + "ORDER BY " + s.columns[0].sql
	total, outputs := g.chance(50), slices.Clone(s.columns)
	if total {
		window += ", " + g.sortKeys(s.columns[1:])
	}
	for range g.count(1, 3) {
		g := g.part()
		call := g.aggregate(s, true)
		switch roll := g.n(6); {
		case roll == 5:
			call = column{g.oneOf("rank", "dense_rank") + "() OVER " + name, Int}
		case !total:
			start := g.oneOf(seconds(4), seconds(1), seconds(10), "UNBOUNDED")
			call.sql += " OVER (" + name + " RANGE BETWEEN " + start + " PRECEDING AND CURRENT ROW)"
		case roll == 4:
			call = column{"row_number() OVER " + name, Int}
		case roll == 3:
			call = pick(g, s.columns)
			call.sql = "lag(" + call.sql + g.oneOf("", ", 2") + ") OVER " + name
		default:
			call.sql += " OVER (" + name + " ROWS BETWEEN " + g.oneOf("2", "1", "UNBOUNDED") + " PRECEDING AND " + g.oneOf("CURRENT ROW", "1 PRECEDING") + ")"
		}
		outputs = append(outputs, call)
	}
	clauses := " FROM (" + in.sql + ") " + alias + " WINDOW " + name + " AS (" + window + ")"
	return timed{relation: selecting(outputs, clauses, in.rows), delay: in.delay, once: true}
}
