package accum

import (
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// A count is stored as an integer, which here is always that of vec.AppendInt.
var counts = function[int64]{
	add: func(states []int64, r *Rows) int {
		groups, weights := r.Groups, r.Weights
		for _, i := range r.Chosen {
			states[groups[i]] += weights[i]
		}
		return 0
	},
	save: func(n *int64, dst []byte) []byte { return vec.AppendInt(dst, *n) },
	load: addInt,
	finish: func(n *int64, _ *plan.Call, out *vec.Vector, i int) error {
		out.Ints[i] = *n
		return nil
	},
}

// A truth counts the false values and the true. It is stored as those two integers.
type truth [2]int64

var truths = function[truth]{
	add: func(states []truth, r *Rows) int {
		for _, i := range r.Chosen {
			states[r.Groups[i]][r.Values.Ints[i]&1] += r.Weights[i]
		}
		return 0
	},
	save: func(t *truth, dst []byte) []byte { return vec.AppendInt(vec.AppendInt(dst, t[0]), t[1]) },
	load: func(t *truth, state string) string { return addInt(&t[1], addInt(&t[0], state)) },
	finish: func(t *truth, call *plan.Call, out *vec.Vector, i int) error {
		switch {
		case *t == truth{}:
			out.SetNull(i)
		case t[0] == 0, call.Func == BoolOr && t[1] > 0:
			out.Ints[i] = 1
		default:
			out.Ints[i] = 0
		}
		return nil
	},
}
