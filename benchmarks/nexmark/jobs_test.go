package nexmark

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/internal/testkit/sqlcheck"
	"github.com/weir/weir/weirsql"
	"github.com/weir/weir/weirtest"
)

type output = weirtest.Collector[[]byte]

func appendBatch(s *sqlcheck.Store, events []Event) {
	lines := map[string][]string{}
	for _, e := range events {
		lines[e.Table] = append(lines[e.Table], e.Line)
	}
	for _, table := range Tables {
		if lines[table] != nil {
			s.Append(table, lines[table]...)
		}
	}
	s.Advance(sqlcheck.Batch)
}

func jobsOf(t *testing.T, s *sqlcheck.Store, queries []Query, outputs []output) (jobs []*dstream.Job) {
	for i, q := range queries {
		job, err := s.Job(q.Name, q.SQL, &outputs[i])
		expect.NoError(t, err)
		jobs = append(jobs, job)
	}
	return jobs
}

func TestJobsAddUpToTheirSelectAndReplayToTheByte(t *testing.T) {
	t.Parallel()
	s, queries, random := sqlcheck.NewStore(t, Schema), Queries(), rand.New(rand.NewPCG(1, 2))
	outputs := make([]output, len(queries))
	s.Options = weirsql.Options{Workers: 3}
	jobs := jobsOf(t, s, queries, outputs)
	s.Start(jobs...)
	for batch, events := 0, Generate(3000, 1, 30); len(events) > 0; batch++ {
		n := min(len(events), 1+random.IntN(500))
		if batch == 2 { // after the first bids that it matches
			s.Append("side", Side()[:2000]...)
		}
		appendBatch(s, events[:n])
		if events = events[n:]; batch%4 == 3 {
			s.Restart()
		}
	}
	s.Stop()

	s.Options = weirsql.Options{Workers: 1, Memory: 64 << 10}
	for i, again := range jobsOf(t, s, queries, outputs) {
		t.Run(queries[i].Name, func(t *testing.T) {
			expect.NoError(t, s.CloseWindows(jobs[i]))
			want, err := s.Select(queries[i].SQL)
			expect.NoError(t, err)
			if len(want.Rows) == 0 {
				t.Fatal("the answer is empty, and so shows nothing")
			}
			sum, _, err := sqlcheck.Sum(outputs[i].Batches(), want)
			expect.NoError(t, err)
			expect.NoError(t, sqlcheck.Comparison{}.Check(sum, want))

			var replayed bytes.Buffer
			expect.NoError(t, again.Replay(t.Context(), s.Store(), &replayed, dstream.ReplayOptions{Committed: true}))
			if written := sqlcheck.Lines(&outputs[i]); !bytes.Equal(replayed.Bytes(), written) {
				t.Errorf("the %d bytes of the replay are not the %d of the job", replayed.Len(), len(written))
			}
		})
	}
}

func TestBoundedQueriesHoldFlatStateOverTenTimesTheInput(t *testing.T) {
	t.Parallel()
	// A tenth is as long as the longest auction, and as the session of a hot bidder.
	const batchesPerTenth, eventsPerBatch = 4, 1250
	// These start the names of the operators that count. Past their joins, q4 and q9 keep a row for each auction.
	bounded := map[string]string{"q5": "", "q7": "", "q8": "", "q11": "", "q12": "", "x1": "", "q4": "join", "q9": "join"}
	queries := slices.DeleteFunc(Queries(), func(q Query) bool {
		_, is := bounded[q.Name]
		return !is
	})
	s, sizes := sqlcheck.NewStore(t, Schema), map[string][]int{}
	s.Start(jobsOf(t, s, queries, make([]output, len(queries)))...)
	for events := range slices.Chunk(Generate(10*batchesPerTenth*eventsPerBatch, 1, 20), eventsPerBatch) {
		appendBatch(s, events)
		for job, operators := range bounded {
			sizes[job] = append(sizes[job], stateBytes(t, s, job, operators))
		}
	}
	for job, all := range sizes {
		first, last := slices.Max(all[:batchesPerTenth]), slices.Max(all[len(all)-batchesPerTenth:])
		t.Logf("%s holds up to %d bytes in the first tenth, and %d in the last", job, first, last)
		if first == 0 || last > 2*first {
			t.Errorf("%s holds %v bytes after each batch", job, all)
		}
	}
}

// stateBytes reads all the keys and values, since a job's own figure is an estimate.
func stateBytes(t *testing.T, s *sqlcheck.Store, job, prefix string) (size int) {
	definition, err := checkpoint.Describe(t.Context(), s.Store(), job)
	expect.NoError(t, err)
	for _, operator := range definition.Operators {
		if !strings.HasPrefix(operator.Name, prefix) {
			continue
		}
		query := backend.StateQuery{Job: job, Operator: operator.Name}
		expect.NoError(t, backend.Of(s.Store()).ScanState(t.Context(), query, func(page backend.StatePage) error {
			for i, key := range page.Keys {
				size += len(key) + len(page.Values[i])
			}
			return nil
		}))
	}
	return size
}
