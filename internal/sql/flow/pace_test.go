package flow

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestPacedQueriesLeaveACore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const steps = 1000 // of a millisecond, for each query
		cores := runtime.GOMAXPROCS(0)
		queries, start := 4*cores, time.Now()
		var running sync.WaitGroup
		for range queries {
			running.Go(func() {
				pace := newPace(t.Context, 1)
				for range steps {
					pace(0)
					time.Sleep(time.Millisecond)
				}
			})
		}
		running.Wait()
		used, want := float64(queries)/time.Since(start).Seconds(), max(float64(cores-1), 0.5)
		if used < 0.98*want || used > 1.02*want {
			t.Errorf("the queries used %.2f of %d cores, want %.1f", used, cores, want)
		}
	})
}
