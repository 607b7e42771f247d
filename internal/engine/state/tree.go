package state

import (
	"context"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/weir/weir/internal/base/clock"
)

const never = clock.Never

// entryOverhead is about what a tree spends on an entry.
const entryOverhead = 80

// An Item is a key with its value, which in a change is nil for a deletion.
type Item struct {
	Key   string
	Value []byte
}

// After returns the least key that is greater.
func After(key string) string { return key + "\x00" }

// PrefixEnd returns the least key after all that start with prefix, whose first byte is a letter.
func PrefixEnd(prefix string) string {
	end := []byte(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return string(end)
}

// A tree is an ordered map that knows its size.
type tree struct {
	btree.Map[string, []byte]
	bytes int
}

func (t *tree) put(key string, value []byte) (old []byte, replaced bool) {
	old, replaced = t.Set(key, value)
	t.account(key, value, old, replaced)
	return old, replaced
}

func (t *tree) account(key string, value, old []byte, replaced bool) {
	if t.bytes += entryBytes(key, value); replaced {
		t.bytes -= entryBytes(key, old)
	}
}

func entryBytes(key string, value []byte) int { return len(key) + cap(value) + entryOverhead }

func byKey(a, b Item) int { return strings.Compare(a.Key, b.Key) }

func (t *tree) remove(key string) {
	// Windows close from the front, where a key is found without a search.
	if first, old, found := t.Min(); found && first == key {
		t.PopMin()
		t.bytes -= entryBytes(key, old)
	} else if old, found := t.Delete(key); found {
		t.bytes -= entryBytes(key, old)
	}
}

func (t *tree) page(lower, upper string, limit int) (items []Item, next string) {
	t.Ascend(lower, func(key string, value []byte) bool {
		if key < upper && len(items) == limit {
			next = key
		} else if key < upper {
			if len(items) == cap(items) { // append would grow it in smaller steps
				items = slices.Grow(items, min(3*len(items)+2, limit-len(items)))
			}
			items = append(items, Item{key, value})
			return true
		}
		return false
	})
	return items, next
}

// layOver is Table.Page for a tree of changes to what below gives, up to a bound.
func (t *tree) layOver(lower, upper string, limit int, below func(upper string) ([]Item, string, error)) ([]Item, string, error) {
	changes, next := t.page(lower, upper, limit)
	if next != "" {
		upper = next
	}
	old, oldNext, err := below(upper)
	if oldNext != "" {
		next, upper = oldNext, oldNext
	}
	if err != nil || len(changes) == 0 {
		return old, next, err
	}
	items := changes[:0] // which it cannot overtake
	if len(old) > 0 {
		items = make([]Item, 0, len(old)+len(changes))
	}
	for _, c := range changes {
		if c.Key >= upper {
			break
		}
		for ; len(old) > 0 && old[0].Key <= c.Key; old = old[1:] {
			if old[0].Key < c.Key {
				items = append(items, old[0])
			}
		}
		if c.Value != nil {
			items = append(items, c)
		}
	}
	return append(items, old...), next, nil
}

type pager func(ctx context.Context, lower, upper string, limit int) ([]Item, string, error)

// scan starts with a small page, since many scans want only the first key.
func scan(ctx context.Context, page pager, lower, upper string, visit func(key string, value []byte) (bool, error)) error {
	const firstPage, largestPage = 4, 4096
	for limit := firstPage; lower < upper; limit = min(4*limit, largestPage) {
		if err := ctx.Err(); err != nil {
			return err
		}
		items, next, err := page(ctx, lower, upper, limit)
		more := true
		for i := 0; more && err == nil && i < len(items); i++ {
			more, err = visit(items[i].Key, items[i].Value)
		}
		if !more || err != nil || next == "" {
			return err
		}
		lower = next
	}
	return nil
}
