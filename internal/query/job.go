package query

import (
	"cmp"
	"regexp"

	"github.com/weir/weir/dstream"
)

// The names of a query's output and state, as sinks and checkpoints know them.
const (
	outputName = "results"
	totalsName = "totals"
)

type count = dstream.Pair[string, int64]

// An Output says where a job's rows go, and in what form.
type Output struct {
	Sink dstream.Sink[[]byte]
	// Whole is the format of finished rows, and Partial that of rows whose
	// window is still open. Only the former reach Sink.
	Whole, Partial Format
}

// Job compiles and checks q. With no workers it uses every core.
func (q Query) Job(name string, workers int, out Output) (*dstream.Job, error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	q = q.Canonical()
	rows := &encoder{span: cmp.Or(q.Window, q.Batch), whole: out.Whole, partial: out.Partial}
	job := dstream.NewJob(name, dstream.Options{Batch: q.Batch, Workers: workers, Query: q.Stored()}, func(g *dstream.Graph) {
		counts := q.counts(q.keys(g))
		if q.Top > 0 {
			counts = dstream.Top(counts, q.Top, largestFirst)
		}
		dstream.SaveAs(counts, outputName, rows.append, out.Sink)
	})
	return job, job.Check()
}

// keys has one element for each thing to count.
func (q Query) keys(g *dstream.Graph) dstream.DStream[string] {
	lines := g.Lines(q.Stream)
	if q.Grep != "" {
		lines = dstream.Filter(lines, regexp.MustCompile(q.Grep).MatchString)
	}
	if q.Words {
		return dstream.FlatMap(lines, dstream.Words)
	}
	return dstream.Map(lines, func(string) string { return "" })
}

func (q Query) counts(keys dstream.DStream[string]) dstream.DStream[count] {
	window := dstream.Window{Length: q.Window, Slide: q.Slide}
	var totals dstream.Stateful[string, int64, count]
	switch {
	case !q.Total && q.Window == 0:
		return dstream.CountByValue(keys)
	case !q.Total:
		return dstream.CountByValueAndWindow(keys, window)
	case q.Window == 0:
		totals = dstream.RunningCountByValue(keys, totalsName)
	default:
		totals = dstream.RunningReduceByKey(dstream.CountByValueAndWindow(keys, window), totalsName, func(a, b int64) int64 { return a + b })
	}
	if q.Top > 0 {
		return totals.SnapshotsOnChange() // a leader stays listed while others change
	}
	return totals.Rows
}

func largestFirst(a, b count) int {
	if a.Value != b.Value {
		return cmp.Compare(b.Value, a.Value)
	}
	return cmp.Compare(a.Key, b.Key)
}
