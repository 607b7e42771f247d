package query

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/weirtest"
)

func TestResults(t *testing.T) {
	batches := []string{"b a b", "c a", "", "c"}
	for _, c := range []struct {
		query Query
		want  string // each row as the seconds of its start and end, key=value
	}{
		{Query{}, "0-1 =1, 1-2 =1, 2-3 =1, 3-4 =1"},
		{Query{Grep: "^c"}, "1-2 =1, 3-4 =1"},
		{Query{Words: true}, "0-1 a=1, 0-1 b=2, 1-2 a=1, 1-2 c=1, 3-4 c=1"},
		{Query{Words: true, Top: 1}, "0-1 b=2, 1-2 a=1, 3-4 c=1"},
		{Query{Words: true, Window: 2 * time.Second}, "0-2 a=2, 0-2 b=2, 0-2 c=1, 2-4 c=1"},
		{Query{Words: true, Window: 2 * time.Second, Slide: time.Second, Top: 1}, "-1-1 b=2, 0-2 a=2, 1-3 a=1, 2-4 c=1, 3-5 c=1"},
		{Query{Words: true, Total: true}, "0-1 a=1, 0-1 b=2, 1-2 a=2, 1-2 c=1, 3-4 c=2"},
		{Query{Words: true, Total: true, Top: 1}, "0-1 b=2, 1-2 a=2, 3-4 a=2"},
		{Query{Words: true, Total: true, Window: 2 * time.Second}, "0-2 a=2, 0-2 b=2, 0-2 c=1, 2-4 c=2"},
		{Query{Words: true, Total: true, Window: 2 * time.Second, Top: 1}, "0-2 a=2, 2-4 a=2"},
	} {
		c.query.Stream = "s"
		t.Run(c.query.String(), func(t *testing.T) {
			var live, replayed strings.Builder
			_, job := compile(t, c.query, Options{Sink: sink.Writer(&live)})
			h := weirtest.New(t)
			origin := h.Now()
			h.Start(job)
			for _, line := range batches {
				h.Append("s", line)
				h.Advance(time.Second)
				h.Restart()
			}
			h.Advance(10 * time.Second)
			h.Stop()
			if got := summarize(t, live.String(), origin); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			err := job.Replay(t.Context(), h.Store(), &replayed, dstream.ReplayOptions{})
			if err != nil || replayed.String() != live.String() {
				t.Errorf("replayed %q (%v)", &replayed, err)
			}
		})
	}
}

func compile(t *testing.T, q Query, options Options) (*Plan, *dstream.Job) {
	options.Workers, options.Whole, options.Partial = 2, Columns, Columns
	plan, err := q.Plan(options)
	if err != nil {
		t.Fatal(err)
	}
	job, err := plan.Job("j")
	if err != nil {
		t.Fatal(err)
	}
	return plan, job
}

func summarize(t *testing.T, output string, origin time.Time) string {
	seconds := func(text string) float64 {
		at, err := time.Parse(time.RFC3339, text)
		if err != nil {
			t.Fatal(err)
		}
		return at.Sub(origin).Seconds()
	}
	var rows []string
	for line := range strings.Lines(output) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		rows = append(rows, fmt.Sprintf("%v-%v %s=%s", seconds(cells[0]), seconds(cells[1]), cells[2], cells[3]))
	}
	return strings.Join(rows, ", ")
}

// Each block is read into the memory of an earlier one, where its key lies at the same place.
func TestKeysOutliveTheirBlock(t *testing.T) {
	const blocks = 40
	h := weirtest.New(t)
	for i := range blocks {
		h.Append("s", fmt.Sprintf(`{"t":5,"v":1,"k":" key%02d "}`, i))
		h.Advance(time.Second)
	}
	for _, q := range []Query{
		{Words: true}, {Key: "k"}, {Key: "k", Agg: "sum:v"}, {Key: "k", Total: true}, {Key: "k", Agg: "max:v", Total: true, Top: blocks},
		{Key: "k", TimeField: "t"}, {Words: true, TimeField: "t", Top: 2 * blocks},
	} {
		q.Stream, q.Window = "s", time.Hour
		var out strings.Builder
		_, job := compile(t, q, Options{})
		if err := job.Replay(t.Context(), h.Store(), &out, dstream.ReplayOptions{}); err != nil {
			t.Fatal(err)
		}
		for i := range blocks {
			if key := fmt.Sprintf("key%02d", i); strings.Count(out.String(), key) != 1 {
				t.Errorf("%v has %s %d times", q, key, strings.Count(out.String(), key))
			}
		}
	}
}
