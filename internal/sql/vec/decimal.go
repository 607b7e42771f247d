package vec

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/sqlstate"
)

// MaxDigits is how many digits a numeric may have before its point, and how many after.
const MaxDigits = 1000

// A Decimal is a value of the type numeric. It is immutable, and its zero value is 0.
//
// Equal values may differ in their fields, so compare them with Cmp. No method's result
// shows that difference.
type Decimal struct {
	// The value is the coefficient over 10^scale, where scale >= 0. The coefficient is
	// in large if, and only if, its magnitude is above math.MaxInt64.
	small int64
	scale int
	large *big.Int
}

var errDivisionByZero = fault.New(fault.ErrInvalid, "division by zero")

var powersOfTen = func() (powers [19]int64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 10 * powers[i-1]
	}
	return powers
}()

// DecimalOf returns an integer as a numeric.
func DecimalOf(x int64) Decimal {
	if x == math.MinInt64 {
		return Decimal{large: big.NewInt(x)}
	}
	return Decimal{small: x}
}

// DecimalOfBig returns coef over 10^scale. The scale may be negative.
func DecimalOfBig(coef *big.Int, scale int) Decimal { return adopt(new(big.Int).Set(coef), scale) }

// adopt is DecimalOfBig for a coefficient that nothing else will change.
func adopt(coef *big.Int, scale int) Decimal {
	if scale < 0 {
		coef, scale = new(big.Int).Mul(coef, bigPower(-scale)), 0
	}
	if coef.BitLen() < 64 {
		return Decimal{small: coef.Int64(), scale: scale}
	}
	return Decimal{large: coef, scale: scale}
}

func bigPower(n int) *big.Int {
	if n < len(powersOfTen) {
		return big.NewInt(powersOfTen[n])
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// bigAt returns a new copy of the coefficient at a scale of at least d's.
func (d Decimal) bigAt(scale int) *big.Int {
	coef := bigPower(scale - d.scale)
	if d.large != nil {
		return coef.Mul(coef, d.large)
	}
	return coef.Mul(coef, big.NewInt(d.small))
}

// smallAt is bigAt for a coefficient that stays small.
func (d Decimal) smallAt(scale int) (_ int64, ok bool) {
	if d.large != nil || scale-d.scale >= len(powersOfTen) {
		return 0, false
	}
	return multiply(d.small, powersOfTen[scale-d.scale])
}

func magnitude(x int64) uint64 { return uint64(max(x, -x)) }

func multiply(a, b int64) (_ int64, ok bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high|low>>63 == 0
}

// align returns both coefficients at the greater scale, if both stay small.
func align(d, o Decimal) (a, b int64, ok bool) {
	switch {
	case d.scale < o.scale:
		a, ok = d.smallAt(o.scale)
		return a, o.small, ok && o.large == nil
	case d.scale > o.scale:
		b, ok = o.smallAt(d.scale)
		return d.small, b, ok && d.large == nil
	}
	return d.small, o.small, d.large == nil && o.large == nil
}

// trim returns d at the least scale that holds it.
func (d Decimal) trim() Decimal {
	for d.large != nil && d.scale > 0 && d.large.Bit(0) == 0 {
		quotient, rest := new(big.Int).QuoRem(d.large, big.NewInt(10), new(big.Int))
		if rest.Sign() != 0 {
			break
		}
		d = adopt(quotient, d.scale-1)
	}
	for d.large == nil && d.scale > 0 && d.small%10 == 0 {
		d.small, d.scale = d.small/10, d.scale-1
	}
	return d
}

// Big returns a new coefficient and the least scale, not below 0, at which it gives d.
func (d Decimal) Big() (coef *big.Int, scale int) {
	d = d.trim()
	return d.bigAt(d.scale), d.scale
}

// Sign returns -1, 0 or 1.
func (d Decimal) Sign() int {
	if d.large != nil {
		return d.large.Sign()
	}
	return cmp.Compare(d.small, 0)
}

// Cmp returns the sign of d-o.
func (d Decimal) Cmp(o Decimal) int {
	if a, b, ok := align(d, o); ok {
		return cmp.Compare(a, b)
	}
	scale := max(d.scale, o.scale)
	return d.bigAt(scale).Cmp(o.bigAt(scale))
}

// Neg returns -d.
func (d Decimal) Neg() Decimal {
	if d.large != nil {
		return Decimal{large: new(big.Int).Neg(d.large), scale: d.scale}
	}
	return Decimal{small: -d.small, scale: d.scale}
}

// Abs returns d without its sign.
func (d Decimal) Abs() Decimal {
	if d.Sign() < 0 {
		return d.Neg()
	}
	return d
}

// Add returns the exact sum. As with Sub and Mul, it is for the caller to Check it.
func (d Decimal) Add(o Decimal) Decimal {
	scale := max(d.scale, o.scale)
	a, b, ok := align(d, o)
	if sum := a + b; ok && (a^sum)&(b^sum) >= 0 && sum != math.MinInt64 {
		return Decimal{small: sum, scale: scale}
	}
	sum := d.bigAt(scale)
	return adopt(sum.Add(sum, o.bigAt(scale)), scale)
}

// Sub returns the exact difference.
func (d Decimal) Sub(o Decimal) Decimal { return d.Add(o.Neg()) }

// Mul returns the exact product.
func (d Decimal) Mul(o Decimal) Decimal {
	if product, ok := multiply(d.small, o.small); ok && d.large == nil && o.large == nil {
		return Decimal{small: product, scale: d.scale + o.scale}
	}
	product := d.bigAt(d.scale)
	return adopt(product.Mul(product, o.bigAt(o.scale)), d.scale+o.scale).trim()
}

// Mod returns the remainder, which has the sign of d.
func (d Decimal) Mod(o Decimal) (Decimal, error) {
	if o.Sign() == 0 {
		return Decimal{}, errDivisionByZero
	}
	scale := max(d.scale, o.scale)
	if a, b, ok := align(d, o); ok {
		return Decimal{small: a % b, scale: scale}, nil
	}
	rest := d.bigAt(scale)
	return adopt(rest.Rem(rest, o.bigAt(scale)), scale), nil
}

// Div rounds the quotient to the scale that PostgreSQL chooses for operands without trailing
// zeros: at least 16 significant digits, and no fewer decimals than either operand has.
func (d Decimal) Div(o Decimal) (Decimal, error) {
	switch {
	case o.Sign() == 0:
		return Decimal{}, errDivisionByZero
	case d.Sign() == 0:
		return Decimal{}, nil
	}
	d, o = d.trim(), o.trim()
	place, group := d.leadingGroup()
	divisorPlace, divisorGroup := o.leadingGroup()
	if group <= divisorGroup {
		place--
	}
	scale := min(max(16-4*(place-divisorPlace), d.scale, o.scale), MaxDigits)
	// One more digit decides the rounding.
	quotient := d.bigAt(max(scale+1+o.scale, d.scale))
	quotient.Quo(quotient, o.bigAt(o.scale))
	return adopt(quotient, max(scale+1, d.scale-o.scale)).Round(scale).trim(), nil
}

// leadingGroup returns the first digit of d in base 10,000, and the power that it counts.
func (d Decimal) leadingGroup() (place, group int) {
	var buffer [24]byte
	digits := d.appendDigits(buffer[:0])
	power := len(digits) - d.scale - 1
	for i := range power&3 + 1 {
		group *= 10
		if i < len(digits) {
			group += int(digits[i] - '0')
		}
	}
	return power >> 2, group
}

// Round keeps scale decimals, and takes a half away from zero. A scale of -2 rounds to hundreds.
func (d Decimal) Round(scale int) Decimal { return d.shorten(scale, true) }

// Trunc is Round toward zero.
func (d Decimal) Trunc(scale int) Decimal { return d.shorten(scale, false) }

func (d Decimal) shorten(scale int, round bool) Decimal {
	if scale >= d.scale {
		return d
	}
	scale = max(scale, -2*MaxDigits)
	if dropped := d.scale - scale; d.large == nil && scale >= 0 && dropped < len(powersOfTen) {
		unit := powersOfTen[dropped]
		kept, rest := d.small/unit, d.small%unit
		if round {
			kept += 2 * rest / unit
		}
		return Decimal{small: kept, scale: scale}
	}
	kept, unit := d.bigAt(d.scale), bigPower(d.scale-scale)
	_, rest := kept.QuoRem(kept, unit, new(big.Int))
	if round {
		kept.Add(kept, rest.Quo(rest.Lsh(rest, 1), unit))
	}
	return adopt(kept, scale)
}

// Floor returns the greatest integer that is not above d.
func (d Decimal) Floor() Decimal {
	whole := d.Trunc(0)
	if whole.Cmp(d) > 0 {
		return whole.Sub(DecimalOf(1))
	}
	return whole
}

// Ceil returns the least integer that is not below d.
func (d Decimal) Ceil() Decimal { return d.Neg().Floor().Neg() }

// Int64 rounds d, and reports whether the result is in range.
func (d Decimal) Int64() (int64, bool) {
	if d = d.Round(0); d.large != nil {
		return d.large.Int64(), d.large.IsInt64()
	}
	return d.small, true
}

// Check returns an error if d has more than MaxDigits on either side of its point.
func (d Decimal) Check() error {
	short := d.large == nil || d.large.BitLen() < 3*MaxDigits
	if short && d.scale <= MaxDigits || d.trim().scale <= MaxDigits && d.isBelowPower(MaxDigits) {
		return nil
	}
	return errTooManyDigits
}

var errTooManyDigits = fault.New(fault.ErrTooLarge,
	"value overflows numeric format: it has over %d digits before or after the point; round it, or use double precision", MaxDigits)

// isBelowPower reports whether |d| < 10^n.
func (d Decimal) isBelowPower(n int) bool {
	n += d.scale
	switch {
	case n <= 0:
		return d.Sign() == 0
	case d.large != nil:
		return d.large.CmpAbs(bigPower(n)) < 0
	}
	return n >= len(powersOfTen) || magnitude(d.small) < uint64(powersOfTen[n])
}

// Fit rounds d to the scale of a type, and fails if it then has too many digits for it.
func (d Decimal) Fit(t Type) (Decimal, error) {
	if t.Scaled || t.Precision > 0 {
		d = d.Round(t.Scale)
	}
	if t.Precision > 0 && !d.isBelowPower(t.Precision-t.Scale) {
		return Decimal{}, fault.Mark(sqlstate.OutOfRange, fault.New(fault.ErrInvalid,
			"numeric field overflow: a value of type %s must round to less than 10^%d; use a greater precision", t, t.Precision-t.Scale))
	}
	return d, d.Check()
}
