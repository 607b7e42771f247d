package benchmarks

import (
	"fmt"
	"io"
	"testing"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
)

// BenchmarkDiff compares two versions of a job in which every row differs, with the default
// memory budget. Each side has that many rows, of about 60 bytes, in batches of 10,000.
func BenchmarkDiff(b *testing.B) {
	const perBatch = 10_000
	type charge struct {
		Customer string
		Cents    int
	}
	charging := func(cents int) *dstream.Job {
		return dstream.NewJob("charges", dstream.Options{}, func(g *dstream.Graph) {
			dstream.Save(dstream.Map(g.Lines(stream), func(line string) charge { return charge{line, cents} }), "charges", sink.Writer(io.Discard))
		})
	}
	for _, rows := range []int{1_000_000, 5_000_000} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			h := newHistory(b)
			for batch := range rows / perBatch {
				h.fill(b, stream, perBatch, func(i int) []byte {
					return fmt.Appendf(nil, "customer-%032x", uint64(batch*perBatch+i)*0x9e3779b97f4a7c15)
				})
				h.addBatch(b, nil)
			}
			check(b, charging(100).Drain(b.Context(), storeOn(h), dstream.DrainOptions{}))
			for b.Loop() {
				measureMemory(b, func() {
					differing := 0
					_, err := dstream.Diff(b.Context(), storeOn(h), charging(100), charging(110), dstream.DiffOptions{}, func(dstream.Difference[charge]) error {
						differing++
						return nil
					})
					if check(b, err); differing != 2*rows {
						b.Fatalf("%d rows differ", differing)
					}
				})
			}
		})
	}
}
