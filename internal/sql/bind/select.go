package bind

import (
	"slices"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// A block is a query whose names are resolved, and of whose operators only those of FROM are built.
type block struct {
	// firstSlot divides its own slots from those of outer queries.
	firstSlot int
	rows      *rows
	// noInput means that FROM is known to have no rows.
	noInput       bool
	where, having []*expr.Expr
	keys          []*expr.Expr
	calls         calls
	outputs       *namespace
	distinct      bool
	distinctOn    []*expr.Expr
	order         []sortKey
	limit         *int64
	offset        int64
}

func (k *block) isGrouped() bool {
	return len(k.keys) > 0 || len(k.calls.aggregates) > 0 || len(k.having) > 0
}

// isEmpty reports whether it is known to give no rows.
func (k *block) isEmpty() bool {
	never := func(e *expr.Expr) bool { return isNull(e) || e.Equal(boolean(false)) }
	return (k.noInput || slices.ContainsFunc(k.where, never)) && (!k.isGrouped() || len(k.keys) > 0)
}

// selectAll makes the block SELECT * of a relation, and returns the scope of its ORDER BY.
func (k *block) selectAll(rel *relation, sc scope) scope {
	k.rows, k.outputs, sc.from = rel.rows, rel.columns, rel
	return sc.in("ORDER BY")
}

// simpleSelect binds all up to DISTINCT, and returns the scope of ORDER BY.
func (b *binder) simpleSelect(k *block, n *nodes.SelectStmt, sc scope) scope {
	start := b.cursor
	sc.from, sc.calls = b.from(items(n.FromClause), sc), &k.calls
	k.rows, k.noInput = sc.from.rows, sc.from.empty
	k.calls.named = b.namedWindows(items(n.WindowClause))
	sc.aggregates, sc.windows = true, true

	b.cursor = start
	k.outputs = b.targets(items(n.TargetList), sc)
	k.where = b.conditions(n.WhereClause, sc.in("WHERE"))
	b.atMost(n.GroupClause.Len(), MaxColumns, "keys in GROUP BY")
	for _, item := range items(n.GroupClause) {
		k.keys = append(k.keys, b.groupKey(item, k, sc))
	}
	having := sc.in("HAVING")
	having.aggregates = true
	k.having = b.conditions(n.HavingClause, having)

	b.atMost(n.DistinctClause.Len(), MaxColumns, "keys in DISTINCT ON")
	for _, item := range items(n.DistinctClause) {
		if item == nil {
			k.distinct = true
		} else {
			k.distinctOn = append(k.distinctOn, b.outputOrExpression(item, k, sc, "DISTINCT ON"))
		}
	}
	b.checkNamedWindows(items(n.WindowClause), sc)
	return sc
}

func (b *binder) targets(list []nodes.Node, sc scope) *namespace {
	ns := &namespace{}
	for _, item := range list {
		target := item.(*nodes.ResTarget)
		if ref, ok := target.Val.(*nodes.ColumnRef); ok && isStar(ref) && target.Name == "" {
			ns.all = append(ns.all, b.star(ref, sc.from)...)
		} else {
			c := column{value: b.expression(target.Val, sc)}
			if c.name, _ = b.label(target.Val); target.Name != "" {
				c.name = b.name(target.Name).text
			}
			ns.all = append(ns.all, c)
		}
		b.atMost(len(ns.all), MaxColumns, "columns")
	}
	if len(list) == 0 {
		b.invalid(b.near("select"), "SELECT needs a column").hint(`a reserved word as a name needs double quotes: "offset"`).raise()
	}
	if len(ns.all) == 0 {
		b.invalid(b.near("*"), "* stands for no columns").hint(noFields).raise()
	}
	return ns
}

// groupKey prefers a column of FROM to an alias, where ORDER BY prefers the alias.
func (b *binder) groupKey(n nodes.Node, k *block, sc scope) *expr.Expr {
	if w, ok := b.bareName(n); ok && len(sc.from.columns.find(w)) > 0 {
		return b.expression(n, sc.in("GROUP BY"))
	}
	key := b.outputOrExpression(n, k, sc.in("GROUP BY"), "GROUP BY")
	for _, id := range b.needs(b.again(key)) {
		if c := b.slots[id].call; c != nil {
			b.invalid(b.near("group"), "%s is not allowed in GROUP BY", c.Func).raise()
		}
	}
	return key
}

func (b *binder) bareName(n nodes.Node) (word, bool) {
	if ref, ok := n.(*nodes.ColumnRef); ok && ref.Fields.Len() == 1 && !isStar(ref) {
		w := b.word(ref.Fields.Items[0].(*nodes.String).Str)
		return w, w.quoted || w.text[0] != '$'
	}
	return word{}, false
}

// outputOrExpression binds the position of an output, the name of one, or any expression.
func (b *binder) outputOrExpression(n nodes.Node, k *block, sc scope, clause string) *expr.Expr {
	outputs := k.outputs.all
	if c, ok := n.(*nodes.A_Const); ok {
		position, ok := c.Val.(*nodes.Integer)
		if !ok {
			b.expression(n, sc)
			b.errorAt(b.cursor, "a constant in %s must be the position of a column", clause).hint("a name goes in double quotes").raise()
		}
		if position.Ival < 1 || position.Ival > int64(len(outputs)) {
			at := b.near(*integer(position.Ival).Value)
			b.invalid(at, "%s position %d is not in the select list", clause, position.Ival).raise()
		}
		return b.typed(outputs[position.Ival-1].value)
	}
	w, ok := b.bareName(n)
	if !ok {
		return b.typed(b.expression(n, sc))
	}
	found := k.outputs.find(w)
	if len(found) == 0 {
		if len(sc.from.columns.find(w)) == 0 && sc.outer == nil {
			b.noColumn([]word{w}, w.text, sc.from.columns).suggest(w.text, k.outputs.names()).raise()
		}
		return b.expression(n, sc)
	}
	value := outputs[found[0]].value
	if slices.ContainsFunc(found, func(i int) bool { return b.term(outputs[i].value) != b.term(value) }) {
		b.invalid(w, "%s %q is ambiguous", clause, w.text).hint("use its position, or give the columns different aliases").raise()
	}
	return b.typed(value)
}

// finish builds the operators of a block.
func (b *binder) finish(k *block) result {
	r, res := k.rows, result{literals: map[int]*expr.Expr{}}
	res.single = k.isGrouped() && len(k.keys) == 0 || k.limit != nil && *k.limit <= 1 || r.node.Op == plan.Values && len(r.node.Rows) == 1
	r.filter(k.where...)
	if k.isGrouped() {
		if len(k.keys)+len(k.calls.aggregates) == 0 {
			k.calls.aggregates = []*call{b.count()}
		}
		r.group(k.keys, k.calls.aggregates)
		r.filter(k.having...)
	}
	r.over(k.calls.windows)

	var outputs []*expr.Expr
	for i, c := range k.outputs.all {
		outputs = append(outputs, b.typed(c.value))
		if c.value.Type.Kind == vec.Unknown {
			res.literals[i] = c.value
		}
	}
	if k.distinct {
		b.distinctRows(k, outputs)
	}
	if len(k.distinctOn) > 0 {
		b.firstOfEach(k)
	}
	res.node = b.sorted(k, outputs)
	return res
}

func (b *binder) distinctRows(k *block, outputs []*expr.Expr) {
	k.rows.group(outputs, nil)
	for _, key := range k.order {
		if _, ok := k.rows.places[b.term(key.value)]; !ok {
			b.invalid(key.at, "with SELECT DISTINCT, what is in ORDER BY must be in the select list").raise()
		}
	}
}

// firstOfEach is DISTINCT ON.
func (b *binder) firstOfEach(k *block) {
	keys, order := b.distinct(k.distinctOn), k.order
	isKey := func(s sortKey) bool {
		return slices.ContainsFunc(keys, func(key *expr.Expr) bool { return b.term(key) == b.term(s.value) })
	}
	for len(order) > 0 && isKey(order[0]) {
		order = order[1:]
	}
	if len(order) > 0 && len(k.order)-len(order) < len(keys) {
		b.invalid(order[0].at, "ORDER BY must begin with what is in DISTINCT ON").raise()
	}
	rank := &call{Call: plan.Call{Func: "row_number"}, window: &window{keys: keys, order: order}}
	rank.result = b.newSlot(slot{name: rank.Func, call: rank}, intType)
	k.rows.over([]*call{rank})
	k.rows.filter(b.apply(b.near("distinct"), "=", rank.result, integer(1)))
}
