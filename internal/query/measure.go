package query

import (
	"encoding/json"
	"math"
	"strings"
)

const (
	aggCount = "count"
	aggSum   = "sum"
	aggMin   = "min"
	aggMax   = "max"
	aggAvg   = "avg"

	maxExactInteger = 1 << 53
	// maxAddend leaves room for more records than a store can hold, so that no
	// sum overflows.
	maxAddend = 1e280
)

// An aggregate is the function of --agg.
type aggregate string

func parseAggregate(text string) (_ aggregate, field string, _ error) {
	switch name, field, _ := strings.Cut(text, ":"); {
	case text == "" || text == aggCount:
		return aggCount, "", nil
	case field != "" && (name == aggSum || name == aggMin || name == aggMax || name == aggAvg):
		return aggregate(name), field, nil
	}
	return "", "", invalid("--agg is %q, but must be count, sum:FIELD, min:FIELD, max:FIELD or avg:FIELD", text)
}

func (a aggregate) adds() bool { return a == aggSum || a == aggAvg }

// A measure is an aggregate of some numbers, as checkpoints hold it. A sum is
// Value+Rest, which has about 31 digits, so the order of additions does not
// reach the 17 that a row shows.
type measure struct {
	Count       int64
	Value, Rest float64
	// Noise is the size below which a sum is what remains of rounding.
	Noise float64
}

func (a aggregate) of(number float64) measure {
	m := measure{Count: 1, Value: number}
	if a.adds() {
		m.Rest = decimalRest(number)
		m.Noise = math.Abs(m.Rest) * 1e-9
	}
	return m
}

// decimalRest returns what x lacks of the short decimal that it stands for. With
// it, 0.1 and 0.2 add up to 0.3.
func decimalRest(x float64) float64 {
	for scale := 1.0; scale <= 1e22 && math.Abs(x)*scale < maxExactInteger; scale *= 10 {
		if digits := math.Round(x * scale); digits/scale == x {
			return math.FMA(-x, scale, digits) / scale
		}
	}
	return 0
}

func (a aggregate) merge(m, other measure) measure {
	m.Count += other.Count
	switch a {
	case aggMin:
		m.Value = min(m.Value, other.Value)
	case aggMax:
		m.Value = max(m.Value, other.Value)
	case aggSum, aggAvg:
		sum, lost := twoSum(m.Value, other.Value)
		m.Value, m.Rest = twoSum(sum, lost+m.Rest+other.Rest)
		m.Noise = max(m.Noise, other.Noise)
	}
	return m
}

// twoSum returns a+b, and exactly what its rounding lost.
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	ofB := sum - a
	return sum, (a - (sum - ofB)) + (b - ofB)
}

func (a aggregate) result(m measure) float64 {
	switch count := float64(m.Count); {
	case a == aggCount:
		return count
	case math.Abs(m.Value) <= m.Noise:
		return 0
	case a == aggAvg:
		mean := m.Value / count
		return mean + (math.FMA(-mean, count, m.Value)+m.Rest)/count
	}
	return m.Value
}

// StateValue turns the JSON of one of an operator's saved values into the total
// that a row would show. It leaves all other state as it is.
func (q Query) StateValue(operator string, value []byte) []byte {
	var m measure
	agg, _, err := parseAggregate(q.Agg)
	if operator != totalsName || err != nil || json.Unmarshal(value, &m) != nil || m.Count == 0 {
		return value
	}
	return AppendNumber(nil, agg.result(m))
}
