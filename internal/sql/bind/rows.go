package bind

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

// A rows is a plan that is being built, each method putting operators on its top. The
// methods take expressions over slots. All but group keep the columns in their places.
type rows struct {
	b    *binder
	node *plan.Node
	// places has the column for each term that one holds.
	places map[int]int
	// ungrouped is places as it was beneath the aggregate, if there is one.
	ungrouped map[int]int
	// shared is how many operators count for each join that has these rows on its right.
	shared int
}

// open gives each column of a plan a new slot.
func (b *binder) open(n *plan.Node) (*rows, []*expr.Expr) {
	b.spend(len(n.Columns))
	r := &rows{b: b, node: n, places: make(map[int]int, len(n.Columns))}
	values := make([]*expr.Expr, len(n.Columns))
	for i, c := range n.Columns {
		values[i] = b.newSlot(slot{name: c.Name}, c.Type)
		r.places[b.term(values[i])] = i
	}
	return r, values
}

func (r *rows) clone() *rows {
	c := *r
	c.places = maps.Clone(r.places)
	return &c
}

func (r *rows) holds(id int) bool {
	_, ok := r.places[slotTerm(id)]
	return ok
}

// add puts on a node that gives the present columns, and then one for each value.
func (r *rows) add(n plan.Node, values ...*expr.Expr) {
	n.Columns = slices.Clone(r.node.Columns)
	for _, e := range values {
		r.places[r.b.term(e)] = len(n.Columns)
		n.Columns = append(n.Columns, vec.Column{Name: r.b.describe(e), Type: e.Type})
	}
	r.node = r.b.node(n, r.node)
}

// describe names a column for EXPLAIN.
func (b *binder) describe(e *expr.Expr) string {
	const mostTerms = 12
	if e.Size() > mostTerms {
		return "expression"
	}
	if e.Op == expr.OpColumn {
		return b.slots[e.Column].name
	}
	var names []string
	return shorten(e.Move(func(id int) int {
		names = append(names, b.slots[id].name)
		return len(names) - 1
	}).Format(names))
}

// lower returns an expression over the columns, after joining the subqueries that it reads.
func (r *rows) lower(e *expr.Expr) *expr.Expr {
	if e == nil || e.Op == expr.OpConst {
		return e
	}
	if place, ok := r.places[r.b.term(e)]; ok {
		return expr.Column(place, e.Type)
	}
	if e.Op == expr.OpColumn {
		attach := r.b.slots[e.Column].attach
		if attach == nil {
			r.missing(e).raise()
		}
		attach(r)
		return expr.Column(r.places[r.b.term(e)], e.Type)
	}
	return &expr.Expr{Op: e.Op, Type: e.Type, Args: r.lowerAll(e.Args)}
}

func (r *rows) lowerAll(es []*expr.Expr) []*expr.Expr {
	var lowered []*expr.Expr
	for _, e := range es {
		lowered = append(lowered, r.lower(e))
	}
	return lowered
}

func (r *rows) missing(column *expr.Expr) *Error {
	name := r.b.slots[column.Column].name
	w, ok := r.b.uses[column]
	if !ok {
		w = word{text: fold(name)}
	}
	if _, ok := r.ungrouped[r.b.term(column)]; ok {
		return r.b.invalid(w, "column %q must appear in GROUP BY or be used in an aggregate", name).coded(sqlstate.Grouping)
	}
	return r.b.invalid(w, "a correlated subquery is not supported here: %q is a column of an outer query", name).
		hint("only the WHERE of an EXISTS or IN without grouping or LIMIT may read one; join with a grouped subquery instead")
}

// hold returns the place of a column for each expression, and computes those that are not there yet.
func (r *rows) hold(es ...*expr.Expr) []int {
	var added, exprs []*expr.Expr
	seen := map[int]bool{}
	for _, e := range es {
		term := r.b.term(e)
		if _, held := r.places[term]; held || seen[term] {
			continue
		}
		seen[term] = true
		if lowered := r.lower(e); lowered.Op != expr.OpColumn {
			added, exprs = append(added, e), append(exprs, lowered)
		}
	}
	if len(added) > 0 {
		r.add(plan.Node{Op: plan.Project, Exprs: append(references(r.node.Columns), exprs...)}, added...)
	}
	var places []int
	for _, e := range es {
		places = append(places, r.places[r.b.term(e)])
	}
	return places
}

func references(columns []vec.Column) []*expr.Expr {
	es := make([]*expr.Expr, len(columns))
	for i, c := range columns {
		es[i] = expr.Column(i, c.Type)
	}
	return es
}

// project returns a node of expressions over another's columns, or that node if it would be the same.
func (b *binder) project(n *plan.Node, exprs []*expr.Expr, names []string) *plan.Node {
	columns := make([]vec.Column, len(exprs))
	same := n.Op != plan.Scan
	for i, e := range exprs {
		columns[i] = vec.Column{Name: names[i], Type: e.Type}
		same = same && e.Op == expr.OpColumn && e.Column == i
	}
	if same && slices.Equal(columns, n.Columns) {
		return n
	}
	return b.node(plan.Node{Op: plan.Project, Columns: columns, Exprs: exprs}, n)
}

func columnNames(columns []vec.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// filter keeps the rows for which all the conditions are true.
func (r *rows) filter(conditions ...*expr.Expr) {
	var plain, later []*expr.Expr
	for _, e := range conditions {
		if r.b.hasSubquery(e) {
			later = append(later, e)
		} else {
			plain = append(plain, e)
		}
	}
	r.where(plain)
	r.where(slices.DeleteFunc(later, r.semiJoin))
}

func (r *rows) where(conditions []*expr.Expr) {
	if len(conditions) > 0 {
		r.add(plan.Node{Op: plan.Filter, Where: expr.And(r.lowerAll(conditions)...)})
	}
}

// semiJoin applies a condition if it only says that a subquery has a match, or none.
func (r *rows) semiJoin(e *expr.Expr) (applied bool) {
	kind := plan.Semi
	if e.Op == "not" {
		kind, e = plan.Anti, e.Args[0]
	}
	if e.Op != expr.OpColumn || r.b.slots[e.Column].match == nil || r.holds(e.Column) {
		return false
	}
	m := r.b.slots[e.Column].match
	r.join(kind, m.rows, m.where, nil)
	return true
}

// join leaves the right side as it is. The mark is the slot that a Mark join fills.
func (r *rows) join(kind plan.JoinKind, right *rows, where, mark *expr.Expr) {
	r.b.countNodes(right.shared)
	right = right.clone()
	if where != nil {
		where.EachColumn(func(id int) {
			s, side := r.b.slots[id], r
			if slices.ContainsFunc(s.needs, right.holds) {
				side = right
			}
			if s.attach != nil && !r.holds(id) && !right.holds(id) {
				s.attach(side)
			}
		})
	}
	both := r.clone()
	for term, place := range right.places {
		both.places[term] = len(r.node.Columns) + place
	}
	n := plan.Node{Op: plan.Join, Join: kind, Where: both.lower(where)}
	switch kind {
	case plan.Semi, plan.Anti:
		r.add(n)
	case plan.Mark:
		r.add(n, mark)
	default:
		n.Columns = slices.Concat(r.node.Columns, right.node.Columns)
		r.node, r.places = r.b.node(n, r.node), both.places
	}
	r.node.Inputs = append(r.node.Inputs, right.node)
}

// group leaves only the keys and the results of the calls.
func (r *rows) group(keys []*expr.Expr, calls []*call) {
	keys = r.b.distinct(keys)
	inputs := slices.Clone(keys)
	for _, c := range calls {
		inputs = append(inputs, c.inputs()...)
	}
	r.hold(inputs...)
	n := plan.Node{Op: plan.Aggregate, Keys: r.hold(keys...)}
	places := map[int]int{}
	for i, key := range keys {
		places[r.b.term(key)] = i
		n.Columns = append(n.Columns, r.node.Columns[n.Keys[i]])
	}
	for _, c := range calls {
		places[r.b.term(c.result)] = len(n.Columns)
		n.Calls = append(n.Calls, r.planned(c))
		n.Columns = append(n.Columns, vec.Column{Name: r.b.describe(c.result), Type: c.result.Type})
	}
	r.node, r.places, r.ungrouped = r.b.node(n, r.node), places, r.places
}

func (r *rows) planned(c *call) plan.Call {
	planned := c.Call
	planned.Args = r.hold(c.args...)
	if c.filter != nil {
		planned.Filter = &r.hold(c.filter)[0]
	}
	return planned
}

// distinct leaves out the expressions that equal an earlier one.
func (b *binder) distinct(es []*expr.Expr) []*expr.Expr {
	seen := map[int]bool{}
	return slices.DeleteFunc(slices.Clone(es), func(e *expr.Expr) bool {
		repeated := seen[b.term(e)]
		seen[b.term(e)] = true
		return repeated
	})
}
