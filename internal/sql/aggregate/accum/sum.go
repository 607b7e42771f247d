package accum

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// An int128 is high*2^64 + low, with low unsigned. No sum of 2^63 bigints overflows it. It is
// stored as two integers: low as if signed, and what then remains of high.
type int128 struct {
	low  uint64
	high int64
}

func (s *int128) add(x, weight int64) {
	high, low := bits.Mul64(uint64(x), uint64(weight))
	low, carry := bits.Add64(s.low, low, 0)
	s.low = low
	s.high += int64(high+carry) - x>>63&weight - weight>>63&x
}

// split gives a high of 0 if the value fits in low.
func (s *int128) split() (low, high int64) { return int64(s.low), s.high - int64(s.low)>>63 }

func (s *int128) save(dst []byte) []byte {
	low, high := s.split()
	return vec.AppendInt(vec.AppendInt(dst, low), high)
}

func (s *int128) load(state string) string {
	low, state := vec.ReadInt(state)
	s.add(low, 1)
	return addInt(&s.high, state)
}

func (s *int128) decimal() vec.Decimal {
	low, high := s.split()
	if high == 0 {
		return vec.DecimalOf(low)
	}
	n := big.NewInt(high)
	return vec.DecimalOfBig(n.Add(n.Lsh(n, 64), big.NewInt(low)), 0)
}

// An intSum is stored as its fields in order, like the other sums.
type intSum struct {
	count int64
	total int128
}

var intSums = function[intSum]{
	add: func(states []intSum, r *Rows) int {
		groups, values, weights := r.Groups, r.Values.Ints, r.Weights
		for _, i := range r.Chosen {
			s := &states[groups[i]]
			s.count += weights[i]
			s.total.add(values[i], weights[i])
		}
		return 0
	},
	save: func(s *intSum, dst []byte) []byte { return s.total.save(vec.AppendInt(dst, s.count)) },
	load: func(s *intSum, state string) string { return s.total.load(addInt(&s.count, state)) },
	finish: func(s *intSum, call *plan.Call, out *vec.Vector, i int) error {
		return finishDecimalSum(&decimalSum{s.count, s.total.decimal()}, call, out, i)
	},
}

type decimalSum struct {
	count int64
	total vec.Decimal
}

var decimalSums = function[decimalSum]{
	add: func(states []decimalSum, r *Rows) int {
		for _, i := range r.Chosen {
			states[r.Groups[i]].add(r.Values.Decimals[i], r.Weights[i])
		}
		return 0
	},
	save:   (*decimalSum).save,
	load:   (*decimalSum).load,
	finish: finishDecimalSum,
}

func (s *decimalSum) add(x vec.Decimal, weight int64) {
	s.count, s.total = s.count+weight, s.total.Add(times(x, weight))
}

func (s *decimalSum) save(dst []byte) []byte {
	return appendDecimal(vec.AppendInt(dst, s.count), s.total)
}

func (s *decimalSum) load(state string) string { return addDecimal(&s.total, addInt(&s.count, state)) }

func finishDecimalSum(s *decimalSum, call *plan.Call, out *vec.Vector, i int) (err error) {
	switch {
	case s.count == 0:
		out.SetNull(i)
	case call.Func == Avg:
		out.Decimals[i], err = s.total.Div(vec.DecimalOf(s.count))
	default:
		out.Decimals[i], err = s.total, s.total.Check()
	}
	return err
}

func times(x vec.Decimal, weight int64) vec.Decimal {
	if weight == 1 {
		return x
	}
	return x.Mul(vec.DecimalOf(weight))
}

func appendDecimal(dst []byte, d vec.Decimal) []byte {
	v := vec.Vector{Type: vec.Of(vec.Numeric), Decimals: []vec.Decimal{d}}
	return v.AppendKey(dst, 0)
}

func addDecimal(total *vec.Decimal, state string) (rest string) {
	v := vec.Vector{Type: vec.Of(vec.Numeric), Decimals: make([]vec.Decimal, 1)}
	rest = v.ReadKey(0, state)
	*total = total.Add(v.Decimals[0])
	return rest
}

type spanSum struct {
	count                int64
	months, days, micros int128
}

var spanSums = function[spanSum]{
	add: func(states []spanSum, r *Rows) int {
		for _, i := range r.Chosen {
			s, x, weight := &states[r.Groups[i]], r.Values.Spans[i], r.Weights[i]
			s.count += weight
			s.months.add(int64(x.Months), weight)
			s.days.add(int64(x.Days), weight)
			s.micros.add(x.Micros, weight)
		}
		return 0
	},
	save: func(s *spanSum, dst []byte) []byte {
		return s.micros.save(s.days.save(s.months.save(vec.AppendInt(dst, s.count))))
	},
	load: func(s *spanSum, state string) string {
		return s.micros.load(s.days.load(s.months.load(addInt(&s.count, state))))
	},
	finish: finishSpanSum,
}

func finishSpanSum(s *spanSum, call *plan.Call, out *vec.Vector, i int) error {
	months, moreMonths := s.months.split()
	days, moreDays := s.days.split()
	micros, moreMicros := s.micros.split()
	total := vec.Span{Months: int32(months), Days: int32(days), Micros: micros}
	switch {
	case s.count == 0:
		out.SetNull(i)
	case moreMonths|moreDays|moreMicros != 0 || int64(total.Months) != months || int64(total.Days) != days:
		return outOfRange(call, vec.Interval)
	case call.Func == Avg && s.count > 1:
		out.Spans[i] = divideSpan(total, float64(s.count))
	default:
		out.Spans[i] = total
	}
	return nil
}

// divideSpan passes the fraction of a month down as 30 days, and that of a day as 24 hours.
// It rounds where PostgreSQL does.
func divideSpan(s vec.Span, n float64) vec.Span {
	const secondsPerDay = 24 * 60 * 60
	sixPlaces := func(x float64) float64 { return math.RoundToEven(x*1e6) / 1e6 }
	months, partMonth := math.Modf(float64(s.Months) / n)
	days, partDay := math.Modf(float64(s.Days) / n)
	monthDays := sixPlaces(partMonth * 30)
	seconds := sixPlaces((partDay + monthDays - math.Trunc(monthDays)) * secondsPerDay)
	carried := math.Trunc(seconds / secondsPerDay)
	seconds -= carried * secondsPerDay
	micros := math.RoundToEven(float64(s.Micros)/n + float64(seconds*1e6))
	return vec.Span{Months: int32(months), Days: int32(days + carried + math.Trunc(monthDays)), Micros: int64(micros)}
}
