package bind

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/sql/expr"
)

// A scope is what an expression or a query can see, and what it may contain.
type scope struct {
	// outer is that of the expression which has this query as a subquery.
	outer *scope
	with  *withQuery
	from  *relation
	// clause names the place for errors.
	clause string
	// calls collects the aggregates and window functions, where they are allowed.
	calls               *calls
	aggregates, windows bool
	// constant refuses subqueries.
	constant bool
}

// in returns the scope for a clause that takes no aggregates or window functions.
func (sc scope) in(clause string) scope {
	sc.clause, sc.aggregates, sc.windows = clause, false, false
	return sc
}

// A relation is the rows of a FROM, or of a part of it, with their names.
type relation struct {
	rows *rows
	// columns are those that need no table's name, in the order of *.
	columns *namespace
	tables  []table
}

type table struct {
	name    word
	columns *namespace
}

type column struct {
	name   string
	value  *expr.Expr
	hidden bool
}

type namespace struct {
	all []column
	// byFold has the indexes for each name in lower case, once one has been looked up.
	byFold map[string][]int
}

func (ns *namespace) visible() []column {
	return slices.DeleteFunc(slices.Clone(ns.all), func(c column) bool { return c.hidden })
}

func (ns *namespace) names() []string {
	names := make([]string, len(ns.all))
	for i, c := range ns.all {
		names[i] = c.name
	}
	return names
}

func dotted(path []word) string {
	texts := make([]string, len(path))
	for i, w := range path {
		texts[i] = w.text
	}
	return strings.Join(texts, ".")
}

// find returns the indexes of the columns that a name means: those spelt just so, or else
// those in another letter case. Several words stand for one name with dots.
func (ns *namespace) find(path ...word) []int {
	if ns.byFold == nil {
		ns.byFold = map[string][]int{}
		for i, c := range ns.all {
			ns.byFold[fold(c.name)] = append(ns.byFold[fold(c.name)], i)
		}
	}
	var exact, others []int
	name := dotted(path)
	for _, i := range ns.byFold[fold(name)] {
		if ns.all[i].name == name {
			exact = append(exact, i)
		} else if slices.EqualFunc(path, strings.SplitN(ns.all[i].name, ".", len(path)), word.matches) {
			others = append(others, i)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return others
}

// one returns the index of the only column that a name means, or -1 if there is none.
func (b *binder) one(ns *namespace, path ...word) int {
	found := ns.find(path...)
	if len(found) == 0 {
		return -1
	}
	if len(found) > 1 {
		err := b.invalid(path[0], "column %q is ambiguous", dotted(path)).hint("put the name of its table before it, or give it an alias")
		if one, other := ns.all[found[0]].name, ns.all[found[1]].name; one != other {
			err = err.hint("quote it as %q or %q", one, other)
		}
		err.raise()
	}
	return found[0]
}

// table returns the columns of the table that a path begins with, and the rest of the path.
func (rel *relation) table(path []word) (*namespace, []word) {
	var found *namespace
	for _, t := range rel.tables {
		if t.name.text == path[0].text || found == nil && path[0].matches(t.name.text) {
			found = t.columns
		}
	}
	if found == nil && len(path) > 1 && (path[0].text == "public" || path[0].text == "information_schema") {
		return rel.table(path[1:])
	}
	return found, path[1:]
}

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
	use := *b.again(c.value)
	b.uses[&use] = path[0]
	return &use
}

func isStar(n *nodes.ColumnRef) bool {
	_, is := n.Fields.Items[n.Fields.Len()-1].(*nodes.A_Star)
	return is
}

func (b *binder) param(w word) *expr.Expr {
	n, _ := strconv.Atoi(w.text[1:])
	return b.Options.Params[n-1]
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
	b.unresolved(path, sc).raise()
	return column{}
}

func (b *binder) unresolved(path []word, sc *scope) *Error {
	switch {
	case sc.constant:
		return b.invalid(path[0], "%s must be a constant, and %q is not", sc.clause, dotted(path)).hint("a text goes in single quotes")
	case sc.from == nil:
		return b.noColumn(path, dotted(path), &namespace{})
	case len(path) > 1:
		return b.invalid(path[0], "there is no table or column %q here", path[0].text).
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

func (b *binder) noColumn(path []word, name string, ns *namespace) *Error {
	err := b.invalid(path[0], "column %q does not exist", shorten(name)).hint("a text goes in single quotes")
	if visible := (&namespace{all: ns.visible()}).names(); len(visible) > 0 {
		err = err.hint("the columns are %s", listed(visible))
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
			return b.member(c, path[n:]), true
		}
		parts := strings.SplitN(c.name, ".", n)
		c.name = parts[len(parts)-1]
		return c, true
	}
	return column{}, false
}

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
	path := b.names(n.Fields.Items[:n.Fields.Len()-1])
	if len(path) == 0 {
		if len(rel.columns.all) == 0 {
			b.invalid(b.near("*"), "SELECT * needs a FROM").raise()
		}
		return rel.columns.visible()
	}
	ns, rest := rel.table(path)
	if ns == nil || len(rest) > 0 {
		b.invalid(path[0], "there is no table %q here", dotted(path)).suggest(dotted(path), rel.tableNames()).raise()
	}
	return ns.visible()
}
