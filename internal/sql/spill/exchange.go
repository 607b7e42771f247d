package spill

import (
	"hash/maphash"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/sql/vec"
)

// Shards is the number of parts into which keys are shared out.
const Shards = 64

// Shard returns that of a key. Stored state depends on it.
func Shard(key string) int { return int(xxhash.Sum64String(key) % Shards) }

const (
	// chunkBytes is the size of the pieces in which a shard grows.
	chunkBytes = 16 << 10
	// leastSpill keeps a worker from writing crumbs while others hold the memory.
	leastSpill = 4 * Shards * chunkBytes
	// A part has about partBytes, or down to leastPartBytes if there would be few.
	partBytes, leastPartBytes, fewParts = 128 << 10, 16 << 10, 8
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
	worker int
	shards [Shards]shard
	held   int64
	buffer []byte
}

type shard struct {
	open    []byte
	full    [][]byte
	spilled []extent
	bytes   int64 // but for open
	entries int64
}

// NewExchange returns an empty exchange.
func NewExchange(pool *Pool, workers int) *Exchange {
	return &Exchange{pool: pool, file: file{pool: pool}, writers: make([]*writer, workers), readers: make([]*Groups, workers)}
}

// Add copies an entry. Different workers may call it at the same time.
func (x *Exchange) Add(worker int, key, value []byte, weight int64) error {
	w := x.writers[worker]
	if w == nil {
		w = &writer{worker: worker}
		x.writers[worker] = w
	}
	s := &w.shards[Shard(vec.String(key))]
	if size := len(key) + len(value) + entryOverhead; size > cap(s.open)-len(s.open) {
		if err := x.extend(w, s, size); err != nil {
			return err
		}
	}
	s.open = appendEntry(s.open, key, value, weight)
	s.entries++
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

// Spill writes out all that it holds. No worker may be adding.
func (x *Exchange) Spill() error {
	for _, w := range x.writers {
		if w == nil {
			continue
		}
		if err := x.spill(w); err != nil {
			return err
		}
		w.buffer = nil
	}
	return nil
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
			x.pool.Pause(w.worker)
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
	var total int64
	x.eachShard([2]int{0, Shards}, func(s *shard) {
		s.close()
		total += s.bytes
	})
	start, size, enough := 0, int64(0), min(max(total/fewParts, leastPartBytes), partBytes)
	for i := range Shards {
		x.eachShard([2]int{i, i + 1}, func(s *shard) { size += s.bytes })
		if size >= enough || size > 0 && i == Shards-1 {
			x.parts, start, size = append(x.parts, [2]int{start, i + 1}), i+1, 0
		}
	}
	return len(x.parts)
}

// Spilled reports whether any entry has left memory.
func (x *Exchange) Spilled() bool { return x.file.os != nil }

func (x *Exchange) eachShard(part [2]int, visit func(*shard)) {
	for _, w := range x.writers {
		for i := part[0]; w != nil && i < part[1]; i++ {
			visit(&w.shards[i])
		}
	}
}

// Reset empties the exchange.
func (x *Exchange) Reset() {
	x.eachShard([2]int{0, Shards}, func(s *shard) {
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
