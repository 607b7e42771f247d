package bind

import (
	"cmp"
	"slices"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// fromFunction binds a function in FROM. All but the windows have rows that are known before the statement runs.
func (b *binder) fromFunction(n *nodes.RangeFunction, sc scope) *relation {
	name, f := b.tableFunction(n)
	label := name
	if n.Alias != nil {
		label.text = b.untagged(n.Alias.Aliasname)
	}
	sc = sc.in("an argument of " + name.text)
	sc.constant = true
	switch {
	case name.text == "generate_series":
		b.checkArguments(name, f, 2, 3)
		args := b.seriesArguments(name, b.expressions(f.Args.Items, sc))
		return b.valueRows(label, args[0].Type, b.series(name, args[0], args[1], args[2]))
	case name.text == "unnest":
		b.checkArguments(name, f, 1, 1)
		elements := cmp.Or(b.array(name, f.Args.Items[0], sc), &array{}).elements
		return b.valueRows(label, b.elementType(f.Args.Items[0]), elements)
	case arrayMakers[name.text] > 0:
		rel := b.from(nil, sc)
		rel.arrays = map[string]*array{label.text: b.madeArray(name, f)}
		return rel
	case b.isSystemFunction(name.text):
		return b.valueRows(label, textType, []*expr.Expr{b.function(f, sc)})
	case name.text == "pg_available_extensions" && f.Args == nil:
		return b.builtIn([]word{{text: pgcatalog.System, at: name.at}, name})
	}
	sc.constant = false
	return b.timeWindows(name, b.windowArguments(name, f), sc)
}

// elementType returns the type that an array has even without elements.
func (b *binder) elementType(array nodes.Node) vec.Type {
	switch n := array.(type) {
	case *nodes.TypeCast:
		return b.castAs(expr.Null(unknownType), elementName(n.TypeName)).Type
	case *nodes.ColumnRef:
		if w, isName := b.bareName(n); !isName && w.text != "" && b.paramValue(w).Type.Kind != vec.Unknown {
			return b.paramValue(w).Type
		}
	}
	return textType
}

// valueRows returns a table of one column, which has the table's name, and the values' type if there are any.
func (b *binder) valueRows(name word, ifNone vec.Type, values []*expr.Expr) *relation {
	n := plan.Node{Op: plan.Values, Columns: []vec.Column{{Name: name.text, Type: ifNone}}}
	for _, e := range values {
		if e = b.typed(e); len(b.needs(e)) > 0 || b.hasSubquery(e) {
			b.invalid(name, "a function in FROM that reads a column is not supported").hint("give it constants").raise()
		}
		n.Rows, n.Columns[0].Type = append(n.Rows, []*expr.Expr{e}), e.Type
	}
	rel := b.relationOf(b.node(n))
	awaitsValues := b.describing && b.params > 0
	rel.tables, rel.empty = []table{{name, rel.columns}}, len(values) == 0 && !awaitsValues
	return rel
}

// series returns the values of generate_series.
func (b *binder) series(name word, value, last, step *expr.Expr) (values []*expr.Expr) {
	holds := func(op string, left, right *expr.Expr) bool {
		v, err := expr.Eval(b.apply(name, op, left, right))
		b.check(name, err)
		return v.IsTrue(0)
	}
	within, zero := "<=", b.apply(name, "-", step, step)
	if holds("=", step, zero) {
		b.invalid(name, "the step of generate_series must not be zero").raise()
	} else if holds("<", step, zero) {
		within = ">="
	}
	for !isNull(step) && holds(within, value, last) {
		if len(values) == MaxSeries {
			b.invalid(name, "generate_series gives more than %d rows", MaxSeries).hint("use a longer step").as(fault.ErrTooLarge).raise()
		}
		b.spend(1)
		if values = append(values, value); holds("=", value, last) { // one more step might overflow
			break
		}
		value = b.cast(name, b.apply(name, "+", value, step), last.Type)
	}
	return values
}

// seriesArguments returns a start, an end and a step, which are numbers, or two times and an interval.
func (b *binder) seriesArguments(name word, args []*expr.Expr) []*expr.Expr {
	isNumber := func(e *expr.Expr) bool { return e.Type.Kind == vec.Int || e.Type.Kind == vec.Numeric }
	if len(args) == 2 {
		args = append(args, integer(1))
	}
	if slices.ContainsFunc(args, isNumber) {
		if args = b.unify(name, args...); !isNumber(args[0]) {
			b.invalid(name, "generate_series takes bigint, numeric or timestamptz, not %s", args[0].Type).hint("add a cast").raise()
		}
		return args
	}
	return []*expr.Expr{b.cast(name, args[0], timestampType), b.cast(name, args[1], timestampType), b.cast(name, args[2], intervalType)}
}
