package benchmarks

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/weirtest"
)

// measureMemory reports the time and, on Linux, the peak resident memory of the whole process.
func measureMemory(b *testing.B, work func()) {
	resetPeakMemory()
	start := time.Now()
	work()
	b.ReportMetric(time.Since(start).Seconds(), "s")
	b.ReportMetric(0, "ns/op")
	if megabytes, known := peakMemory(); known {
		b.ReportMetric(megabytes, "peak-RSS-MB")
	}
}

// fill stores n records in the batch in hand, and holds few of them.
func (h history) fill(b *testing.B, stream string, n int, record func(i int) []byte) {
	records := make([][]byte, 0, 1000)
	for i := range n {
		if records = append(records, record(i)); len(records) == cap(records) || i == n-1 {
			check(b, storeOn(h).Append(b.Context(), stream, records...))
			records = records[:0]
		}
	}
}

type lineCounter int

func (n *lineCounter) Write(p []byte) (int, error) {
	*n += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

func replayQuery(ctx context.Context, store *weir.Store, q query.Query) (lines lineCounter, err error) {
	q.Stream = stream
	_, err = q.Replay(ctx, store, "query", &lines, query.Options{Whole: query.Columns, Partial: query.Columns}, dstream.ReplayOptions{})
	return lines, err
}

// BenchmarkLongWindow runs `--key k --time-field t --window 1d --slide 1m --top 3` over 4,000
// records of distinct keys, whose windows have 5.8 million rows. It then cancels the same
// query over 40,000 records midway, and gives the time that it takes to stop.
func BenchmarkLongWindow(b *testing.B) {
	q := query.Query{Key: "k", TimeField: "t", Window: 24 * time.Hour, Slide: time.Minute, Top: 3}
	storeOf := func(keys int) *weir.Store {
		h := newHistory(b)
		h.fill(b, stream, keys, func(i int) []byte { return fmt.Appendf(nil, `{"k":"key-%d","t":%d}`, i, 1_700_000_000+i%4000) })
		h.addBatch(b, nil)
		return storeOn(h)
	}
	small, large := storeOf(4000), storeOf(40_000)
	for b.Loop() {
		measureMemory(b, func() {
			lines, err := replayQuery(b.Context(), small, q)
			if check(b, err); lines != 3*(1440+66) {
				b.Fatalf("got %d rows", lines)
			}
		})
		ctx, cancel := context.WithTimeout(b.Context(), time.Second)
		_, err := replayQuery(ctx, large, q)
		deadline, _ := ctx.Deadline()
		if cancel(); !errors.Is(err, context.DeadlineExceeded) {
			b.Fatalf("the query was not cancelled: %v", err)
		}
		b.ReportMetric(milliseconds(time.Since(deadline)), "ms-to-stop")
	}
}

// BenchmarkWideWindow counts 4 million keys that come in one batch and lie in one window of
// event time: in a job that commits the open window and then closes it, and in a query.
func BenchmarkWideWindow(b *testing.B) {
	const keys = 4_000_000
	h := newHistory(b)
	h.fill(b, stream, keys, func(i int) []byte {
		return fmt.Appendf(nil, `{"k":"user-%016x","t":%d}`, uint64(i)*0x9e3779b97f4a7c15, historyStart.Unix()-60)
	})
	h.addBatch(b, nil)
	h.addBatch(b, [][]byte{fmt.Appendf(nil, `{"k":"last","t":%d}`, historyStart.Unix())})
	b.Run("job", func(b *testing.B) {
		type visit struct {
			K string
			T int64
		}
		for b.Loop() {
			var counts weirtest.Collector[int64]
			job := dstream.NewJob(fmt.Sprint("wide", time.Now().UnixNano()), dstream.Options{}, func(g *dstream.Graph) {
				visits := dstream.WithEventTime(dstream.JSON[visit](g, stream), dstream.EventTime[visit]{Name: "visits", Time: func(v visit) time.Time { return time.Unix(v.T, 0) }})
				results, _ := dstream.AggregateByEventWindow(dstream.KeyBy(visits, func(v visit) string { return v.K }),
					dstream.EventWindow{Name: "hours", Length: time.Hour}, func(n int64, _ visit) int64 { return n + 1 }, add)
				dstream.SaveRows(dstream.Count(results), "counts", &counts)
			})
			measureMemory(b, func() { check(b, job.Drain(b.Context(), storeOn(h), dstream.DrainOptions{})) })
			if !slices.Equal(counts.Rows(), []int64{0, keys}) {
				b.Fatalf("results by batch: %v", counts.Rows())
			}
		}
	})
	b.Run("query", func(b *testing.B) {
		for b.Loop() {
			measureMemory(b, func() {
				lines, err := replayQuery(b.Context(), storeOn(h), query.Query{Key: "k", TimeField: "t", Window: time.Hour})
				if check(b, err); lines != keys+1 {
					b.Fatalf("got %d rows", lines)
				}
			})
		}
	})
}

// A parcel is 1 KiB of random bytes, of which the first are its key and its time.
type parcel = dstream.Pair[uint64, []byte]

func parcels(g *dstream.Graph, stream string) dstream.DStream[parcel] {
	timed := dstream.WithEventTime(g.Bytes(stream), dstream.EventTime[[]byte]{
		Name: stream, Time: func(r []byte) time.Time { return time.UnixMilli(int64(binary.BigEndian.Uint64(r[8:]))) },
	})
	return dstream.KeyBy(timed, binary.BigEndian.Uint64)
}

// BenchmarkLargeJoin has an outer interval join hold 5 GiB of rows with scattered keys, which
// come in batches of 256 MiB while the other side is silent. That side then matches one row
// in a hundred, and moves on, so that all the others come out unmatched.
func BenchmarkLargeJoin(b *testing.B) {
	const batches, rowsPerBatch, matchEvery = 20, 256 << 10, 100
	const rows = batches * rowsPerBatch
	h, random := newHistory(b), rand.NewChaCha8([32]byte{})
	start := historyStart.Add(-time.Hour).UnixMilli()
	record := func(i int, at int64) []byte {
		r := make([]byte, 1024)
		_, _ = random.Read(r) // it cannot fail
		binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(r[:0], uint64(i)*0x9e3779b97f4a7c15), uint64(at))
		return r
	}
	for batch := range batches {
		h.fill(b, "left", rowsPerBatch, func(i int) []byte {
			i += batch * rowsPerBatch
			return record(i, start+int64(i/10))
		})
		h.addBatch(b, nil)
	}
	h.fill(b, "right", rows/matchEvery, func(i int) []byte { return record(i*matchEvery, start+int64(i*matchEvery/10)+1000) })
	h.addBatch(b, nil)
	for _, side := range []string{"left", "right"} {
		h.fill(b, side, 1, func(int) []byte { return record(rows, historyStart.UnixMilli()) })
	}
	h.addBatch(b, nil)

	for b.Loop() {
		var (
			counts weirtest.Collector[dstream.Pair[bool, int64]]
			held   uint64
		)
		name := fmt.Sprint("join", time.Now().UnixNano())
		noteSize := func(batch weir.BatchStats) {
			if batch.Time.Sub(historyStart) != batches*time.Second {
				return
			}
			jobs, err := h.Activity(b.Context(), backend.ActivityQuery{})
			check(b, err)
			for _, job := range jobs {
				held = max(held, job.StateBytes["join"])
			}
		}
		job := dstream.NewJob(name, dstream.Options{OnBatch: noteSize}, func(g *dstream.Graph) {
			joined, _ := dstream.LeftOuterIntervalJoin(parcels(g, "left"), parcels(g, "right"), dstream.Interval{Name: "join", To: 15 * time.Minute})
			dstream.SaveRows(dstream.CountByValue(dstream.Map(joined, func(row dstream.Pair[uint64, dstream.Joined[[]byte, dstream.Optional[[]byte]]]) bool {
				return row.Value.Right.Present
			})), "counts", &counts)
		})
		measureMemory(b, func() { check(b, job.Drain(b.Context(), storeOn(h), dstream.DrainOptions{})) })
		b.ReportMetric(float64(held)/1e9, "GB-held")
		want := []dstream.Pair[bool, int64]{{Key: true, Value: rows / matchEvery}, {Value: rows - rows/matchEvery}, {Key: true, Value: 1}}
		if !slices.Equal(counts.Rows(), want) {
			b.Fatalf("rows by whether they matched: %v, want %v", counts.Rows(), want)
		}
	}
}

// BenchmarkListAppend times 200,000 appends in 400 batches, with their checkpoints. Each batch
// adds 500 rows to one key: a key of its own that already has 500, or the same one, which has
// a million. The store holds both kinds of key in either case.
func BenchmarkListAppend(b *testing.B) {
	const batches, perBatch = 400, 500
	list := dstream.ListState[string]{Name: "rows"}
	job := dstream.NewJob("lists", dstream.Options{}, func(g *dstream.Graph) {
		keyed := dstream.KeyBy(g.Lines(stream), func(line string) string { return line[:4] })
		dstream.Save(dstream.Process(keyed, dstream.ProcessSpec[string, string, int]{
			Name: "lists", State: []dstream.ProcessState{list},
			OnRow: func(c *dstream.Call, _, line string, _ func(int)) error {
				list.Append(c, line)
				return nil
			},
		}), "none", &weirtest.Collector[[]byte]{})
	})
	const large = 9999
	row := func(key int) func(int) []byte {
		return func(i int) []byte { return fmt.Appendf(nil, "%04d %045d", key, i) }
	}
	for _, held := range []int{perBatch, 1_000_000} {
		b.Run("held="+strconv.Itoa(held), func(b *testing.B) {
			var spent time.Duration
			for b.Loop() {
				h := newHistory(b)
				h.fill(b, stream, 1_000_000, row(large))
				for key := range batches {
					h.fill(b, stream, perBatch, row(key))
				}
				h.addBatch(b, nil)
				check(b, job.Drain(b.Context(), storeOn(h), dstream.DrainOptions{}))
				for key := range batches {
					if held > perBatch {
						key = large
					}
					h.fill(b, stream, perBatch, row(key))
					h.addBatch(b, nil)
				}
				start := time.Now()
				check(b, job.Drain(b.Context(), storeOn(h), dstream.DrainOptions{}))
				spent += time.Since(start)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(spent)/float64(b.N*batches*perBatch), "ns/row")
		})
	}
}

// BenchmarkTotalTop times `--key k --agg sum:v --total --top 3` on batches of one record, after one
// with many keys, in batch time and in event time.
func BenchmarkTotalTop(b *testing.B) {
	const batches = 500
	for _, timeField := range []string{"", "t"} {
		for _, keys := range []int{5000, 500_000} {
			b.Run(fmt.Sprintf("time-field=%s/keys=%d", timeField, keys), func(b *testing.B) {
				h := newHistory(b)
				record := func(key, second int) []byte {
					return fmt.Appendf(nil, `{"k":"key-%d","v":%d,"t":%d}`, key, key%1000, historyStart.Unix()+int64(second))
				}
				h.fill(b, stream, keys, func(i int) []byte { return record(i, 0) })
				for second := range batches + 2 {
					h.addBatch(b, [][]byte{record(second, second)})
				}
				q := query.Query{Stream: stream, Key: "k", Agg: "sum:v", Total: true, Top: 3, TimeField: timeField}
				if timeField != "" {
					q.Lateness = new(time.Duration(0))
				}
				for b.Loop() {
					_, job, err := q.Compile("top", query.Options{Whole: query.Columns, Partial: query.Columns})
					check(b, err)
					var (
						lines lineCounter
						times []time.Time
					)
					check(b, job.Replay(b.Context(), storeOn(h), &lines, dstream.ReplayOptions{Progress: func(_, _ uint64) { times = append(times, time.Now()) }}))
					if lines < 3*batches {
						b.Fatalf("got %d rows", lines)
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(milliseconds(times[batches+1].Sub(times[1]))/batches, "ms/batch")
				}
			})
		}
	}
}
