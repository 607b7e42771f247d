package bind

import (
	"slices"
	"strconv"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

// Bind resolves a statement that Split returned. Its error is an *Error, or one of the catalog's.
func (s Statement) Bind(o Options) (bound *Bound, err error) {
	if s.tree == nil {
		return nil, fault.New(fault.ErrInvalid, "the statement is empty")
	}
	if s.Kind.IsSession() {
		return nil, s.refuseCommand()
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.err
		default:
			panic(cause)
		}
	}()
	b := &binder{
		Statement: &s, Options: o,
		terms: map[*expr.Expr]int{}, shapes: map[shape]int{}, uses: map[*expr.Expr]word{}, labels: map[nodes.Node]string{},
		references: map[*expr.Expr]reference{},
	}
	bound = b.statement(s.tree)
	bound.ArrayParams = b.arrayParams
	return bound, nil
}

func (b *binder) statement(tree nodes.Node) *Bound {
	if kind := kindOf(tree); kind == Select || kind == Insert {
		b.checkParams(len(b.Options.Params), "pass one value for each parameter")
	} else if kind != Explain {
		b.checkParams(0, "only SELECT and INSERT take parameters")
	}
	switch n := tree.(type) {
	case *nodes.ExplainStmt:
		if n.Options != nil {
			b.errorAt(1, "EXPLAIN takes no options, such as ANALYZE or VERBOSE").raise()
		}
		if kind := kindOf(n.Query); kind != Select && kind != CreateView {
			b.errorAt(1, "EXPLAIN takes a SELECT or a CREATE MATERIALIZED VIEW").raise()
		}
		return b.statement(n.Query)
	case *nodes.InsertStmt:
		return b.insert(n)
	case *nodes.CreateStmt:
		return b.createTable(n)
	case *nodes.CreateTableAsStmt:
		return b.createView(n)
	case *nodes.RefreshMatViewStmt:
		if n.SkipData {
			b.refuse("no", "REFRESH WITH NO DATA", "use DROP MATERIALIZED VIEW")
		}
		return &Bound{Name: b.spelling(tableName(b.rangePath(n.Relation)))}
	case *nodes.DropStmt:
		bound := &Bound{IfExists: n.Missing_ok, Cascade: nodes.DropBehavior(n.Behavior) == nodes.DROP_CASCADE}
		b.atMost(n.Objects.Len(), MaxColumns, "names")
		for _, name := range items(n.Objects) {
			bound.Names = append(bound.Names, b.spelling(tableName(b.names(name.(*nodes.List).Items))))
		}
		return bound
	}
	return &Bound{Query: b.query(tree, scope{}).node}
}

func (b *binder) checkParams(given int, hint string) {
	for i := 0; b.params > given; i++ {
		if t := b.tokens[i]; t.kind == tokenParam {
			if n, _ := strconv.Atoi(t.text[1:]); n > given {
				b.errorAt(i, "there is no value for the parameter $%d", n).hint("%s", hint).coded(sqlstate.UndefinedParam).raise()
			}
		}
	}
}

func (b *binder) insert(n *nodes.InsertStmt) *Bound {
	switch {
	case n.OnConflictClause != nil:
		b.refuse("conflict", "ON CONFLICT", "a stream has no keys: read the latest row for each with DISTINCT ON")
	case n.ReturningList != nil:
		b.refuse("returning", "RETURNING", "")
	case n.Override != 0:
		b.refuse("overriding", "OVERRIDING", "")
	case n.SelectStmt == nil:
		b.refuse("default", "DEFAULT VALUES", "give the values")
	}
	sc := b.with(n.WithClause, scope{})
	name := tableName(b.rangePath(n.Relation))
	if b.builtIn(b.rangePath(n.Relation)) != nil {
		b.invalid(name, "%q is built in, so it takes no INSERT", name.text).raise()
	}
	table, spelling := b.stored(name, nil)
	columns := b.insertColumns(table, items(n.Cols))
	if len(columns) == 0 {
		b.invalid(name, "table %q has no columns", spelling).hint(noFields).raise()
	}

	var res result
	source := n.SelectStmt.(*nodes.SelectStmt)
	if source.ValuesLists != nil && isBare(source) {
		res.node = b.values(source.ValuesLists.Items, columns)
	} else {
		res = b.query(source, sc)
	}
	given := len(res.node.Columns)
	if given > len(columns) || n.Cols != nil && given < len(columns) {
		b.invalid(name, "INSERT has %d values for %d columns", given, len(columns)).hint("they are %s", listed(columnNames(columns))).raise()
	}
	columns = columns[:given]
	values := make([]*expr.Expr, given)
	for i, c := range columns {
		values[i] = b.assign(res.value(i), c)
	}
	return &Bound{Name: spelling, Columns: columns, Query: b.project(res.node, values, columnNames(columns))}
}

func (b *binder) insertColumns(table *plan.Node, list []nodes.Node) []vec.Column {
	ns := b.relationOf(table).columns
	chosen := ns.visible()
	if len(list) > 0 {
		chosen = nil
	}
	for _, item := range list {
		target := item.(*nodes.ResTarget)
		w := b.name(target.Name)
		i := b.one(ns, w)
		switch {
		case i < 0:
			b.noColumn([]word{w}, w.text, ns).raise()
		case target.Indirection != nil || ns.all[i].hidden:
			b.invalid(w, "INSERT into a part of a column, or into a hidden one, is not supported").raise()
		case slices.Contains(chosen, ns.all[i]):
			b.invalid(w, "column %q is named twice", w.text).raise()
		}
		chosen = append(chosen, ns.all[i])
	}
	columns := make([]vec.Column, len(chosen))
	for i, c := range chosen {
		columns[i] = vec.Column{Name: c.name, Type: c.value.Type}
	}
	return columns
}
