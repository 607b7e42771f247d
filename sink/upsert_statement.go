package sink

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// statementArgs is about how many arguments a statement has. More would save
// round trips, but SQLite takes quadratic time to bind numbered ones.
const statementArgs = 256

func (t Table) check() error {
	columns := slices.Concat(t.Key, t.Values)
	switch {
	case t.Name == "" || len(t.Key) == 0:
		return permanent("sink.Upsert needs the Name of a table, and at least one column in its Key")
	case slices.Contains(columns, "") || strings.Contains(t.quoted()+quoteAll(columns), "\x00"):
		return permanent("table %q has a name that is empty or holds a NUL; correct it", t.Name)
	case len(slices.Compact(slices.Sorted(slices.Values(columns)))) < len(columns):
		return permanent("table %s has a column twice; name each once, in Key or in Values", t.quoted())
	}
	return nil
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteAll(names []string) string {
	return joinEach(len(names), ", ", func(i int) string { return quote(names[i]) })
}

func joinEach(n int, separator string, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, separator)
}

func (t Table) quoted() string {
	if t.Schema == "" {
		return quote(t.Name)
	}
	return quote(t.Schema) + "." + quote(t.Name)
}

func (t Table) upsertStatement(rows int) string {
	columns := slices.Concat(t.Key, t.Values)
	tuples := joinEach(rows, ", ", func(row int) string {
		return "(" + joinEach(len(columns), ", ", func(i int) string { return fmt.Sprint("$", row*len(columns)+i+1) }) + ")"
	})
	action := "NOTHING"
	if len(t.Values) > 0 {
		action = "UPDATE SET " + joinEach(len(t.Values), ", ", func(i int) string { return quote(t.Values[i]) + " = excluded." + quote(t.Values[i]) })
	}
	return fmt.Sprintf("INSERT INTO %s AS t (%s) VALUES %s ON CONFLICT (%s) DO %s", t.quoted(), quoteAll(columns), tuples, quoteAll(t.Key), action)
}

// deleteStatement qualifies its columns, or SQLite would take a misspelt one for
// a string. The two databases share no way to list keys of several columns.
func (t Table) deleteStatement(rows int) string {
	start := "DELETE FROM " + t.quoted() + " AS t WHERE "
	if len(t.Key) == 1 {
		return start + "t." + quote(t.Key[0]) + " IN (" + joinEach(rows, ", ", func(i int) string { return fmt.Sprint("$", i+1) }) + ")"
	}
	return start + joinEach(rows, " OR ", func(row int) string {
		return joinEach(len(t.Key), " AND ", func(i int) string { return fmt.Sprintf("t.%s = $%d", quote(t.Key[i]), row*len(t.Key)+i+1) })
	})
}

// executeInChunks runs a statement for all rows, each of which has width arguments.
func executeInChunks(ctx context.Context, tx *sql.Tx, statement func(rows int) string, width int, args []any) error {
	rows := max(statementArgs/width, 1)
	if full := rows * width; len(args) > full {
		prepared, err := tx.PrepareContext(ctx, statement(rows))
		if err != nil {
			return err
		}
		defer prepared.Close()
		for ; len(args) >= full; args = args[full:] {
			if _, err := prepared.ExecContext(ctx, args[:full]...); err != nil {
				return err
			}
		}
	}
	if len(args) == 0 {
		return nil
	}
	_, err := tx.ExecContext(ctx, statement(len(args)/width), args...)
	return err
}
