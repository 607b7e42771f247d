package accum

import (
	"math"
	"math/big"

	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// Moments are the sums behind a variance, of doubles or of bigints. They are exact, so the
// textbook formula loses nothing to cancellation.
type moments struct {
	sum     floatSum
	squares exact
}

var floatMoments = function[moments]{
	add: func(states []moments, r *Rows) int {
		for _, i := range r.Chosen {
			states[r.Groups[i]].add(r.Values.Floats[i], r.Weights[i])
		}
		return 0
	},
	save:   (*moments).save,
	load:   (*moments).load,
	finish: (*moments).finishFloat,
}

var intMoments = function[moments]{
	add: func(states []moments, r *Rows) int {
		for _, i := range r.Chosen {
			states[r.Groups[i]].addInt(r.Values.Ints[i], r.Weights[i])
		}
		return 0
	},
	save: (*moments).save,
	load: (*moments).load,
	finish: func(m *moments, call *plan.Call, out *vec.Vector, i int) error {
		decimal := func(e *exact) vec.Decimal {
			n, _ := e.value().float().Int(nil)
			return vec.DecimalOfBig(n, 0)
		}
		d := decimalMoment{decimalSum{m.sum.count, decimal(&m.sum.total)}, decimal(&m.squares)}
		return d.finish(0, call, out, i)
	},
}

func (m *moments) add(x float64, weight int64) {
	if m.sum.add(x, weight) {
		m.squares.addSquare(x, weight)
	}
}

func (m *moments) addInt(x, weight int64) {
	if x > -maxWhole && x < maxWhole {
		m.add(float64(x), weight)
		return
	}
	weighted := whole(x).times(whole(weight))
	m.sum.count += weight
	m.sum.total.addWide(weighted)
	m.squares.addWide(weighted.times(whole(x)))
}

func (m *moments) save(dst []byte) []byte { return m.squares.save(m.sum.save(dst)) }

func (m *moments) load(state string) string { return m.squares.load(m.sum.load(state)) }

// freedom returns what the squared deviations of n values are divided by.
func freedom(call *plan.Call, n int64) int64 {
	if call.Func == VarSamp || call.Func == StddevSamp {
		return n - 1
	}
	return n
}

func isStddev(call *plan.Call) bool { return call.Func == StddevSamp || call.Func == StddevPop }

func (m *moments) finishFloat(call *plan.Call, out *vec.Vector, i int) error {
	n := m.sum.count
	if freedom(call, n) <= 0 {
		out.SetNull(i)
		return nil
	}
	if !m.sum.allFinite() {
		out.Floats[i] = math.NaN()
		return nil
	}
	sum, above := m.sum.total.value(), m.squares.value().times(whole(n))
	above.add(sum.times(sum).times(whole(-1)))
	below := whole(n).times(whole(freedom(call, n)))
	variance, _ := new(big.Float).SetPrec(53).Quo(above.float(), below.float()).Float64()
	if math.IsInf(variance, 0) {
		return outOfRange(call, vec.Float)
	}
	if out.Floats[i] = variance; isStddev(call) {
		out.Floats[i] = math.Sqrt(variance)
	}
	return nil
}

type decimalMoment struct {
	sum     decimalSum
	squares vec.Decimal
}

func decimalMoments(scale int) function[decimalMoment] {
	return function[decimalMoment]{
		add: func(states []decimalMoment, r *Rows) int {
			for _, i := range r.Chosen {
				m, x := &states[r.Groups[i]], r.Values.Decimals[i]
				m.sum.add(x, r.Weights[i])
				m.squares = m.squares.Add(times(x.Mul(x), r.Weights[i]))
			}
			return 0
		},
		save: func(m *decimalMoment, dst []byte) []byte { return appendDecimal(m.sum.save(dst), m.squares) },
		load: func(m *decimalMoment, state string) string { return addDecimal(&m.squares, m.sum.load(state)) },
		finish: func(m *decimalMoment, call *plan.Call, out *vec.Vector, i int) error {
			return m.finish(scale, call, out, i)
		},
	}
}

// finish gives the digits that PostgreSQL does for values with that scale: it rounds the variance
// as it would a quotient, and then its root to as many places.
func (m *decimalMoment) finish(scale int, call *plan.Call, out *vec.Vector, i int) error {
	const significant, mostPlaces = 16, 1000
	n := m.sum.count
	if freedom(call, n) <= 0 {
		out.SetNull(i)
		return nil
	}
	above, aboveScale := times(m.squares, n).Sub(m.sum.total.Mul(m.sum.total)).Big()
	below := new(big.Int).Mul(big.NewInt(n), big.NewInt(freedom(call, n)))
	if above.Sign() <= 0 {
		out.Decimals[i] = vec.DecimalOf(0)
		return nil
	}
	abovePlace, aboveDigit := leadingMyriad(above, aboveScale)
	belowPlace, belowDigit := leadingMyriad(below, 0)
	if aboveDigit <= belowDigit {
		abovePlace--
	}
	places := min(max(significant-4*(abovePlace-belowPlace), 2*scale, aboveScale, 0), mostPlaces)
	// Both steps compute twice the result, rounded down, which is enough to round half up.
	half := func(twice *big.Int) *big.Int { return twice.Rsh(twice.Add(twice, big.NewInt(1)), 1) }
	result := shift(above, places-aboveScale+1)
	result = half(result.Quo(result, below.Mul(below, big.NewInt(5))))
	if isStddev(call) {
		result = half(result.Sqrt(result.Lsh(shift(result, places), 2)))
	}
	out.Decimals[i] = vec.DecimalOfBig(result, places)
	return out.Decimals[i].Check()
}

// leadingMyriad returns the place and the value of the first digit of n/10^scale in base 10,000.
func leadingMyriad(n *big.Int, scale int) (place int, digit int64) {
	place = (len(n.String()) - 1 - scale) >> 2
	return place, shift(n, -scale-4*place).Int64()
}

// shift returns n*10^places, rounded toward zero.
func shift(n *big.Int, places int) *big.Int {
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(places, -places))), nil)
	if places < 0 {
		return power.Quo(n, power)
	}
	return power.Mul(n, power)
}
