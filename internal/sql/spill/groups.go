package spill

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/weir/weir/internal/engine/keyset"
)

// groupedBytes is what Groups spend on an entry, beside its own bytes.
const groupedBytes = 52

// A reading is of one part of an exchange. It shares out the keys among buckets, by hash.
type reading struct {
	x       *Exchange
	worker  int
	held    [][]byte
	spilled []extent
	buckets int
	buffer  []byte
}

// A pass loads the buckets in [from, to).
type pass struct {
	from, to int
	need     int64
}

// Read gives take the groups of a part, in as many calls as memory requires. They are valid
// during the call, or until Reset if nothing has spilled, as far as values go.
func (x *Exchange) Read(ctx context.Context, worker, part int, take func(*Groups) error) error {
	if x.readers[worker] == nil {
		x.readers[worker] = &Groups{}
	}
	g, r := x.readers[worker], reading{x: x, worker: worker}
	defer g.reset()
	needs, err := r.plan(ctx, part)
	if err != nil {
		return err
	}
	for p := (pass{}); p.to < len(needs); {
		p = r.passFrom(p.to, needs)
		if p.need == 0 {
			continue
		}
		g.reset()
		if err := r.load(ctx, g, p); err != nil {
			return err
		}
		g.arrange()
		if err := take(g); err != nil {
			return err
		}
	}
	return nil
}

// plan returns the memory that each bucket needs. It refuses a key that is too large before it loads any.
func (r *reading) plan(ctx context.Context, part int) (needs []int64, _ error) {
	var need int64
	r.x.eachShard(r.x.parts[part], func(s *shard) {
		r.held, r.spilled = append(r.held, s.full...), append(r.spilled, s.spilled...)
		need += groupedBytes * s.entries
	})
	for _, e := range r.spilled {
		need += e.size
	}
	r.buckets = int(need/r.room() + 1)
	if r.buckets == 1 {
		return []int64{need}, nil
	}
	needs = make([]int64, r.buckets)
	return needs, r.eachChunk(ctx, func(data []byte, spilled bool) error {
		most := int64(0)
		for len(data) > 0 {
			key, _, rest := readEntry(data)
			need := &needs[r.bucketOf(key)]
			*need += groupedBytes
			if spilled {
				*need += int64(len(data) - len(rest))
			}
			most, data = max(most, *need), rest
		}
		return r.x.pool.CheckWhole("the rows of one key", most)
	})
}

func (r *reading) room() int64 { return max(r.x.pool.limit/int64(2*len(r.x.readers)), leastSpill) }

// passFrom takes as many buckets as fit, so that a hot key does not cost a pass for each.
func (r *reading) passFrom(from int, needs []int64) pass {
	p := pass{from, from + 1, needs[from]}
	for p.to < len(needs) && p.need+needs[p.to] <= r.room() {
		p.to, p.need = p.to+1, p.need+needs[p.to]
	}
	return p
}

func (r *reading) bucketOf(key string) int {
	return int((maphash.String(seed, key)) % uint64(r.buckets))
}

// eachChunk visits the part's entries. Those that had spilled are valid only during the call.
func (r *reading) eachChunk(ctx context.Context, visit func(data []byte, spilled bool) error) error {
	for _, chunk := range r.held {
		if err := r.pause(ctx); err != nil {
			return err
		}
		if err := visit(chunk, false); err != nil {
			return err
		}
	}
	for _, e := range r.spilled {
		if err := r.pause(ctx); err != nil {
			return err
		}
		r.buffer = slices.Grow(r.buffer[:0], int(e.size))[:e.size]
		if err := r.x.file.read(r.buffer, e); err != nil {
			return err
		}
		if err := visit(r.buffer, true); err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) pause(ctx context.Context) error {
	r.x.pool.Pause(r.worker)
	return ctx.Err()
}

func (r *reading) load(ctx context.Context, g *Groups, p pass) error {
	return r.eachChunk(ctx, func(data []byte, spilled bool) error {
		switch {
		case spilled && r.buckets == 1:
			g.addAll(slices.Clone(data))
		case spilled:
			kept := data[:0]
			r.eachOfPass(data, p, func(entry []byte) { kept = append(kept, entry...) })
			g.addAll(slices.Clone(kept))
		case r.buckets == 1:
			g.addAll(data)
		default:
			r.eachOfPass(data, p, g.addAll)
		}
		return nil
	})
}

func (r *reading) eachOfPass(data []byte, p pass, visit func(entry []byte)) {
	for len(data) > 0 {
		key, _, rest := readEntry(data)
		if bucket := r.bucketOf(key); p.from <= bucket && bucket < p.to {
			visit(data[:len(data)-len(rest)])
		}
		data = rest
	}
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

// Find returns the place of a key, if it is one of them.
func (g *Groups) Find(key string) (i int, found bool) { return g.keys.Find(key) }

// Entries returns those of key i. The caller may reorder and change them.
func (g *Groups) Entries(i int) []Entry { return g.entries[g.ends[i]:g.ends[i+1]:g.ends[i+1]] }

func (g *Groups) reset() {
	g.keys.Reset()
	clear(g.arrived)
	clear(g.entries)
	g.arrived, g.ids, g.entries = g.arrived[:0], g.ids[:0], g.entries[:0]
}

func (g *Groups) addAll(data []byte) {
	for len(data) > 0 {
		key, e, rest := readEntry(data)
		id, _ := g.keys.Add(key)
		g.arrived, g.ids, data = append(g.arrived, e), append(g.ids, int32(id)), rest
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
