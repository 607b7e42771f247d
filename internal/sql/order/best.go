package order

import (
	"github.com/weir/weir/internal/engine/keyset"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/partition"
	"github.com/weir/weir/internal/sql/vec"
)

// best has one worker's best rows so far for each key, of an input that only grows. It
// passes them to the exchange when it is full, and at the end of the step.
type best struct {
	keys    keyset.Set
	lists   []list // by key
	links   []link
	values  []byte // of links, and of those that have lost since
	keySize int
	counted int64 // in the pool

	key  []byte
	rows []partition.Row
}

type list struct {
	// bar, unless "", is an order after which no row can win.
	bar  string
	head int32 // -1 ends a list
	// room is how many rows may come before it is cut again. Doubling keeps the cost linear.
	room int32
}

type link struct {
	partition.Row
	next int32
}

// bestBytes returns how large a worker's table may grow. A small one stays in the cache, and
// loses little, since each time that it fills it passes on only its winners.
func (t *top) bestBytes() int64 {
	const usual, perRank, most = 4 << 20, 1 << 10, 1 << 30
	wanted := max(usual, perRank*min(t.ranker.last, most/perRank))
	return min(wanted, t.Env.Memory.Limit()/int64(4*t.Env.Workers))
}

func (t *top) prune(w *flow.Worker, batch *vec.Batch) error {
	b := &t.workers[w.ID].best
	for _, i := range t.Admit(w, batch) {
		b.key = t.AppendKey(b.key[:0], batch, i)
		id, added := b.keys.Add(vec.String(b.key))
		if added {
			b.lists = append(b.lists, list{head: -1, room: int32(min(t.ranker.last, 1<<30))})
			b.keySize += len(b.key)
		}
		l, start := &b.lists[id], len(b.values)
		b.values = vec.AppendOrder(b.values, batch.Columns, t.Node.Order, i)
		if l.bar != "" && vec.String(b.values[start:]) > l.bar {
			b.values = b.values[:start]
			continue
		}
		b.values = partition.EndValue(b.values, len(b.values)-start, batch.Columns, i)
		b.links = append(b.links, link{partition.Row{Value: vec.String(b.values[start:]), Weight: batch.Weight(i)}, l.head})
		l.head = int32(len(b.links) - 1)
		if l.room--; l.room == 0 {
			b.cut(l, t.ranker)
		}
	}
	const linkBytes, listBytes = 32, 64
	size := int64(len(b.values) + b.keySize + linkBytes*len(b.links) + listBytes*len(b.lists))
	t.Env.Memory.Grow(size - b.counted)
	if b.counted = size; size > t.bestBytes() {
		return t.passOn(w.ID)
	}
	return nil
}

func (b *best) cut(l *list, r ranker) {
	b.rows = b.rows[:0]
	for at := l.head; at >= 0; at = b.links[at].next {
		b.rows = append(b.rows, b.links[at].Row)
	}
	kept := r.cut(partition.Sum(b.rows))
	at := &l.head
	for _, row := range kept {
		b.links[*at].Row = row
		at = &b.links[*at].next
	}
	*at, l.room = -1, int32(max(len(kept), 1))
	if r.full() {
		l.bar = partition.Order(kept[len(kept)-1].Value)
	}
}

func (t *top) passOn(worker int) error {
	b := &t.workers[worker].best
	t.Env.Memory.Grow(-b.counted)
	for id, l := range b.lists {
		key := vec.Bytes(b.keys.Key(id))
		for at := l.head; at >= 0; at = b.links[at].next {
			if err := t.Exchange.Add(worker, key, vec.Bytes(b.links[at].Value), b.links[at].Weight); err != nil {
				return err
			}
		}
	}
	b.keys.Reset()
	clear(b.lists)
	clear(b.links)
	b.lists, b.links, b.values, b.keySize, b.counted = b.lists[:0], b.links[:0], b.values[:0], 0, 0
	return nil
}
