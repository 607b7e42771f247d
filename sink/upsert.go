package sink

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/dstream"
)

// A Table says where [Upsert] writes. The names are quoted, so spell them as the
// database has them: PostgreSQL makes lower case of those created without quotes.
type Table struct {
	// Schema is optional.
	Schema, Name string
	// Key names the columns of the table's primary key, or of a unique index.
	Key []string
	// Values names the other columns to set, if any.
	Values []string
}

// A Change is what one row does to a [Table].
type Change struct {
	// Key and Values have an argument for each of the table's columns of that name.
	// No part of a key may be NULL.
	Key, Values []any
	// Delete removes the key's row, if there is one. Values is then ignored.
	Delete bool
}

// Upsert returns a sink, for [dstream.SaveRows], that inserts, updates and
// deletes the rows of a table by key, exactly once. It stands on [SQL], and all
// that is said there holds for it. The table must exist.
//
// The last change to a key wins. Keys are told apart by their values in Go, so
// change must give one spelling for those that the database takes for equal, as
// in a column that ignores case.
func Upsert[T any](db *sql.DB, table Table, change func(row T) Change) dstream.Sink[T] {
	table.Key, table.Values = slices.Clone(table.Key), slices.Clone(table.Values)
	if db == nil || change == nil {
		return refusingSink[T]{permanent("sink.Upsert needs a database and a function")}
	}
	if err := table.check(); err != nil {
		return refusingSink[T]{err}
	}
	return SQL(db, func(ctx context.Context, tx *sql.Tx, _ time.Time, rows []T) error {
		net := netChanges{table: table, index: make(map[string]int, len(rows))}
		for _, row := range rows {
			if err := net.add(change(row)); err != nil {
				return err
			}
		}
		return net.apply(ctx, tx)
	})
}

// A refusingSink stops its job at the start.
type refusingSink[T any] struct{ err error }

func (s refusingSink[T]) Begin(context.Context, dstream.Output) (dstream.Tx[T], error) {
	return nil, s.err
}

// netChanges are the effect of many changes, with each key once, since
// PostgreSQL refuses a statement that sets a row twice.
type netChanges struct {
	table Table
	index map[string]int // in keys
	keys  []netChange
}

type netChange struct {
	// args are the key and then, if set, the values.
	args []any
	// Both are true if the key was deleted and then set, which resets the columns
	// that the table does not name.
	deleted, set bool
}

func (n *netChanges) add(c Change) error {
	if len(c.Key) != len(n.table.Key) || !c.Delete && len(c.Values) != len(n.table.Values) {
		return permanent("a change has %d in Key and %d in Values, but table %s has %d and %d; give one for each column",
			len(c.Key), len(c.Values), n.table.quoted(), len(n.table.Key), len(n.table.Values))
	}
	var id []byte
	for i, part := range c.Key {
		if value, err := driver.DefaultParameterConverter.ConvertValue(part); err == nil { // else the driver may know the type
			part = value
		}
		if bytes, isBytes := part.([]byte); part == nil || isBytes && bytes == nil {
			return permanent("a change has NULL for key column %q of table %s, which matches no row; filter such rows out", n.table.Key[i], n.table.quoted())
		}
		if instant, is := part.(time.Time); is {
			part = instant.UTC()
		}
		id = fmt.Appendf(id, "%#v,", part)
	}
	i, found := n.index[string(id)]
	if !found {
		i = len(n.keys)
		n.index[string(id)], n.keys = i, append(n.keys, netChange{})
	}
	key := &n.keys[i]
	key.args = append(append(key.args[:0], c.Key...), c.Values...)
	key.deleted, key.set = key.deleted || c.Delete, !c.Delete
	return nil
}

func (n *netChanges) apply(ctx context.Context, tx *sql.Tx) error {
	var deletes, upserts []any
	t := n.table
	for _, key := range n.keys {
		if key.deleted {
			deletes = append(deletes, key.args[:len(t.Key)]...)
		}
		if key.set {
			upserts = append(upserts, key.args...)
		}
	}
	if err := executeInChunks(ctx, tx, t.deleteStatement, len(t.Key), deletes); err != nil {
		return fmt.Errorf("deleting from table %s: %w", t.quoted(), err)
	}
	err := executeInChunks(ctx, tx, t.upsertStatement, len(t.Key)+len(t.Values), upserts)
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) && coded.SQLState() == cardinalityViolation {
		return permanent("table %s takes two keys for equal that differ in Go; give each key one spelling: %w", t.quoted(), err)
	} else if err != nil {
		return fmt.Errorf("writing to table %s, which needs a primary key or a unique index on (%s): %w", t.quoted(), quoteAll(t.Key), err)
	}
	return nil
}

// cardinalityViolation is PostgreSQL's code for a statement that sets a row twice.
const cardinalityViolation = "21000"
