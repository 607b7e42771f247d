package expr

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

// ErrNoFunction marks the error for a name that no function or operator has.
var ErrNoFunction = errors.New("no such function")

const (
	// maxFolded is the most bytes of a computed constant that a plan stores in place of its expression.
	maxFolded = 64 << 10
	// maxSearched is the most bytes of a constant that a regular expression searches while a plan is made, when nothing can stop it.
	maxSearched = 256
	// maxStaticScale is the greatest scale that a type is given.
	maxStaticScale = 1000
)

// Call is Funcs.Call with no Go functions.
func Call(name string, args ...*Expr) (*Expr, error) { return Funcs(nil).Call(name, args...) }

// Call returns a call of the function or operator that best fits the arguments, which it
// casts to suit. The result is a constant if they all are, unless computing it fails.
func (f Funcs) Call(name string, args ...*Expr) (*Expr, error) {
	if fn, ok := f[name]; ok && !isSyntax(name) {
		return resolve(name, []overload{fn.overload(name)}, args)
	}
	switch {
	case name == "date" && len(args) == 1:
		return Cast(args[0], vec.Of(vec.Date))
	case (name == "round" || name == "trunc") && len(args) == 2 && args[0].kind() == vec.Float: // as inferred fractions are
		exact, err := Cast(args[0], vec.Of(vec.Numeric))
		if err != nil {
			return nil, err
		}
		args = []*Expr{exact, args[1]}
	case name == "timezone" && len(args) == 2 && args[1].Type.Zoneless:
		name = "from_zone"
	case name == "!~" || name == "!~*":
		match, err := Call(name[1:], args...)
		if err != nil {
			return nil, err
		}
		return Call("not", match)
	case name == "||" || name == "concat" || name == "concat_ws":
		var err error
		if args, err = asTexts(name, args); err != nil {
			return nil, err
		}
	}
	list, ok := functions[cmp.Or(aliases[name], name)]
	if !ok || name == "cast" {
		return nil, fault.Mark(ErrNoFunction, invalid("%s", doesNotExist(name, args)))
	}
	return resolve(name, list, args)
}

func resolve(name string, list []overload, args []*Expr) (_ *Expr, err error) {
	o, err := choose(name, list, args)
	if err != nil {
		return nil, err
	}
	if o.build == nil {
		return resolve(name, list, []*Expr{args[1], args[0]})
	}
	zoneless := o.result == vec.Timestamp && isZoneless(name, args)
	args = slices.Clone(args)
	for i, k := range o.paramsFor(len(args)) {
		if args[i], err = toKind(args[i], k); err != nil {
			return nil, err
		}
	}
	t := vec.Type{Kind: o.result, Zoneless: zoneless}
	if o.result == vec.Numeric && o.scale != nil {
		t = numericType(o.scale(args))
	}
	return finish(o, apply(o.name, t, args...))
}

// isZoneless reports whether PostgreSQL's function gives a timestamp without a zone.
func isZoneless(name string, args []*Expr) bool {
	has := func(test func(vec.Type) bool) bool {
		return slices.ContainsFunc(args, func(arg *Expr) bool { return test(arg.Type) })
	}
	switch {
	case name == "timezone" || name == "from_zone":
		return name == "timezone"
	case name == "+" || name == "-":
		return args[0].Type != vec.Of(vec.Timestamp)
	case name == "date_trunc" && len(args) == 3:
		return false
	}
	return has(func(t vec.Type) bool { return t.Zoneless }) && !has(func(t vec.Type) bool { return t == vec.Of(vec.Timestamp) })
}

func numericType(scale int, known bool) vec.Type {
	if !known || scale > maxStaticScale {
		return vec.Of(vec.Numeric)
	}
	return vec.Type{Kind: vec.Numeric, Scaled: true, Scale: max(scale, 0)}
}

// finish checks a new node, and folds it if it can.
func finish(o *overload, e *Expr) (*Expr, error) {
	if err := e.checkSize(); err != nil {
		return nil, err
	}
	if _, err := o.build(e); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Op != OpConst }) {
		return e, nil
	}
	if o.searches && slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Value != nil && len(*arg.Value) > maxSearched }) {
		return e, nil
	}
	v, err := Eval(e)
	switch {
	case err != nil: // it fails when a row reaches it, or is a Go function
		return e, nil
	case v.IsNull(0):
		return Null(e.Type), nil
	case len(v.Texts) > 0 && len(v.Texts[0]) > maxFolded:
		return e, nil
	}
	return Const(string(vec.AppendText(nil, v, 0)), e.Type), nil
}

// The costs of passing an argument. As in PostgreSQL, an overload needs the fewest casts, then
// the fewest to a kind that is not preferred, and only then suits the literals best.
const (
	costCast        = 1 << 44
	costUnpreferred = 1 << 22
)

func isPreferred(k vec.Kind) bool { return k == vec.Float || k == vec.Timestamp }

// widens reports whether a cast is implicit.
func widens(from, to vec.Kind) bool {
	return from == vec.Int && to == vec.Numeric || (from == vec.Int || from == vec.Numeric) && to == vec.Float ||
		from == vec.Date && to == vec.Timestamp
}

func (o *overload) cost(args []*Expr) (cost int64, fits bool) {
	params := o.paramsFor(len(args))
	if len(params) != len(args) || o.spread != nil && params == nil {
		return 0, false
	}
	for i, to := range params {
		switch from := args[i].kind(); {
		case from == to:
		case widens(from, to):
			cost += costCast + costUnpreferred*bit(!isPreferred(to))
		case from != vec.Unknown:
			return 0, false
		case len(args) == 2 && isOperator(o.name) && args[1-i].kind() == to:
		case to == vec.Text:
			cost++
		default:
			cost += 3 - bit(isPreferred(to))
		}
	}
	return cost, true
}

func choose(name string, list []overload, args []*Expr) (*overload, error) {
	var best *overload
	var least int64
	var tied bool
	for i := range list {
		switch cost, fits := list[i].cost(args); {
		case fits && (best == nil || cost < least):
			best, least, tied = &list[i], cost, false
		case fits && cost == least:
			tied = true
		}
	}
	// A literal that is added to a date may be days or an interval.
	tied = tied || name == "+" && hasKind(args, vec.Date) && hasKind(args, vec.Unknown)
	switch {
	case best == nil:
		return nil, fault.Mark(sqlstate.UndefinedFunction, mismatch(name, list, args))
	case tied && isOperator(name):
		return nil, invalid("operator is not unique: %s; give the literal a type, as in interval '1 day'", signature(name, args))
	case tied:
		return nil, invalid("function %s is not unique; give the literal a type with a cast", signature(name, args))
	}
	return best, nil
}

func hasKind(args []*Expr, k vec.Kind) bool {
	return slices.ContainsFunc(args, func(e *Expr) bool { return e.kind() == k })
}

// asTexts casts the arguments of a concatenation, which takes values of any type.
func asTexts(name string, args []*Expr) (_ []*Expr, err error) {
	if name == "||" && !hasKind(args, vec.Text) {
		if hasKind(args, vec.JSON) {
			return nil, invalid("|| on jsonb is not supported; to join texts use ->> or a cast, such as x::text")
		}
		if !hasKind(args, vec.Unknown) {
			return args, nil
		}
	}
	cast := make([]*Expr, len(args))
	for i, arg := range args {
		if arg.kind() == vec.Bool && name != "||" {
			cast[i], err = toLetter(arg)
		} else {
			cast[i], err = toKind(arg, vec.Text)
		}
		if err != nil {
			return nil, err
		}
	}
	return cast, nil
}

// toLetter gives t or f, which is how concat writes a boolean.
func toLetter(e *Expr) (*Expr, error) {
	word, err := toKind(e, vec.Text)
	if err != nil {
		return nil, err
	}
	return Call("left", word, Const("1", vec.Of(vec.Int)))
}
