package benchmarks

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/sink"
)

const (
	corpusLines = 200_000

	unpacedRecords   = 2_000_000
	unpacedPerAppend = 1000

	pacedBatch     = 2 * time.Second
	pacedTick      = 2 * time.Millisecond
	pacedPerAppend = 20
	pacedAppends   = int(4 * pacedBatch / pacedTick)
)

// BenchmarkBlockInterval shows what the block interval trades, on log lines of
// about 100 bytes. It has two phases, each on a fresh store.
//
// The first appends 2 million records as fast as it can, and gives records/s up
// to the moment when the last is in a stored block.
//
// The second appends 10,000 records a second for 8 s, under a word count with
// 2 s batches and a file sink. It gives:
//   - partitions/batch, the median;
//   - read-p50-ms and read-p99-ms, from append until a follower reads the record;
//   - output-p50-ms and output-p99-ms, from append until the sink has committed its batch;
//   - disk-B/record, the size of the stored blocks. That leaves out the
//     write-ahead log, whose size does not follow history.
func BenchmarkBlockInterval(b *testing.B) {
	lines := logLines(corpusLines)
	for _, ms := range []time.Duration{10, 50, 200, 500, 1000} {
		b.Run(fmt.Sprintf("interval=%dms", ms), func(b *testing.B) {
			for b.Loop() {
				withStore(b, ms*time.Millisecond, func(store *weir.Store) { ingestUnpaced(b, store, lines) })
				withStore(b, ms*time.Millisecond, func(store *weir.Store) { countPaced(b, store, lines) })
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func withStore(b *testing.B, interval time.Duration, use func(*weir.Store)) {
	store, err := weir.Open(b.TempDir(), weir.Options{BlockInterval: interval, NoSocket: true})
	check(b, err)
	defer func() { check(b, store.Close()) }()
	use(store)
}

// storedBytes waits until all appends are in stored blocks, and checks their count.
func storedBytes(b *testing.B, store *weir.Store, records int) uint64 {
	st := backend.Of(store)
	check(b, st.Settle(b.Context(), backend.Settling{}))
	view, err := st.Watch(b.Context(), backend.Watch{Streams: []string{stream}})
	check(b, err)
	if got := view.Streams[stream].Next; got != uint64(records) {
		b.Fatalf("stored %d records of %d", got, records)
	}
	return view.Streams[stream].StoredBytes
}

func ingestUnpaced(b *testing.B, store *weir.Store, lines [][]byte) {
	start := time.Now()
	for i := 0; i < unpacedRecords; i += unpacedPerAppend {
		_, err := store.AppendAsync(b.Context(), weir.Entry{Stream: stream, Records: lines[i%len(lines):][:unpacedPerAppend]})
		check(b, err)
	}
	storedBytes(b, store, unpacedRecords)
	b.ReportMetric(unpacedRecords/time.Since(start).Seconds(), "records/s")
}

// A sighting is the moment at which a block, or a batch, of some time was seen.
type sighting struct{ storeTime, at time.Time }

func countPaced(b *testing.B, store *weir.Store, lines [][]byte) {
	var (
		partitions      []int
		blocks, commits []sighting // blocks has one for each append
	)
	files := observedSink[[]byte]{sink.Files(b.TempDir()), func(through time.Time) {
		commits = append(commits, sighting{through, time.Now()})
	}}
	job := dstream.NewJob("wordcount", dstream.Options{Batch: pacedBatch}, func(g *dstream.Graph) {
		input := g.Lines(stream)
		dstream.Save(dstream.CountByValue(dstream.FlatMap(input, dstream.Words)), "counts", files)
		dstream.ForeachRDD(input, func(_ context.Context, _ dstream.Batch, rdd dstream.RDD[string]) error {
			if n := rdd.Partitions(); n > 0 {
				partitions = append(partitions, n)
			}
			return nil
		})
	})

	// Whole batches are measured. Latency counts from when an append was due, so
	// a stall that holds the producer back is not hidden.
	start := time.Now().Truncate(pacedBatch).Add(pacedBatch)
	due := func(i int) time.Time { return start.Add(time.Duration(i) * pacedTick) }
	allStored := make(chan struct{})
	group, ctx := errgroup.WithContext(b.Context())
	group.Go(func() error { return job.Drain(ctx, store, dstream.DrainOptions{After: allStored}) })
	group.Go(func() (err error) {
		defer close(allStored)
		blocks, err = followAppends(ctx, store)
		return err
	})
	group.Go(func() (err error) {
		for i := 0; err == nil && i < pacedAppends; i++ {
			time.Sleep(time.Until(due(i)))
			_, err = store.AppendAsync(ctx, weir.Entry{Stream: stream, Records: lines[i*pacedPerAppend:][:pacedPerAppend]})
		}
		return err
	})
	check(b, group.Wait())

	var toRead, toOutput []time.Duration
	for i, block := range blocks {
		commit := slices.IndexFunc(commits, func(c sighting) bool { return !c.storeTime.Before(block.storeTime) })
		if commit < 0 {
			b.Fatalf("no output covers the block at %v", block.storeTime)
		}
		toRead, toOutput = append(toRead, block.at.Sub(due(i))), append(toOutput, commits[commit].at.Sub(due(i)))
	}
	const records = pacedAppends * pacedPerAppend
	b.ReportMetric(float64(storedBytes(b, store, records))/float64(records), "disk-B/record")
	b.ReportMetric(float64(percentile(partitions, 50)), "partitions/batch")
	for _, p := range []int{50, 99} {
		b.ReportMetric(milliseconds(percentile(toRead, p)), fmt.Sprintf("read-p%d-ms", p))
		b.ReportMetric(milliseconds(percentile(toOutput, p)), fmt.Sprintf("output-p%d-ms", p))
	}
}

// followAppends notes when the last record of each paced append can be read.
func followAppends(ctx context.Context, store *weir.Store) (seen []sighting, err error) {
	for record, err := range store.Read(ctx, stream, weir.ReadOptions{Follow: true}) {
		if err != nil {
			return nil, err
		}
		if (record.Offset+1)%pacedPerAppend == 0 {
			seen = append(seen, sighting{record.Time, time.Now()})
		}
		if len(seen) == pacedAppends {
			break
		}
	}
	return seen, nil
}
