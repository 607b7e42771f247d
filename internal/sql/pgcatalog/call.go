package pgcatalog

import (
	"slices"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

// A function takes and gives values as text. It is not called with a NULL.
type function struct {
	params []param
	result vec.Kind
	call   func(c *Catalog, args []string) (string, error)
}

type param struct {
	kind vec.Kind
	// fallback, unless "", stands for an argument that is missing or NULL.
	fallback string
	// byName means that a relation's name may stand for its OID.
	byName bool
}

// FuncPrefix starts the names under which a plan calls the functions of a Catalog.
const FuncPrefix = System + "."

// IsFunction reports whether Call knows a name.
func IsFunction(name string) bool { return functions()[name].call != nil }

// Call returns a call of a function, which is a constant if its arguments are.
func (c *Catalog) Call(name string, args ...*expr.Expr) (_ *expr.Expr, err error) {
	f := functions()[name]
	args = slices.Clone(args)
	for i, p := range f.params {
		if i == len(args) && p.fallback != "" {
			args = append(args, expr.Null(vec.Of(p.kind)))
		}
		if i < len(args) {
			if args[i], err = c.argument(p, args[i]); err != nil {
				return nil, err
			}
		}
	}
	if len(args) != len(f.params) {
		return nil, fault.Mark(sqlstate.UndefinedFunction, fault.New(fault.ErrInvalid, "%s does not take %d arguments", name, len(args)))
	}
	call, err := expr.Funcs{FuncPrefix + name: c.asFunc(f)}.Call(FuncPrefix+name, args...)
	if err != nil || slices.ContainsFunc(call.Args, func(arg *expr.Expr) bool { return arg.Op != expr.OpConst }) {
		return call, err
	}
	return c.fold(f, call)
}

func (c *Catalog) argument(p param, arg *expr.Expr) (*expr.Expr, error) {
	switch kind := arg.Type.Kind; {
	case p.byName && (kind == vec.Text || kind == vec.Unknown):
		return c.Call("regclassin", arg)
	case p.fallback != "":
		return expr.Call("coalesce", arg, expr.Const(p.fallback, vec.Of(p.kind)))
	}
	return arg, nil
}

func (c *Catalog) fold(f function, call *expr.Expr) (*expr.Expr, error) {
	var values []string
	for _, arg := range call.Args {
		if arg.Value == nil {
			return expr.Null(call.Type), nil
		}
		values = append(values, *arg.Value)
	}
	value, err := f.call(c, values)
	return constant(value, call.Type), err
}

// Funcs returns those of a program together with the ones that Call puts in a plan.
func (c *Catalog) Funcs(own expr.Funcs) expr.Funcs {
	all := expr.Funcs{}
	for name, f := range own {
		all[name] = f
	}
	for name, f := range functions() {
		all[FuncPrefix+name] = c.asFunc(f)
	}
	return all
}

func (c *Catalog) asFunc(f function) expr.Func {
	kinds := make([]vec.Kind, len(f.params))
	for i, p := range f.params {
		kinds[i] = p.kind
	}
	return expr.Func{Args: kinds, Result: f.result, Call: func(out *vec.Vector, args []*vec.Vector, i int) error {
		values := make([]string, len(args))
		for k, arg := range args {
			values[k] = string(vec.AppendText(nil, arg, i))
		}
		value, err := f.call(c, values)
		if err != nil || value == null {
			out.SetNull(i)
			return err
		}
		return vec.Parse(out, i, value)
	}}
}
