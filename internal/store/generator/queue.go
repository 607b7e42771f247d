package generator

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir/blocks"
)

const (
	// queueBytes bounds the blocks that are cut but not stored, and apart from
	// them the open buffers of all streams.
	queueBytes = 8 << 20
	// groupSets bounds a group, whose answers a cluster has to remember.
	groupSets = 64
	// fleetingBytes are compressed in less time than a round of replication takes.
	fleetingBytes = 32 << 10
	// With backlogBytes queued, Auto turns to S2 for backlogMemory. Without that
	// memory it would swing back to Zstd as soon as S2 had drained the queue.
	backlogBytes  = 2 << 20
	backlogMemory = time.Second
	// zstdBytesPerMillisecond is about what one core compresses.
	zstdBytesPerMillisecond = 90_000
)

// A cutSet is what one cut of the open blocks yields.
type cutSet[N any] struct {
	cuts        []Cut[N]
	buffers     []*buffer[N]
	bytes       int
	through     int64
	compressing int // buffers, under the generator's lock
	stored      chan struct{}
	err         error
}

// HasRoom reports whether WaitForRoom would return nil at once.
func (g *Generator[N]) HasRoom() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.queuedBytes < queueBytes && g.err == nil
}

// WaitForRoom blocks while the queue is full. Callers use it before Add, which
// cannot refuse because its records are already in the write-ahead log.
func (g *Generator[N]) WaitForRoom(ctx context.Context) error {
	for {
		g.mu.Lock()
		full, dequeued, err := g.queuedBytes >= queueBytes, g.dequeued, g.err
		g.mu.Unlock()
		if err != nil || !full {
			return err
		}
		select {
		case <-dequeued:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// enqueue cuts the open blocks of streams and starts to compress them.
func (g *Generator[N]) enqueue(now int64, streams ...string) *cutSet[N] {
	h := &cutSet[N]{through: now, stored: make(chan struct{})}
	for _, stream := range streams {
		if b := g.open[stream]; b != nil {
			delete(g.open, stream)
			h.cuts = append(h.cuts, Cut[N]{Stream: stream, Time: g.end, Records: b.Len(), Bytes: b.Bytes(), Note: b.note})
			h.buffers = append(h.buffers, b)
			h.bytes += b.weight()
		}
	}
	codec := g.chooseCodec(now, h.bytes)
	for i, b := range h.buffers {
		if g.isFleeting(h.cuts[i].Stream, h.bytes) {
			b.encoded = b.Encode(b.encoded[:0], cmp.Or(g.codec, blocks.S2))
			h.cuts[i].Encoded, h.cuts[i].Block = b.encoded, b.Block()
			continue
		}
		h.compressing++
		g.running.Go(func() {
			g.compressors <- struct{}{}
			b.encoded = b.Encode(b.encoded[:0], codec)
			<-g.compressors
			g.mu.Lock()
			defer g.mu.Unlock()
			h.cuts[i].Encoded, h.cuts[i].Block = b.encoded, b.Block()
			h.compressing--
			signal(g.wakeStorer)
		})
	}
	g.openBytes -= h.bytes
	g.queuedBytes += h.bytes
	g.queue = append(g.queue, h)
	signal(g.wakeStorer)
	return h
}

// isFleeting notes a cut, and reports whether it is a small one that follows another of its
// stream and interval. It will be merged with that, so it is not worth a goroutine or Zstd.
func (g *Generator[N]) isFleeting(stream string, bytes int) bool {
	if !g.prompt {
		return false
	}
	if g.cutEnd != g.end {
		g.cutEnd = g.end
		clear(g.cutStreams)
	}
	follows := g.cutStreams[stream]
	g.cutStreams[stream] = true
	return follows && bytes <= fleetingBytes
}

// gather yields to the writers that the last acks have woken, for as long as they add
// more. Otherwise the first of them would take a round of replication for itself.
func (g *Generator[N]) gather() {
	for before := 0; before < g.openBytes && g.openBytes < fleetingBytes; {
		before = g.openBytes
		g.mu.Unlock()
		runtime.Gosched()
		g.mu.Lock()
	}
}

func (g *Generator[N]) chooseCodec(now int64, bytes int) blocks.Codec {
	if g.queuedBytes >= backlogBytes {
		g.backlogUntil = now + backlogMemory.Milliseconds()
	}
	// A batch may be waiting for a block that is cut at the end of its interval.
	delaysBatch := now >= g.end && int64(bytes) > g.interval*zstdBytesPerMillisecond/20
	if g.codec == blocks.Auto && (now < g.backlogUntil || delaysBatch) {
		return blocks.S2
	}
	return g.codec
}

func (g *Generator[N]) storeLoop() {
	var err error
	for group := g.next(); group != nil; group = g.next() {
		var cuts []Cut[N]
		for _, h := range group {
			cuts = append(cuts, h.cuts...)
		}
		if err == nil {
			err = g.store(cuts, group[len(group)-1].through)
		}
		for _, h := range group {
			g.finish(h, err)
		}
	}
}

func (g *Generator[N]) finish(h *cutSet[N], err error) {
	for _, b := range h.buffers {
		b.Reset()
		b.note = *new(N)
		g.spare.Put(b)
	}
	g.mu.Lock()
	g.err, h.err = err, err
	g.queuedBytes -= h.bytes
	close(g.dequeued)
	g.dequeued = make(chan struct{})
	g.mu.Unlock()
	close(h.stored)
}

// next waits for the first cutSet to be compressed, and takes along those
// after it that are too, so that they share a sync. It leaves half the queue for
// appends to fill meanwhile. It returns nil once the generator is closed and
// the queue is empty.
func (g *Generator[N]) next() []*cutSet[N] {
	g.mu.Lock()
	defer g.mu.Unlock()
	for len(g.queue) == 0 || g.queue[0].compressing > 0 {
		if g.closed && len(g.queue) == 0 {
			return nil
		}
		if g.prompt && len(g.queue) == 0 && len(g.open) > 0 {
			g.gather()
			g.cutAll(g.cutIfDue())
			continue
		}
		g.mu.Unlock()
		<-g.wakeStorer
		g.mu.Lock()
	}
	n := 1
	for bytes := g.queue[0].bytes; n < min(len(g.queue), groupSets) && g.queue[n].compressing == 0; n++ {
		bytes += g.queue[n].bytes
		if bytes > queueBytes/2 {
			break
		}
	}
	group := slices.Clone(g.queue[:n])
	g.queue = slices.Delete(g.queue, 0, n)
	return group
}
