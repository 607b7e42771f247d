package state

import (
	"maps"
	"slices"
)

// prefixes is a set of the first bytes of keys.
type prefixes [256]bool

// Entries are a table's keys in memory. Most are only ever looked up, which in a hash table
// takes a fraction of the time. So a prefix moves to the tree only once it is scanned.
type entries struct {
	tree
	hashed map[string][]byte
	// expected is how many keys to make room for at once.
	expected int
}

func (e *entries) get(ordered *prefixes, key string) (value []byte, found bool) {
	if ordered[key[0]] {
		return e.Get(key)
	}
	value, found = e.hashed[key]
	return value, found
}

func (e *entries) put(ordered *prefixes, key string, value []byte) {
	if ordered[key[0]] {
		e.tree.put(key, value)
		return
	}
	if e.hashed == nil {
		e.hashed = make(map[string][]byte, e.expected)
	}
	old, replaced := e.hashed[key]
	e.hashed[key] = value
	e.account(key, value, old, replaced)
}

func (e *entries) remove(ordered *prefixes, key string) {
	if ordered[key[0]] {
		e.tree.remove(key)
	} else if old, found := e.hashed[key]; found {
		delete(e.hashed, key)
		e.bytes -= entryBytes(key, old)
	}
}

// order moves the keys of prefixes that have become ordered.
func (e *entries) order(ordered *prefixes) {
	maps.DeleteFunc(e.hashed, func(key string, value []byte) bool {
		if ordered[key[0]] {
			e.Set(key, value)
		}
		return ordered[key[0]]
	})
}

// sorted returns all of them. The store takes keys faster in order.
func (e *entries) sorted() []Item {
	items := make([]Item, 0, len(e.hashed)+e.Len())
	for key, value := range e.hashed {
		items = append(items, Item{key, value})
	}
	e.Scan(func(key string, value []byte) bool {
		items = append(items, Item{key, value})
		return true
	})
	if len(e.hashed) > 0 {
		slices.SortFunc(items, byKey)
	}
	return items
}

func (e *entries) eachKey(visit func(key string)) {
	for key := range e.hashed {
		visit(key)
	}
	e.Scan(func(key string, _ []byte) bool {
		visit(key)
		return true
	})
}

// within returns the part of the set for the keys in [lower, upper).
func (p *prefixes) within(lower, upper string) []bool {
	if lower >= upper {
		return nil
	}
	from, to := 0, int(upper[0])+min(len(upper)-1, 1)
	if lower != "" {
		from = int(lower[0])
	}
	return p[from:to]
}
