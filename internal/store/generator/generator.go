// Package generator cuts streams of records into blocks on a schedule, and
// hands them on in order through a bounded queue.
package generator

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
)

// A Clock tells time in Unix milliseconds, and never goes back.
type Clock interface {
	Now() int64
	// Alarm closes the channel by time t, or sooner.
	Alarm(t int64) (rung <-chan struct{}, cancel func())
}

// A Cut is a finished block. Note is whatever its caller attached in Add. One from
// Follow has only that and a Time.
type Cut[N any] struct {
	Stream  string
	Time    int64 // the end of its block interval
	Records int
	Bytes   int
	// These two are valid until the store function returns.
	Encoded []byte
	Block   blocks.Block
	Note    N
}

// A Generator makes blocks with two loops. One cuts each stream's buffer at
// every multiple of the block interval; the other takes the cuts, in order,
// from a bounded queue and stores them. It is safe for concurrent use.
//
// If *N has a method Size() int, a note's size counts towards the limits of its
// block and of the queue.
type Generator[N any] struct {
	interval int64
	codec    blocks.Codec
	clock    Clock
	store    func(cuts []Cut[N], through int64) error

	mu           sync.Mutex
	open         map[string]*buffer[N]
	openBytes    int
	end          int64 // of the interval that the open buffers belong to
	queue        []*cutSet[N]
	queuedBytes  int
	backlogUntil int64
	dequeued     chan struct{} // closed and replaced when the queue shrinks
	prompt       bool
	// cutStreams, once prompt, has those that were cut in the interval that ends at cutEnd.
	cutStreams map[string]bool
	cutEnd     int64
	closed     bool
	err        error

	wakeCutter, wakeStorer chan struct{}
	compressors            chan struct{} // a semaphore
	spare                  sync.Pool     // of *buffer[N]
	running                sync.WaitGroup
}

type buffer[N any] struct {
	blocks.Builder
	note    N
	encoded []byte
}

// weight is the memory that the buffer stands for.
func (b *buffer[N]) weight() int {
	if note, ok := any(&b.note).(interface{ Size() int }); ok {
		return b.Size() + note.Size()
	}
	return b.Size()
}

// New starts a generator; interval is a whole number of milliseconds.
// It calls store from one goroutine, with the promise that no later cut has a
// time at or before through. The first error from store stops all storing.
func New[N any](interval time.Duration, codec blocks.Codec, clock Clock, store func(cuts []Cut[N], through int64) error) *Generator[N] {
	g := &Generator[N]{
		interval: max(interval.Milliseconds(), 1), codec: codec, clock: clock, store: store,
		open:        map[string]*buffer[N]{},
		cutStreams:  map[string]bool{},
		dequeued:    make(chan struct{}),
		wakeCutter:  make(chan struct{}, 1),
		wakeStorer:  make(chan struct{}, 1),
		compressors: make(chan struct{}, runtime.GOMAXPROCS(0)),
		spare:       sync.Pool{New: func() any { return new(buffer[N]) }},
	}
	g.running.Go(g.cutLoop)
	g.running.Go(g.storeLoop)
	return g
}

// Add copies records into one block of a stream, and lets annotate update that
// block's note. It must not follow Close.
func (g *Generator[N]) Add(e backend.Entry, annotate func(*N)) { g.add(e, annotate, false) }

// AddAlone is Add into a block of its own, which is cut at once, so Peek never shows it.
func (g *Generator[N]) AddAlone(e backend.Entry, annotate func(*N)) { g.add(e, annotate, true) }

func (g *Generator[N]) add(e backend.Entry, annotate func(*N), alone bool) {
	stream, size := e.Stream, len(e.Records)+int(e.RecordBytes())
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.cutIfDue()
	b := g.open[stream]
	if b != nil && (alone || b.Size() > 0 && b.Size()+size > blocks.MaxBytes) {
		g.enqueue(now, stream)
		b = nil
	}
	if b == nil {
		if end := clock.Ceil(now+1, g.interval); end != g.end || len(g.open) == 0 {
			g.end = end
			signal(g.wakeCutter)
		}
		b = g.spare.Get().(*buffer[N])
		g.open[stream] = b
	}
	before := b.weight()
	e.AddTo(&b.Builder)
	annotate(&b.note)
	after := b.weight()
	g.openBytes += after - before
	if alone || after >= blocks.MaxBytes {
		g.enqueue(now, stream)
	} else if g.openBytes >= queueBytes {
		g.cutAll(now)
	} else if g.prompt {
		signal(g.wakeStorer)
	}
}

// BePrompt has blocks cut, from now on, whenever the store function has nothing to do.
func (g *Generator[N]) BePrompt() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.prompt {
		g.prompt = true
		signal(g.wakeStorer)
	}
}

// Follow cuts the open blocks of streams, and queues behind them a note that stands for
// size bytes. It must not follow Close.
func (g *Generator[N]) Follow(streams []string, note N, size int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.cutIfDue()
	h := g.enqueue(now, streams...)
	h.cuts = append(h.cuts, Cut[N]{Time: clock.Ceil(now+1, g.interval), Note: note})
	h.bytes, g.queuedBytes = h.bytes+size, g.queuedBytes+size
}

// Peek lends see the open block of a stream, if it has one, with its time and note.
func (g *Generator[N]) Peek(stream string, see func(block blocks.Block, time int64, note *N)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if b := g.open[stream]; b != nil {
		see(b.Block(), g.end, &b.note)
	}
}

// Sync returns once the store function has been told of all time up to now.
// It cuts no block early.
func (g *Generator[N]) Sync(ctx context.Context) error {
	return g.await(ctx, func(now int64) *cutSet[N] { return g.enqueue(now) })
}

// Flush cuts the open blocks of the given streams, or of all if none is given,
// and returns once everything added to them so far is stored.
func (g *Generator[N]) Flush(ctx context.Context, streams ...string) error {
	return g.await(ctx, func(now int64) *cutSet[N] {
		if len(streams) == 0 {
			return g.cutAll(now)
		}
		return g.enqueue(now, streams...)
	})
}

// Due returns the time of the next cut, and false if no block is open.
func (g *Generator[N]) Due() (int64, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.end, len(g.open) > 0
}

// Close stores what is buffered, stops both loops, and returns the first error
// from the store function.
func (g *Generator[N]) Close() error {
	g.mu.Lock()
	g.cutAll(g.cutIfDue())
	g.closed = true
	g.mu.Unlock()
	signal(g.wakeCutter)
	signal(g.wakeStorer)
	g.running.Wait()
	return g.err
}

func (g *Generator[N]) await(ctx context.Context, enqueue func(now int64) *cutSet[N]) error {
	g.mu.Lock()
	if g.closed {
		g.mu.Unlock()
		return fault.ErrClosed
	}
	h := enqueue(g.cutIfDue())
	g.mu.Unlock()
	select {
	case <-h.stored:
		return h.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// cutIfDue runs before anything else is queued, so that a late timer cannot let
// an expired buffer take records or fall behind a promise. It returns the time.
func (g *Generator[N]) cutIfDue() int64 {
	now := g.clock.Now()
	if now >= g.end && len(g.open) > 0 {
		g.cutAll(now)
	}
	return now
}

func (g *Generator[N]) cutAll(now int64) *cutSet[N] {
	return g.enqueue(now, slices.Sorted(maps.Keys(g.open))...)
}

// cutLoop sets no timer while nothing is buffered, so an idle store sleeps.
func (g *Generator[N]) cutLoop() {
	for {
		g.mu.Lock()
		g.cutIfDue()
		closed, idle, end := g.closed, len(g.open) == 0, g.end
		g.mu.Unlock()
		switch {
		case closed:
			return
		case idle:
			<-g.wakeCutter
		default:
			rung, cancel := g.clock.Alarm(end)
			select {
			case <-rung:
			case <-g.wakeCutter:
			}
			cancel()
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
