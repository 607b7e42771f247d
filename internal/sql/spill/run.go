package spill

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sql/vec"
)

const headBytes = 8

// A run is in memory, with its order in items, or else in order on disk.
type run struct {
	pages   [][]byte
	items   []item
	extents []extent
}

type item struct {
	head     uint64 // the part of its key that is being sorted by
	page, at int32
}

func (r *run) hasRoom(size int) bool {
	last := len(r.pages) - 1
	return last >= 0 && size <= cap(r.pages[last])-len(r.pages[last])
}

func (r *run) add(key, value []byte, weight int64) {
	last := len(r.pages) - 1
	r.items = append(r.items, item{headOf(vec.String(key)), int32(last), int32(len(r.pages[last]))})
	r.pages[last] = appendEntry(r.pages[last], key, value, weight)
}

func headOf(key string) uint64 {
	var head [headBytes]byte
	copy(head[:], key)
	return binary.BigEndian.Uint64(head[:])
}

func (r *run) entry(it item) (key string, e Entry) {
	key, e, _ = readEntry(r.pages[it.page][it.at:])
	return key, e
}

// A sortFunc is slices.SortFunc.
type sortFunc func(items []item, compare func(a, b item) int)

// pausing returns one that keeps a worker to its pace, however long the run.
func pausing(pool *Pool, worker int) sortFunc {
	const comparisonsAtOnce = 1 << 13
	comparisons := 0
	return func(items []item, compare func(a, b item) int) {
		slices.SortFunc(items, func(a, b item) int {
			if comparisons++; comparisons%comparisonsAtOnce == 0 {
				pool.Pause(worker)
			}
			return compare(a, b)
		})
	}
}

func (r *run) sort(pool *Pool, worker int) {
	if pool.Pace == nil {
		r.sortFrom(r.items, 0, slices.SortFunc)
	} else {
		r.sortFrom(r.items, 0, pausing(pool, worker))
	}
}

// sortFrom takes items whose heads are their keys from a depth on, and whose keys agree
// before it. Ties get new heads, so that a comparison seldom has to fetch an entry.
func (r *run) sortFrom(items []item, depth int, sort sortFunc) {
	const fewTies, deepest = 4, 256
	sort(items, func(a, b item) int { return cmp.Compare(a.head, b.head) })
	for len(items) > 1 {
		n := 1
		for n < len(items) && items[n].head == items[0].head {
			n++
		}
		if n > fewTies && depth < deepest && r.setHeads(items[:n], depth+headBytes) {
			r.sortFrom(items[:n], depth+headBytes, sort)
		} else if n > 1 {
			sort(items[:n], r.compareItems)
		}
		items = items[n:]
	}
}

func (r *run) setHeads(items []item, depth int) (anyIsLonger bool) {
	for i := range items {
		key, _ := r.entry(items[i])
		items[i].head = headOf(key[min(depth, len(key)):])
		anyIsLonger = anyIsLonger || len(key) > depth
	}
	return anyIsLonger
}

func (r *run) compareItems(a, b item) int {
	aKey, aEntry := r.entry(a)
	bKey, bEntry := r.entry(b)
	return compare(aKey, aEntry.Value, bKey, bEntry.Value)
}

func compare(aKey, aValue, bKey, bValue string) int {
	if c := strings.Compare(aKey, bKey); c != 0 {
		return c
	}
	return strings.Compare(aValue, bValue)
}
