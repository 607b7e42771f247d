package benchmarks

import (
	"bytes"
	"context"
	"io"
	"testing"

	"golang.org/x/time/rate"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/receiver"
	"github.com/weir/weir/sink"
)

// A slowOutput takes nothing until it is opened, and then 100 MB a second.
type slowOutput struct {
	opened  <-chan struct{}
	limiter *rate.Limiter
	lines   int
}

func (o *slowOutput) Write(text []byte) (int, error) {
	<-o.opened
	o.lines += bytes.Count(text, []byte("\n"))
	return len(text), o.limiter.WaitN(context.Background(), len(text))
}

// BenchmarkBacklog receives 2 GB at full speed while the sink of a job is stuck,
// and then lets that sink slowly take every record. On Linux it gives the peak
// resident memory of the whole process.
func BenchmarkBacklog(b *testing.B) {
	const backlogBytes, linesPerCopy = 2_000_000_000, 50_000
	text := append(bytes.Join(logLines(linesPerCopy), []byte("\n")), '\n')
	for b.Loop() {
		copies := make([]io.Reader, backlogBytes/len(text)+1)
		for i := range copies {
			copies[i] = bytes.NewReader(text)
		}
		want := len(copies) * linesPerCopy
		store, err := weir.Open(b.TempDir(), weir.Options{})
		check(b, err)

		resetPeakMemory()
		source := receiver.Start(b.Context(), store, stream, receiver.Options{}, receiver.Reader("backlog", io.MultiReader(copies...), receiver.ReaderOptions{}))
		output := &slowOutput{opened: source.Done(), limiter: rate.NewLimiter(100e6, 16<<20)}
		job := dstream.NewJob("copy", dstream.Options{}, func(g *dstream.Graph) {
			dstream.Save(g.Lines(stream), "lines", sink.Writer(output))
		})
		check(b, job.Drain(b.Context(), store, dstream.DrainOptions{After: source.Done()}))
		check(b, source.Wait())
		if megabytes, known := peakMemory(); known {
			b.ReportMetric(megabytes, "peak-RSS-MB")
		}
		if output.lines != want {
			b.Fatalf("the sink got %d records, want %d", output.lines, want)
		}
		check(b, store.Close())
	}
	b.ReportMetric(0, "ns/op")
}
