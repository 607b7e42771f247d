package expr

import (
	"math"
	"math/bits"
	"strconv"

	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

var (
	errIntRange   = coded(sqlstate.OutOfRange, "bigint out of range; cast to numeric, which holds more digits")
	errDivideZero = coded(sqlstate.DivisionByZero, "division by zero; guard the divisor, as in x / NULLIF(y, 0)")
	errOverflow   = coded(sqlstate.OutOfRange, "value out of range: overflow; double precision ends near 1e308")
	errUnderflow  = coded(sqlstate.OutOfRange, "value out of range: underflow; double precision ends near 5e-324")
)

func arithmetic() []overload {
	return []overload{
		fn2("+", ints, ints, ints, addInts),
		fn2("-", ints, ints, ints, subtractInts),
		fn2("*", ints, ints, ints, multiplyInts),
		fn2("/", ints, ints, ints, divideInts).safeIf(hasPositiveDivisor),
		fn2("%", ints, ints, ints, modInts).safeIf(hasPositiveDivisor),
		fn1("neg", ints, ints, func(a int64) (int64, error) { return subtractInts(0, a) }),
		fn1("abs", ints, ints, func(a int64) (int64, error) { return multiplyInts(a, 1|a>>63) }),

		fn2("+", decimals, decimals, decimals, func(a, b vec.Decimal) (vec.Decimal, error) { return checked(a.Add(b)) }).scaled(greatestScale),
		fn2("-", decimals, decimals, decimals, func(a, b vec.Decimal) (vec.Decimal, error) { return checked(a.Sub(b)) }).scaled(greatestScale),
		fn2("*", decimals, decimals, decimals, func(a, b vec.Decimal) (vec.Decimal, error) { return checked(a.Mul(b)) }).scaled(sumOfScales),
		fn2("/", decimals, decimals, decimals, dividing(vec.Decimal.Div)),
		fn2("%", decimals, decimals, decimals, dividing(vec.Decimal.Mod)).scaled(greatestScale),
		fn2("div", decimals, decimals, decimals, dividing(wholeQuotient)).scaled(noFraction),
		total1("neg", decimals, decimals, vec.Decimal.Neg).scaled(firstScale),
		total1("abs", decimals, decimals, vec.Decimal.Abs).scaled(firstScale),
		total1("floor", decimals, decimals, vec.Decimal.Floor).scaled(noFraction),
		total1("ceil", decimals, decimals, vec.Decimal.Ceil).scaled(noFraction),
		total1("sign", decimals, decimals, func(a vec.Decimal) vec.Decimal { return vec.DecimalOf(int64(a.Sign())) }).scaled(noFraction),
		total1("round", decimals, decimals, func(a vec.Decimal) vec.Decimal { return a.Round(0) }).scaled(noFraction),
		total1("trunc", decimals, decimals, func(a vec.Decimal) vec.Decimal { return a.Trunc(0) }).scaled(noFraction),
		total2("round", decimals, ints, decimals, toPlaces(vec.Decimal.Round)).scaled(givenScale),
		total2("trunc", decimals, ints, decimals, toPlaces(vec.Decimal.Trunc)).scaled(givenScale),

		fn2("+", floats, floats, floats, addFloats),
		fn2("-", floats, floats, floats, func(a, b float64) (float64, error) { return addFloats(a, -b) }),
		fn2("*", floats, floats, floats, multiplyFloats),
		fn2("/", floats, floats, floats, divideFloats),
		total1("neg", floats, floats, func(a float64) float64 { return -a }),
		total1("abs", floats, floats, math.Abs),
		total1("floor", floats, floats, math.Floor),
		total1("ceil", floats, floats, math.Ceil),
		total1("sign", floats, floats, func(a float64) float64 { return float64(bit(a > 0) - bit(a < 0)) }),
		total1("round", floats, floats, math.RoundToEven),
		total1("trunc", floats, floats, math.Trunc),
	}
}

func noFraction([]*Expr) (int, bool) { return 0, true }

func firstScale(args []*Expr) (int, bool) { return args[0].Type.Scale, args[0].Type.Scaled }

func sumOfScales(args []*Expr) (int, bool) {
	a, b := args[0].Type, args[1].Type
	return max(a.Scale, 0) + max(b.Scale, 0), a.Scaled && b.Scaled
}

// greatestScale looks at the numeric arguments other than NULL.
func greatestScale(args []*Expr) (scale int, known bool) {
	for _, arg := range args {
		if arg.Type.Kind != vec.Numeric || arg.isNull() && !arg.Type.Scaled {
			continue
		}
		if !arg.Type.Scaled {
			return 0, false
		}
		scale, known = max(scale, arg.Type.Scale), true
	}
	return scale, known
}

func givenScale(args []*Expr) (int, bool) {
	places, ok := constantInt(args[1])
	return int(clampPlaces(places)), ok
}

func constantInt(e *Expr) (int64, bool) {
	text, _ := e.literal()
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

func hasPositiveDivisor(e *Expr) bool {
	divisor, ok := constantInt(e.Args[1])
	return ok && divisor > 0
}

// maxPlaces is as far from the point as PostgreSQL rounds.
const maxPlaces = 2000

func clampPlaces(places int64) int64 { return min(max(places, -maxPlaces), maxPlaces) }

func toPlaces(round func(vec.Decimal, int) vec.Decimal) func(vec.Decimal, int64) vec.Decimal {
	return func(d vec.Decimal, places int64) vec.Decimal { return round(d, int(clampPlaces(places))) }
}

func checked(d vec.Decimal) (vec.Decimal, error) { return d, d.Check() }

func dividing(divide func(a, b vec.Decimal) (vec.Decimal, error)) func(a, b vec.Decimal) (vec.Decimal, error) {
	return func(a, b vec.Decimal) (vec.Decimal, error) {
		if b.Sign() == 0 {
			return a, errDivideZero
		}
		d, err := divide(a, b)
		if err != nil {
			return d, err
		}
		return checked(d)
	}
}

func wholeQuotient(a, b vec.Decimal) (vec.Decimal, error) {
	rest, err := a.Mod(b)
	if err != nil {
		return a, err
	}
	return a.Sub(rest).Div(b)
}

func addInts(a, b int64) (int64, error) {
	sum := a + b
	if (sum^a)&(sum^b) < 0 {
		return 0, errIntRange
	}
	return sum, nil
}

func subtractInts(a, b int64) (int64, error) {
	difference := a - b
	if (a^b)&(a^difference) < 0 {
		return 0, errIntRange
	}
	return difference, nil
}

func multiplyInts(a, b int64) (int64, error) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	if signedHigh := int64(high) - a>>63&b - b>>63&a; signedHigh != int64(low)>>63 {
		return 0, errIntRange
	}
	return int64(low), nil
}

func divideInts(a, b int64) (int64, error) {
	switch b {
	case 0:
		return 0, errDivideZero
	case -1:
		return subtractInts(0, a)
	}
	return a / b, nil
}

func modInts(a, b int64) (int64, error) {
	switch {
	case b == 0:
		return 0, errDivideZero
	case uint64(a|b) <= math.MaxUint32: // several times as fast on some processors
		return int64(uint32(a) % uint32(b)), nil
	}
	return a % b, nil
}

// floorDiv and floorMod take a positive b.
func floorDiv(a, b int64) int64 { return a/b + a%b>>63 }
func floorMod(a, b int64) int64 { return a%b + a%b>>63&b }

func isInf(f float64) bool { return math.IsInf(f, 0) }

// checkFloat refuses an infinity or a zero that the arguments do not account for.
func checkFloat(f float64, mayBeInf, mayBeZero bool) (float64, error) {
	switch {
	case isInf(f) && !mayBeInf:
		return 0, errOverflow
	case f == 0 && !mayBeZero:
		return 0, errUnderflow
	}
	return f, nil
}

func addFloats(a, b float64) (float64, error) { return checkFloat(a+b, isInf(a) || isInf(b), true) }

func multiplyFloats(a, b float64) (float64, error) {
	return checkFloat(a*b, isInf(a) || isInf(b), a == 0 || b == 0)
}

func divideFloats(a, b float64) (float64, error) {
	if b == 0 && !math.IsNaN(a) {
		return 0, errDivideZero
	}
	return checkFloat(a/b, isInf(a), a == 0 || isInf(b))
}
