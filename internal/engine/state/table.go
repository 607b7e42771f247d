// Package state holds the named state of a job's operators as ordered tables
// of bytes: the changes since the last commit, laid over what is stored. While a
// table fits the job's Budget, a copy of all that is stored answers its reads.
//
// State is kept encoded even in memory. A job then sees exactly the same
// values whether or not it was restarted, and no value pins a block.
package state

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
)

// A Base is where committed state lies.
type Base interface {
	State(ctx context.Context, q backend.StateQuery) (backend.StatePage, error)
}

// A Table is the state of one operator. Tasks may read and change it at the same
// time, each with keys of its own. Values must not be changed once handed in or out.
type Table struct {
	base          Base
	budget        *Budget // nil if it is only read
	job, operator string

	mu      sync.RWMutex
	ordered prefixes // of pending and kept
	pending entries  // a nil value is a deletion
	// kept agrees with base, and has all of it if complete. Otherwise it has the
	// entries that were written last, since those tend to be read next.
	kept entries
	// stored, unless nil, has every key of base. A table gets one as it ceases to be complete.
	stored          *filter
	keeps, complete bool
	reserved        atomic.Int64
	reads           atomic.Int64 // of base
	warmedWhole     bool
}

// NewTable returns the stored table of an operator, to be read.
func NewTable(base Base, job, operator string) *Table {
	return &Table{base: base, job: job, operator: operator}
}

// Set stores a value that is not empty.
func (t *Table) Set(key string, value []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.set(key, value)
}

// Delete removes a key.
func (t *Table) Delete(key string) { t.Set(key, nil) }

func (t *Table) set(key string, value []byte) {
	if value == nil && t.isAbsent(key) {
		t.pending.remove(&t.ordered, key)
	} else {
		t.pending.put(&t.ordered, key, value)
	}
}

// isAbsent reports whether base is known not to have a key.
func (t *Table) isAbsent(key string) bool {
	if !t.complete {
		return t.stored.lacks(key)
	}
	_, stored := t.kept.get(&t.ordered, key)
	return !stored
}

// Apply makes changes, and then brings the job's state within its budget.
func (t *Table) Apply(ctx context.Context, changes []Item) error {
	t.mu.Lock()
	for _, c := range changes {
		t.set(c.Key, c.Value)
	}
	t.mu.Unlock()
	return t.budget.Fit(ctx)
}

// Get returns the values of keys, with nil for a missing one.
func (t *Table) Get(ctx context.Context, keys ...string) ([][]byte, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	values := make([][]byte, len(keys))
	query, missed := backend.StateQuery{Job: t.job, Operator: t.operator}, []int(nil)
	for i, key := range keys {
		var found bool
		if values[i], found = t.pending.get(&t.ordered, key); !found {
			values[i], found = t.kept.get(&t.ordered, key)
		}
		if !found && !t.complete && !t.stored.lacks(key) {
			query.Keys, missed = append(query.Keys, []byte(key)), append(missed, i)
		}
	}
	if len(missed) == 0 {
		return values, nil
	}
	t.reads.Add(int64(len(missed)))
	page, err := t.base.State(ctx, query)
	for i, value := range page.Values {
		values[missed[i]] = value
	}
	return values, err
}

// Page returns about limit items from the start of [lower, upper), and where the
// range goes on, or "". It may return none although the range goes on.
func (t *Table) Page(ctx context.Context, lower, upper string, limit int) (items []Item, next string, err error) {
	t.order(lower, upper)
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.pending.layOver(lower, upper, limit, func(upper string) ([]Item, string, error) {
		if t.complete {
			items, next := t.kept.page(lower, upper, limit)
			return items, next, nil
		}
		return t.storedPage(ctx, lower, upper, limit)
	})
}

// order has the keys of a range kept in order from now on.
func (t *Table) order(lower, upper string) {
	needed := t.ordered.within(lower, upper)
	t.mu.RLock()
	ready := !slices.Contains(needed, false)
	t.mu.RUnlock()
	if ready {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range needed {
		needed[i] = true
	}
	t.pending.order(&t.ordered)
	t.kept.order(&t.ordered)
}

func (t *Table) storedPage(ctx context.Context, lower, upper string, limit int) (items []Item, next string, _ error) {
	t.reads.Add(1)
	page, err := t.base.State(ctx, backend.StateQuery{Job: t.job, Operator: t.operator, Lower: []byte(lower), Upper: []byte(upper), Limit: limit})
	if err != nil || len(page.Keys) == 0 {
		return nil, "", err
	}
	items = make([]Item, len(page.Keys))
	for i, key := range page.Keys {
		items[i] = Item{string(key), page.Values[i]}
	}
	if page.More {
		next = After(items[len(items)-1].Key)
	}
	return items, next, nil
}

// Scan visits the keys in [lower, upper) in order, until visit returns false. Visit
// may change the keys that it has been given.
func (t *Table) Scan(ctx context.Context, lower, upper string, visit func(key string, value []byte) (bool, error)) error {
	return scan(ctx, t.Page, lower, upper, visit)
}

// ScanPrefix visits all keys that start with prefix.
func (t *Table) ScanPrefix(ctx context.Context, prefix byte, visit func(key string, value []byte) error) error {
	return t.Scan(ctx, string(prefix), string(prefix+1), func(key string, value []byte) (bool, error) {
		return true, visit(key, value)
	})
}

// ScanEntries visits the encoded key and state of each of the user's keys.
func (t *Table) ScanEntries(ctx context.Context, visit func(encodedKey string, encoded []byte) error) error {
	return t.ScanPrefix(ctx, PrefixEntry, func(key string, value []byte) error {
		_, encoded := SplitEntry(value)
		return visit(key[1:], encoded)
	})
}

// HasAny reports whether a key lies in [lower, upper).
func (t *Table) HasAny(ctx context.Context, lower, upper string) (found bool, err error) {
	err = t.Scan(ctx, lower, upper, func(string, []byte) (bool, error) {
		found = true
		return false, nil
	})
	return found, err
}

// FirstTime returns the time of the first TimeKey under a prefix from a time on, or
// Never. A late start spares it the traces of deleted keys.
func (t *Table) FirstTime(ctx context.Context, prefix byte, from int64) (first int64, err error) {
	first = never
	if from != never {
		err = t.Scan(ctx, TimeKey(prefix, from, ""), string(prefix+1), func(key string, _ []byte) (bool, error) {
			first, _ = SplitTimeKey(key)
			return false, nil
		})
	}
	return first, err
}

// TakeChanges returns the changes since it was last called. The table must not
// be used again unless they reach its base.
func (t *Table) TakeChanges() jobs.Changes {
	const many = 4096
	t.mu.Lock()
	items := t.pending.sorted()
	t.complete, t.pending = t.complete && t.keeps, entries{expected: len(t.pending.hashed)}
	keep := func() {
		defer t.mu.Unlock()
		t.keep(items)
	}
	if len(items) < many {
		keep()
	} else {
		go keep() // beside the commit; whatever next uses the table waits for it
	}
	return changesOf(t.operator, items)
}

// keep notes changes that have reached the base.
func (t *Table) keep(items []Item) {
	for _, item := range items {
		t.stored.add(item.Key)
		// Only a complete copy can answer a scan.
		useful := t.complete || item.Key[0] == PrefixEntry || !t.ordered[item.Key[0]]
		if t.keeps && useful && item.Value != nil {
			t.kept.put(&t.ordered, item.Key, item.Value)
		} else {
			t.kept.remove(&t.ordered, item.Key)
		}
	}
}

func changesOf(operator string, items []Item) jobs.Changes {
	changes, size := jobs.Changes{Operator: operator, Keys: make([][]byte, len(items)), Values: make([][]byte, len(items))}, 0
	for _, item := range items {
		size += len(item.Key)
	}
	keys := make([]byte, 0, size)
	for i, item := range items {
		keys = append(keys, item.Key...)
		changes.Keys[i], changes.Values[i] = slices.Clip(keys[len(keys)-len(item.Key):]), item.Value
	}
	return changes
}
