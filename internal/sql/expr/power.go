package expr

import (
	"math"
	"math/big"

	"github.com/cockroachdb/apd/v3"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/vec"
)

var (
	errLogZero      = invalid("cannot take logarithm of zero; guard it, as in NULLIF(x, 0)")
	errLogNegative  = invalid("cannot take logarithm of a negative number; guard it with CASE WHEN x > 0")
	errRootNegative = invalid("cannot take square root of a negative number; guard it with CASE WHEN x >= 0")
	errZeroPower    = invalid("zero raised to a negative power is undefined; guard it, as in NULLIF(x, 0)")
	errComplexPower = invalid("a negative number raised to a non-integer power yields a complex result; take abs of it")
	errNumericRange = fault.New(fault.ErrTooLarge, "value overflows numeric format; it holds %d digits before the point", vec.MaxDigits)
)

const (
	// significantDigits is the least that an inexact numeric result has, as in PostgreSQL.
	significantDigits = 16
	// guardDigits are computed beyond those that are kept.
	guardDigits = 12
	leastNormal = 0x1p-1022
)

var one = vec.DecimalOf(1)

func powers() []overload {
	return []overload{
		fn1("sqrt", floats, floats, floatSqrt),
		fn1("exp", floats, floats, func(x float64) (float64, error) { return checkFloat(math.Exp(x), isInf(x), isInf(x)) }),
		fn1("ln", floats, floats, func(x float64) (float64, error) { return floatLn(x), checkLog(compareFloats(x, 0)) }),
		fn1("log", floats, floats, floatLog10),
		fn2("power", floats, floats, floats, floatPower),
		fn1("sqrt", decimals, decimals, decimalSqrt).slowly(),
		fn1("exp", decimals, decimals, decimalExp).slowly(),
		fn1("ln", decimals, decimals, decimalLn).slowly(),
		fn1("log", decimals, decimals, func(x vec.Decimal) (vec.Decimal, error) { return decimalLog(vec.DecimalOf(10), x) }).slowly(),
		fn2("log", decimals, decimals, decimals, decimalLog).slowly(),
		fn2("power", decimals, decimals, decimals, decimalPower).slowly(),
	}
}

func checkLog(sign int) error {
	switch sign {
	case 0:
		return errLogZero
	case -1:
		return errLogNegative
	}
	return nil
}

func floatSqrt(x float64) (float64, error) {
	if x < 0 {
		return 0, errRootNegative
	}
	return math.Sqrt(x), nil
}

// floatLn scales a subnormal up first, since math.Log is wrong for those on some processors.
func floatLn(x float64) float64 {
	if x > 0 && x < leastNormal {
		return math.Log(x*0x1p54) - 54*math.Ln2
	}
	return math.Log(x)
}

// floatLog10 is exact for a power of ten, which math.Log10 is not: floor(log(1000)) must be 3.
func floatLog10(x float64) (float64, error) {
	log := floatLn(x) / math.Ln10
	if whole := math.Round(log); math.Abs(whole) <= 307 && math.Pow10(int(whole)) == x {
		log = whole
	}
	return log, checkLog(compareFloats(x, 0))
}

func floatPower(x, y float64) (float64, error) {
	switch {
	case x == 0 && y < 0:
		return 0, errZeroPower
	case x < 0 && math.Floor(y) != y && !math.IsNaN(y):
		return 0, errComplexPower
	case x > 0 && x < leastNormal && math.Abs(y) < 1:
		return checkFloat(math.Exp(y*floatLn(x)), false, false)
	}
	infinite := isInf(x) || isInf(y)
	return checkFloat(math.Pow(x, y), infinite, infinite || x == 0)
}

func toAPD(d vec.Decimal) *apd.Decimal {
	coefficient, scale := d.Big()
	return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(coefficient), int32(-scale))
}

// magnitude estimates log10 |d|, also beyond the range of a double.
func magnitude(d vec.Decimal) float64 {
	coefficient, scale := d.Big()
	mantissa := new(big.Float)
	exponent := new(big.Float).SetInt(coefficient).MantExp(mantissa)
	f, _ := mantissa.Float64()
	return math.Log10(math.Abs(f)) + float64(exponent)*math.Log10(2) - float64(scale)
}

// leadingPlace is the power of ten of the first digit of d.
func leadingPlace(d vec.Decimal) int {
	x := toAPD(d)
	return int(x.NumDigits()) + int(x.Exponent) - 1
}

// lnPlace estimates that of the first digit of ln x, as PostgreSQL does.
func lnPlace(x vec.Decimal) int {
	if near := x.Sub(one); math.Abs(near.Float64()) <= 0.1 {
		return leadingPlace(near)
	}
	return int(math.Log10(math.Abs(magnitude(x) * math.Ln10)))
}

type computation func(c *apd.Context, result *apd.Decimal) (apd.Condition, error)

// inexact computes a result whose first digit is near a place. It keeps scale decimals, or as many as an argument has.
func inexact(place, scale int, compute computation, args ...vec.Decimal) (vec.Decimal, error) {
	for _, arg := range args {
		_, own := arg.Big()
		scale = max(scale, own)
	}
	scale = min(scale, vec.MaxDigits)
	var result apd.Decimal
	if _, err := compute(apd.BaseContext.WithPrecision(uint32(max(place+scale, significantDigits)+guardDigits)), &result); err != nil {
		return vec.Decimal{}, errNumericRange
	}
	coefficient := result.Coeff.MathBigInt()
	if result.Negative {
		coefficient.Neg(coefficient)
	}
	return checked(vec.DecimalOfBig(coefficient, int(-result.Exponent)).Round(scale))
}

func decimalSqrt(x vec.Decimal) (vec.Decimal, error) {
	if x.Sign() < 0 {
		return x, errRootNegative
	}
	// PostgreSQL counts in groups of four digits.
	place := int(floorDiv(int64(leadingPlace(x)), 4))*2 + 1
	return inexact(place, significantDigits-place, func(c *apd.Context, r *apd.Decimal) (apd.Condition, error) { return c.Sqrt(r, toAPD(x)) }, x)
}

func decimalExp(x vec.Decimal) (vec.Decimal, error) {
	place := x.Float64() * math.Log10E
	switch {
	case place > vec.MaxDigits:
		return x, errNumericRange
	case place < -vec.MaxDigits-1:
		return vec.Decimal{}, nil
	}
	exp := func(c *apd.Context, r *apd.Decimal) (apd.Condition, error) { return c.Exp(r, toAPD(x)) }
	return inexact(int(place), significantDigits-int(place), exp, x)
}

func decimalLn(x vec.Decimal) (vec.Decimal, error) {
	if err := checkLog(x.Sign()); err != nil {
		return x, err
	}
	place := lnPlace(x)
	return inexact(place, significantDigits-place, func(c *apd.Context, r *apd.Decimal) (apd.Condition, error) { return c.Ln(r, toAPD(x)) }, x)
}

func decimalLog(base, x vec.Decimal) (vec.Decimal, error) {
	if err := checkLog(min(base.Sign(), x.Sign())); err != nil {
		return x, err
	}
	if base.Cmp(one) == 0 {
		return x, errDivideZero
	}
	place := lnPlace(x) - lnPlace(base)
	return inexact(place, significantDigits-place, func(c *apd.Context, r *apd.Decimal) (apd.Condition, error) {
		steps := apd.MakeErrDecimal(c)
		steps.Quo(r, steps.Ln(new(apd.Decimal), toAPD(x)), steps.Ln(new(apd.Decimal), toAPD(base)))
		return steps.Flags, steps.Err()
	}, base, x)
}

func decimalPower(x, y vec.Decimal) (vec.Decimal, error) {
	whole := y.Trunc(0).Cmp(y) == 0
	switch {
	case y.Sign() == 0:
		return one, nil
	case x.Sign() == 0 && y.Sign() < 0:
		return x, errZeroPower
	case x.Sign() == 0:
		return x, nil
	case x.Sign() < 0 && !whole:
		return x, errComplexPower
	}
	place := powerPlace(x.Abs(), y)
	switch {
	case place > vec.MaxDigits:
		return x, errNumericRange
	case place < -vec.MaxDigits-1:
		return vec.Decimal{}, nil
	}
	scale := significantDigits - int(place)
	if whole {
		scale = max(scale, significantDigits)
	}
	// Each digit of the exponent costs one of the result's.
	digits := int(place) + max(leadingPlace(y), 0)
	return inexact(digits, scale, func(c *apd.Context, r *apd.Decimal) (apd.Condition, error) { return c.Pow(r, toAPD(x), toAPD(y)) }, x, y)
}

// powerPlace estimates y log10 x.
func powerPlace(x, y vec.Decimal) float64 {
	if near := x.Sub(one); math.Abs(near.Float64()) < 1e-6 {
		return near.Mul(y).Float64() * math.Log10E
	}
	return magnitude(x) * y.Float64()
}
