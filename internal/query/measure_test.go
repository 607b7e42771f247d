package query

import (
	"math/big"
	"testing"

	"pgregory.net/rapid"
)

func TestSumsOfDecimalsAreExactInAnyGrouping(t *testing.T) {
	const agg aggregate = aggSum
	rapid.Check(t, func(t *rapid.T) {
		cents := rapid.SliceOfN(rapid.OneOf(rapid.Int64Range(-30, 30), rapid.Int64Range(-1e12, 1e12)), 1, 50).Draw(t, "cents")
		var total int64
		var parts []measure
		for _, n := range cents {
			total, parts = total+n, append(parts, agg.of(float64(n)/100))
		}
		for len(parts) > 1 {
			i := rapid.IntRange(1, len(parts)-1).Draw(t, "merge")
			parts[i-1] = agg.merge(parts[i-1], parts[i])
			parts = append(parts[:i], parts[i+1:]...)
		}
		sum, _ := big.NewRat(total, 100).Float64()
		mean, _ := big.NewRat(total, 100*int64(len(cents))).Float64()
		if gotSum, gotMean := agg.result(parts[0]), aggregate(aggAvg).result(parts[0]); gotSum != sum || gotMean != mean {
			t.Fatalf("got %v and %v, want %v and %v", gotSum, gotMean, sum, mean)
		}
	})
}

func TestNumbersPrintPlainly(t *testing.T) {
	for v, want := range map[float64]string{156219716: "156219716", -0.25: "-0.25", 1e20: "100000000000000000000", 1e21: "1e+21", 1e-7: "1e-07"} {
		if got := string(AppendNumber(nil, v)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
