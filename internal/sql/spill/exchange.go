package spill

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/weir/weir/internal/engine/keyset"
)

const (
	shardBits = 6
	shards    = 1 << shardBits
	// chunkBytes is the size of the pieces in which a shard grows.
	chunkBytes = 16 << 10
	// leastSpill keeps a worker from writing crumbs while others hold the memory.
	leastSpill = 4 * shards * chunkBytes
	// partBytes is about the least that is worth a task of its own.
	partBytes = 128 << 10
)

var (
	seed   = maphash.MakeSeed()
	chunks = sync.Pool{New: func() any { return new([chunkBytes]byte) }}
)

// An Exchange brings together the entries with the same key, from all workers. Keys are
// shared out by hash, in no order that lasts.
type Exchange struct {
	pool    *Pool
	file    file
	writers []*writer
	readers []*Groups
	parts   [][2]int // of shards
}

type writer struct {
	shards [shards]shard
	held   int64
	buffer []byte
}

type shard struct {
	open    []byte
	full    [][]byte
	spilled []extent
	bytes   int64 // but for open
}

// NewExchange returns an empty exchange.
func NewExchange(pool *Pool, workers int) *Exchange {
	return &Exchange{pool: pool, file: file{pool: pool}, writers: make([]*writer, workers), readers: make([]*Groups, workers)}
}

// Add copies an entry. Different workers may call it at the same time.
func (x *Exchange) Add(worker int, key, value []byte, weight int64) error {
	w := x.writers[worker]
	if w == nil {
		w = &writer{}
		x.writers[worker] = w
	}
	s := &w.shards[maphash.Bytes(seed, key)%shards]
	if size := len(key) + len(value) + entryOverhead; size > cap(s.open)-len(s.open) {
		if err := x.extend(w, s, size); err != nil {
			return err
		}
	}
	s.open = appendEntry(s.open, key, value, weight)
	return nil
}

func (x *Exchange) extend(w *writer, s *shard, size int) error {
	s.close()
	grown := int64(max(size, chunkBytes))
	if w.held += grown; !x.pool.Grow(grown) && w.held >= min(leastSpill, x.pool.limit) {
		if err := x.spill(w); err != nil {
			return err
		}
		w.held = grown
		x.pool.Grow(grown)
	}
	if size > chunkBytes {
		s.open = make([]byte, 0, size)
	} else {
		s.open = chunks.Get().(*[chunkBytes]byte)[:0]
	}
	return nil
}

func (s *shard) close() {
	if s.open != nil {
		s.full, s.bytes, s.open = append(s.full, s.open), s.bytes+int64(len(s.open)), nil
	}
}

func (s *shard) release() {
	for _, chunk := range s.full {
		if cap(chunk) == chunkBytes {
			chunks.Put((*[chunkBytes]byte)(chunk[:chunkBytes]))
		}
	}
	s.full = nil
}

func (x *Exchange) spill(w *writer) error {
	const extentBytes = 256 << 10
	for i := range w.shards {
		s := &w.shards[i]
		s.close()
		for j, chunk := range s.full {
			if w.buffer = append(w.buffer, chunk...); len(w.buffer) < extentBytes && j < len(s.full)-1 {
				continue
			}
			e, err := x.file.write(w.buffer)
			if err != nil {
				return err
			}
			s.spilled, w.buffer = append(s.spilled, e), w.buffer[:0]
		}
		s.release()
	}
	x.pool.Grow(-w.held)
	w.held = 0
	return nil
}

// Seal ends the adding, and returns the number of parts to read.
func (x *Exchange) Seal() (parts int) {
	x.parts = x.parts[:0]
	start, size := 0, int64(0)
	for i := range shards {
		x.eachShard([2]int{i, i + 1}, func(s *shard) {
			s.close()
			size += s.bytes
		})
		if size >= partBytes || size > 0 && i == shards-1 {
			x.parts, start, size = append(x.parts, [2]int{start, i + 1}), i+1, 0
		}
	}
	return len(x.parts)
}

// Spilled reports whether any entry has left memory.
func (x *Exchange) Spilled() bool { return x.file.os != nil }

// Bytes returns the size of the entries, after Seal.
func (x *Exchange) Bytes() (size int64) {
	x.eachShard([2]int{0, shards}, func(s *shard) { size += s.bytes })
	return size
}

func (x *Exchange) eachShard(part [2]int, visit func(*shard)) {
	for _, w := range x.writers {
		for i := part[0]; w != nil && i < part[1]; i++ {
			visit(&w.shards[i])
		}
	}
}

// Read gives take the groups of a part, in as many calls as memory requires. They are valid
// during the call, or until Reset if nothing has spilled, as far as values go.
func (x *Exchange) Read(ctx context.Context, worker, part int, take func(*Groups) error) error {
	if x.readers[worker] == nil {
		x.readers[worker] = &Groups{}
	}
	var (
		g       = x.readers[worker]
		held    [][]byte
		spilled []extent
		onDisk  int64
	)
	x.eachShard(x.parts[part], func(s *shard) { held, spilled = append(held, s.full...), append(spilled, s.spilled...) })
	for _, e := range spilled {
		onDisk += e.size
	}
	passes := uint64(onDisk/max(x.pool.limit/int64(2*len(x.readers)), leastSpill) + 1)
	for pass := range passes {
		g.reset()
		wanted := func(key string) bool { return passes == 1 || (maphash.String(seed, key)>>shardBits)%passes == pass }
		for _, chunk := range held {
			g.addAll(chunk, wanted)
		}
		if err := x.readSpilled(ctx, g, spilled, wanted); err != nil {
			return err
		}
		if g.arrange(); g.Len() == 0 {
			continue
		}
		if err := take(g); err != nil {
			return err
		}
	}
	g.reset()
	return nil
}

func (x *Exchange) readSpilled(ctx context.Context, g *Groups, spilled []extent, wanted func(string) bool) error {
	const bytesPerEntry = 52
	var (
		buffer []byte
		loaded int64
	)
	for _, e := range spilled {
		buffer = slices.Grow(buffer[:0], int(e.size))[:e.size]
		if err := x.file.read(buffer, e); err != nil {
			return err
		}
		kept := buffer[:0]
		for data := buffer; len(data) > 0; {
			key, _, rest := readEntry(data)
			if wanted(key) {
				kept = append(kept, data[:len(data)-len(rest)]...)
			}
			data = rest
		}
		g.addAll(slices.Clone(kept), func(string) bool { return true })
		loaded += int64(len(kept))
		if err := x.pool.CheckWhole("the rows of one key", loaded+bytesPerEntry*int64(len(g.arrived))); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// Reset empties the exchange.
func (x *Exchange) Reset() {
	x.eachShard([2]int{0, shards}, func(s *shard) {
		s.close()
		s.release()
		*s = shard{}
	})
	for _, w := range x.writers {
		if w != nil {
			x.pool.Grow(-w.held)
			w.held = 0
		}
	}
	x.file.reset()
}

// Groups are some keys, each with all its entries, in no order.
type Groups struct {
	keys    keyset.Set
	arrived []Entry
	ids     []int32
	entries []Entry
	ends    []int32
}

// Len returns the number of keys.
func (g *Groups) Len() int { return g.keys.Len() }

// Key returns key i.
func (g *Groups) Key(i int) string { return g.keys.Key(i) }

// Entries returns those of key i. The caller may reorder and change them.
func (g *Groups) Entries(i int) []Entry { return g.entries[g.ends[i]:g.ends[i+1]:g.ends[i+1]] }

func (g *Groups) reset() {
	g.keys.Reset()
	clear(g.arrived)
	clear(g.entries)
	g.arrived, g.ids, g.entries = g.arrived[:0], g.ids[:0], g.entries[:0]
}

func (g *Groups) addAll(data []byte, wanted func(key string) bool) {
	for len(data) > 0 {
		key, e, rest := readEntry(data)
		if data = rest; wanted(key) {
			id, _ := g.keys.Add(key)
			g.arrived, g.ids = append(g.arrived, e), append(g.ids, int32(id))
		}
	}
}

// arrange is a counting sort by key.
func (g *Groups) arrange() {
	g.ends = slices.Grow(g.ends[:0], g.Len()+2)[:g.Len()+2]
	clear(g.ends)
	for _, id := range g.ids {
		g.ends[id+2]++
	}
	for i := 2; i < len(g.ends); i++ {
		g.ends[i] += g.ends[i-1]
	}
	g.entries = slices.Grow(g.entries, len(g.arrived))[:len(g.arrived)]
	for i, id := range g.ids {
		g.entries[g.ends[id+1]] = g.arrived[i]
		g.ends[id+1]++
	}
}
