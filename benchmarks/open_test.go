package benchmarks

import (
	"testing"
	"time"

	"github.com/weir/weir"
)

// BenchmarkOpen opens, in turn, a store with 2,000 one-second batches of 1,000
// records and one with ten times as many.
func BenchmarkOpen(b *testing.B) {
	const batches = 2000
	lines := logLines(1000)
	var dirs [2]string
	for i, times := range []int{1, 10} {
		h := newHistory(b)
		for range times * batches {
			h.addBatch(b, lines)
		}
		check(b, h.Close())
		dirs[i] = h.Dir()
	}
	var took [2][]time.Duration
	for b.Loop() {
		for i, dir := range dirs {
			start := time.Now()
			store, err := weir.Open(dir, weir.Options{})
			took[i] = append(took[i], time.Since(start))
			check(b, err)
			check(b, store.Close())
		}
	}
	short, long := milliseconds(percentile(took[0], 50)), milliseconds(percentile(took[1], 50))
	b.ReportMetric(short, "ms-at-1x")
	b.ReportMetric(long, "ms-at-10x")
	b.ReportMetric(long/short, "ratio")
	b.ReportMetric(0, "ns/op")
}
