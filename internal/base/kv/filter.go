package kv

import (
	"iter"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// filterPolicy errs for about one absent key in a hundred.
const filterPolicy = bloom.FilterPolicy(10)

// NewFilter returns a Bloom filter of distinct keys, in the form that Pebble's
// tables have, which pebbleFormat pins.
func NewFilter(keys iter.Seq[string]) []byte {
	w := filterPolicy.NewWriter(pebble.TableFilter)
	for key := range keys {
		w.AddKey([]byte(key))
	}
	return w.Finish(nil)
}

// MayContain is false only if key is not among those of the filter.
func MayContain(filter, key []byte) bool {
	return filterPolicy.MayContain(pebble.TableFilter, filter, key)
}
