package benchmarks

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

// BenchmarkReplayAge replays the last hour of a job with running totals and hourly savepoints,
// when it is 2 hours old and when it is 100. A minute has 2,000 records. They have 10,000 keys
// or, in the harder case, every other one has a new key, so that state grows with age.
func BenchmarkReplayAge(b *testing.B) {
	const perMinute = 2000
	for _, keys := range []string{"fixed", "growing"} {
		h, minutes := newHistory(b), 0
		job := dstream.NewJob("totals", dstream.Options{SavepointEvery: time.Hour}, func(g *dstream.Graph) {
			totals := dstream.RunningCountByValue(g.Lines(stream), "totals").Rows
			dstream.Save(dstream.Reduce(dstream.Map(totals, func(p dstream.Pair[string, int64]) int64 { return p.Value }), add), "sums", &weirtest.Collector[[]byte]{})
		})
		for _, age := range []int{2, 100} {
			b.Run(fmt.Sprintf("keys=%s/hours=%d", keys, age), func(b *testing.B) {
				for ; minutes < 60*age; minutes++ {
					h.fill(b, stream, perMinute, func(i int) []byte {
						if i += minutes * perMinute; keys == "fixed" || i%2 == 0 {
							i %= 10_000
						}
						return userKeys(i, 1, 1)[0]
					})
					h.clock.Advance(time.Minute - time.Second)
					h.addBatch(b, nil)
				}
				check(b, job.Drain(b.Context(), storeOn(h), dstream.DrainOptions{}))
				from := historyStart.Add(time.Duration(age-1) * time.Hour)
				for b.Loop() {
					var lines lineCounter
					check(b, job.Replay(b.Context(), storeOn(h), &lines, dstream.ReplayOptions{Committed: true, From: from}))
					if lines != 60 {
						b.Fatalf("got %d rows", lines)
					}
				}
			})
		}
	}
}
