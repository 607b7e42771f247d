package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
)

type count = dstream.Pair[string, int64]

func mostFrequent(counts dstream.DStream[count]) dstream.DStream[count] {
	return dstream.Top(counts, topWords, func(a, b count) int { return cmp.Compare(b.Value, a.Value) })
}

func wordJob(out dstream.Sink[[]byte]) *dstream.Job {
	return dstream.NewJob("words", dstream.Options{}, func(g *dstream.Graph) {
		words := dstream.FlatMap(g.Lines(stream), dstream.Words)
		counts := dstream.CountByValueAndWindow(words, dstream.Window{Length: windowSeconds * time.Second})
		dstream.Save(mostFrequent(counts), "top", out)
	})
}

// replayBeside replays a job over the store in dir, in turn with a hand-written
// loop. It prints their row, and weir's allocations. Verify follows each pair.
func (b *bench) replayBeside(r row, job *dstream.Job, dir string, records int, loop side, verify func(output []byte)) {
	store := open(dir)
	defer closeStore(store)
	var (
		output      bytes.Buffer
		allocations []float64
	)
	m := b.interleave(func() float64 {
		output.Reset()
		return b.profiled(func() {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			check(job.Replay(b.ctx, store, &output, dstream.ReplayOptions{}))
			runtime.ReadMemStats(&after)
			allocations = append(allocations, float64(after.Mallocs-before.Mallocs)/float64(records))
		})
	}, func() float64 {
		elapsed := loop()
		verify(output.Bytes())
		return elapsed
	})
	r.unit, r.ours, r.theirs = seconds, m[0], m[1]
	b.print(r)
	b.print(row{work: "its allocations per record", unit: number, ours: median(allocations)})
}

func (b *bench) replayInProcess() {
	r := row{work: "`Job.Replay` of the windowed word count, batches of 100,000 lines", peer: loopPeer + ", no windows", atLeast: 0.6}
	b.replayBeside(r, wordJob(sink.Writer(io.Discard)), b.batchedCorpus(), len(b.lines), b.wordLoop, func(output []byte) { b.requireTopWords(output, 1) })
}

// keys counts a million keys, or fewer on a small corpus. Each occurs twice.
func (b *bench) keys() {
	distinct := min(1_000_000, len(b.lines))
	random := rand.New(rand.NewPCG(3, 3))
	var text []byte
	for _, i := range random.Perm(2 * distinct) {
		text = fmt.Appendf(text, "user-%08x\n", uint32(i/2)*2654435761)
	}
	records := splitLines(text)

	format := func(dst []byte, key string, n int64) []byte {
		return strconv.AppendInt(append(append(dst, key...), ' '), n, 10)
	}
	job := dstream.NewJob("keys", dstream.Options{}, func(g *dstream.Graph) {
		encode := func(dst []byte, _ dstream.Batch, c count) ([]byte, error) { return format(dst, c.Key, c.Value), nil }
		dstream.SaveAs(dstream.CountByValue(g.Lines(stream)), "counts", encode, sink.Writer(io.Discard))
	})
	var want []byte
	loop := func() {
		counts := inHalves(records, func(records [][]byte) map[string]*int {
			counts := map[string]*int{}
			for _, record := range records {
				increment(counts, asString(record))
			}
			return counts
		})
		rows := make([]count, 0, len(counts))
		for key, n := range counts {
			rows = append(rows, count{Key: key, Value: int64(*n)})
		}
		slices.SortFunc(rows, func(a, b count) int { return strings.Compare(a.Key, b.Key) })
		want = want[:0]
		for _, c := range rows {
			want = append(format(want, c.Key, c.Value), '\n')
		}
	}
	r := row{work: fmt.Sprintf("`Job.Replay`, count of %d distinct keys in one batch of %d records, written in order", distinct, len(records)), peer: loopPeer + ", then a sort on 1"}
	b.replayBeside(r, job, b.history(records, len(records)), len(records), func() float64 { return timed(loop) }, func(output []byte) {
		require(bytes.Equal(output, want), "weir's counts differ from the loop's")
	})
}
