package benchmarks

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

const keysPerBatch = 100_000

// userKeys returns the keys first, first+step and so on. They are scattered
// over the key space, which is the hard case for the store.
func userKeys(first, step, n int) [][]byte {
	const oddMultiplier = 0x9e3779b97f4a7c15
	keys := make([][]byte, n)
	for i := range keys {
		keys[i] = fmt.Appendf(nil, "user-%016x", uint64(first+i*step)*oddMultiplier)
	}
	return keys
}

// A profile has a checksum of its key, to tell it from any other key's.
type profile struct {
	Checksum uint32
	Visits   int64
}

// countVisits gives, for each batch, how many keys came for the first time, how
// many for the second, and so on.
func countVisits(g *dstream.Graph) dstream.DStream[dstream.Pair[int64, int64]] {
	keyed := dstream.Map(g.Bytes(stream), func(key []byte) dstream.Pair[string, uint32] {
		return dstream.Pair[string, uint32]{Key: string(key), Value: crc32.ChecksumIEEE(key)}
	})
	visits := dstream.MapWithState(keyed, dstream.StateSpec{Name: "profiles"},
		func(key string, checksum uint32, state *dstream.State[profile], emit func(int64)) error {
			p, known := state.Get()
			if known && p.Checksum != checksum {
				return fmt.Errorf("%s has the state of another key", key)
			}
			state.Set(profile{checksum, p.Visits + 1})
			emit(p.Visits + 1)
			return nil
		})
	return dstream.CountByValue(visits.Rows)
}

// BenchmarkStateKeys runs MapWithState over batches of 100,000 new keys, and
// then over three batches that revisit keys from the whole history, and checks
// that each finds its state. Rates include checkpoints. On Linux it also gives
// the peak resident memory of the whole process while the job runs.
func BenchmarkStateKeys(b *testing.B) {
	for _, millions := range []int{1, 10} {
		b.Run(fmt.Sprintf("keys=%dM", millions), func(b *testing.B) {
			for b.Loop() {
				fillAndRevisit(b, millions*1_000_000)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func fillAndRevisit(b *testing.B, keys int) {
	const revisitBatches = 3
	h, fillBatches := newHistory(b), keys/keysPerBatch
	for i := range fillBatches {
		h.addBatch(b, userKeys(i*keysPerBatch, 1, keysPerBatch))
	}
	for i := range revisitBatches {
		h.addBatch(b, userKeys(i, fillBatches, keysPerBatch))
	}
	var (
		visits weirtest.Collector[dstream.Pair[int64, int64]]
		filled time.Time
	)
	job := dstream.NewJob("visits", dstream.Options{}, func(g *dstream.Graph) {
		counted := countVisits(g)
		dstream.SaveRows(counted, "visits", &visits)
		dstream.ForeachRDD(counted, func(_ context.Context, batch dstream.Batch, _ dstream.RDD[dstream.Pair[int64, int64]]) error {
			if batch.Time.Sub(historyStart) == time.Duration(fillBatches)*time.Second {
				filled = time.Now()
			}
			return nil
		})
	})

	resetPeakMemory()
	start := time.Now()
	check(b, job.Drain(b.Context(), storeOn(h), dstream.DrainOptions{}))
	b.ReportMetric(float64(keys)/filled.Sub(start).Seconds(), "new-keys/s")
	b.ReportMetric(revisitBatches*keysPerBatch/time.Since(filled).Seconds(), "cold-keys/s")
	if megabytes, known := peakMemory(); known {
		b.ReportMetric(megabytes, "peak-RSS-MB")
	}

	total := map[int64]int64{}
	for _, row := range visits.Rows() {
		total[row.Key] += row.Value
	}
	if len(total) != 2 || total[1] != int64(keys) || total[2] != revisitBatches*keysPerBatch {
		b.Fatalf("keys by visit: %v; want %d first visits and %d second ones", total, keys, revisitBatches*keysPerBatch)
	}
}

// resetPeakMemory makes Linux forget the peak so far. If it cannot, the peak
// that follows is only too high.
func resetPeakMemory() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

func peakMemory() (megabytes float64, known bool) { return memoryStatus("VmHWM") }

func memoryStatus(field string) (megabytes float64, known bool) {
	status, _ := os.ReadFile("/proc/self/status") // only Linux has it
	_, value, _ := strings.Cut(string(status), field+":")
	var kibibytes float64
	_, err := fmt.Sscan(value, &kibibytes)
	return kibibytes * 1024 / 1e6, err == nil
}
