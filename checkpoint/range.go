package checkpoint

import (
	"encoding/json"

	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine/state"
)

// A Range selects keys of type K. The zero value selects all.
//
// Strings are ordered by their bytes, numbers by value, and structs and arrays
// by their first part, then their second, and so on.
type Range[K any] struct {
	bounds func(stored codec.Schema) (bounds, error)
	asOf   *Savepoint
}

// AsOf returns the same keys, to be read as of one of the job's savepoints.
func (r Range[K]) AsOf(s Savepoint) Range[K] {
	r.asOf = &s
	return r
}

// bounds are [lower, upper) among the keys of an operator's table.
type bounds struct{ lower, upper string }

func allKeys() bounds {
	lower, upper := state.EntryRange()
	return bounds{lower, upper}
}

func only(encoded []byte) bounds {
	key := state.EntryKey(string(encoded))
	return bounds{key, key + "\x00"}
}

func startingWith(encoded []byte) bounds {
	lower := state.EntryKey(string(encoded))
	upper := []byte(lower)
	for upper[len(upper)-1] == 0xFF { // the first byte is a letter
		upper = upper[:len(upper)-1]
	}
	upper[len(upper)-1]++
	return bounds{lower, string(upper)}
}

// Between selects the keys with from <= key < to. A nil bound sets no limit.
func Between[K comparable](from, to *K) Range[K] {
	return Range[K]{bounds: func(codec.Schema) (bounds, error) {
		keys, err := codec.NewKey[K]()
		b := allKeys()
		if err == nil && from != nil {
			b.lower = only(keys.Append(nil, from)).lower
		}
		if err == nil && to != nil {
			b.upper = only(keys.Append(nil, to)).lower
		}
		return b, err
	}}
}

// Prefix selects the strings that start with prefix, if K is a string. If K is a
// struct or an array, it selects the keys whose first part equals prefix, or
// whose first parts do, if prefix is a struct of those.
func Prefix[K, P comparable](prefix P) Range[K] {
	return Range[K]{bounds: func(codec.Schema) (bounds, error) {
		encoded, err := codec.KeyPrefix[K](prefix)
		return startingWith(encoded), err
	}}
}

// KeyText selects one key for [ScanJSON], as a person types it: JSON for a struct
// or an array, and otherwise plain text.
func KeyText(key string) Range[json.RawMessage] {
	return Range[json.RawMessage]{bounds: func(keys codec.Schema) (bounds, error) {
		encoded, err := keys.ParseKey(key)
		return only(encoded), err
	}}
}

// PrefixText is [Prefix] for [ScanJSON]. For a struct or an array it takes the
// first part as plain text, or JSON with only the first parts.
func PrefixText(prefix string) Range[json.RawMessage] {
	return Range[json.RawMessage]{bounds: func(keys codec.Schema) (bounds, error) {
		encoded, err := keys.ParsePrefix(prefix)
		return startingWith(encoded), err
	}}
}
