package benchmarks

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
)

const (
	windowKeys    = 1000
	batchesInHour = 3600
)

type counts = dstream.DStream[dstream.Pair[string, int64]]

func add(a, b int64) int64      { return a + b }
func subtract(a, b int64) int64 { return a - b }

// BenchmarkWindowLength compares the cost of a batch under a 1 h and a 10 s
// window, both sliding by 1 s. Every batch has one record for each of the same
// 1,000 keys, so that the window's own work is not hidden by parsing.
//
// A job drains two stored hours. The first fills the window; the second is
// timed, with its checkpoints and all work that is done once in a window's
// length. A job that is catching up commits about once a second.
func BenchmarkWindowLength(b *testing.B) {
	records := make([][]byte, windowKeys)
	for i := range records {
		records[i] = fmt.Appendf(nil, "sensor-%04d", i)
	}
	h := newHistory(b)
	for range 2 * batchesInHour {
		h.addBatch(b, records)
	}
	for _, inverse := range []bool{false, true} {
		b.Run(fmt.Sprintf("inverse=%t", inverse), func(b *testing.B) {
			var short, long time.Duration
			for b.Loop() {
				short += timeSecondHour(b, h, 10*time.Second, inverse)
				long += timeSecondHour(b, h, time.Hour, inverse)
			}
			batches := float64(b.N * batchesInHour)
			b.ReportMetric(float64(short.Microseconds())/batches, "10s-us/batch")
			b.ReportMetric(float64(long.Microseconds())/batches, "1h-us/batch")
			b.ReportMetric(long.Seconds()/short.Seconds(), "ratio")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func sumOverWindow(ones counts, length time.Duration, inverse bool) counts {
	if inverse {
		return dstream.ReduceByKeyAndWindowInverse(ones, dstream.Window{Length: length, Name: "sums"}, add, subtract, nil)
	}
	return dstream.ReduceByKeyAndWindow(ones, dstream.Window{Length: length}, add)
}

func timeSecondHour(b *testing.B, h history, length time.Duration, inverse bool) time.Duration {
	var (
		start   time.Time
		checked int
	)
	observe := func(_ context.Context, batch dstream.Batch, rdd dstream.RDD[dstream.Pair[string, int64]]) error {
		if !batch.Time.After(historyStart.Add(time.Hour)) {
			start = time.Now()
			return nil
		}
		rows, err := rdd.Collect()
		if err != nil {
			return err
		}
		for _, row := range rows {
			if row.Value == int64(length/time.Second) {
				checked++
			}
		}
		return nil
	}
	job := dstream.NewJob("window", dstream.Options{}, func(g *dstream.Graph) {
		ones := dstream.Map(g.Lines(stream), func(key string) dstream.Pair[string, int64] {
			return dstream.Pair[string, int64]{Key: key, Value: 1}
		})
		dstream.ForeachRDD(sumOverWindow(ones, length, inverse), observe)
	})
	runtime.GC()
	check(b, job.Drain(b.Context(), storeOn(h), dstream.DrainOptions{}))
	elapsed := time.Since(start)
	if want := batchesInHour * windowKeys; checked != want {
		b.Fatalf("%d sums were right, want %d", checked, want)
	}
	check(b, dstream.RemoveJob(b.Context(), storeOn(h), job.Name()))
	return elapsed
}
