package accum

import (
	"math"

	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// A floatSum counts the values that are not finite, so that it can take them back. It is
// stored as count, total, and then 0, or 1 and the fields of special.
type floatSum struct {
	count   int64
	total   exact
	special *nonFinite
}

type nonFinite struct{ nan, positive, negative int64 }

var floatSums = function[floatSum]{
	add: func(states []floatSum, r *Rows) int {
		groups, values, weights := r.Groups, r.Values.Floats, r.Weights
		for _, i := range r.Chosen {
			s, x := &states[groups[i]], values[i]
			if sum, lost := twoSum(s.total.parts[0], x); weights[i] == 1 && math.Abs(x) < maxPart {
				if low, lower := twoSum(s.total.parts[1], lost); lower == 0 {
					s.count, s.total.parts[0], s.total.parts[1] = s.count+1, sum, low
					continue
				}
			}
			s.add(x, weights[i])
		}
		return 0
	},
	save:   (*floatSum).save,
	load:   (*floatSum).load,
	finish: (*floatSum).finish,
}

func (s *floatSum) add(x float64, weight int64) (finite bool) {
	s.count += weight
	switch {
	case math.Abs(x) <= math.MaxFloat64:
		s.total.addTimes(x, weight)
		return true
	case x > 0:
		s.others().positive += weight
	case x < 0:
		s.others().negative += weight
	default:
		s.others().nan += weight
	}
	return false
}

func (s *floatSum) others() *nonFinite {
	if s.special == nil {
		s.special = new(nonFinite)
	}
	return s.special
}

func (s *floatSum) allFinite() bool { return s.special == nil || *s.special == nonFinite{} }

func (s *floatSum) save(dst []byte) []byte {
	dst = s.total.save(vec.AppendInt(dst, s.count))
	if s.allFinite() {
		return append(dst, 0)
	}
	return vec.AppendInt(vec.AppendInt(vec.AppendInt(append(dst, 1), s.special.nan), s.special.positive), s.special.negative)
}

func (s *floatSum) load(state string) string {
	state = s.total.load(addInt(&s.count, state))
	if state[0] == 0 {
		return state[1:]
	}
	o := s.others()
	return addInt(&o.negative, addInt(&o.positive, addInt(&o.nan, state[1:])))
}

func (s *floatSum) finish(call *plan.Call, out *vec.Vector, i int) error {
	switch {
	case s.count == 0:
		out.SetNull(i)
	case s.allFinite():
		if out.Floats[i] = s.total.rounded(); math.IsInf(out.Floats[i], 0) {
			return outOfRange(call, vec.Float)
		}
		if call.Func == Avg {
			out.Floats[i] /= float64(s.count)
		}
	case s.special.nan > 0, s.special.positive > 0 && s.special.negative > 0:
		out.Floats[i] = math.NaN()
	case s.special.positive > 0:
		out.Floats[i] = math.Inf(1)
	default:
		out.Floats[i] = math.Inf(-1)
	}
	return nil
}
