package bind

import (
	"slices"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
)

// A match is the right side and the condition of a Semi, Anti or Mark join.
type match struct {
	rows  *rows
	where *expr.Expr
}

// An inner is the subquery of an EXISTS or an IN, without its conditions on outer queries.
type inner struct {
	rows      *rows
	firstSlot int
	outputs   []*expr.Expr
	// conditions are for the join, and empty if it is not correlated.
	conditions []*expr.Expr
	correlated bool
}

func (b *binder) subquery(n *nodes.SubLink, sc scope) *expr.Expr {
	switch nodes.SubLinkType(n.SubLinkType) {
	case nodes.EXISTS_SUBLINK:
		b.labels[n] = "exists"
		return b.mark(b.inner(n, sc))
	case nodes.EXPR_SUBLINK:
		return b.scalar(n, sc)
	case nodes.ANY_SUBLINK, nodes.ALL_SUBLINK:
		found, unknown := b.comparison(n, sc)
		at := b.here()
		return b.negated(isAll(n), b.apply(at, "or", found, b.apply(at, "and", unknown, expr.Null(boolType))))
	}
	b.refuse("array", "ARRAY of a subquery", "use IN or EXISTS")
	return nil
}

func (b *binder) subqueryBlock(n *nodes.SubLink, sc scope) *block {
	if sc.constant {
		b.refuse("select", "a subquery as "+sc.clause, "it must be a constant")
	}
	return b.block(n.Subselect, scope{outer: &sc, with: sc.with})
}

func (b *binder) scalar(n *nodes.SubLink, sc scope) *expr.Expr {
	at := b.near("select")
	k := b.subqueryBlock(n, sc)
	if outputs := k.outputs.all; k.isEmpty() && len(outputs) == 1 { // whatever it reads of an outer query
		b.labels[n] = outputs[0].name
		return expr.Null(b.typed(outputs[0].value).Type)
	}
	res := b.finish(k)
	if len(res.node.Columns) != 1 {
		b.invalid(at, "a subquery that is used as a value must have one column, not %d", len(res.node.Columns)).raise()
	}
	name := res.node.Columns[0].Name
	b.labels[n] = name
	r, values := b.open(res.node)
	if !res.single {
		count, least := b.count(), b.newAggregate(at, &call{Call: plan.Call{Func: "min"}, args: values})
		r.group(nil, []*call{count, least})
		value := r.lower(b.apply(at, "single", count.result, least.result))
		r, values = b.open(b.project(r.node, []*expr.Expr{value}, []string{name}))
	}
	b.joinOnUse(r, values...)
	return values[0]
}

// joinOnUse has a row's slots joined to whatever reads one.
func (b *binder) joinOnUse(row *rows, values ...*expr.Expr) {
	for _, value := range values {
		s := &b.slots[value.Column]
		s.call, s.attach = nil, func(r *rows) { r.join(plan.Left, row, nil, nil) }
	}
}

// inner counts its operators as those of a WITH query, because one IN may join it three times.
func (b *binder) inner(n *nodes.SubLink, sc scope) *inner {
	before := b.nodes
	in := b.decorrelate(b.subqueryBlock(n, sc), nodes.SubLinkType(n.SubLinkType) == nodes.EXISTS_SUBLINK)
	in.rows.shared, b.nodes = b.nodes-before, before
	return in
}

func (b *binder) decorrelate(k *block, isExists bool) *inner {
	in := &inner{firstSlot: k.firstSlot}
	readsOuter := func(e *expr.Expr) bool {
		needs := b.needs(e)
		return len(needs) > 0 && needs[0] < k.firstSlot
	}
	var own []*expr.Expr
	for _, e := range k.where {
		if readsOuter(e) {
			in.conditions = append(in.conditions, e)
		} else {
			own = append(own, e)
		}
	}
	for _, c := range k.outputs.all {
		in.outputs = append(in.outputs, b.typed(c.value))
	}
	// DISTINCT and ORDER BY change nothing here, nor does LIMIT or DISTINCT ON for EXISTS.
	whole := k.offset == 0 && (k.limit == nil || isExists && *k.limit > 0) && (isExists || len(k.distinctOn) == 0)
	in.correlated = len(in.conditions) > 0 || slices.ContainsFunc(in.outputs, readsOuter)
	if whole && !k.isGrouped() && len(k.calls.windows) == 0 && (in.correlated || isExists) {
		in.rows = k.rows
		in.rows.filter(own...)
		return in
	}
	in.rows, in.outputs = b.open(b.finish(k).node)
	return in
}

// mark returns a slot that says whether a row of the subquery meets further conditions.
func (b *binder) mark(in *inner, conditions ...*expr.Expr) *expr.Expr {
	m := &match{rows: in.rows, where: expr.And(slices.Concat(in.conditions, conditions)...)}
	s := slot{name: "exists", match: m}
	if m.where != nil {
		s.needs = slices.DeleteFunc(b.needs(b.again(m.where)), func(id int) bool { return id >= in.firstSlot })
	}
	found := b.newSlot(s, boolType)
	b.slots[found.Column].attach = func(r *rows) { r.join(plan.Mark, m.rows, m.where, found) }
	return found
}

func isAll(n *nodes.SubLink) bool { return nodes.SubLinkType(n.SubLinkType) == nodes.ALL_SUBLINK }

// quantified returns the IN, ANY or ALL that a condition is, and whether an odd number of NOTs precede it.
func quantified(n nodes.Node) (link *nodes.SubLink, negate bool) {
	for {
		not, ok := n.(*nodes.BoolExpr)
		if !ok || not.Boolop != nodes.NOT_EXPR {
			break
		}
		n, negate = not.Args.Items[0], !negate
	}
	if link, ok := n.(*nodes.SubLink); ok && link.Testexpr != nil {
		return link, negate
	}
	return nil, false
}

// quantifiedConditions returns what must be true for such a condition to be.
func (b *binder) quantifiedConditions(n *nodes.SubLink, negate bool, sc scope) []*expr.Expr {
	b.enter()
	defer b.leave()
	if sc.clause == "WHERE" && sc.from.empty { // no row comes to be tested
		return nil
	}
	found, unknown := b.comparison(n, sc)
	if negate == isAll(n) {
		return []*expr.Expr{found}
	}
	return []*expr.Expr{b.not(found), b.not(unknown)}
}

var opposites = map[string]string{"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}

// comparison binds an IN or an ANY, or for an ALL the ANY that is its negation. That is true
// if found, else NULL if unknown, and else false. Neither of the two is ever NULL.
func (b *binder) comparison(n *nodes.SubLink, sc scope) (found, unknown *expr.Expr) {
	tested := []nodes.Node{n.Testexpr}
	if row, ok := n.Testexpr.(*nodes.RowExpr); ok {
		tested = items(row.Args)
	}
	values := b.expressions(tested, sc)
	at, op := b.near("in"), "="
	if n.OperName != nil {
		at = b.operator(n.OperName)
		if op = at.text; isAll(n) {
			op = opposites[op]
		}
	}
	if opposites[op] == "" || len(values) > 1 && op != "=" {
		b.invalid(at, "ANY and ALL support only a comparison of one value, or = of a row").hint("use EXISTS").raise()
	}
	in := b.inner(n, sc)
	if len(in.outputs) != len(values) {
		b.invalid(at, "the subquery has %d columns, and must have %d", len(in.outputs), len(values)).raise()
	}
	var tests []*expr.Expr
	for i, value := range values {
		tests = append(tests, b.apply(at, op, value, in.outputs[i]))
	}
	found = b.mark(in, tests...)
	if len(values) > 1 {
		return found, b.mark(in, b.apply(at, "is_null", expr.And(tests...)))
	}
	hasRows, hasNull := b.contents(at, in)
	isNull := b.apply(at, "is_null", b.typed(b.again(values[0])))
	return found, b.apply(at, "or", hasNull, b.apply(at, "and", isNull, hasRows))
}

// contents says whether a subquery of one column has any row, and any NULL.
func (b *binder) contents(at word, in *inner) (hasRows, hasNull *expr.Expr) {
	if in.correlated {
		return b.mark(in), b.mark(in, b.apply(at, "is_null", in.outputs[0]))
	}
	r, all, known := in.rows.clone(), b.count(), b.count(in.outputs[0])
	r.group(nil, []*call{all, known})
	b.joinOnUse(r, all.result, known.result)
	return b.apply(at, ">", all.result, integer(0)), b.apply(at, ">", all.result, known.result)
}
