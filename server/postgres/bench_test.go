package postgres_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/server/postgres"
)

// BenchmarkAppendsBesideQueries has one writer append 100 records of 100 bytes at a time, each time
// waiting for the fsync. It reports its figures beside heavy queries over those beside none.
func BenchmarkAppendsBesideQueries(b *testing.B) {
	for _, heavy := range []struct{ name, sql string }{
		{"join", "SELECT count(*) FROM n a, n b, n c, n d WHERE a.i + b.i < c.i * d.i"},
		{"sort", "SELECT md5(a.i || '/' || b.i || '/' || c.i) FROM n a, n b, n c ORDER BY 1"},
	} {
		for _, queries := range []int{1, 8} {
			b.Run(fmt.Sprintf("sync=always/query=%s/queries=%d", heavy.name, queries), func(b *testing.B) {
				r := newRig(b, postgres.Options{})
				r.numbers(1000)
				var alone, beside latencies
				for b.Loop() {
					alone = append(alone, r.appendFor(time.Second)...)
					stop := r.runMany(queries, heavy.sql)
					beside = append(beside, r.appendFor(time.Second)...)
					stop()
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(len(beside))/float64(len(alone)), "rate-ratio")
				b.ReportMetric(beside.millis(0.5)/alone.millis(0.5), "p50-ratio")
				b.ReportMetric(beside.millis(0.99)/alone.millis(0.99), "p99-ratio")
				b.ReportMetric(beside.millis(0.99), "p99-ms")
			})
		}
	}
}

type latencies []time.Duration

func (l latencies) millis(quantile float64) float64 {
	slices.Sort(l)
	return l[int(quantile*float64(len(l)))].Seconds() * 1000
}

func (r *rig) appendFor(d time.Duration) (all latencies) {
	records := slices.Repeat([]string{strings.Repeat("x", 100)}, 100)
	for end := time.Now().Add(d); time.Now().Before(end); {
		start := time.Now()
		r.append("events", records...)
		all = append(all, time.Since(start))
	}
	return all
}

// runMany starts queries that must last until they are stopped.
func (r *rig) runMany(n int, sql string) (stop func()) {
	var running sync.WaitGroup
	clients := make([]*client, n)
	for i := range clients {
		clients[i] = r.connect()
		running.Go(func() {
			if _, err := clients[i].try(sql); err == nil || !strings.Contains(err.Error(), "user request") {
				r.t.Errorf("the query ended with %v", err)
			}
		})
	}
	return func() {
		for _, c := range clients {
			check(r.t, c.PgConn().CancelRequest(context.Background()))
		}
		running.Wait()
		for _, c := range clients {
			check(r.t, c.Close(context.Background()))
		}
	}
}
