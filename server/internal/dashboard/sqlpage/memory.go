package sqlpage

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
)

// worthReturning keeps a small query from costing the process a collection.
const worthReturning = 32 << 20

// returnMemoryIfStopped is deferred with what allocated gave before the query. Who stops a heavy query
// wants its memory back, and an idle Go program would keep that from the system for minutes.
func returnMemoryIfStopped(ctx context.Context, before uint64) {
	if ctx.Err() != nil && allocated()-before >= worthReturning {
		debug.FreeOSMemory()
	}
}

// allocated returns all the bytes that the process has ever put on its heap.
func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
