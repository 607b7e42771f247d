package accum

import (
	"encoding/binary"
	"math"
	"math/big"

	"github.com/weir/weir/internal/sql/vec"
)

// An exact is a sum of finite doubles without any rounding. Each part takes the rounding
// error of the one before, and the rare error of the last goes to wide.
//
// It is stored as the number of doubles that it takes, 0 to 2, and their bits, the largest
// first. If it takes more, it is stored as formWide and then a dyadic.
type exact struct {
	parts [3]float64
	wide  *dyadic
}

const (
	formWide = 3
	// No sum of values below maxPart overflows.
	maxPart = 0x1p900
	// A product of values between these neither overflows nor loses bits to underflow.
	minFactor, maxFactor = 0x1p-400, 0x1p400
	// maxWhole bounds the integers that a double holds exactly.
	maxWhole = 1 << 53
)

// twoSum returns a+b rounded, and what the rounding lost.
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	fromB := sum - a
	return sum, (a - (sum - fromB)) + (b - fromB)
}

// twoProduct is twoSum for a*b. The conversion keeps a compiler from fusing it with a later sum.
func twoProduct(a, b float64) (product, lost float64) {
	product = float64(a * b)
	return product, math.FMA(a, b, -product)
}

func isFactor(x float64) bool { return x == 0 || math.Abs(x) > minFactor && math.Abs(x) < maxFactor }

func (e *exact) add(x float64) {
	if math.Abs(x) < maxPart {
		for i := range e.parts {
			if e.parts[i], x = twoSum(e.parts[i], x); x == 0 {
				return
			}
		}
	}
	e.addWide(dyadicOf(x))
}

func (e *exact) addWide(d *dyadic) {
	if e.wide == nil {
		e.wide = new(dyadic)
	}
	e.wide.add(d)
}

func (e *exact) addTimes(x float64, weight int64) {
	switch {
	case weight == 1:
		e.add(x)
	case weight == -1:
		e.add(-x)
	case isFactor(x) && weight > -maxWhole && weight < maxWhole:
		product, lost := twoProduct(x, float64(weight))
		e.add(product)
		e.add(lost)
	default:
		e.addWide(dyadicOf(x).times(whole(weight)))
	}
}

func (e *exact) addSquare(x float64, weight int64) {
	if !isFactor(x) {
		e.addWide(dyadicOf(x).times(dyadicOf(x)).times(whole(weight)))
		return
	}
	square, lost := twoProduct(x, x)
	e.addTimes(square, weight)
	e.addTimes(lost, weight)
}

func (e *exact) isPair() bool { return e.parts[2] == 0 && e.wide == nil }

func (e *exact) value() *dyadic {
	total := new(dyadic)
	for _, part := range e.parts {
		total.add(dyadicOf(part))
	}
	if e.wide != nil {
		total.add(e.wide)
	}
	return total
}

// rounded returns the nearest double, which may be infinite.
func (e *exact) rounded() float64 {
	if e.isPair() {
		return e.parts[0] + e.parts[1]
	}
	return e.value().rounded()
}

func (e *exact) save(dst []byte) []byte {
	if e.isPair() {
		high, low := twoSum(e.parts[0], e.parts[1])
		return appendPair(dst, high, low)
	}
	var pair [2]float64
	rest := e.value()
	for i := range pair {
		if pair[i] = rest.rounded(); math.IsInf(pair[i], 0) {
			break
		}
		rest.add(dyadicOf(-pair[i]))
	}
	if rest.n.Sign() == 0 {
		return appendPair(dst, pair[0], pair[1])
	}
	return e.value().save(append(dst, formWide))
}

func appendPair(dst []byte, high, low float64) []byte {
	switch {
	case high == 0:
		return append(dst, 0)
	case low == 0:
		return binary.BigEndian.AppendUint64(append(dst, 1), math.Float64bits(high))
	}
	dst = binary.BigEndian.AppendUint64(append(dst, 2), math.Float64bits(high))
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(low))
}

func (e *exact) load(state string) string {
	form, state := state[0], state[1:]
	if form == formWide {
		d, rest := readDyadic(state)
		e.addWide(d)
		return rest
	}
	for range form {
		e.add(math.Float64frombits(binary.BigEndian.Uint64(vec.Bytes(state))))
		state = state[8:]
	}
	return state
}

// A dyadic is n * 2^exp. It is stored, with n odd, as exp, the number of n's bytes with n's
// sign, and those bytes.
type dyadic struct {
	n   big.Int
	exp int
}

func whole(x int64) *dyadic {
	d := new(dyadic)
	d.n.SetInt64(x)
	return d
}

func dyadicOf(x float64) *dyadic {
	fraction, exp := math.Frexp(x)
	d := whole(int64(fraction * maxWhole))
	d.exp = exp - 53
	return d
}

func (d *dyadic) add(o *dyadic) {
	if o.exp < d.exp {
		d.n.Lsh(&d.n, uint(d.exp-o.exp))
		d.exp = o.exp
	}
	d.n.Add(&d.n, new(big.Int).Lsh(&o.n, uint(o.exp-d.exp)))
}

func (d *dyadic) times(o *dyadic) *dyadic {
	product := &dyadic{exp: d.exp + o.exp}
	product.n.Mul(&d.n, &o.n)
	return product
}

func (d *dyadic) float() *big.Float {
	f := new(big.Float).SetInt(&d.n)
	return f.SetMantExp(f, d.exp)
}

func (d *dyadic) rounded() float64 {
	f, _ := d.float().Float64()
	return f
}

func (d *dyadic) save(dst []byte) []byte {
	zeros := d.n.TrailingZeroBits()
	digits := new(big.Int).Rsh(&d.n, zeros).Bytes()
	dst = vec.AppendInt(dst, int64(d.exp)+int64(zeros))
	return append(vec.AppendInt(dst, int64(len(digits)*d.n.Sign())), digits...)
}

func readDyadic(state string) (_ *dyadic, rest string) {
	exp, state := vec.ReadInt(state)
	signed, state := vec.ReadInt(state)
	d, size := &dyadic{exp: int(exp)}, max(signed, -signed)
	if d.n.SetBytes(vec.Bytes(state[:size])); signed < 0 {
		d.n.Neg(&d.n)
	}
	return d, state[size:]
}
