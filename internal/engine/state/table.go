// Package state holds the named state of a job's operators as ordered tables
// of bytes: the changes since the last commit, laid over what is stored. While a
// table fits the job's Budget, a copy of all that is stored answers its reads.
//
// State is kept encoded even in memory. A job then sees exactly the same
// values whether or not it was restarted, and no value pins a block.
package state

import (
	"context"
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
	pending tree // a nil value is a deletion
	// kept agrees with base, and has all of it if complete. Otherwise it has the
	// entries that were written last, since those tend to be read next.
	kept            tree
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
	if value == nil && t.complete {
		if _, stored := t.kept.Get(key); !stored {
			t.pending.remove(key)
			return
		}
	}
	t.pending.put(key, value)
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
		if values[i], found = t.pending.Get(key); !found {
			values[i], found = t.kept.Get(key)
		}
		if !found && !t.complete {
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
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.pending.Len()
	changes := jobs.Changes{Operator: t.operator, Keys: make([][]byte, 0, n), Values: make([][]byte, 0, n)}
	t.complete = t.complete && t.keeps
	t.pending.Scan(func(key string, value []byte) bool {
		changes.Keys, changes.Values = append(changes.Keys, []byte(key)), append(changes.Values, value)
		switch {
		case !t.keeps, !t.complete && key[0] != PrefixEntry:
		case value == nil:
			t.kept.remove(key)
		default:
			t.kept.put(key, value)
		}
		return true
	})
	t.pending = tree{}
	return changes
}
