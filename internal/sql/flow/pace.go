package flow

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/spill"
)

// turn is how long a paced worker computes before it asks again.
const turn = 4 * time.Millisecond

// turns hands out all the process's cores but one, or half of an only one. A turn ends by itself,
// so a worker that waits for its client or for another worker keeps nobody else waiting.
var turns = sync.OnceValue(func() *rate.Limiter {
	cores := SpareCores()
	perSecond := float64(cores) / turn.Seconds()
	if runtime.GOMAXPROCS(0) == 1 {
		perSecond /= 2
	}
	return rate.NewLimiter(rate.Limit(perSecond), cores)
})

// SpareCores returns how many workers can compute at once and leave appends a core.
func SpareCores() int { return max(runtime.GOMAXPROCS(0)-1, 1) }

// NewEnv returns one with a step and a budget. A maxSpill other than 0 is for a query that shares a
// server, which keeps strictly to its memory and takes turns.
func NewEnv(workers int, memory, maxSpill int64, funcs expr.Funcs) *Env {
	env := &Env{Step: NewStep(workers), Workers: workers, Memory: spill.NewStrictPool(memory, maxSpill), Funcs: funcs}
	if env.Memory.Strict() {
		env.Memory.Pace = newPace(env.Context, workers)
	}
	return env
}

// newPace returns what has a worker of one query wait for its next turn, if the last is over.
// The first is free, so that a short query never waits.
func newPace(ctx func() context.Context, workers int) func(worker int) {
	start := time.Now()
	freeUntil := make([]atomic.Int64, workers) // in nanoseconds since the first turn ended
	return func(worker int) {
		now := time.Since(start) - turn
		if now < time.Duration(freeUntil[worker].Load()) {
			return
		}
		wait := turns().Reserve().Delay()
		if wait > 0 {
			clock.Sleep(ctx(), wait)
		}
		freeUntil[worker].Store(int64(now + wait + turn))
	}
}
