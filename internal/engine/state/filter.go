package state

import "hash/maphash"

// A filter is a Bloom filter with all the bits of a key in one word. It spares the store the
// reads of keys that are new, which are most of those that a growing table is asked for.
type filter struct {
	seed  maphash.Seed
	words []uint64
}

func newFilter(bytes int) *filter {
	return &filter{seed: maphash.MakeSeed(), words: make([]uint64, bytes/8+1)}
}

func (f *filter) place(key string) (word *uint64, bits uint64) {
	h := maphash.String(f.seed, key)
	return &f.words[(h>>32)*uint64(len(f.words))>>32], 1<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63) | 1<<(h>>18&63)
}

func (f *filter) add(key string) {
	if f != nil {
		word, bits := f.place(key)
		*word |= bits
	}
}

// lacks is false for a nil filter.
func (f *filter) lacks(key string) bool {
	if f == nil {
		return false
	}
	word, bits := f.place(key)
	return *word&bits != bits
}
