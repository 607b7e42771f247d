package bind

import (
	"errors"
	"slices"
	"strings"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/vec"
)

// expression returns one over slots.
func (b *binder) expression(node nodes.Node, sc scope) *expr.Expr {
	b.enter()
	defer b.leave()
	switch n := node.(type) {
	case *nodes.ColumnRef:
		return b.columnRef(n, sc)
	case *nodes.A_Const:
		return b.literal(n)
	case *nodes.TypeCast:
		return b.typeCast(n, sc)
	case *nodes.A_Expr:
		return b.operation(n, sc)
	case *nodes.BoolExpr:
		return b.logic(n, sc)
	case *nodes.NullTest:
		arg := b.typed(b.expression(n.Arg, sc))
		if n.Nulltesttype == nodes.IS_NULL {
			return b.apply(b.near("is"), "is_null", arg)
		}
		return b.apply(b.near("is"), "is_not_null", arg)
	case *nodes.BooleanTest:
		test := booleanTests[n.Booltesttype]
		return b.negated(test.negated, b.apply(b.near("is"), test.name, b.condition(n.Arg, sc, "IS")))
	case *nodes.CaseExpr:
		return b.caseOf(n, sc)
	case *nodes.CoalesceExpr:
		return b.apply(b.near("coalesce"), "coalesce", b.expressions(items(n.Args), sc)...)
	case *nodes.MinMaxExpr:
		name, _ := b.label(n)
		return b.apply(b.near(name), name, b.expressions(items(n.Args), sc)...)
	case *nodes.FuncCall:
		return b.function(n, sc)
	case *nodes.SQLValueFunction:
		return b.valueFunction(n)
	case *nodes.SubLink:
		return b.subquery(n, sc)
	case *nodes.CollateClause:
		return b.collate(n, sc)
	case *nodes.A_Indirection:
		return b.subscript(n, sc)
	}
	b.refuseExpression(node)
	return nil
}

func (b *binder) refuseExpression(node nodes.Node) {
	switch node.(type) {
	case *nodes.A_ArrayExpr:
		b.refuse("array", "ARRAY as a value", "use it after ANY or in unnest, or use jsonb")
	case *nodes.RowExpr:
		b.refuse("(", "a row as a value", "take the columns one by one")
	case *nodes.GroupingSet, *nodes.GroupingFunc:
		b.refuse("group", "grouping with GROUPING SETS, ROLLUP, CUBE or ()", "put one GROUP BY for each set in a UNION ALL")
	case *nodes.SetToDefault:
		b.refuse("default", "DEFAULT outside the VALUES of an INSERT", `to use it as a name, quote it: "default"`)
	case *nodes.NamedArgExpr:
		b.refuse("=>", "a named argument", "give the arguments in order")
	}
	// What is left of the grammar's expressions begins with a word of either family.
	at := slices.IndexFunc(b.tokens[b.cursor:], func(t token) bool {
		return t.kind == tokenKeyword && (strings.HasPrefix(t.text, "json") || strings.HasPrefix(t.text, "xml") || t.text == "document")
	})
	if at < 0 {
		b.invalid(b.here(), "this kind of expression is not supported").raise()
	}
	name := b.token(b.cursor + at).text
	b.refuse(name, strings.ToUpper(name), "cast to jsonb, and use -> or ->>")
}

var booleanTests = map[nodes.BoolTestType]struct {
	name    string
	negated bool
}{
	nodes.IS_TRUE: {"is_true", false}, nodes.IS_NOT_TRUE: {"is_true", true},
	nodes.IS_FALSE: {"is_false", false}, nodes.IS_NOT_FALSE: {"is_false", true},
	nodes.IS_UNKNOWN: {"is_null", false}, nodes.IS_NOT_UNKNOWN: {"is_not_null", false},
}

func (b *binder) expressions(list []nodes.Node, sc scope) []*expr.Expr {
	es := make([]*expr.Expr, len(list))
	for i, n := range list {
		es[i] = b.expression(n, sc)
	}
	return es
}

// apply calls an operator or a function, whose errors point at a word.
func (b *binder) apply(at word, name string, args ...*expr.Expr) *expr.Expr {
	if opposites[name] != "" || name == "in" || name == "is_distinct_from" {
		args = b.byOID(at, args)
	}
	e, err := b.Funcs.Call(name, args...)
	if errors.Is(err, expr.ErrNoFunction) {
		b.invalid(at, "the operator or function %s is not supported", name).raise()
	}
	b.check(at, err)
	return e
}

func (b *binder) not(e *expr.Expr) *expr.Expr { return b.apply(b.near("not"), "not", e) }

func (b *binder) negated(negate bool, e *expr.Expr) *expr.Expr {
	if negate {
		return b.not(e)
	}
	return e
}

// condition binds an expression that must be boolean.
func (b *binder) condition(n nodes.Node, sc scope, of string) *expr.Expr {
	e := b.expression(n, sc)
	if e.Type.Kind != vec.Bool && e.Type.Kind != vec.Unknown {
		b.invalid(b.here(), "the argument of %s must be boolean, not %s", of, e.Type).hint("compare it with something").raise()
	}
	return b.cast(b.here(), e, boolType)
}

// operands lists those of a chain of AND or of OR, which the parser nests to the left.
func operands(n nodes.Node, op nodes.BoolExprType) []nodes.Node {
	var list []nodes.Node
	for stack := []nodes.Node{n}; len(stack) > 0; {
		n, stack = stack[len(stack)-1], stack[:len(stack)-1]
		if chain, ok := n.(*nodes.BoolExpr); ok && chain.Boolop == op {
			stack = append(stack, chain.Args.Items[1], chain.Args.Items[0])
		} else {
			list = append(list, n)
		}
	}
	return list
}

func (b *binder) logic(n *nodes.BoolExpr, sc scope) *expr.Expr {
	if n.Boolop == nodes.NOT_EXPR {
		return b.not(b.condition(n.Args.Items[0], sc, "NOT"))
	}
	name := "AND"
	if n.Boolop == nodes.OR_EXPR {
		name = "OR"
	}
	var args []*expr.Expr
	for _, operand := range operands(n, n.Boolop) {
		args = append(args, b.condition(operand, sc, name))
	}
	return b.apply(b.near(fold(name)), fold(name), args...)
}

// conditions binds a clause as a list that must all be true. It makes no difference between false and NULL.
func (b *binder) conditions(clause nodes.Node, sc scope) []*expr.Expr {
	if clause == nil {
		return nil
	}
	var list []*expr.Expr
	for _, n := range operands(clause, nodes.AND_EXPR) {
		if link, negate := quantified(n); link != nil {
			list = append(list, b.quantifiedConditions(link, negate, sc)...)
		} else {
			list = append(list, b.condition(n, sc, sc.clause))
		}
	}
	return list
}

func (b *binder) operation(n *nodes.A_Expr, sc scope) *expr.Expr {
	if n.Lexpr == nil {
		at := b.operator(n.Name)
		if at.text != "-" {
			b.invalid(at, "the prefix operator %s is not supported", at.text).raise()
		}
		return b.apply(at, "neg", b.expression(n.Rexpr, sc))
	}
	left := b.expression(n.Lexpr, sc)
	at := b.operator(n.Name)
	switch n.Kind {
	case nodes.AEXPR_OP, nodes.AEXPR_LIKE, nodes.AEXPR_ILIKE:
		return b.binary(at, left, b.expressions(withEscape(n.Rexpr), sc)...)
	case nodes.AEXPR_DISTINCT, nodes.AEXPR_NOT_DISTINCT:
		return b.negated(n.Kind == nodes.AEXPR_NOT_DISTINCT, b.apply(b.near("is"), "is_distinct_from", left, b.expression(n.Rexpr, sc)))
	case nodes.AEXPR_NULLIF:
		return b.apply(b.near("nullif"), "nullif", left, b.expression(n.Rexpr, sc))
	case nodes.AEXPR_IN:
		in := b.near("in")
		return b.negated(at.text == "<>", b.apply(in, "in", append([]*expr.Expr{left}, b.expressions(n.Rexpr.(*nodes.List).Items, sc)...)...))
	case nodes.AEXPR_BETWEEN, nodes.AEXPR_NOT_BETWEEN, nodes.AEXPR_BETWEEN_SYM, nodes.AEXPR_NOT_BETWEEN_SYM:
		return b.between(n, left, sc)
	}
	return b.quantifiedArray(at, n, left, sc)
}

func (b *binder) operator(name *nodes.List) word {
	path := b.names(items(name))
	if len(path) > 1 && dotted(path[:len(path)-1]) != pgcatalog.System {
		b.refuse("operator", "OPERATOR with a schema other than pg_catalog", "write the operator by itself")
	}
	return path[len(path)-1]
}

// patternOperators has those that are known to package expr by another name, or as negations.
var patternOperators = map[string]string{"~~": "like", "!~~": "like", "~~*": "ilike", "!~~*": "ilike", "!~": "~", "!~*": "~*"}

// binary takes a second right operand for the ESCAPE of a LIKE.
func (b *binder) binary(at word, left *expr.Expr, right ...*expr.Expr) *expr.Expr {
	args := append([]*expr.Expr{left}, right...)
	name, isPattern := patternOperators[at.text]
	if !isPattern {
		return b.apply(at, at.text, args...)
	}
	negate := at.text[0] == '!'
	if name[0] != '~' {
		at.text = name
	}
	return b.negated(negate, b.apply(at, name, args...))
}

func withEscape(right nodes.Node) []nodes.Node {
	if f, ok := right.(*nodes.FuncCall); ok && isSyntax(f) && f.Funcname.Items[1].(*nodes.String).Str == "like_escape" {
		return f.Args.Items
	}
	return []nodes.Node{right}
}

func (b *binder) between(n *nodes.A_Expr, value *expr.Expr, sc scope) *expr.Expr {
	at := b.near("between")
	bounds := b.expressions(n.Rexpr.(*nodes.List).Items, sc)
	within := func(low, high *expr.Expr) *expr.Expr {
		return b.apply(at, "and", b.apply(at, ">=", b.again(value), low), b.apply(at, "<=", b.again(value), high))
	}
	e := within(bounds[0], bounds[1])
	if n.Kind == nodes.AEXPR_BETWEEN_SYM || n.Kind == nodes.AEXPR_NOT_BETWEEN_SYM {
		e = b.apply(at, "or", e, within(b.again(bounds[1]), b.again(bounds[0])))
	}
	return b.negated(n.Kind == nodes.AEXPR_NOT_BETWEEN || n.Kind == nodes.AEXPR_NOT_BETWEEN_SYM, e)
}

func (b *binder) caseOf(n *nodes.CaseExpr, sc scope) *expr.Expr {
	at := b.near("case")
	var subject *expr.Expr
	if n.Arg != nil {
		subject = b.typed(b.expression(n.Arg, sc))
	}
	var args []*expr.Expr
	for _, item := range items(n.Args) {
		when := item.(*nodes.CaseWhen)
		if subject == nil {
			args = append(args, b.condition(when.Expr, sc, "WHEN"))
		} else {
			args = append(args, b.apply(b.near("when"), "=", b.again(subject), b.expression(when.Expr, sc)))
		}
		args = append(args, b.expression(when.Result, sc))
	}
	otherwise := expr.Null(unknownType)
	if n.Defresult != nil {
		otherwise = b.expression(n.Defresult, sc)
	}
	return b.apply(at, "case", append(args, otherwise)...)
}

func (b *binder) collate(n *nodes.CollateClause, sc scope) *expr.Expr {
	e := b.typed(b.expression(n.Arg, sc))
	at := b.near("collate")
	if name := b.builtinName(n.Collname).text; name != "C" && name != "POSIX" && name != "default" || e.Type.Kind != vec.Text {
		b.invalid(at, `COLLATE is not supported, except as "C" of a text`).hint("text always sorts by its bytes").raise()
	}
	return e
}
