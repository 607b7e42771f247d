package benchmarks

import (
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

func cpuTime(b *testing.B, who int) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(who, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func total[T any](rows dstream.DStream[T], weigh func(T) int64) dstream.DStream[int64] {
	return dstream.Reduce(dstream.Map(rows, weigh), func(a, b int64) int64 { return a + b })
}

func one[T any](T) int64 { return 1 }

func countsIn(w dstream.EventWindow, key func(bid) int64) func(dstream.DStream[bid]) dstream.DStream[int64] {
	return func(bids dstream.DStream[bid]) dstream.DStream[int64] {
		w.Name, w.Lateness = "windows", 4*time.Second
		results, _ := dstream.ReduceByEventWindow(dstream.Map(bids, func(b bid) dstream.Event[int64, int64] {
			return dstream.Event[int64, int64]{Time: time.UnixMilli(b.Millis), Key: key(b), Value: 1}
		}), w, add)
		return total(results, func(r dstream.WindowResult[int64, int64]) int64 { return r.Value })
	}
}

func pricesByAuction(bids dstream.DStream[bid]) dstream.DStream[dstream.Pair[int64, int64]] {
	return dstream.Map(bids, func(b bid) dstream.Pair[int64, int64] {
		return dstream.Pair[int64, int64]{Key: b.Auction, Value: b.Price}
	})
}

type bidTally struct{ Count, Highest int64 }

type keyedCase struct {
	name string
	// build gives numbers that add up to about times the number of bids.
	build func(dstream.DStream[bid]) dstream.DStream[int64]
	times int64
}

var keyedCases = []keyedCase{
	{"scan", func(bids dstream.DStream[bid]) dstream.DStream[int64] { return dstream.Count(bids) }, 1},
	{"ReduceByKey", func(bids dstream.DStream[bid]) dstream.DStream[int64] {
		counts := dstream.ReduceByKey(dstream.MapValues(pricesByAuction(bids), one), add)
		return total(counts, func(p dstream.Pair[int64, int64]) int64 { return p.Value })
	}, 1},
	{"hopping", countsIn(dstream.EventWindow{Length: 10 * time.Second, Slide: 2 * time.Second}, func(b bid) int64 { return b.Auction }), 5},
	{"sessions", countsIn(dstream.EventWindow{Gap: 10 * time.Second}, func(b bid) int64 { return b.Bidder }), 1},
	{"MapWithState", func(bids dstream.DStream[bid]) dstream.DStream[int64] {
		return dstream.Count(dstream.MapWithState(pricesByAuction(bids), dstream.StateSpec{Name: "highest"},
			func(_, price int64, state *dstream.State[bidTally], emit func(int64)) error {
				t, _ := state.Get()
				t = bidTally{t.Count + 1, max(t.Highest, price)}
				state.Set(t)
				emit(t.Highest)
				return nil
			}).Rows)
	}, 1},
	{"MapWithState-many-keys", func(bids dstream.DStream[bid]) dstream.DStream[int64] {
		keyed := dstream.Map(bids, func(b bid) dstream.Pair[[2]int64, bid] {
			return dstream.Pair[[2]int64, bid]{Key: [2]int64{b.Bidder, b.Auction}, Value: b}
		})
		return dstream.Count(dstream.MapWithState(keyed, dstream.StateSpec{Name: "latest"},
			func(_ [2]int64, b bid, state *dstream.State[bid], emit func(bid)) error {
				state.Set(b)
				emit(b)
				return nil
			}).Rows)
	}, 1},
	{"Process", func(bids dstream.DStream[bid]) dstream.DStream[int64] {
		highest := dstream.ValueState[bidTally]{Name: "highest"}
		return dstream.Count(dstream.Process(pricesByAuction(bids), dstream.ProcessSpec[int64, int64, int64]{
			Name: "auctions", State: []dstream.ProcessState{highest},
			OnRow: func(c *dstream.Call, _, price int64, emit func(int64)) error {
				t, _ := highest.Get(c)
				t = bidTally{t.Count + 1, max(t.Highest, price)}
				highest.Set(c, t)
				emit(t.Highest)
				return nil
			},
		}))
	}, 1},
}

// BenchmarkKeyed drains 2 million Nexmark bids, in batches of 100,000, through one keyed
// operator. CPU time is the whole process's: reading blocks, parsing, the operator, its
// checkpoints and the garbage collector. The serial share is that of the job's own
// goroutine, which does all that the workers cannot.
func BenchmarkKeyed(b *testing.B) {
	bids := nexmarkBids(b, 2_000_000)
	h, rows := newHistory(b), int64(len(bids))
	for batch := range slices.Chunk(bids, 100_000) {
		h.addBatch(b, batch)
	}
	for _, c := range keyedCases {
		b.Run(c.name, func(b *testing.B) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			runtime.GC()
			all, own := cpuTime(b, syscall.RUSAGE_SELF), cpuTime(b, syscall.RUSAGE_THREAD)
			for b.Loop() {
				var sums weirtest.Collector[int64]
				job := dstream.NewJob(fmt.Sprint(c.name, time.Now().UnixNano()), dstream.Options{}, func(g *dstream.Graph) {
					dstream.SaveRows(c.build(dstream.Map(g.Lines(stream), parseBid)), "sums", &sums)
				})
				check(b, job.Drain(b.Context(), storeOn(h), dstream.DrainOptions{}))
				check(b, dstream.RemoveJob(b.Context(), storeOn(h), job.Name()))
				if got := sum(sums.Rows()); got > c.times*rows || got < c.times*rows*8/10 { // the last windows stay open
					b.Fatalf("counted %d for %d bids", got, rows)
				}
			}
			all, own = cpuTime(b, syscall.RUSAGE_SELF)-all, cpuTime(b, syscall.RUSAGE_THREAD)-own
			b.ReportMetric(float64(all)/float64(int64(b.N)*rows), "CPU-ns/row")
			b.ReportMetric(100*float64(own)/float64(all), "serial-%")
		})
	}
}

func sum(numbers []int64) (total int64) {
	for _, n := range numbers {
		total += n
	}
	return total
}
