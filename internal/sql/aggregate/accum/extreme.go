package accum

import (
	"math"
	"strings"

	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// NoExtreme is the state of min or max without a value. Any other is the key of the value.
const NoExtreme = "\xff"

func extremes(kind vec.Kind, greatest bool) Column {
	var flip int64
	if greatest {
		flip = -1
	}
	switch kind {
	case vec.Bool, vec.Int, vec.Timestamp, vec.Date:
		return intExtremes(flip).column()
	case vec.Float:
		return floatExtremes(flip).column()
	}
	return keyExtremes(kind, greatest).column()
}

// A least is the least of some integers. Flipping their bits makes it the greatest.
type least struct {
	below uint64 // how far under the largest integer, so that take needs no branch
	found bool
}

func (l *least) take(x int64) { l.below, l.found = max(l.below, uint64(x^math.MaxInt64)), true }

func (l *least) value() int64 { return int64(l.below) ^ math.MaxInt64 }

func intExtremes(flip int64) function[least] {
	return function[least]{
		add: func(states []least, r *Rows) int {
			groups, values := r.Groups, r.Values.Ints
			for _, i := range r.Chosen {
				states[groups[i]].take(values[i] ^ flip)
			}
			return 0
		},
		save: func(l *least, dst []byte) []byte {
			if !l.found {
				return append(dst, NoExtreme...)
			}
			return vec.AppendInt(dst, l.value()^flip)
		},
		load: func(l *least, state string) string {
			if rest, empty := strings.CutPrefix(state, NoExtreme); empty {
				return rest
			}
			x, rest := vec.ReadInt(state)
			l.take(x ^ flip)
			return rest
		},
		finish: func(l *least, _ *plan.Call, out *vec.Vector, i int) error {
			if out.Ints[i] = l.value() ^ flip; !l.found {
				out.SetNull(i)
			}
			return nil
		},
	}
}

func floatExtremes(flip int64) function[least] {
	one := oneRow(vec.Float)
	return function[least]{
		add: func(states []least, r *Rows) int {
			groups, values := r.Groups, r.Values.Floats
			for _, i := range r.Chosen {
				states[groups[i]].take(rankOf(values[i]) ^ flip)
			}
			return 0
		},
		save: func(l *least, dst []byte) []byte {
			if !l.found {
				return append(dst, NoExtreme...)
			}
			one.Floats[0] = floatOf(l.value() ^ flip)
			return one.AppendKey(dst, 0)
		},
		load: func(l *least, state string) string {
			if rest, empty := strings.CutPrefix(state, NoExtreme); empty {
				return rest
			}
			rest := one.ReadKey(0, state)
			l.take(rankOf(one.Floats[0]) ^ flip)
			return rest
		},
		finish: func(l *least, _ *plan.Call, out *vec.Vector, i int) error {
			if out.Floats[i] = floatOf(l.value() ^ flip); !l.found {
				out.SetNull(i)
			}
			return nil
		},
	}
}

// keyExtremes keeps the key of the best value, or "".
func keyExtremes(kind vec.Kind, greatest bool) function[string] {
	var buffer []byte
	one := oneRow(kind)
	take := func(best *string, key string) (grown int) {
		if *best == "" || greatest && key > *best || !greatest && key < *best {
			grown, *best = len(key)-len(*best), strings.Clone(key)
		}
		return grown
	}
	return function[string]{
		add: func(states []string, r *Rows) (grown int) {
			for _, i := range r.Chosen {
				buffer = r.Values.AppendKey(buffer[:0], int(i))
				grown += take(&states[r.Groups[i]], vec.String(buffer))
			}
			return grown
		},
		save: func(best *string, dst []byte) []byte {
			if *best == "" {
				return append(dst, NoExtreme...)
			}
			return append(dst, *best...)
		},
		load: func(best *string, state string) string {
			rest := one.ReadKey(0, state)
			if !one.IsNull(0) {
				take(best, state[:len(state)-len(rest)])
			}
			return rest
		},
		finish: func(best *string, _ *plan.Call, out *vec.Vector, i int) error {
			if *best == "" {
				out.SetNull(i)
			} else {
				out.ReadKey(i, *best)
			}
			return nil
		},
	}
}

func oneRow(kind vec.Kind) *vec.Vector {
	v := &vec.Vector{Type: vec.Of(kind)}
	v.Resize(1)
	return v
}

// nanRank follows that of infinity by so much that rounding keeps them apart.
const nanRank = 0x7ff8 << 48

// rankOf returns an integer that sorts as a double does in SQL: -0 is 0, and NaN is last.
func rankOf(f float64) int64 {
	if math.IsNaN(f) {
		return nanRank
	}
	bits := int64(math.Float64bits(f))
	sign := bits >> 63
	return (bits&math.MaxInt64 ^ sign) - sign
}

func floatOf(rank int64) float64 {
	if rank < 0 {
		return -math.Float64frombits(uint64(-rank))
	}
	return math.Float64frombits(uint64(rank))
}
