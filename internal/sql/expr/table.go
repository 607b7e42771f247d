package expr

import (
	"slices"

	"github.com/weir/weir/internal/sql/vec"
)

// functions has every operator and function, by the name that a plan stores.
var functions = byName(
	logic(), comparisons(), casts(), arithmetic(), powers(), textFunctions(), likes(), regexps(),
	timeArithmetic(), timeFields(), timeFormats(), numberFormats(), jsonOperators(),
)

// aliases are other names that Call takes.
var aliases = map[string]string{
	"!=": "<>", "mod": "%", "^": "power", "pow": "power", "ceiling": "ceil", "log10": "log",
	"char_length": "length", "character_length": "length", "trim": "btrim", "strpos": "position",
}

// syntaxNames has the names that stand for SQL's syntax, and that a user does not call.
var syntaxNames = []string{
	"neg", "and", "or", "not", "in", "case", "cast", "single", "interval_key", "from_zone", "like", "ilike",
	"is_null", "is_not_null", "is_distinct_from", "is_true", "is_false",
}

func isOperator(name string) bool {
	return name != "" && !isLetter(name[0]) && name[0] != '_' && name[0] < 0x80
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// A mode says what a kernel is given.
type mode uint8

const (
	strict  mode = iota // only the rows in which no argument is NULL; the others are NULL
	lenient             // every row
	lazy                // every row, and it evaluates its arguments itself
)

// An overload is a function for given kinds of arguments.
type overload struct {
	name   string
	params []vec.Kind
	// spread, if set, takes the place of params for a call with n arguments. It gives nil for a wrong n.
	spread func(n int) []vec.Kind
	result vec.Kind
	mode   mode
	// build returns a kernel for one worker. It fails if a constant argument is invalid.
	// If it is nil, this is the overload with its two arguments the other way round.
	build func(e *Expr) (kernel, error)
	// slow means that one row can take long.
	slow bool
	// searches means that it runs a regular expression.
	searches bool
	// safe, if set, reports whether no row can fail.
	safe func(e *Expr) bool
	// scale, if set, gives that of a numeric result where it can be known.
	scale func(args []*Expr) (scale int, known bool)
}

func byName(lists ...[]overload) map[string][]overload {
	table := map[string][]overload{}
	for _, o := range slices.Concat(lists...) {
		table[o.name] = append(table[o.name], o)
	}
	return table
}

// implementation returns the overload for exactly the kinds of e, or nil.
func implementation(e *Expr) *overload {
	list := functions[e.Op]
	for i := range list {
		o := &list[i]
		if o.build != nil && o.result == e.Type.Kind && o.takes(e.Args) {
			return o
		}
	}
	return nil
}

func (o *overload) paramsFor(n int) []vec.Kind {
	if o.spread != nil {
		return o.spread(n)
	}
	return o.params
}

func (o *overload) takes(args []*Expr) bool {
	params := o.paramsFor(len(args))
	fits := func(k vec.Kind, arg *Expr) bool {
		return k == arg.Type.Kind || k == vec.Text && arg.Type.Kind == vec.Unknown
	}
	return (o.spread == nil || params != nil) && slices.EqualFunc(params, args, fits)
}

func (o *overload) canFail(e *Expr) bool { return o.safe == nil || !o.safe(e) }

func (o overload) neverFails() overload { return o.safeIf(func(*Expr) bool { return true }) }

func (o overload) safeIf(safe func(e *Expr) bool) overload {
	o.safe = safe
	return o
}

func (o overload) slowly() overload {
	o.slow = true
	return o
}

func (o overload) in(m mode) overload {
	o.mode = m
	return o
}

func (o overload) scaled(scale func(args []*Expr) (int, bool)) overload {
	o.scale = scale
	return o
}

// variadic lets the last parameter repeat.
func (o overload) variadic() overload {
	params := o.params
	o.spread = func(n int) []vec.Kind {
		if n < len(params) {
			return nil
		}
		return slices.Concat(params, slices.Repeat(params[len(params)-1:], n-len(params)))
	}
	return o
}

// commuted is an operator that Call stores with its arguments swapped.
func commuted(name string, left, right, result vec.Kind) overload {
	return overload{name: name, params: on(left, right), result: result}
}

func on(kinds ...vec.Kind) []vec.Kind { return kinds }
