package shuffle

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestRangesGiveEachKeyOnceWithItsRowsInOrder(t *testing.T) {
	var e Exchange[int]
	rapid.Check(t, func(rt *rapid.T) {
		random, keys := rand.New(rand.NewPCG(rapid.Uint64().Draw(rt, "seed"), 0)), rapid.SampledFrom([]int{1, 7, 3000}).Draw(rt, "keys")
		want, row := map[string][]int{}, 0
		for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 130, rowsPerRange, 5000}), 0, 4).Draw(rt, "partitions") {
			b := e.NewBuilder()
			for range size {
				key := fmt.Sprint(random.IntN(1 + random.IntN(keys))) // low keys have the most rows
				b.Add(key, row)
				want[key], row = append(want[key], row), row+1
			}
			e.Add(b.Finish())
		}
		var got []string
		ranges := e.Take()
		for i := range ranges.Len() {
			run := ranges.Merge(i)
			for k := range run.Len() {
				if got = append(got, run.Key(k)); !slices.Equal(run.Rows(k), want[run.Key(k)]) {
					rt.Fatalf("key %s has rows %v, want %v", run.Key(k), run.Rows(k), want[run.Key(k)])
				}
			}
		}
		if sorted := slices.Sorted(maps.Keys(want)); !slices.Equal(got, sorted) {
			rt.Fatalf("got keys %v, want %v", got, sorted)
		}
	})
}
