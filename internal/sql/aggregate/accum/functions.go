package accum

import (
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// The names of the functions.
const (
	Count               = "count"
	Sum                 = "sum"
	Avg                 = "avg"
	Min                 = "min"
	Max                 = "max"
	BoolAnd             = "bool_and"
	BoolOr              = "bool_or"
	StddevSamp          = "stddev_samp"
	StddevPop           = "stddev_pop"
	VarSamp             = "var_samp"
	VarPop              = "var_pop"
	PercentileCont      = "percentile_cont"
	ApproxPercentile    = "approx_percentile"
	ApproxCountDistinct = "approx_count_distinct"
)

// Invertible reports whether a function's state can take rows back.
func Invertible(name string) bool {
	return name != Min && name != Max && name != PercentileCont && name != ApproxCountDistinct
}

// StateOf returns the function whose state serves the one named, whatever its fraction.
func StateOf(name string) string {
	switch name {
	case Avg:
		return Sum
	case BoolOr:
		return BoolAnd
	case StddevSamp, StddevPop, VarSamp:
		return VarPop
	}
	return name
}

// ResultType returns the type that a call gives for arguments of those types, or refuses them.
func ResultType(call plan.Call, args []vec.Type) (vec.Type, error) {
	t, _, err := resolve(call, args)
	return t, err
}

// NewColumn returns a column without states. It ignores the call's Filter and Distinct.
func NewColumn(call plan.Call, args []vec.Type) (Column, error) {
	_, c, err := resolve(call, args)
	return c, err
}

func resolve(call plan.Call, args []vec.Type) (vec.Type, Column, error) {
	if call.Func == Count && len(args) == 0 {
		return vec.Of(vec.Int), counts.column(), nil
	}
	if len(args) != 1 {
		return vec.Type{}, nil, fault.New(fault.ErrInvalid, "%s takes one value, not %d", call.Func, len(args))
	}
	switch arg := args[0]; StateOf(call.Func) {
	case Count:
		return vec.Of(vec.Int), counts.column(), nil
	case ApproxCountDistinct:
		return vec.Of(vec.Int), distinctSketches().column(), nil
	case Min, Max:
		if arg.Kind == vec.Unknown {
			arg.Kind = vec.Text
		}
		arg.Precision = 0
		return arg, extremes(arg.Kind, call.Func == Max), nil
	case BoolAnd:
		if arg.Kind != vec.Bool {
			return refuse(call, arg, "a boolean")
		}
		return arg, truths.column(), nil
	case Sum:
		return resolveSum(call, arg)
	case VarPop:
		return resolveSpread(call, arg)
	case PercentileCont, ApproxPercentile:
		return resolvePercentile(call, arg)
	}
	return vec.Type{}, nil, fault.New(fault.ErrInvalid, "there is no aggregate function %s", call.Func)
}

func resolveSum(call plan.Call, arg vec.Type) (vec.Type, Column, error) {
	exact := vec.Of(vec.Numeric)
	if call.Func == Sum {
		exact.Scaled, exact.Scale = arg.Scaled || arg.Kind == vec.Int, arg.Scale
	}
	switch arg.Kind {
	case vec.Int:
		return exact, intSums.column(), nil
	case vec.Numeric:
		return exact, decimalSums.column(), nil
	case vec.Float:
		return arg, floatSums.column(), nil
	case vec.Interval:
		return arg, spanSums.column(), nil
	}
	return refuse(call, arg, "a number or an interval")
}

func resolveSpread(call plan.Call, arg vec.Type) (vec.Type, Column, error) {
	switch arg.Kind {
	case vec.Int:
		return vec.Of(vec.Numeric), intMoments.column(), nil
	case vec.Numeric:
		return vec.Of(vec.Numeric), decimalMoments(arg.Scale).column(), nil
	case vec.Float:
		return arg, floatMoments.column(), nil
	}
	return refuse(call, arg, "a number")
}

func resolvePercentile(call plan.Call, arg vec.Type) (vec.Type, Column, error) {
	inRange := call.Fraction >= 0 && call.Fraction <= 1
	switch {
	case arg.Kind != vec.Float:
		return refuse(call, arg, "double precision")
	case !inRange:
		return vec.Type{}, nil, fault.New(fault.ErrInvalid, "the fraction of %s is %v; it must be between 0 and 1", call.Func, call.Fraction)
	case call.Func == ApproxPercentile:
		return arg, histograms.column(), nil
	case call.Distinct:
		return vec.Type{}, nil, fault.New(fault.ErrInvalid, "%s does not take DISTINCT; select the distinct values in a subquery", call.Func)
	}
	return arg, samples.column(), nil
}

func refuse(call plan.Call, arg vec.Type, wanted string) (vec.Type, Column, error) {
	return vec.Type{}, nil, fault.New(fault.ErrInvalid, "%s takes %s, not %s; cast its argument", call.Func, wanted, arg.Kind)
}

func outOfRange(call *plan.Call, kind vec.Kind) error {
	return fault.New(fault.ErrInvalid, "%s is out of range for %s; scale its argument down", call.Func, kind)
}
