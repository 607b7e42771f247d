package dstream

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/codec"
)

// A directory holds an S for each key across batches. It stays in the order of
// keys by sorting only those that are new.
type directory[K comparable, S any] struct {
	keys    *codec.Key[K]
	ids     map[string]int32
	entries []directoryEntry[K, S]
	free    []int32
	sorted  []int32
	fresh   []int32
	spare   []int32
}

type directoryEntry[K comparable, S any] struct {
	encoded string
	key     K
	data    S
}

func newDirectory[K comparable, S any](keys *codec.Key[K]) *directory[K, S] {
	return &directory[K, S]{keys: keys, ids: map[string]int32{}}
}

func (d *directory[K, S]) len() int { return len(d.ids) }

// reserve makes room for n keys at once, in a directory that is still empty.
func (d *directory[K, S]) reserve(n int) {
	if len(d.entries) == 0 {
		d.ids, d.entries = make(map[string]int32, n), make([]directoryEntry[K, S], 0, n)
	}
}

// add returns the id of an encoded key, which it copies if it is new.
func (d *directory[K, S]) add(encoded string) (int32, error) {
	if id, found := d.ids[encoded]; found {
		return id, nil
	}
	encoded = strings.Clone(encoded)
	key, err := d.keys.Decode(encoded)
	if err != nil {
		return 0, err
	}
	id := int32(len(d.entries))
	if last := len(d.free) - 1; last >= 0 {
		id, d.free = d.free[last], d.free[:last]
	} else {
		d.entries = append(d.entries, directoryEntry[K, S]{})
	}
	d.entries[id] = directoryEntry[K, S]{encoded: encoded, key: key}
	d.ids[encoded], d.fresh = id, append(d.fresh, id)
	return id, nil
}

// ordered returns all ids in the order of their keys.
func (d *directory[K, S]) ordered() []int32 {
	if len(d.fresh) == 0 {
		return d.sorted
	}
	byKey := func(a, b int32) int { return cmp.Compare(d.entries[a].encoded, d.entries[b].encoded) }
	slices.SortFunc(d.fresh, byKey)
	all, old := d.spare[:0], d.sorted
	for _, id := range d.fresh {
		before, _ := slices.BinarySearchFunc(old, id, byKey)
		all, old = append(append(all, old[:before]...), id), old[before:]
	}
	d.sorted, d.spare, d.fresh = append(all, old...), d.sorted, d.fresh[:0]
	return d.sorted
}

// sweep visits every entry in order, and removes those that are not kept.
func (d *directory[K, S]) sweep(keep func(*directoryEntry[K, S]) bool) {
	d.sorted = slices.DeleteFunc(d.ordered(), func(id int32) bool {
		if keep(&d.entries[id]) {
			return false
		}
		delete(d.ids, d.entries[id].encoded)
		d.entries[id], d.free = directoryEntry[K, S]{}, append(d.free, id)
		return true
	})
}
