package server

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/base/connlimit"
)

const (
	maxReaders  = 512 // followers, and as many others
	maxDecoders = 4
)

var errShutdown = &refusal{status: http.StatusServiceUnavailable, Message: "the server is shutting down; read on from next_offset, on any node"}

// readers bounds what all reads take together. They share none of it with POSTs.
type readers struct {
	// followers and others each have at most a quarter of the connections of streamctl's server.
	followers, others *semaphore.Weighted
	places            int64
	// decoders bounds the reads that hold blocks, and pages the text that waits for clients.
	decoders *semaphore.Weighted
	pages    *budget

	mu sync.Mutex
	// running has a context for each server that has had a follower, which ends at its Shutdown.
	running map[*http.Server]context.Context
}

func newReaders() *readers {
	places := int64(min(connlimit.Share()/4, maxReaders))
	return &readers{
		followers: semaphore.NewWeighted(places), others: semaphore.NewWeighted(places), places: places,
		decoders: semaphore.NewWeighted(maxDecoders), pages: newBudget(), running: map[*http.Server]context.Context{},
	}
}

// admit gives a read a place until it leaves. A follower's context also ends, with
// errShutdown, at the server's Shutdown, which would otherwise wait for it for ever.
func (rs *readers) admit(ctx context.Context, follows bool) (_ context.Context, leave func(), _ error) {
	places, kind := rs.others, "reads"
	if follows {
		places, kind = rs.followers, "followers"
	}
	if !places.TryAcquire(1) {
		return nil, nil, &refusal{status: http.StatusTooManyRequests,
			Message: fmt.Sprintf("this server has its limit of %d %s at once; try again, or use another node", rs.places, kind)}
	}
	server, known := ctx.Value(http.ServerContextKey).(*http.Server)
	if !follows || !known {
		return ctx, func() { places.Release(1) }, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(rs.untilShutdown(server), func() { cancel(errShutdown) })
	return ctx, func() {
		stop()
		cancel(nil)
		places.Release(1)
	}, nil
}

func (rs *readers) untilShutdown(server *http.Server) context.Context {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.running[server] == nil {
		ctx, cancel := context.WithCancel(context.Background())
		rs.running[server] = ctx
		server.RegisterOnShutdown(cancel)
	}
	return rs.running[server]
}
