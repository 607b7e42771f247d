package state

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
)

// A Store is a Base that takes the changes for which memory has no room.
type Store interface {
	Base
	// Spill makes changes part of what State reads. It may fail with ErrNoSpill.
	Spill(ctx context.Context, changes jobs.Changes) error
}

// ErrNoSpill means that changes must stay in memory until they are committed.
var ErrNoSpill = errors.New("the store cannot take state ahead of its commit")

// maxCommitBytes keeps a commit far below what one command can hold.
const maxCommitBytes = 256 << 20

// A Budget bounds the memory of all of a job's tables. No result depends on it.
type Budget struct {
	mu     sync.Mutex // lets one goroutine spill at a time
	store  Store
	limit  int
	tables []*Table
	// scratch means that nothing is committed, and empty that the store starts so.
	scratch, empty bool
	commits        int
}

// NewBudget returns a budget of limit bytes for tables that lie in store.
func NewBudget(store Store, limit int) *Budget {
	s, scratch := store.(*Scratch)
	return &Budget{store: store, limit: limit, scratch: scratch, empty: scratch && s.Under == nil}
}

// NewTable returns the table of an operator.
func (b *Budget) NewTable(job, operator string) *Table {
	t := &Table{base: b.store, budget: b, job: job, operator: operator, complete: b.empty}
	b.tables = append(b.tables, t)
	return t
}

func (t *Table) used() (pending, kept, reserved int) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.pending.bytes, t.kept.bytes, int(t.reserved.Load())
}

func (b *Budget) used() (pending, kept, reserved int) {
	for _, t := range b.tables {
		p, k, r := t.used()
		pending, kept, reserved = pending+p, kept+k, reserved+r
	}
	return pending, kept, reserved
}

// largest returns the table that has the most of something.
func (b *Budget) largest(of func(pending, kept int) int) *Table {
	size := func(t *Table) int {
		pending, kept, _ := t.used()
		return of(pending, kept)
	}
	return slices.MaxFunc(b.tables, func(a, b *Table) int { return cmp.Compare(size(a), size(b)) })
}

// PendingBytes returns about how much memory the uncommitted changes hold.
func (b *Budget) PendingBytes() int {
	pending, _, _ := b.used()
	return pending
}

// IsRoomy reports whether all that is stored is in memory, and leaves half of the budget free.
func (b *Budget) IsRoomy() bool {
	pending, kept, reserved := b.used()
	return pending+kept+reserved < b.limit/2 && !slices.ContainsFunc(b.tables, func(t *Table) bool { return t.keeps && !t.complete })
}

// Fit spills changes and drops copies of stored state, until the rest fits.
func (b *Budget) Fit(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for {
		pending, kept, reserved := b.used()
		room := b.limit - reserved
		if !b.scratch {
			room = min(room/2, maxCommitBytes) // a commit copies what it takes
		}
		switch {
		case pending > room:
			err := b.largest(func(pending, _ int) int { return pending }).spill(ctx)
			if errors.Is(err, ErrNoSpill) {
				return nil
			} else if err != nil {
				return err
			}
		case pending+kept+reserved > b.limit:
			b.largest(func(_, kept int) int { return kept }).dropKept()
		default:
			return nil
		}
	}
}

// SpillAll is for a commit that has changes in the store already. The rest then costs
// less memory in pieces than in its command.
func (b *Budget) SpillAll(ctx context.Context) error {
	for _, t := range b.tables {
		if t.pending.bytes > backend.PageBytes && !t.complete {
			if err := t.spill(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Committed follows each commit. Now and then it sees whether tables that did not
// fit have shrunk.
func (b *Budget) Committed(ctx context.Context) error {
	const commitsPerLook = 256
	b.commits++
	for _, t := range b.tables {
		if t.keeps && b.commits%commitsPerLook == 0 {
			if err := t.Warm(ctx); err != nil {
				return err
			}
		}
	}
	return b.Fit(ctx)
}

// Warm has the table keep a copy of what is stored, as far as the budget allows. It
// is for an operator that reads its table as it runs, and not only at its start.
func (t *Table) Warm(ctx context.Context) error {
	limit := t.budget.limit / 4
	if t.budget.scratch { // a short replay may need little of it; see WarmBusy
		limit = min(limit, backend.PageBytes)
	}
	return t.warm(ctx, limit)
}

// WarmBusy is Fit for the end of a batch. In a replay it first copies the tables that have been read enough to pay for that.
func (b *Budget) WarmBusy(ctx context.Context) error {
	const bytesPerRead = 256
	for _, t := range b.tables {
		if b.scratch && t.keeps && !t.warmedWhole && t.reads.Load() > int64(b.limit/4/bytesPerRead) {
			t.warmedWhole = true
			if err := t.warm(ctx, b.limit/4); err != nil {
				return err
			}
		}
	}
	return b.Fit(ctx)
}

func (t *Table) warm(ctx context.Context, limit int) error {
	t.mu.Lock()
	complete := t.complete
	t.keeps = true
	t.mu.Unlock()
	if complete {
		return nil
	}
	var all entries
	fits := true
	err := scan(ctx, t.storedPage, "", "\xff", func(key string, value []byte) (bool, error) {
		all.put(&t.ordered, key, value)
		fits = all.bytes <= limit
		return fits, nil
	})
	if err != nil || !fits {
		return err
	}
	t.keepAll(all)
	return t.budget.Fit(ctx)
}

// Reserve sets how much an operator holds beside its table, in a cache that it can
// do without. If that does not fit, it reserves nothing.
func (t *Table) Reserve(bytes int) (fits bool) {
	t.reserved.Store(0)
	others := 0
	for _, other := range t.budget.tables {
		others += int(other.reserved.Load())
	}
	if fits = others+bytes <= t.budget.limit/2; fits {
		t.reserved.Store(int64(bytes))
	}
	return fits
}

func (t *Table) keepAll(all entries) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept, t.complete, t.stored = all, true, nil
}

func (t *Table) dropKept() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forget()
}

// forget drops the copy of what is stored, and keeps a filter of its keys if it has them all.
func (t *Table) forget() {
	const budgetShare = 32
	// A table that is only scanned has no use for one.
	if t.complete && len(t.kept.hashed)+len(t.pending.hashed) > 0 {
		t.stored = newFilter(t.budget.limit / budgetShare)
		t.kept.eachKey(t.stored.add)
	}
	t.kept, t.complete = entries{}, false
}

func (t *Table) spill(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	items := t.pending.sorted()
	for rest := items; len(rest) > 0; {
		n, size := 0, 0
		for ; n < len(rest) && size < backend.PageBytes/2; n++ {
			size += len(rest[n].Key) + len(rest[n].Value)
		}
		if err := t.budget.store.Spill(ctx, changesOf(t.operator, rest[:n])); err != nil {
			return err
		}
		rest = rest[n:]
	}
	t.forget()
	for _, item := range items {
		t.stored.add(item.Key)
	}
	t.pending = entries{}
	return nil
}
