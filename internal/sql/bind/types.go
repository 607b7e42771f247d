package bind

import (
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

var (
	unknownType   = vec.Of(vec.Unknown)
	boolType      = vec.Of(vec.Bool)
	intType       = vec.Of(vec.Int)
	floatType     = vec.Of(vec.Float)
	textType      = vec.Of(vec.Text)
	timestampType = vec.Of(vec.Timestamp)
	intervalType  = vec.Of(vec.Interval)
	jsonType      = vec.Of(vec.JSON)
)

// kinds has the names of types as the grammar gives them: int4 for integer, bpchar for char.
var kinds = map[string]vec.Kind{
	"bool": vec.Bool, "boolean": vec.Bool, "int2": vec.Int, "int4": vec.Int, "int8": vec.Int, "bigint": vec.Int, "oid": vec.Int,
	"numeric": vec.Numeric, "float4": vec.Float, "float8": vec.Float, "double": vec.Float,
	"text": vec.Text, "name": vec.Text, "varchar": vec.Text, "bpchar": vec.Text, "timestamp": vec.Timestamp, "timestamptz": vec.Timestamp,
	"date": vec.Date, "interval": vec.Interval, "json": vec.JSON, "jsonb": vec.JSON,
}

// maxPrecision is PostgreSQL's limit for numeric(p,s).
const maxPrecision = 1000

func integer(n int64) *expr.Expr { return expr.Const(strconv.FormatInt(n, 10), intType) }
func boolean(v bool) *expr.Expr  { return expr.Const(strconv.FormatBool(v), boolType) }

func (b *binder) literal(n *nodes.A_Const) *expr.Expr {
	switch v := n.Val.(type) {
	case *nodes.Integer:
		return integer(v.Ival)
	case *nodes.Boolean:
		return boolean(v.Boolval)
	case *nodes.String:
		return expr.Const(b.word(v.Str).text, unknownType)
	case *nodes.Float:
		return b.number(v.Fval)
	}
	return expr.Null(unknownType)
}

// number binds a literal that has a point or an exponent, or that is too large for a bigint without its sign.
func (b *binder) number(text string) *expr.Expr {
	at := b.near(strings.TrimPrefix(text, "-"))
	if strings.ContainsAny(text, "xXoObB") {
		b.atMost(len(text), maxPrecision, "digits in a number")
		if n, ok := new(big.Int).SetString(text, 0); ok {
			text = n.String()
		}
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return integer(n)
	}
	d, scale, err := vec.ParseDecimal(text)
	b.check(at, err)
	t := vec.Type{Kind: vec.Numeric, Scaled: true, Scale: scale}
	return expr.Const(string(d.Append(nil, t)), t)
}

// A declared is a type as a statement names it.
type declared struct {
	vec.Type
	name      word
	modifiers []int64
}

func (b *binder) declared(n *nodes.TypeName) declared {
	d := declared{name: b.builtinName(n.Names)}
	if n.ArrayBounds != nil || n.Setof {
		b.invalid(d.name, "arrays and sets are not supported").hint("use jsonb").raise()
	}
	if d.Kind = kinds[d.name.text]; d.Kind == vec.Unknown {
		b.invalid(d.name, "type %q is not supported", shorten(d.name.text)).coded(sqlstate.UndefinedObject).
			hint("the types are boolean, bigint, numeric, double precision, text, timestamptz, date, interval and jsonb").
			suggest(d.name.text, slices.DeleteFunc(slices.Sorted(maps.Keys(kinds)), func(name string) bool { return len(name) < 5 })).raise()
	}
	d.Zoneless = d.name.text == "timestamp"
	for _, item := range items(n.Typmods) {
		if c, ok := item.(*nodes.A_Const); ok {
			item = c.Val
		}
		modifier, ok := item.(*nodes.Integer)
		if !ok {
			b.invalid(d.name, "the modifiers of a type must be whole numbers").raise()
		}
		d.modifiers = append(d.modifiers, modifier.Ival)
	}
	if len(d.modifiers) > 0 {
		b.modify(&d)
	}
	return d
}

func (b *binder) modify(d *declared) {
	first, count := d.modifiers[0], len(d.modifiers)
	switch {
	case d.Kind == vec.Numeric:
		scale := append(d.modifiers, 0)[1]
		if count > 2 || first < 1 || first > maxPrecision || scale < 0 || scale > first {
			b.invalid(d.name, "numeric(p,s) needs a p from 1 to %d, and an s from 0 to p", maxPrecision).raise()
		}
		d.Scaled, d.Precision, d.Scale = true, int(first), int(scale)
	case d.Kind == vec.Text && d.name.text != "text" && count == 1 && first > 0:
	case d.Kind == vec.Timestamp && count == 1 && first == 6:
	case d.Kind == vec.Interval && count == 1:
	default:
		b.invalid(d.name, "this modifier of the type %s is not supported", d.Kind).hint("leave it out").raise()
	}
}

func (b *binder) typeCast(n *nodes.TypeCast, sc scope) *expr.Expr {
	return b.castAs(b.expression(n.Arg, sc), n.TypeName)
}

func (b *binder) castAs(e *expr.Expr, to *nodes.TypeName) *expr.Expr {
	at := b.here()
	if name := b.builtinName(to.Names); pgcatalog.IsReference(name.text) && to.ArrayBounds == nil {
		return b.reference(name, name.text, e)
	}
	d := b.declared(to)
	switch oid := b.oidOf(e); {
	case oid != e && d.Kind == vec.Int:
		e = oid
	case oid != e:
		e = new(*e) // which is only its name
	}
	switch {
	case d.name.text == "bpchar":
		b.refuse("char", "a cast to char, which pads with spaces,", "cast to text or varchar")
	case d.Kind == vec.Interval && len(d.modifiers) > 0:
		e = b.withUnit(at, e, d.modifiers[0])
	case d.Kind == vec.Text && len(d.modifiers) > 0:
		return b.apply(at, "substring", b.cast(at, e, textType), integer(1), integer(d.modifiers[0]))
	}
	return b.cast(at, e, d.Type)
}

var intervalUnits = map[int64]string{
	nodes.INTERVAL_MASK_YEAR: "year", nodes.INTERVAL_MASK_MONTH: "month", nodes.INTERVAL_MASK_DAY: "day",
	nodes.INTERVAL_MASK_HOUR: "hour", nodes.INTERVAL_MASK_MINUTE: "minute", nodes.INTERVAL_MASK_SECOND: "second",
}

// withUnit returns the text of INTERVAL '10' SECOND.
func (b *binder) withUnit(at word, e *expr.Expr, mask int64) *expr.Expr {
	unit, allowed := intervalUnits[mask], "+-0123456789 "
	if unit == "second" {
		allowed += "."
	}
	if unit == "" || e.Type.Kind != vec.Unknown || e.Value == nil || strings.Trim(*e.Value, allowed) != "" {
		b.invalid(at, "a unit after an interval is supported only for one whole number, or for seconds").
			hint("put the units in the quotes: INTERVAL '1 day 2.5 hours'").raise()
	}
	return expr.Const(*e.Value+" "+unit, unknownType)
}

func (b *binder) cast(at word, e *expr.Expr, t vec.Type) *expr.Expr {
	if e.Type == t {
		return e
	}
	b.checkContext() // an array may have very many elements
	e, err := expr.Cast(e, t)
	b.check(at, err)
	return e
}

// typed makes text of a literal that nothing has given a type.
func (b *binder) typed(e *expr.Expr) *expr.Expr {
	if e.Type.Kind != vec.Unknown {
		return e
	}
	return b.cast(b.here(), e, textType)
}

func (b *binder) unify(at word, es ...*expr.Expr) []*expr.Expr {
	es, err := expr.Unify(es...)
	b.check(at, err)
	return es
}

func (b *binder) assign(e *expr.Expr, to vec.Column) *expr.Expr {
	e, err := expr.Assign(e, to.Type)
	if err != nil {
		b.invalid(b.here(), "column %q: %v", to.Name, err).raise()
	}
	return e
}

// constant binds and evaluates an expression that may read nothing.
func (b *binder) constant(n nodes.Node, t vec.Type, what string) *vec.Vector {
	e, err := expr.Assign(b.expression(n, scope{clause: what, constant: true}), t)
	if err != nil {
		b.invalid(b.here(), "%s: %v", what, err).raise()
	}
	v, err := expr.Eval(e)
	b.check(b.here(), err)
	return v
}

// required is constant for a value that must not be NULL.
func (b *binder) required(n nodes.Node, t vec.Type, what string) *vec.Vector {
	v := b.constant(n, t, what)
	if v.IsNull(0) && b.describing && b.params > 0 {
		return b.standIn(t)
	}
	if v.IsNull(0) {
		b.invalid(b.here(), "%s must not be NULL", what).raise()
	}
	return v
}
