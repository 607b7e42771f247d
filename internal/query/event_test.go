package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/weirtest"
)

// eventLines turns "second key value" into records.
func eventLines(batch string) (lines []string) {
	for event := range strings.SplitSeq(batch, ",") {
		f := strings.Fields(event)
		lines = append(lines, fmt.Sprintf(`{"t":%s,"k":%q,"v":%s}`, f[0], f[1], f[2]))
	}
	return lines
}

func TestEventResults(t *testing.T) {
	batches := []string{"1 a 5, -1 b 1, 12 b 2", "3 a -4, 13 b 2, 11 c 3, 25 a 1", "14 a 7, 900 z null"}
	for _, c := range []struct {
		query Query
		want  string
	}{
		{Query{}, "-10-0 b=1, 0-10 a=2, 10-20 a=1, 10-20 b=2, 10-20 c=1, 20-30 a=1, 900-910 z=1"},
		{Query{Agg: "avg:v"}, "-10-0 b=1, 0-10 a=0.5, 10-20 a=7, 10-20 b=2, 10-20 c=3, 20-30 a=1"},
		{Query{Agg: "sum:v", Top: 2}, "-10-0 b=1, 0-10 a=1, 10-20 a=7, 10-20 b=4, 20-30 a=1"},
		{Query{Agg: "min:v", Total: true}, "-10-0 b=1, 0-10 a=-4, 10-20 c=3"},
		{Query{Agg: "sum:v", Total: true, Top: 2}, "-10-0 b=1, 0-10 a=1, 0-10 b=1, 10-20 a=8, 10-20 b=5, 20-30 a=9, 20-30 b=5"},
		{Query{Agg: "max:v", Where: []string{"k = a"}, Window: 20 * time.Second, Slide: 10 * time.Second}, "-10-10 a=5, 0-20 a=7, 10-30 a=7, 20-40 a=1"},
		{Query{Agg: "sum:v", Lateness: new(time.Duration(0))}, "-10-0 b=1, 0-10 a=5, 10-20 b=4, 10-20 c=3, 20-30 a=1"},
	} {
		c.query.Stream, c.query.TimeField, c.query.Key, c.query.Window = "s", "t", "k", max(c.query.Window, 10*time.Second)
		t.Run(c.query.String(), func(t *testing.T) {
			h := weirtest.New(t)
			for _, batch := range batches {
				h.Append("s", eventLines(batch)...)
				h.Advance(time.Second)
			}
			var out strings.Builder
			_, job := compile(t, c.query, Options{Sink: sink.Writer(&out), Final: true})
			if err := job.Replay(t.Context(), h.Store(), &out, dstream.ReplayOptions{}); err != nil {
				t.Fatal(err)
			}
			if got := summarize(t, out.String(), time.Unix(0, 0)); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestDaysAreLocal(t *testing.T) {
	for _, c := range []struct{ zone, at, want string }{
		{"Europe/Berlin", "2021-03-28 23:59:59", "2021-03-27T23:00:00Z\t2021-03-28T22:00:00Z"},
		{"Europe/Berlin", "2021-10-31T22:59:59Z", "2021-10-30T22:00:00Z\t2021-10-31T23:00:00Z"},
		{"America/Sao_Paulo", "2017-10-15 12:00:00", "2017-10-15T03:00:00Z\t2017-10-16T02:00:00Z"}, // it has no midnight
		{"America/Havana", "2021-11-07 12:00:00", "2021-11-07T04:00:00Z\t2021-11-08T05:00:00Z"},    // it has two
		{"+05:30", "1969-07-20", "1969-07-19T18:30:00Z\t1969-07-20T18:30:00Z"},
	} {
		h := weirtest.New(t)
		h.Append("s", `{"t":"`+c.at+`"}`)
		h.Advance(time.Second)
		var out strings.Builder
		_, job := compile(t, Query{Stream: "s", TimeField: "t", TZ: c.zone, Window: 24 * time.Hour}, Options{Final: true, Sink: sink.Writer(&out)})
		if err := job.Replay(t.Context(), h.Store(), &out, dstream.ReplayOptions{}); err != nil || out.String() != c.want+"\t\t1\n" {
			t.Errorf("%s in %s: got %q (%v)", c.at, c.zone, &out, err)
		}
	}
}

// failingOnce is a sink whose first commit fails.
type failingOnce struct {
	dstream.Sink[[]byte]
	dstream.Tx[[]byte]
	failed bool
}

func (s *failingOnce) Begin(ctx context.Context, out dstream.Output) (_ dstream.Tx[[]byte], err error) {
	s.Tx, err = s.Sink.Begin(ctx, out)
	return s, err
}

func (s *failingOnce) Commit(ctx context.Context, through time.Time) error {
	if !s.failed {
		s.failed = true
		return errors.New("unavailable")
	}
	return s.Tx.Commit(ctx, through)
}

func TestLiveJobCountsWhatItLeavesOutOnce(t *testing.T) {
	flaky := &failingOnce{Sink: sink.Files(t.TempDir())}
	plan, job := compile(t, Query{Stream: "s", TimeField: "t", Agg: "sum:v", Format: AnyFormat}, Options{Sink: flaky})
	h := weirtest.New(t)
	h.Start(job)
	h.Append("s", eventLines(`1 a 1, 100 a 1, 100 a "1'2", null a 1`)...)
	h.Advance(5 * time.Second)
	h.Append("s", "", "junk\x1b", `{"t":38,"v":1}`, `{"t":40,"v":1}`, `{"t":41,"v":"1,234"}`)
	h.Advance(5 * time.Second)
	h.Stop()
	want := []string{
		`left out 1 record (unreadable); the first is record 6: "junk\x1b"`,
		"left out 1 record (no time in \"t\"); the first is record 4: `{\"t\":null",
		`left out 1 record (no number in "v"); the first is record 3: "1'2"`,
		`left out 1 record (ambiguous in "v"); the first is record 9: the comma`,
		`left out 1 record (late); the first is record 7: "1970-01-01T00:00:38Z"`,
	}
	if got := plan.LeftOut(); !flaky.failed || !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got %s", strings.Join(got, "\n"))
	}
}

func TestOneWrongDateInOldDataMakesNothingLate(t *testing.T) {
	const day = 86_400
	for wrong := -1; wrong < 32; wrong++ { // its place, at either end of a batch too
		var live, replayed strings.Builder
		plan, job := compile(t, Query{Stream: "s", TimeField: "t", Window: 30 * time.Minute}, Options{Sink: sink.Writer(&live)})
		var lines []string
		for minute := range 45 {
			if minute == wrong {
				lines = append(lines, fmt.Sprintf(`{"t":%d}`, 2*day))
			}
			lines = append(lines, fmt.Sprintf(`{"t":%d}`, day+60*minute))
		}
		h := weirtest.New(t)
		h.Start(job)
		for batch := range slices.Chunk(lines, 3) {
			h.Append("s", batch...)
			if h.Advance(time.Second); wrong%4 == 2 {
				h.Restart()
			}
		}
		h.Advance(time.Minute)
		h.Stop()
		if got := summarize(t, live.String(), time.Unix(day, 0)); got != "0-1800 =30" || len(plan.LeftOut()) > 0 {
			t.Errorf("with a wrong date at %d: got %s, and %q", wrong, got, plan.LeftOut())
		}
		if err := job.Replay(t.Context(), h.Store(), &replayed, dstream.ReplayOptions{Committed: true}); err != nil || replayed.String() != live.String() {
			t.Errorf("with a wrong date at %d: replayed %q (%v)", wrong, &replayed, err)
		}
		record, err := backend.Of(h.Store()).Job(t.Context(), "j")
		if err != nil || wrong < 0 && len(record.Rules) > 0 {
			t.Errorf("a job that never doubts a date has rules %v (%v), which the first release cannot read", record.Rules, err)
		}
	}
}
