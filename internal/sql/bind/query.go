package bind

import (
	"slices"
	"strconv"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// A result is a finished query.
type result struct {
	node *plan.Node
	// literals has, by place, the untyped constants that it gives as text. A UNION or an INSERT may yet type them.
	literals map[int]*expr.Expr
	// single means that it has at most one row.
	single bool
}

// value returns an expression for one of its columns.
func (r result) value(place int) *expr.Expr {
	if e := r.literals[place]; e != nil {
		return e
	}
	return expr.Column(place, r.node.Columns[place].Type)
}

// A withQuery is the last in a list of those that are in scope.
type withQuery struct {
	name    string
	node    *plan.Node
	earlier *withQuery
	// nodes is how many operators it has. They count at each use, since a later step may copy them.
	nodes int
}

func (q *withQuery) find(w word) *withQuery {
	var found *withQuery
	for ; q != nil; q = q.earlier {
		if q.name == w.text {
			return q
		}
		if found == nil && w.matches(q.name) {
			found = q
		}
	}
	return found
}

func (b *binder) with(n *nodes.WithClause, sc scope) scope {
	if n == nil {
		return sc
	}
	if n.Recursive {
		b.refuse("recursive", "WITH RECURSIVE", "join once for each level")
	}
	seen := map[string]bool{}
	for _, item := range items(n.Ctes) {
		cte := item.(*nodes.CommonTableExpr)
		name := b.name(cte.Ctename)
		if seen[name.text] {
			b.invalid(name, "the name %q is in WITH twice", name.text).raise()
		}
		seen[name.text] = true
		if _, ok := cte.Ctequery.(*nodes.SelectStmt); !ok {
			b.invalid(name, "a WITH query that changes data is not supported").raise()
		}
		if at := b.cursor + 1; cte.Aliascolnames != nil && b.token(b.cursor).text == name.text && !b.token(at).is("(") {
			b.errorAt(at, "syntax error near %q", shorten(b.source(at))).hint("the names of columns go in parentheses").raise()
		}
		if cte.SearchClause != nil || cte.CycleClause != nil {
			b.invalid(name, "SEARCH and CYCLE are not supported").raise()
		}
		before := b.nodes
		node := b.renamed(b.query(cte.Ctequery, sc).node, name, cte.Aliascolnames)
		sc.with = &withQuery{name: name.text, node: node, earlier: sc.with, nodes: b.nodes - before}
		b.nodes = before
	}
	return sc
}

// renamed gives the first columns the names in a list.
func (b *binder) renamed(n *plan.Node, owner word, list *nodes.List) *plan.Node {
	names := columnNames(n.Columns)
	for i, w := range b.names(items(list)) {
		if i == len(names) {
			b.invalid(w, "%q has more column names than columns", owner.text).raise()
		}
		names[i] = w.text
	}
	return b.project(n, references(n.Columns), names)
}

// query binds one that sees the WITH queries and the outer queries of a scope, but not its FROM.
func (b *binder) query(n nodes.Node, sc scope) result { return b.finish(b.block(n, sc)) }

// block resolves the names of a query.
func (b *binder) block(node nodes.Node, sc scope) *block {
	b.enter()
	defer b.leave()
	n := node.(*nodes.SelectStmt)
	switch {
	case n.IntoClause != nil:
		b.refuse("into", "SELECT INTO", "use CREATE MATERIALIZED VIEW, or INSERT ... SELECT")
	case n.LockingClause != nil:
		b.refuse("for", "FOR UPDATE or FOR SHARE", "records never change, so leave it out")
	case n.LimitOption == nodes.LIMIT_OPTION_WITH_TIES:
		b.refuse("ties", "FETCH FIRST WITH TIES", "filter on rank() in an outer query")
	}
	sc = b.with(n.WithClause, scope{outer: sc.outer, with: sc.with})
	k := &block{firstSlot: len(b.slots)}
	switch {
	case n.Op != nodes.SETOP_NONE:
		sc = k.selectAll(b.relationOf(b.setOperation(n, sc)), sc)
	case n.ValuesLists != nil:
		sc = k.selectAll(b.relationOf(b.values(n.ValuesLists.Items, nil)), sc)
	default:
		sc = b.simpleSelect(k, n, sc)
	}
	b.orderAndLimit(k, n, sc)
	return k
}

// values binds the rows of VALUES. An INSERT gives the columns that they are for.
func (b *binder) values(lists []nodes.Node, targets []vec.Column) *plan.Node {
	at, sc := b.near("values"), scope{clause: "an item of VALUES", constant: true}
	n := plan.Node{Op: plan.Values}
	width := lists[0].(*nodes.List).Len()
	b.atMost(width, MaxColumns, "columns")
	for _, list := range lists {
		var row []*expr.Expr
		for i, item := range list.(*nodes.List).Items {
			if i >= len(targets) {
				row = append(row, b.expression(item, sc))
			} else if _, isDefault := item.(*nodes.SetToDefault); isDefault {
				row = append(row, expr.Null(targets[i].Type))
			} else {
				row = append(row, b.assign(b.expression(item, sc), targets[i]))
			}
		}
		if len(row) != width {
			b.invalid(at, "row %d of VALUES has %d values, and the first has %d", len(n.Rows)+1, len(row), width).raise()
		}
		n.Rows = append(n.Rows, row)
	}
	if targets == nil {
		b.unifyColumns(at, n.Rows)
	}
	for i, e := range n.Rows[0] {
		n.Columns = append(n.Columns, vec.Column{Name: "column" + strconv.Itoa(i+1), Type: e.Type})
	}
	return b.node(n)
}

func (b *binder) unifyColumns(at word, rows [][]*expr.Expr) {
	for place := range rows[0] {
		column := make([]*expr.Expr, len(rows))
		for i, row := range rows {
			column[i] = row[place]
		}
		for i, e := range b.unify(at, column...) {
			rows[i][place] = e
		}
	}
}

var setOperations = map[nodes.SetOperation]string{nodes.SETOP_UNION: "union", nodes.SETOP_INTERSECT: "intersect", nodes.SETOP_EXCEPT: "except"}

func (b *binder) setOperation(n *nodes.SelectStmt, sc scope) *plan.Node {
	at := b.near(setOperations[n.Op])
	if n.All && n.Op != nodes.SETOP_UNION {
		b.refuse(at.text, "ALL after INTERSECT or EXCEPT", "leave out ALL, or compare counts")
	}
	var results []result
	var rows [][]*expr.Expr
	for _, arm := range arms(n) {
		r := b.query(arm, sc)
		if len(rows) > 0 && len(r.node.Columns) != len(rows[0]) {
			b.invalid(at, "one side has %d columns and the other has %d", len(rows[0]), len(r.node.Columns)).
				hint("the sides of UNION, INTERSECT and EXCEPT need the same number").raise()
		}
		row := make([]*expr.Expr, len(r.node.Columns))
		for place := range row {
			row[place] = r.value(place)
		}
		results, rows = append(results, r), append(rows, row)
	}
	b.unifyColumns(at, rows)
	names := columnNames(results[0].node.Columns)
	if n.Op != nodes.SETOP_UNION {
		names = append(names, "is_left")
		rows[0], rows[1] = append(rows[0], boolean(true)), append(rows[1], boolean(false))
	}
	inputs := make([]*plan.Node, len(results))
	for i, r := range results {
		inputs[i] = b.project(r.node, rows[i], names)
	}
	union := b.node(plan.Node{Op: plan.Union, Columns: inputs[0].Columns}, inputs...)
	if n.All {
		return union
	}
	return b.distinctSet(n.Op, union)
}

// arms returns the queries of a set operation, and of a whole chain of like unions.
func arms(n *nodes.SelectStmt) []*nodes.SelectStmt {
	list, left := []*nodes.SelectStmt{n.Rarg}, n.Larg
	for n.Op == nodes.SETOP_UNION && left.Op == n.Op && left.All == n.All && isBare(left) {
		list, left = append(list, left.Rarg), left.Larg
	}
	list = append(list, left)
	slices.Reverse(list)
	return list
}

// isBare reports whether a query has none of the clauses that any kind of query may have.
func isBare(n *nodes.SelectStmt) bool {
	return n.WithClause == nil && n.SortClause == nil && n.LimitCount == nil && n.LimitOffset == nil && n.LockingClause == nil
}

// distinctSet groups the rows of both sides. For INTERSECT and EXCEPT their last column says which is the left.
func (b *binder) distinctSet(op nodes.SetOperation, union *plan.Node) *plan.Node {
	r, values := b.open(union)
	if op == nodes.SETOP_UNION {
		r.group(values, nil)
		return r.node
	}
	at, last := b.near(setOperations[op]), len(values)-1
	onlyLeft := b.newAggregate(at, &call{Call: plan.Call{Func: "bool_and"}, args: values[last:]})
	if op == nodes.SETOP_EXCEPT {
		r.group(values[:last], []*call{onlyLeft})
		r.filter(onlyLeft.result)
	} else {
		anyLeft := b.newAggregate(at, &call{Call: plan.Call{Func: "bool_or"}, args: values[last:]})
		r.group(values[:last], []*call{onlyLeft, anyLeft})
		r.filter(anyLeft.result, b.not(onlyLeft.result))
	}
	return b.project(r.node, references(r.node.Columns[:last]), columnNames(union.Columns))
}
