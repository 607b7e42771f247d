package vec

import (
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/internal/testkit/expect"
)

func TestGatherAndSet(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for _, k := range allKinds {
		gathered, set := &Vector{Type: Of(k)}, randomVector(r, k, 1)
		for range 100 {
			from, rows := randomVector(r, k, 1+r.IntN(5)), make([]int32, r.IntN(6))
			for i := range rows {
				rows[i] = r.Int32N(int32(from.Len())+1) - 1
			}
			gathered.Gather(from, rows)
			expect.Equal(t, gathered.Len(), len(rows))
			for i, row := range rows {
				if row < 0 {
					expect.Equal(t, gathered.IsNull(i), true)
					continue
				}
				expectSame(t, gathered, i, from, int(row))
				set.Set(0, from, int(row))
				expectSame(t, set, 0, from, int(row))
			}
		}
	}
}

func TestBatchKeepsWeightsAndNullsWithTheirRows(t *testing.T) {
	types := []Type{Of(Int), Of(Text)}
	b, chosen := NewBatch(types), NewBatch(types)
	b.Resize(3)
	b.SetWeight(0, 1)
	expect.Equal(t, len(b.Weights), 0)
	b.SetWeight(1, -2)
	b.Columns[1].SetNull(1)
	chosen.Gather(b, []int32{1, 2, 1})
	chosen.Truncate(2)
	expect.Equal(t, chosen.Weights, []int64{-2, 1})
	expect.Equal(t, chosen.Columns[1].Nulls, []bool{true, false})
	expect.Equal(t, chosen.Pick(nil, []int{0})[0].Len(), 2)

	b.Resize(2)
	b.Columns[1].SetNull(0)
	expect.Equal(t, b.Weight(1), 1)
	expect.Equal(t, b.Columns[1].IsNull(1), false)
}
