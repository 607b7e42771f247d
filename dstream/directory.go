package dstream

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/keyset"
)

// A directory holds an S for each key across batches. It stays in the order of
// keys by sorting only those that are new.
type directory[K comparable, S any] struct {
	keys *codec.Key[K]
	// A set cannot forget a key, so ids has -1 for one that was removed, until
	// there are enough of those to make the set anew.
	seen    keyset.Set
	ids     []int32
	group   keyset.Group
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
	return &directory[K, S]{keys: keys}
}

func (d *directory[K, S]) len() int { return len(d.entries) - len(d.free) }

// reserve makes room for n keys at once, in a directory that is still empty.
func (d *directory[K, S]) reserve(n int) {
	if len(d.entries) == 0 {
		d.ids, d.entries = slices.Grow(d.ids, n), make([]directoryEntry[K, S], 0, n)
	}
}

// add returns the id of an encoded key, which it copies if it is new.
func (d *directory[K, S]) add(encoded string) (int32, error) {
	place, _ := d.seen.Add(encoded)
	return d.idAt(place, encoded)
}

// addGroup is add for up to a keyset.GroupSize of keys. The ids are valid until
// the next call.
func (d *directory[K, S]) addGroup(encoded []string) (ids []int32, err error) {
	for _, key := range encoded {
		d.group.Put(key)
	}
	ids = d.seen.AddGroup(&d.group)
	for i := 0; err == nil && i < len(ids); i++ {
		ids[i], err = d.idAt(int(ids[i]), encoded[i])
	}
	return ids, err
}

func (d *directory[K, S]) idAt(place int, encoded string) (int32, error) {
	if place == len(d.ids) {
		d.ids = append(d.ids, -1)
	} else if id := d.ids[place]; id >= 0 {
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
	d.ids[place], d.fresh = id, append(d.fresh, id)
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
		place, _ := d.seen.Find(d.entries[id].encoded)
		d.ids[place] = -1
		d.entries[id], d.free = directoryEntry[K, S]{}, append(d.free, id)
		return true
	})
	if len(d.ids) > 2*len(d.sorted) {
		d.seen.Reset()
		d.ids = append(d.ids[:0], d.sorted...)
		for _, id := range d.ids {
			d.seen.Add(d.entries[id].encoded)
		}
	}
}
