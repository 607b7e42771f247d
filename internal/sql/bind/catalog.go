package bind

import (
	"slices"
	"strings"
	"unicode"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/plan"
)

func (b *binder) rangePath(n *nodes.RangeVar) []word {
	var path []word
	for _, part := range []string{n.Catalogname, n.Schemaname, n.Relname} {
		if part != "" {
			path = append(path, b.name(part))
		}
	}
	return path
}

// tableName joins a path into one name, without the schema public.
func tableName(path []word) word {
	if len(path) > 1 && path[0].text == "public" {
		path = path[1:]
	}
	return word{text: dotted(path), at: path[0].at, quoted: slices.ContainsFunc(path, func(w word) bool { return w.quoted })}
}

// builtinName is that of a function or a type, without the schema pg_catalog.
func (b *binder) builtinName(list *nodes.List) word {
	path := b.names(items(list))
	if len(path) > 1 && path[0].text == "pg_catalog" {
		path = path[1:]
	}
	return tableName(path)
}

func (b *binder) catalogNames() []string {
	if b.Catalog == nil {
		return nil
	}
	names, err := b.Catalog.Names()
	if err != nil {
		panic(failure{err})
	}
	return names
}

func (b *binder) exactRelation(name string) *plan.Node {
	if b.Catalog == nil {
		return nil
	}
	n, err := b.Catalog.Relation(name)
	if err != nil {
		panic(failure{err})
	}
	return n
}

// spelling returns the name in the catalog that a word means, or else the word.
func (b *binder) spelling(w word) string {
	if w.quoted {
		return w.text
	}
	names := b.catalogNames()
	if slices.Contains(names, w.text) {
		return w.text
	}
	for _, form := range []func(string) string{fold, underscored} {
		found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return form(name) != w.text })
		slices.Sort(found)
		if found = slices.Compact(found); len(found) > 1 {
			b.invalid(w, "table %q is ambiguous", w.text).hint("quote it as %q or %q", found[0], found[1]).raise()
		}
		if len(found) == 1 {
			return found[0]
		}
	}
	return w.text
}

func underscored(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return '_'
	}, name)
}

// stored returns the plan and the name of a table or a view. The error may suggest a WITH query.
func (b *binder) stored(w word, with *withQuery) (*plan.Node, string) {
	if n := b.exactRelation(w.text); n != nil {
		return n, w.text
	}
	if name := b.spelling(w); name != w.text {
		if n := b.exactRelation(name); n != nil {
			return n, name
		}
	}
	names := slices.Clone(b.catalogNames())
	for ; with != nil; with = with.earlier {
		names = append(names, with.name)
	}
	err := b.invalid(w, "table %q does not exist", shorten(w.text)).as(fault.ErrNotFound).hint("ingest some records, or use CREATE TABLE")
	if len(names) > 0 {
		err = err.hint("the tables are %s", listed(names))
	}
	err.suggest(w.text, names).raise()
	return nil, ""
}

func isHidden(n *plan.Node, place int) bool { return n.Op == plan.Scan && n.Table.Fields[place].Hidden }
