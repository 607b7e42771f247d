package blocks

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// queueBytes bounds the blocks that are cut but not stored, and apart from
	// them the open buffers of all streams.
	queueBytes = 8 << 20
	// With backlogBytes queued, Auto turns to S2 for backlogMemory. Without that
	// memory it would swing back to Zstd as soon as S2 had drained the queue.
	backlogBytes  = 2 << 20
	backlogMemory = time.Second
)

// A handover is what one call of the store function gets.
type handover[N any] struct {
	cuts       []Cut[N]
	buffers    []*buffer[N]
	bytes      int
	through    int64
	compressed sync.WaitGroup
	stored     chan struct{}
	err        error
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
func (g *Generator[N]) enqueue(now int64, streams ...string) *handover[N] {
	h := &handover[N]{through: now, stored: make(chan struct{})}
	for _, stream := range streams {
		if b := g.open[stream]; b != nil {
			delete(g.open, stream)
			h.cuts = append(h.cuts, Cut[N]{Stream: stream, Time: g.end, Records: b.Len(), Bytes: b.Bytes(), Note: b.note})
			h.buffers = append(h.buffers, b)
			h.bytes += b.weight()
		}
	}
	codec := g.chooseCodec(now)
	for i, b := range h.buffers {
		h.compressed.Go(func() {
			g.compressors <- struct{}{}
			defer func() { <-g.compressors }()
			b.encoded = b.Encode(b.encoded[:0], codec)
			h.cuts[i].Encoded = b.encoded
		})
	}
	g.openBytes -= h.bytes
	g.queuedBytes += h.bytes
	g.queue = append(g.queue, h)
	signal(g.wakeStorer)
	return h
}

func (g *Generator[N]) chooseCodec(now int64) Codec {
	if g.queuedBytes >= backlogBytes {
		g.backlogUntil = now + backlogMemory.Milliseconds()
	}
	if g.codec == Auto && now < g.backlogUntil {
		return S2
	}
	return g.codec
}

func (g *Generator[N]) storeLoop() {
	var err error
	for h := g.next(); h != nil; h = g.next() {
		h.compressed.Wait()
		if err == nil {
			err = g.store(h.cuts, h.through)
		}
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
}

// next returns nil once the generator is closed and the queue is empty.
func (g *Generator[N]) next() *handover[N] {
	g.mu.Lock()
	defer g.mu.Unlock()
	for len(g.queue) == 0 {
		if g.closed {
			return nil
		}
		g.mu.Unlock()
		<-g.wakeStorer
		g.mu.Lock()
	}
	h := g.queue[0]
	g.queue = slices.Delete(g.queue, 0, 1)
	return h
}
