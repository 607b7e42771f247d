package bind

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/sqlstate"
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
	// arrays are those that functions in FROM give, by name.
	arrays map[string]*array
	// empty means that it is known to have no rows.
	empty bool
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
		err := b.invalid(path[0], "column %q is ambiguous", dotted(path)).coded(sqlstate.AmbiguousColumn).
			hint("put the name of its table before it, or give it an alias")
		if one, other := ns.all[found[0]].name, ns.all[found[1]].name; one != other {
			err = err.hint("quote it as %q or %q", one, other)
		}
		err.raise()
	}
	return found[0]
}

var schemas = []string{pgcatalog.Public, pgcatalog.System, pgcatalog.Information}

// table returns the columns of the table that a path begins with, and the rest of the path.
func (rel *relation) table(path []word) (*namespace, []word) {
	var found *namespace
	for _, t := range rel.tables {
		if t.name.text == path[0].text || found == nil && path[0].matches(t.name.text) {
			found = t.columns
		}
	}
	if found == nil && len(path) > 1 && slices.Contains(schemas, path[0].text) {
		return rel.table(path[1:])
	}
	return found, path[1:]
}
