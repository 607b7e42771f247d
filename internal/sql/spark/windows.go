package spark

import (
	"cmp"
	"fmt"
	"math"

	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// maxReach is the most rows that a frame, lag or lead may span. Spark adds it to a place, in 32 bits.
const maxReach = 1 << 30

func timestamp(sql string) value { return value{sql: sql, kind: vec.Timestamp} }

func (p *printer) windows(w *plan.Window, in relation) selection {
	t := in.columns[w.Column].sql
	lastStart := func(t string) string { return p.fill("$1 - pmod($1 - $2, $3)", t, long(w.Offset), long(w.Slide)) }
	start, from := lastStart(t), in.name+" WHERE "+t+" IS NOT NULL"
	if w.Size != w.Slide {
		first := lastStart(t+" - "+long(w.Size)) + " + " + long(w.Slide)
		starts := p.fill("IF($1 <= $2, sequence($1, $2, $3), NULL)", first, t, long(w.Slide))
		start, from = "began", in.name+" LATERAL VIEW explode("+starts+") AS began"
	}
	return selection{in.plus(timestamp(start), timestamp(start+" + "+long(w.Size))), in.order, from}
}

func partitionBy(keys []value) string { return clause("PARTITION BY ", sqlOf(keys)) }

// sessions numbers each by the long pauses before it. Spark's own end at a pause of exactly the gap.
func sessions(n *plan.Node, in relation) selection {
	t, gap, keys := in.columns[n.Window.Column].sql, long(n.Window.Size), in.pick(n.Keys)
	inOrder := "OVER (" + partitionBy(keys) + " ORDER BY " + t + ")"
	paused := fmt.Sprintf("SELECT *, %[1]s - lag(%[1]s) %[2]s > %[3]s AS paused FROM %[4]s WHERE %[1]s IS NOT NULL", t, inOrder, gap, in.name)
	whole := "OVER (" + partitionBy(append(keys, value{sql: "pauses"})) + ")"
	return selection{
		columns: in.plus(timestamp("min("+t+") "+whole), timestamp("max("+t+") "+whole+" + "+gap)),
		from:    "(SELECT *, count(IF(paused, 1, NULL)) " + inOrder + " AS pauses FROM (" + paused + "))",
	}
}

// window returns an OVER. Peers are told apart unless they count as one.
func window(n *plan.Node, in relation, peers bool, frame string) string {
	terms := in.untied(n.Order)
	if peers {
		terms = in.terms(n.Order)
	}
	return " OVER (" + partitionBy(in.pick(n.Keys)) + cmp.Or(orderBy(terms), " ORDER BY true") + frame + ")"
}

func rank(name string, n *plan.Node, in relation) string {
	return name + "()" + window(n, in, name != "row_number", "")
}

func top(n *plan.Node, in relation) selection {
	q := selection{columns: in.columns, from: fmt.Sprintf("(SELECT *, %s AS place FROM %s) WHERE place > %d", rank(n.Rank, n, in), in.name, n.Offset)}
	if n.Limit != nil && *n.Limit <= math.MaxInt64-n.Offset {
		q.from += fmt.Sprint(" AND place <= ", n.Offset+*n.Limit)
	}
	if len(n.Columns) > len(in.columns) {
		q.columns = in.plus(value{sql: "CAST(place AS BIGINT)", kind: vec.Int})
	}
	return q
}

func (p *printer) over(n *plan.Node, in relation) selection {
	var parts gathered
	columns := in.plus()
	for _, call := range n.Calls {
		switch {
		case plan.IsRank(call.Func):
			columns = append(columns, value{sql: "CAST(" + parts.add(rank(call.Func, n, in)) + " AS BIGINT)", kind: vec.Int})
		case call.Frame == nil:
			args := p.align(in.pick(call.Args)...)
			sql := list(append([]string{args[0].sql, p.reach(call.Offset)}, sqlOf(args[1:])...))
			columns = append(columns, args[0].named(parts.add(call.Func+"("+sql+")"+window(n, in, false, ""))))
		default:
			over := p.frame(call.Frame, n, in)
			columns = append(columns, p.call(call, in, func(part string) string { return parts.add(part + over) }))
		}
	}
	return selection{columns: columns, from: "(SELECT " + list(append([]string{"*"}, parts.items()...)) + " FROM " + in.name + ")"}
}

func (p *printer) reach(rows int64) string {
	if rows > maxReach {
		return p.refuse("a frame, lag or lead of over %d rows", maxReach)
	}
	return fmt.Sprint(rows)
}

func (p *printer) frame(f *plan.Frame, n *plan.Node, in relation) string {
	switch {
	case f.Start.Unbounded && f.End.Unbounded:
		return " OVER (" + partitionBy(in.pick(n.Keys)) + ")"
	case !f.Range:
		rows := func(e plan.Edge) string { return p.reach(p.constant(e.Distance, "a frame").Ints[0]) }
		return window(n, in, false, " ROWS"+p.between(f, rows))
	case f.Start.Distance == nil && f.End.Distance == nil:
		return window(n, in, true, " RANGE"+p.between(f, nil))
	}
	// Spark casts the distances to the type of the column, so that must hold them.
	in.columns = in.plus()
	key := &in.columns[n.Order[0].Column]
	if key.kind == vec.Date {
		key.sql = midnight(key.sql)
	}
	bounds := p.between(f, func(e plan.Edge) string {
		if e.Distance.Type.Kind == vec.Interval {
			return p.exactLength(e.Distance, "a frame")
		}
		distance := p.value(e.Distance, nil)
		*key = p.align(*key, distance)[0]
		return distance.sql
	})
	return window(n, in, true, " RANGE"+bounds)
}

func (p *printer) between(f *plan.Frame, distance func(plan.Edge) string) string {
	if f.Start.Distance != nil && f.End.Distance != nil && f.Start.Following == f.End.Following {
		start, end := p.constant(f.Start.Distance, "a frame").AppendKey(nil, 0), p.constant(f.End.Distance, "a frame").AppendKey(nil, 0)
		if order := cmp.Compare(string(start), string(end)); order != 0 && order > 0 == f.Start.Following {
			p.refuse("a frame that ends before it starts")
		}
	}
	edge := func(e plan.Edge, outward string) string {
		switch {
		case e.Unbounded:
			return "UNBOUNDED " + outward
		case e.Distance == nil:
			return "CURRENT ROW"
		case e.Following:
			return distance(e) + " FOLLOWING"
		}
		return distance(e) + " PRECEDING"
	}
	return " BETWEEN " + edge(f.Start, "PRECEDING") + " AND " + edge(f.End, "FOLLOWING")
}
