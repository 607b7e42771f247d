package bind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/sqlstate"
)

func (b *binder) columnRef(n *nodes.ColumnRef, sc scope) *expr.Expr {
	fields := items(n.Fields)
	if first, ok := fields[0].(*nodes.String); ok && len(fields) == 1 && strings.HasPrefix(first.Str, tag) {
		if w := b.word(first.Str); b.token(w.at).kind == tokenParam {
			return b.param(w)
		}
	}
	if isStar(n) {
		b.refuse("*", "* within an expression", "name the columns, or use count(*)")
	}
	b.atMost(len(fields), MaxDepth, "parts in a name")
	path := b.names(fields)
	c := b.resolve(path, &sc)
	b.labels[n] = c.name
	return b.use(c.value, path[0])
}

// use returns a copy of a column's value, by which an error can find the word.
func (b *binder) use(value *expr.Expr, at word) *expr.Expr {
	use := new(*b.again(value))
	b.uses[use] = at
	return use
}

func isStar(n *nodes.ColumnRef) bool {
	_, is := n.Fields.Items[n.Fields.Len()-1].(*nodes.A_Star)
	return is
}

func (b *binder) resolve(path []word, sc *scope) column {
	for level := sc; level != nil && len(path) > 1; level = level.outer {
		if level.from == nil {
			continue
		}
		if ns, rest := level.from.table(path); ns != nil && len(rest) > 0 {
			if c, ok := b.reach(ns, rest); ok {
				return c
			}
			b.noColumn(rest, dotted(path), ns).raise()
		}
	}
	for level := sc; level != nil; level = level.outer {
		if level.from == nil {
			continue
		}
		if c, ok := b.reach(level.from.columns, path); ok {
			return c
		}
	}
	if user := b.currentUser(path); user != nil {
		return column{name: "user", value: user}
	}
	if _, isArray := sc.array(path[0]); isArray {
		b.invalid(path[0], "an array as a value is not supported").hint(arrayHint).raise()
	}
	b.unresolved(path, sc).raise()
	return column{}
}

func (b *binder) unresolved(path []word, sc *scope) *Error {
	switch {
	case sc.constant:
		return b.invalid(path[0], "%s must be a constant, and %q is not", sc.clause, dotted(path)).hint("a text goes in single quotes")
	case sc.from == nil:
		return b.noColumn(path, dotted(path), &namespace{})
	case len(path) > 1 && len(sc.from.tables) > 0:
		return b.invalid(path[0], "there is no table or column %q here", path[0].text).coded(sqlstate.UndefinedTable).
			hint("the tables here are %s", listed(sc.from.tableNames())).
			suggest(path[0].text, append(sc.from.tableNames(), sc.from.columns.names()...))
	}
	return b.noColumn(path, dotted(path), sc.from.columns)
}

func (rel *relation) tableNames() []string {
	names := make([]string, len(rel.tables))
	for i, t := range rel.tables {
		names[i] = t.name.text
	}
	return names
}

// noFields is the hint for a table that has only the hidden columns.
const noFields = "the table is empty, or no record has a field to make a column of; declare the columns with CREATE TABLE"

func (b *binder) noColumn(path []word, name string, ns *namespace) *Error {
	err := b.invalid(path[0], "column %q does not exist", shorten(name)).coded(sqlstate.UndefinedColumn).hint("a text goes in single quotes")
	if visible := (&namespace{all: ns.visible()}).names(); len(visible) > 0 {
		err = err.hint("the columns are %s", listed(visible))
	} else if len(ns.all) > 0 {
		err = err.hint(noFields)
	}
	return err.suggest(dotted(path), ns.names())
}

// reach finds the column with the longest start of a path as its name, and follows the rest into its JSON.
func (b *binder) reach(ns *namespace, path []word) (column, bool) {
	for n := len(path); n > 0; n-- {
		b.spend(n - 1)
		i := b.one(ns, path[:n]...)
		if i < 0 {
			continue
		}
		c := ns.all[i]
		if n < len(path) {
			value := b.member(c, path[n:])
			b.doubtPath(ns, c, dotted(path))
			return value, true
		}
		parts := strings.SplitN(c.name, ".", n)
		c.name = parts[len(parts)-1]
		return c, true
	}
	return column{}, false
}

// doubtPath warns of a path into a column whose known paths do not include it. It is no
// error, since a record that was not sampled, or is yet to come, may have the key.
func (b *binder) doubtPath(ns *namespace, c column, path string) {
	if b.Warn == nil || b.doubted[path] || len(b.doubted) == maxDoubts {
		return
	}
	prefix := fold(c.name) + "."
	known := slices.DeleteFunc(ns.names(), func(name string) bool { return !strings.HasPrefix(fold(name), prefix) })
	if len(known) == 0 {
		return
	}
	if b.doubted == nil {
		b.doubted = map[string]bool{}
	}
	b.doubted[path] = true
	advice := new(Error).hint("the paths there are %s", listed(known)).suggest(path, known).Hint
	b.Warn(fmt.Sprintf("%q was not seen in the records, and is NULL where they lack it; %s", shorten(path), advice))
}

// maxDoubts bounds the warnings of one statement.
const maxDoubts = 10

// member reads a path as text. The keys of a jsonb are not known beforehand, so they
// are tried in lower case and then as they were written.
func (b *binder) member(c column, path []word) column {
	if c.value.Type != jsonType {
		b.invalid(path[0], "column %q has no field %q: it is of type %s, not jsonb", c.name, path[0].text, c.value.Type).raise()
	}
	folded, written, name := c.value, c.value, ""
	for i, w := range path {
		op := "->"
		if i == len(path)-1 {
			op = "->>"
		}
		name = w.text
		if !w.quoted {
			name = b.source(w.at)
		}
		folded = b.apply(w, op, folded, expr.Const(w.text, textType))
		written = b.apply(w, op, written, expr.Const(name, textType))
	}
	if !folded.Equal(written) {
		folded = b.apply(path[0], "coalesce", folded, written)
	}
	return column{name: name, value: folded}
}

// star returns the columns of * or of table.*.
func (b *binder) star(n *nodes.ColumnRef, rel *relation) []column {
	columns := b.starred(n, rel).visible()
	for i, c := range columns {
		columns[i].value = b.use(c.value, b.near("*"))
	}
	return columns
}

func (b *binder) starred(n *nodes.ColumnRef, rel *relation) *namespace {
	path := b.names(n.Fields.Items[:n.Fields.Len()-1])
	if len(path) == 0 {
		if len(rel.arrays) > 0 {
			b.invalid(b.near("*"), "an array as a value is not supported").hint(arrayHint).raise()
		} else if len(rel.columns.all) == 0 {
			b.invalid(b.near("*"), "SELECT * needs a FROM").raise()
		}
		return rel.columns
	}
	ns, rest := rel.table(path)
	if ns == nil || len(rest) > 0 {
		b.invalid(path[0], "there is no table %q here", dotted(path)).suggest(dotted(path), rel.tableNames()).raise()
	}
	return ns
}
