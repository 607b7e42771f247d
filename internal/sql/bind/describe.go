package bind

import (
	"slices"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

// Describe binds a statement without the values of its parameters, and returns their types. The plan is not to be run.
//
// A parameter has the type that is given for it, unless that is Unknown or missing. Then it has the
// first type other than text that a use asks for, or else text.
func (s Statement) Describe(o Options, given []vec.Type) ([]vec.Type, *Bound, error) {
	types := append(slices.Clone(given), make([]vec.Type, max(s.params-len(given), 0))...)
	o.describing, o.Params = true, make([]*expr.Expr, len(types))
	for i, t := range types {
		o.Params[i] = expr.Null(t)
		if t.Kind == vec.Unknown {
			types[i] = textType
			o.Params[i] = expr.Placeholder(func(wanted vec.Type) {
				if types[i] == textType {
					types[i] = vec.Type{Kind: wanted.Kind, Zoneless: wanted.Zoneless}
				}
			})
		}
	}
	bound, err := s.Bind(o)
	if err != nil || s.params == 0 {
		return types, bound, err
	}
	for i, t := range types {
		o.Params[i] = expr.Null(t)
	}
	bound, err = s.Bind(o)
	return types, bound, err
}

// standIn returns a value for a parameter that must not be NULL, such as the size of a window.
func (b *binder) standIn(t vec.Type) *vec.Vector {
	text := "1"
	if t.Kind == vec.Interval {
		text = "1 minute"
	}
	v, err := expr.Eval(expr.Const(text, t))
	b.check(b.here(), err)
	return v
}
