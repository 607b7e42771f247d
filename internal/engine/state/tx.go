package state

import (
	"context"
	"slices"
)

// A Tx is one task's changes to a table. The tasks that run together have keys of
// their own, so none needs to see another's.
type Tx struct {
	ctx     context.Context
	table   *Table
	changed tree   // by the key in hand
	settled []Item // by earlier ones
	bytes   int    // of those
	journal []undo
}

type undo struct {
	Item
	existed bool
}

// Begin starts a task's changes.
func (t *Table) Begin(ctx context.Context) *Tx { return &Tx{ctx: ctx, table: t} }

// Set stores a value, or with nil removes a key.
func (tx *Tx) Set(key string, value []byte) {
	old, existed := tx.changed.put(key, value)
	tx.journal = append(tx.journal, undo{Item{key, old}, existed})
	if value != nil || old == nil {
		return
	}
	// What has come and gone must leave no trace, or each scan would step over it.
	if stored, err := tx.table.Get(tx.ctx, key); err == nil && stored[0] == nil {
		tx.changed.remove(key)
	}
}

// Changed returns what Set has stored since Settle, if anything.
func (tx *Tx) Changed(key string) (value []byte, changed bool) { return tx.changed.Get(key) }

// Get returns a value, or nil.
func (tx *Tx) Get(key string) ([]byte, error) {
	if value, changed := tx.changed.Get(key); changed {
		return value, nil
	}
	values, err := tx.table.Get(tx.ctx, key)
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// Scan is Table.Scan.
func (tx *Tx) Scan(lower, upper string, visit func(key string, value []byte) (bool, error)) error {
	return scan(tx.ctx, tx.page, lower, upper, visit)
}

func (tx *Tx) page(ctx context.Context, lower, upper string, limit int) ([]Item, string, error) {
	return tx.changed.layOver(lower, upper, limit, func(upper string) ([]Item, string, error) { return tx.table.Page(ctx, lower, upper, limit) })
}

// Keep puts the changes so far beyond the reach of Undo.
func (tx *Tx) Keep() { tx.journal = tx.journal[:0] }

// Undo takes back the changes since Keep.
func (tx *Tx) Undo() {
	for _, u := range slices.Backward(tx.journal) {
		if u.existed {
			tx.changed.put(u.Key, u.Value)
		} else {
			tx.changed.remove(u.Key)
		}
	}
	tx.Keep()
}

// Settle sets the changes so far aside, since nothing will read them before Apply.
func (tx *Tx) Settle() {
	tx.Keep()
	tx.changed.Scan(func(key string, value []byte) bool {
		tx.settled = append(tx.settled, Item{key, value})
		return true
	})
	tx.changed, tx.bytes = tree{}, tx.bytes+tx.changed.bytes
}

// Apply gives the table what is settled.
func (tx *Tx) Apply() error {
	settled := tx.settled
	tx.settled, tx.bytes = nil, 0
	return tx.table.Apply(tx.ctx, settled)
}

// TaskBytes is how much a task holds of changes. It applies more itself, and so may
// have to wait for others.
const TaskBytes = 2 << 20

// Trim settles and applies all changes, if they are many.
func (tx *Tx) Trim() error {
	if tx.bytes+tx.changed.bytes < TaskBytes {
		return nil
	}
	tx.Settle()
	return tx.Apply()
}
