package bind

import (
	"strconv"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

// opArray marks an ArrayParam, which never gets into a plan.
const opArray = "array"

// ArrayParam returns the parameter for a literal such as {1,2}, or for nil a NULL, whose elements have a type.
func ArrayParam(literal *string, element vec.Type) *expr.Expr {
	return &expr.Expr{Op: opArray, Type: element, Value: literal}
}

func paramIndex(w word) int {
	n, _ := strconv.Atoi(w.text[1:])
	return n - 1
}

func (b *binder) paramValue(w word) *expr.Expr { return b.Options.Params[paramIndex(w)] }

func (b *binder) param(w word) *expr.Expr {
	e := b.paramValue(w)
	if e.Op == opArray {
		b.invalid(w, "%s is an array, which is not supported here", w.text).hint(arrayHint).raise()
	}
	return e
}

// arrayParam has one element while the statement is described, whose use finds the type.
func (b *binder) arrayParam(w word) *array {
	e := b.paramValue(w)
	if b.describing {
		b.arrayParams = append(b.arrayParams, paramIndex(w))
		return &array{[]*expr.Expr{e}}
	}
	a := b.constantArray(w, &expr.Expr{Op: expr.OpConst, Value: e.Value})
	for i := 0; a != nil && i < len(a.elements); i++ {
		a.elements[i] = b.cast(w, a.elements[i], e.Type)
	}
	return a
}
