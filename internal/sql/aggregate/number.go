package aggregate

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/engine/keyset"
	"github.com/weir/weir/internal/sql/vec"
)

const (
	repeatBits = 12
	// restBatches is how many batches go by without a search for repeats, after one that had few.
	restBatches = 15
	// keyOverhead is about what a keyset spends on a key.
	keyOverhead = 56
)

// A numbering gives rows the ids of their keys.
//
// Neighbouring rows tend to share keys. So it first finds repeats within the batch, a column at
// a time, and encodes and looks up only the rest. It may miss a repeat, which only costs time.
type numbering struct {
	keyset.Set
	bytes int64
	rest  int

	// These are scratch. Hashes and like are by row, and like has a row with the same key.
	hashes       []uint64
	like, firsts []int32
	encoded      []byte
	ends         []int
}

// add returns the id of one key.
func (n *numbering) add(key string) int {
	id, added := n.Add(key)
	if added {
		n.bytes += int64(len(key)) + keyOverhead
	}
	return id
}

func (n *numbering) reset() {
	n.Reset()
	n.bytes = 0
}

// number sets the ids of some rows. A key is what start appends, unless it is nil, and then the
// keys of the columns, on which it must depend alone.
func (n *numbering) number(ids, rows []int32, columns []*vec.Vector, start func(dst []byte, row int) []byte) {
	firsts := n.withoutRepeats(rows, columns)
	// Looking up in a loop of its own lets the cache misses overlap.
	keys, ends := n.encoded[:0], n.ends[:0]
	for _, i := range firsts {
		if start != nil {
			keys = start(keys, int(i))
		}
		keys = vec.AppendKey(keys, columns, int(i))
		ends = append(ends, len(keys))
	}
	n.encoded, n.ends = keys, ends
	from := 0
	for j, i := range firsts {
		ids[i], from = int32(n.add(vec.String(keys[from:ends[j]]))), ends[j]
	}
	if like := n.like; len(firsts) < len(rows) {
		for _, i := range rows {
			ids[i] = ids[like[i]]
		}
	}
}

// withoutRepeats returns the rows that are not like an earlier one.
func (n *numbering) withoutRepeats(rows []int32, columns []*vec.Vector) []int32 {
	const fewRows = 32
	if n.rest > 0 {
		n.rest--
		return rows
	}
	if len(rows) < fewRows || slices.ContainsFunc(columns, func(v *vec.Vector) bool { return len(v.Ints)+len(v.Texts) == 0 }) {
		return rows
	}
	size := columns[0].Len()
	n.hashes, n.like, n.firsts = resize(n.hashes, size), resize(n.like, size), resize(n.firsts, size)
	clear(n.hashes)
	for _, v := range columns {
		mix(n.hashes, rows, v)
	}
	var earliest [1 << repeatBits]int32
	hashes, like, firsts := n.hashes, n.like, n.firsts
	for _, i := range slices.Backward(rows) {
		earliest[hashes[i]>>(64-repeatBits)] = i
	}
	for _, i := range rows {
		like[i] = earliest[hashes[i]>>(64-repeatBits)]
	}
	for _, v := range columns {
		confirm(like, rows, v.Ints)
		confirm(like, rows, v.Texts)
		confirm(like, rows, v.Nulls)
	}
	count := 0
	for _, i := range rows {
		if firsts[count] = i; like[i] == i {
			count++
		}
	}
	if count > len(rows)*2/3 {
		n.rest = restBatches
	}
	return firsts[:count]
}

// mix adds a column to the rows' hashes. Of a long text it reads only the ends.
func mix(hashes []uint64, rows []int32, v *vec.Vector) {
	const golden = 0x9e3779b97f4a7c15
	if ints := v.Ints; len(ints) > 0 {
		for _, i := range rows {
			hashes[i] = (hashes[i] + uint64(ints[i])) * golden
		}
		return
	}
	for _, i := range rows {
		text, h := vec.Bytes(v.Texts[i]), hashes[i]
		if len(text) >= 8 {
			h = (h+binary.BigEndian.Uint64(text))*golden + binary.BigEndian.Uint64(text[len(text)-8:])
		} else {
			for _, b := range text {
				h = h*257 + uint64(b)
			}
		}
		hashes[i] = (h + uint64(len(text))) * golden
	}
}

// confirm makes a row like itself alone if it differs in values, which may be empty.
func confirm[T comparable](like, rows []int32, values []T) {
	if len(values) == 0 {
		return
	}
	for _, i := range rows {
		if values[i] != values[like[i]] {
			like[i] = i
		}
	}
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
