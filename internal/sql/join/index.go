package join

import (
	"slices"

	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// An index has rows of one side, those of each key together.
type index struct {
	side    int
	watched bool
	rows    *vec.Batch
	entries []spill.Entry // the same rows, encoded
	// The rows of group g are those from starts[g] up to starts[g+1].
	starts []int32
	// matches, if it is watched, has for each row the sum of the weights of those that it has met.
	matches []int64

	chunks  []chunk
	scratch []byte
}

func (j *Join) newIndex(side int) *index {
	return &index{side: side, watched: j.node.Join.Watches(side), rows: vec.NewBatch(j.node.Inputs[side].Types()), starts: []int32{0}}
}

func (x *index) reset() { x.entries, x.starts = x.entries[:0], x.starts[:1] }

func (x *index) size(g int) int { return int(x.starts[g+1] - x.starts[g]) }

// add takes its side's rows of some groups, and is then ready to be probed.
func (x *index) add(groups *spill.Groups) {
	x.take(groups)
	x.decode()
}

func (x *index) take(groups *spill.Groups) {
	for g := range groups.Len() {
		for _, e := range groups.Entries(g) {
			if int(e.Value[0]) == x.side {
				x.entries = append(x.entries, spill.Entry{Value: e.Value[1:], Weight: e.Weight})
			}
		}
		x.starts = append(x.starts, int32(len(x.entries)))
	}
}

func (x *index) decode() {
	x.rows.Resize(len(x.entries))
	for i, e := range x.entries {
		vec.ReadRow(x.rows.Columns, i, e.Value)
		x.rows.SetWeight(i, e.Weight)
	}
	if x.watched {
		x.matches = zeros(x.matches, len(x.entries))
	}
}

func zeros(s []int64, n int) []int64 {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}
