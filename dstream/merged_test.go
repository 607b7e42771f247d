package dstream_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/weirtest"
)

// Each AppendAll makes a block of its own, which joins the partition of its interval,
// and some are merged while the job has the first of them queued.
func TestPartitionsOfManyBlocks(t *testing.T) {
	h, random := weirtest.New(t), rand.New(rand.NewPCG(1, 2))
	var (
		rows     jsonRows
		sizes    weirtest.Collector[int]
		reported weir.BatchStats
	)
	options := dstream.Options{OnBatch: func(b weir.BatchStats) {
		reported.Partitions, reported.Records, reported.Bytes = reported.Partitions+b.Partitions, reported.Records+b.Records, reported.Bytes+b.Bytes
	}}
	job := dstream.NewJob("job", options, func(g *dstream.Graph) {
		traces := dstream.Map(g.Lines("in"), func(line string) trace {
			id, _ := strconv.Atoi(strings.TrimSpace(line))
			return newTrace(id)
		})
		dstream.Save(dstream.ReduceByWindow(traces, dstream.Window{Length: seconds(3)}, joinTraces), "sums", &rows)
		saved(dstream.Map(dstream.Glom(g.Lines("in")), func(lines []string) int { return len(lines) }), "sizes", &sizes)
	})
	h.Start(job)
	var (
		want      weir.BatchStats
		wantSizes []int
	)
	for interval := range 30 {
		n := 2 + random.IntN(5)
		for i := range n {
			record := fmt.Appendf(nil, "%*d", 1+random.IntN(40), want.Records)
			_, err := h.Store().AppendAll(t.Context(), weir.Entry{Stream: "in", Records: [][]byte{record}})
			wantNoError(t, err)
			want.Records, want.Bytes = want.Records+1, want.Bytes+uint64(len(record))
			if i == 0 {
				h.Advance(0) // the job queues what there is so far
			}
		}
		want.Partitions, wantSizes = want.Partitions+1, append(wantSizes, n)
		h.Advance(blockInterval)
		if interval%10 == 2 { // within a batch
			merge(t, backendOf(h))
		}
		if interval%7 == 6 {
			h.Restart()
		}
	}
	h.Advance(seconds(4))

	wantEqual(t, "sizes of the partitions", sizes.Rows(), wantSizes)
	wantEqual(t, "reports", reported, want)
	wantEqual(t, "replay", replayText(t, h, job, dstream.ReplayOptions{Output: "sums", Committed: true}), textBetween(&rows, origin, atSecond(99)))
}

// merge does what upkeep would, which a harness leaves off.
func merge(t *testing.T, b backend.Backend) {
	t.Helper()
	_, err := b.(*node.Node).MergeDue(t.Context())
	wantNoError(t, err)
	view, err := b.Watch(t.Context(), backend.Watch{Streams: []string{"in"}})
	wantNoError(t, err)
	wantEqual(t, "blocks left to merge", view.Streams["in"].Unmerged, backend.Stretch{})
}

func TestErasedRecordsAreToldOfOnce(t *testing.T) {
	h := weirtest.New(t)
	playBatches(h, "a b", "c", "d e")
	_, err := h.Store().Erase(t.Context(), "in", weir.EraseOptions{Offsets: []weir.OffsetRange{{Start: 0, End: 1}, {Start: 3, End: 4}}})
	wantNoError(t, err)
	var out weirtest.Collector[string]
	job := plainJob(func(g *dstream.Graph) {
		saved(dstream.Map(g.Records("in"), func(r dstream.Record) string { return fmt.Sprint(r.Offset, r.Text) }), "out", &out)
	})
	warnings, err := drainOn(t, backendOf(h), job)
	wantNoError(t, err)
	wantEqual(t, "rows", timeline(&out), "1:[1b] 2:[2c] 3:[4e]")
	wantEqual(t, "warnings of the run", strings.Count(warnings, "records were erased"), 1)

	for to, want := range map[time.Time]int{atSecond(2): 0, atSecond(3): 1} {
		var log strings.Builder
		store := storeOn(loggingBackend{backendOf(h), slog.New(slog.NewTextHandler(&log, nil))})
		wantNoError(t, job.Replay(t.Context(), store, new(strings.Builder), dstream.ReplayOptions{From: atSecond(1), To: to}))
		wantEqual(t, "warnings of the replay", strings.Count(log.String(), "records were erased"), want)
	}
}

// One stream has a record in each batch, and the others are quiet.
func BenchmarkMatchingReplay(b *testing.B) {
	const batches = 2000
	for _, streams := range []int{1, 5000} {
		b.Run(fmt.Sprint("streams=", streams), func(b *testing.B) {
			h := weirtest.New(b)
			for i := range streams {
				wantNoError(b, backendOf(h).SetFormat(b.Context(), fmt.Sprint("in", i), "text"))
			}
			for range batches {
				playBatches(h, "a")
			}
			job := placesJob("in*", new(weirtest.Collector[string]))
			for b.Loop() {
				replayText(b, h, job, dstream.ReplayOptions{})
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batches), "ns/batch")
		})
	}
}
