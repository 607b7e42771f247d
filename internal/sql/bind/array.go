package bind

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

// An array has one dimension, and a length that is known before any row is read. No value in a plan is an
// array: it stands only where the binder can take it apart, such as after ANY. A nil *array is NULL.
type array struct{ elements []*expr.Expr }

const arrayHint = "an array must be ARRAY[...] or a constant, and is only for ANY, ALL, unnest, a subscript, array_length and array_to_string"

func textArray(texts ...string) *array {
	a := &array{}
	for _, text := range texts {
		a.elements = append(a.elements, expr.Const(text, textType))
	}
	return a
}

// array binds what must be one. The word is that of its user.
func (b *binder) array(at word, node nodes.Node, sc scope) *array {
	b.enter()
	defer b.leave()
	switch n := node.(type) {
	case *nodes.A_ArrayExpr:
		return b.newArray(at, b.expressions(items(n.Elements), sc))
	case *nodes.TypeCast:
		if n.TypeName.ArrayBounds != nil {
			return b.castArray(b.array(at, n.Arg, sc), n.TypeName)
		}
	case *nodes.A_Expr:
		if n.Kind == nodes.AEXPR_OP && n.Lexpr != nil && b.lastName(n.Name) == "||" {
			return b.concatenated(at, b.array(at, n.Lexpr, sc), b.array(at, n.Rexpr, sc))
		}
	case *nodes.SubLink:
		if nodes.SubLinkType(n.SubLinkType) == nodes.ARRAY_SUBLINK && b.subqueryBlock(n, sc).isEmpty() {
			return &array{}
		}
	case *nodes.FuncCall:
		if name := b.builtinName(n.Funcname); arrayMakers[name.text] > 0 {
			return b.madeArray(name, n)
		}
	case *nodes.ColumnRef:
		w, isName := b.bareName(n)
		if a, found := sc.array(w); isName && found {
			b.labels[n] = w.text
			return a
		}
		if !isName && w.text != "" && (b.describing || b.paramValue(w).Op == opArray) {
			return b.arrayParam(w)
		}
	}
	return b.constantArray(at, b.expression(node, sc))
}

func (sc *scope) array(name word) (_ *array, found bool) {
	for ; sc != nil; sc = sc.outer {
		if sc.from == nil {
			continue
		}
		if a, found := sc.from.arrays[name.text]; found {
			return a, true
		} else if len(sc.from.columns.find(name)) > 0 {
			break
		}
	}
	return nil, false
}

// newArray leaves literals without a type, unless another element has one.
func (b *binder) newArray(at word, elements []*expr.Expr) *array {
	if slices.ContainsFunc(elements, func(e *expr.Expr) bool { return e.Type.Kind != vec.Unknown }) {
		elements = b.unify(at, elements...)
	}
	return &array{elements}
}

func (b *binder) castArray(a *array, name *nodes.TypeName) *array {
	if a == nil {
		return nil
	}
	scalar, cast := elementName(name), &array{}
	for _, e := range a.elements {
		cast.elements = append(cast.elements, b.castAs(e, scalar))
	}
	return cast
}

// elementName returns int for int[].
func elementName(array *nodes.TypeName) *nodes.TypeName {
	scalar := *array
	scalar.ArrayBounds = nil
	return &scalar
}

func (b *binder) concatenated(at word, left, right *array) *array {
	if left == nil || right == nil {
		return cmp.Or(left, right)
	}
	b.spend(len(left.elements) + len(right.elements))
	return b.newArray(at, slices.Concat(left.elements, right.elements))
}

// constantArray reads one such as '{1,"a b",NULL}'.
func (b *binder) constantArray(at word, e *expr.Expr) *array {
	if e.Type.Kind == vec.JSON {
		b.invalid(at, "jsonb as an array, or with a subscript, is not supported").hint("use -> or ->>").raise()
	}
	if e.Op != expr.OpConst || e.Type.Kind != vec.Unknown && e.Type.Kind != vec.Text {
		b.invalid(at, "this array is not supported").hint(arrayHint).raise()
	}
	if e.Value == nil {
		return nil
	}
	texts, ok := splitArray(*e.Value)
	if !ok {
		b.invalid(at, "%q is not an array of one dimension", shorten(*e.Value)).coded(sqlstate.InvalidText).hint("write '{a,b}'").raise()
	}
	b.spend(len(texts))
	a := &array{}
	for _, text := range texts {
		a.elements = append(a.elements, &expr.Expr{Op: expr.OpConst, Type: unknownType, Value: text})
	}
	return a
}

var arrayElement = regexp.MustCompile(`^\s*(?:"((?:[^"\\]|\\(?s:.))*)"|([^\s"\\{},](?:[^"\\{},]*[^\s"\\{},])?))\s*(,|\}$)`)

var escaped = regexp.MustCompile(`\\((?s:.))`)

// splitArray gives nil for an element that is NULL.
func splitArray(literal string) (elements []*string, ok bool) {
	rest, ok := strings.CutPrefix(strings.TrimSpace(literal), "{")
	if !ok || strings.TrimSpace(rest) == "}" {
		return nil, ok
	}
	for {
		found := arrayElement.FindStringSubmatch(rest)
		switch {
		case found == nil:
			return nil, false
		case strings.EqualFold(found[2], "null"):
			elements = append(elements, nil)
		default:
			elements = append(elements, new(found[2]+escaped.ReplaceAllString(found[1], "$1")))
		}
		if found[3] == "}" {
			return elements, true
		}
		rest = rest[len(found[0]):]
	}
}

// arrayMakers and arrayReaders have the functions that give and take an array, with their numbers of arguments.
var (
	arrayMakers  = map[string]int{"string_to_array": 2, "parse_ident": 1, "current_schemas": 1}
	arrayReaders = map[string]int{"array_length": 2, "array_lower": 2, "array_upper": 2, "cardinality": 1, "array_to_string": 2}
)

func (b *binder) madeArray(name word, n *nodes.FuncCall) *array {
	b.checkScalarCall(name, n)
	b.checkArguments(name, n, arrayMakers[name.text], arrayMakers[name.text])
	if name.text == "current_schemas" {
		a := &array{[]*expr.Expr{b.callSystem(name, "current_schema")}}
		if b.required(n.Args.Items[0], boolType, "the argument of current_schemas").IsTrue(0) {
			a.elements = append(a.elements, expr.Const(pgcatalog.System, textType)) // which weir searches last
		}
		return a
	}
	what := "an argument of " + name.text
	text := b.constant(n.Args.Items[0], textType, what)
	switch {
	case text.IsNull(0):
		return nil
	case name.text == "parse_ident":
		path, err := SplitName(text.Texts[0])
		b.check(name, err)
		return textArray(path...)
	case text.Texts[0] == "":
		return &array{}
	}
	separator := b.required(n.Args.Items[1], textType, what).Texts[0]
	if separator == "" {
		return textArray(text.Texts[0])
	}
	b.spend(strings.Count(text.Texts[0], separator))
	return textArray(strings.Split(text.Texts[0], separator)...)
}

func (b *binder) readArray(name word, n *nodes.FuncCall, sc scope) *expr.Expr {
	b.checkArguments(name, n, arrayReaders[name.text], arrayReaders[name.text])
	a := b.array(name, n.Args.Items[0], sc)
	if name.text == "array_to_string" {
		separator := b.cast(name, b.expression(n.Args.Items[1], sc), textType)
		if a == nil {
			return expr.Null(textType)
		}
		return b.apply(name, "concat_ws", slices.Concat([]*expr.Expr{separator, expr.Null(textType)}, a.elements)...)
	}
	switch {
	case a == nil:
		return expr.Null(intType)
	case name.text == "cardinality":
	case b.required(n.Args.Items[1], intType, "the dimension of an array").Ints[0] != 1 || len(a.elements) == 0:
		return expr.Null(intType)
	case name.text == "array_lower":
		return integer(1)
	}
	return integer(int64(len(a.elements)))
}

func (b *binder) subscript(n *nodes.A_Indirection, sc scope) *expr.Expr {
	index, ok := n.Indirection.Items[0].(*nodes.A_Indices)
	if !ok || index.IsSlice || n.Indirection.Len() > 1 {
		b.refuse("[", "a slice, a second subscript or a field of an expression", "use -> or ->> on jsonb")
	}
	at := b.near("[")
	a, place := b.array(at, n.Arg, sc), b.cast(at, b.expression(index.Uidx, sc), intType)
	if a == nil || len(a.elements) == 0 {
		return expr.Null(unknownType)
	}
	var args []*expr.Expr
	for i, e := range a.elements {
		args = append(args, b.apply(at, "=", b.again(place), integer(int64(i+1))), b.again(e))
	}
	return b.apply(at, "case", append(args, expr.Null(unknownType))...)
}

// quantifiedArray binds ANY or ALL of an array.
func (b *binder) quantifiedArray(at word, n *nodes.A_Expr, left *expr.Expr, sc scope) *expr.Expr {
	a, isAll := b.array(at, n.Rexpr, sc), n.Kind == nodes.AEXPR_OP_ALL
	switch {
	case a == nil:
		return expr.Null(boolType)
	case len(a.elements) == 0:
		return boolean(isAll)
	case at.text == "=" && !isAll, at.text == "<>" && isAll:
		return b.negated(isAll, b.apply(at, "in", append([]*expr.Expr{left}, a.elements...)...))
	}
	tests := make([]*expr.Expr, len(a.elements))
	for i, e := range a.elements {
		tests[i] = b.binary(at, b.again(left), b.again(e))
	}
	if isAll {
		return b.apply(at, "and", tests...)
	}
	return b.apply(at, "or", tests...)
}
