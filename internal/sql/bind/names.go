package bind

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/sql/expr"
)

// FunctionNames lists all that a statement can call: funcs, and what is built in.
func FunctionNames(funcs expr.Funcs) []string {
	return slices.Concat(slices.Sorted(maps.Keys(aggregates)), windowFunctions, funcs.Names(), []string{"now"})
}
