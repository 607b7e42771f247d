package bind

import (
	"slices"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// A sortKey is an Order that has no column yet.
type sortKey struct {
	vec.Order
	value *expr.Expr
	at    word
}

// sortKeys binds an ORDER BY, and leaves out the keys that an earlier one decides.
func (b *binder) sortKeys(list []nodes.Node, bind func(nodes.Node) *expr.Expr) []sortKey {
	b.atMost(len(list), MaxColumns, "keys in ORDER BY")
	var keys []sortKey
	seen := map[int]bool{}
	for _, item := range list {
		n := item.(*nodes.SortBy)
		if n.SortbyDir == nodes.SORTBY_USING {
			b.refuse("using", "ORDER BY ... USING", "use ASC or DESC")
		}
		key := sortKey{value: bind(n.Node)}
		key.at = b.here()
		key.Descending = n.SortbyDir == nodes.SORTBY_DESC
		key.NullsFirst = n.SortbyNulls == nodes.SORTBY_NULLS_FIRST || n.SortbyNulls == nodes.SORTBY_NULLS_DEFAULT && key.Descending
		if key.value.Type.Kind == vec.JSON {
			b.invalid(key.at, "ordering by jsonb is not supported").hint("take a value out with ->>, or cast it to text").raise()
		}
		if !seen[b.term(key.value)] {
			keys = append(keys, key)
		}
		seen[b.term(key.value)] = true
	}
	return keys
}

func (b *binder) orderAndLimit(k *block, n *nodes.SelectStmt, sc scope) {
	k.order = b.sortKeys(items(n.SortClause), func(key nodes.Node) *expr.Expr { return b.outputOrExpression(key, k, sc, "ORDER BY") })
	k.limit = b.rowCount(n.LimitCount, "LIMIT")
	if offset := b.rowCount(n.LimitOffset, "OFFSET"); offset != nil {
		k.offset = *offset
	}
}

// rowCount returns nil for no clause, and for NULL.
func (b *binder) rowCount(n nodes.Node, clause string) *int64 {
	if n == nil {
		return nil
	}
	at := b.near(fold(clause))
	v := b.constant(n, intType, clause)
	if v.IsNull(0) {
		return nil
	}
	if v.Ints[0] < 0 {
		b.invalid(at, "%s must not be negative", clause).raise()
	}
	return new(v.Ints[0])
}

// sorted computes the outputs, and applies ORDER BY and LIMIT. Only a projection lies above the sort.
func (b *binder) sorted(k *block, outputs []*expr.Expr) *plan.Node {
	values, names := slices.Clone(outputs), k.outputs.names()
	var order []vec.Order
	for _, key := range k.order {
		key.Column = slices.IndexFunc(values, func(e *expr.Expr) bool { return b.term(e) == b.term(key.value) })
		if key.Column < 0 {
			key.Column = len(values)
			values, names = append(values, key.value), append(names, b.describe(key.value))
		}
		order = append(order, key.Order)
	}
	exprs := k.rows.lowerAll(values)
	n := b.project(k.rows.node, exprs, names)
	if len(order) > 0 {
		n = b.node(plan.Node{Op: plan.Sort, Columns: n.Columns, Order: order}, n)
	}
	if k.limit != nil || k.offset > 0 {
		n = b.node(plan.Node{Op: plan.Limit, Columns: n.Columns, Limit: k.limit, Offset: k.offset}, n)
	}
	return b.project(n, references(n.Columns[:len(outputs)]), names)
}
