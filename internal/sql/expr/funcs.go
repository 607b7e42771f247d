package expr

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/vec"
)

// Funcs are the scalar functions that a program has written in Go, by their names in lower case.
// One hides a function of weir's with the same name.
type Funcs map[string]Func

// A Func is one of those. It is not called for a row in which an argument is NULL.
type Func struct {
	Args   []vec.Kind
	Result vec.Kind
	// Call sets row i of out from row i of args. Workers call it at the same time.
	Call func(out *vec.Vector, args []*vec.Vector, i int) error
}

// GoPrefix starts the Op of a call to a Func, so that a function that weir gains later
// cannot take its place in a stored plan.
const GoPrefix = "go:"

// Names returns those of the functions that a user may call, in order.
func (f Funcs) Names() []string {
	names := slices.Collect(maps.Keys(f))
	names = slices.AppendSeq(names, maps.Keys(functions))
	names = slices.AppendSeq(names, maps.Keys(aliases))
	names = slices.DeleteFunc(append(names, "date"), isSyntax)
	slices.Sort(names)
	return slices.Compact(names)
}

func isSyntax(name string) bool { return isOperator(name) || slices.Contains(syntaxNames, name) }

// stored returns the function for a call in a plan.
func (f Funcs) stored(name string, e *Expr) (*overload, error) {
	fn, ok := f[name]
	if !ok {
		err := invalid("the Go function %s is missing; run this in the program that has it, in its options", signature(name, e.Args))
		return nil, fault.Mark(ErrNoFunction, err)
	}
	o := fn.overload(name)
	if !o.takes(e.Args) || o.result != e.Type.Kind {
		return nil, invalid("the Go function %s was %s giving %s when this plan was made; restore that, or make the view or job again",
			name, signature(name, e.Args), e.Type.Kind)
	}
	return &o, nil
}

func (f Func) overload(name string) overload {
	return define(GoPrefix+name, f.Args, f.Result, func(n *node, rows []int32) (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = invalid("the Go function %s panicked: %v", name, cause)
			}
		}()
		for _, i := range rows {
			if err := f.Call(n.out, n.args, int(i)); err != nil {
				return invalid("%s: %w", name, err)
			}
			if err := n.pinText(i); err != nil {
				return err
			}
		}
		return nil
	}).slowly()
}
