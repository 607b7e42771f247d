package spark

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

func columnName(i int) string { return fmt.Sprint("c", i) }
func orderName(i int) string  { return fmt.Sprint("o", i) }

// A term is one of an ORDER BY.
type term struct{ sql, direction string }

func orderBy(terms []term) string {
	var items []string
	for _, t := range terms {
		items = append(items, t.sql+" "+t.direction)
	}
	return clause(" ORDER BY ", items)
}

func clause(start string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return start + list(items)
}

// A relation is a node that has been printed. Spark keeps no order from one step to the next,
// so rows that have one carry it in further columns.
type relation struct {
	name    string
	columns []value
	order   []term
}

func (r relation) pick(places []int) (columns []value) {
	for _, i := range places {
		columns = append(columns, r.columns[i])
	}
	return columns
}

// plus returns its columns and some more.
func (r relation) plus(more ...value) []value { return slices.Concat(r.columns, more) }

func (r relation) terms(order []vec.Order) (terms []term) {
	for _, o := range order {
		direction, nulls := "ASC", " NULLS LAST"
		if o.Descending {
			direction = "DESC"
		}
		if o.NullsFirst {
			nulls = " NULLS FIRST"
		}
		terms = append(terms, term{r.columns[o.Column].sql, direction + nulls})
	}
	return terms
}

// lengthKey sorts as the uvarint that vec.AppendRow puts before a text.
const lengthKey = "aggregate(array(0, 7, 14, 21), 0L, (k, bits) -> k * 256 + (shiftright(octet_length(%[1]s) + 1, bits) & 127) + " +
	"IF(shiftright(octet_length(%[1]s) + 1, bits) > 127, 128, 0))"

// untied is terms, and then the order of vec.AppendRow, by which weir breaks ties.
func (r relation) untied(order []vec.Order) []term {
	terms := r.terms(order)
	for i, c := range r.columns {
		switch {
		case slices.ContainsFunc(order, func(o vec.Order) bool { return o.Column == i }):
		case c.sparkType() == "STRING":
			terms = append(terms, term{fmt.Sprintf(lengthKey, c.sql), "ASC NULLS FIRST"}, term{c.sql, "ASC"})
		default:
			terms = append(terms, term{c.sql, "ASC NULLS LAST"})
		}
	}
	return terms
}

// A selection is a SELECT. From has all that follows that word.
type selection struct {
	columns []value
	order   []term
	from    string
}

func (q selection) String() string {
	var items []string
	for i, c := range q.columns {
		items = append(items, c.sql+" AS "+columnName(i))
	}
	for i, t := range q.order {
		items = append(items, t.sql+" AS "+orderName(i))
	}
	if items == nil {
		items = []string{"true AS present"}
	}
	return "SELECT " + list(items) + " FROM " + q.from
}

func (q selection) relation(name string) relation {
	r := relation{name: name}
	for i, c := range q.columns {
		r.columns = append(r.columns, c.named(columnName(i)))
	}
	for i, t := range q.order {
		r.order = append(r.order, term{orderName(i), t.direction})
	}
	return r
}

// all selects the whole of q, with a name for each column.
func (q selection) all() selection {
	r := q.relation("(" + q.String() + ")")
	return selection{r.columns, r.order, r.name}
}

func (p *printer) staged(n *plan.Node, table string, scales []int) selection {
	q := selection{order: []term{{orderName(0), "ASC"}}, from: table}
	for i, c := range n.Columns {
		v := value{sql: columnName(i), kind: c.Type.Kind}
		switch {
		case v.kind == vec.Interval:
			p.refuse("the column %q, of type interval,", c.Name)
		case v.kind == vec.Numeric && scales != nil:
			v = p.decimal(v.sql, scales[i])
		}
		q.columns = append(q.columns, v)
	}
	return q
}

func (p *printer) operator(n *plan.Node) selection {
	in := p.relations[n.Inputs[0]]
	switch n.Op {
	case plan.Fence:
		return selection{in.columns, in.order, in.name}
	case plan.Project:
		return selection{p.values(n.Exprs, in.columns), in.order, in.name}
	case plan.Filter:
		return selection{in.columns, in.order, in.name + " WHERE " + p.value(n.Where, in.columns).sql}
	case plan.Union:
		return p.union(n)
	case plan.Join:
		return p.join(n, in, p.relations[n.Inputs[1]])
	case plan.Aggregate:
		return p.aggregate(n, in)
	case plan.Over:
		return p.over(n, in)
	case plan.Top:
		return top(n, in)
	case plan.Tumble, plan.Hop:
		return p.windows(n.Window, in)
	case plan.Session:
		return sessions(n, in)
	case plan.Sort:
		return p.limit(n, selection{in.columns, in.untied(n.Order), in.name})
	case plan.Limit:
		if n.Inputs[0].Sequence() == plan.Unordered { // any rows would do, but a node that is read twice must give the same
			in.order = in.untied(nil)
		}
		return p.limit(n, selection{in.columns, in.order, in.name})
	}
	return selection{columns: slices.Repeat([]value{{sql: p.refuse("the operator %s", n.Op)}}, len(n.Columns))}
}

func (p *printer) limit(n *plan.Node, q selection) selection {
	if n.Limit == nil && n.Offset == 0 {
		return q
	}
	q = q.all()
	q.from += orderBy(q.order)
	if n.Offset > math.MaxInt32 || n.Limit != nil && *n.Limit > math.MaxInt32-n.Offset {
		p.refuse("a LIMIT and OFFSET of over %d rows", math.MaxInt32)
	}
	if n.Limit != nil {
		q.from += fmt.Sprint(" LIMIT ", *n.Limit)
	}
	if n.Offset > 0 {
		q.from += fmt.Sprint(" OFFSET ", n.Offset)
	}
	return q
}

func (p *printer) union(n *plan.Node) selection {
	scales, stored := make([]int, len(n.Columns)), n.Sequence() == plan.Stored
	for _, input := range n.Inputs {
		for i, c := range p.relations[input].columns {
			scales[i] = max(scales[i], c.scale)
		}
	}
	var parts []selection
	for _, input := range n.Inputs {
		in := p.relations[input]
		part := selection{from: in.name}
		for i, c := range in.columns {
			part.columns = append(part.columns, p.rescale(c, scales[i]))
		}
		if stored {
			part.order = in.order
		}
		parts = append(parts, part)
	}
	return unionAll(parts...)
}

func unionAll(parts ...selection) selection {
	var texts []string
	for _, part := range parts {
		texts = append(texts, part.String())
	}
	q := parts[0].all()
	q.from = "(" + strings.Join(texts, " UNION ALL ") + ")"
	return q
}

func (r relation) qualified(alias string) (columns []value) {
	for _, c := range r.columns {
		columns = append(columns, c.named(alias+"."+c.sql))
	}
	return columns
}

func (p *printer) join(n *plan.Node, left, right relation) selection {
	l, r := left.qualified("l"), right.qualified("r")
	both, conditions := slices.Concat(l, r), []string{"true"}
	for i, key := range n.Keys {
		conditions = append(conditions, strings.Join(sqlOf(p.align(l[key], r[n.RightKeys[i]])), " = "))
	}
	if n.Where != nil {
		conditions = append(conditions, p.value(n.Where, both).sql)
	}
	joined := func(kind plan.JoinKind, columns ...value) selection {
		from := fmt.Sprintf("%s l %s JOIN %s r ON %s", left.name, strings.ToUpper(string(kind)), right.name, strings.Join(conditions, " AND "))
		return selection{columns: columns, from: from}
	}
	switch n.Join {
	case plan.Semi, plan.Anti:
		return joined(n.Join, l...)
	case plan.Mark:
		marked := func(mark string) []value { return slices.Concat(l, []value{{sql: mark, kind: vec.Bool}}) }
		return unionAll(joined(plan.Semi, marked("true")...), joined(plan.Anti, marked("false")...))
	}
	return joined(n.Join, both...)
}
