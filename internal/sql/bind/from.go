package bind

import (
	"maps"
	"slices"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
)

func (b *binder) from(list []nodes.Node, sc scope) *relation {
	if len(list) == 0 {
		return b.relationOf(b.node(plan.Node{Op: plan.Values, Rows: [][]*expr.Expr{{}}}))
	}
	rel := b.fromItem(list[0], sc)
	for _, item := range list[1:] {
		right := b.fromItem(item, sc)
		rel = b.pair(rel, right)
		rel.rows.join(plan.Inner, right.rows, nil, nil)
	}
	return rel
}

func (b *binder) fromItem(item nodes.Node, sc scope) *relation {
	b.enter()
	defer b.leave()
	switch n := item.(type) {
	case *nodes.RangeVar:
		return b.aliased(b.named(b.rangePath(n), sc), n.Alias)
	case *nodes.RangeSubselect:
		b.refuseLateral(n.Lateral)
		return b.aliased(b.relationOf(b.query(n.Subquery, sc).node), n.Alias)
	case *nodes.RangeFunction:
		b.refuseLateral(n.Lateral)
		return b.aliased(b.fromFunction(n, sc), n.Alias)
	case *nodes.JoinExpr:
		return b.aliased(b.joined(n, sc), n.Alias)
	case *nodes.RangeTableSample:
		b.refuse("tablesample", "TABLESAMPLE", "filter on _offset % 100 = 0, for example")
	case *nodes.JsonTable:
		b.refuse("json_table", "JSON_TABLE", "use -> and ->>")
	}
	b.refuse("xmltable", "XMLTABLE", "")
	return nil
}

func (b *binder) refuseLateral(lateral bool) {
	if lateral {
		b.refuse("lateral", "LATERAL", "join with a subquery, and filter on row_number() for the first few of each key")
	}
}

func (b *binder) relationOf(n *plan.Node) *relation {
	r, values := b.open(n)
	ns := &namespace{}
	for i, c := range n.Columns {
		ns.all = append(ns.all, column{name: c.Name, value: values[i], hidden: isHidden(n, i)})
	}
	return &relation{rows: r, columns: ns}
}

// named returns the rows of a WITH query, a table or a view.
func (b *binder) named(path []word, sc scope) *relation {
	var n *plan.Node
	name := path[len(path)-1]
	if with := sc.with.find(name); with != nil && len(path) == 1 {
		n, name.text = with.node, with.name
		b.countNodes(with.nodes)
	} else if rel := b.builtIn(path); rel != nil {
		return rel
	} else {
		var spelling string
		b.readsStore = true
		n, spelling = b.stored(tableName(path), sc.with)
		b.countNodes(1)
		if name.matches(spelling) {
			name.text = spelling
		}
	}
	rel := b.relationOf(n)
	rel.tables = []table{{name, rel.columns}}
	return rel
}

func (b *binder) aliased(rel *relation, alias *nodes.Alias) *relation {
	if alias == nil {
		return rel
	}
	name := b.name(alias.Aliasname)
	ns, names := &namespace{all: slices.Clone(rel.columns.all)}, b.names(items(alias.Colnames))
	for i := 0; i < len(ns.all) && len(names) > 0; i++ {
		if !ns.all[i].hidden {
			ns.all[i].name, names = names[0].text, names[1:]
		}
	}
	if len(names) > 0 {
		b.invalid(names[0], "%q has more column names than columns", name.text).raise()
	}
	return &relation{rows: rel.rows, columns: ns, tables: []table{{name, ns}}, arrays: rel.arrays, empty: rel.empty}
}

// pair returns the names of two relations side by side, with the rows of the left.
func (b *binder) pair(left, right *relation) *relation {
	rel := &relation{rows: left.rows, columns: &namespace{all: slices.Concat(left.columns.all, right.columns.all)}, tables: left.tables}
	rel.empty, rel.arrays = left.empty || right.empty, map[string]*array{}
	maps.Copy(rel.arrays, left.arrays)
	maps.Copy(rel.arrays, right.arrays)
	for _, t := range right.tables {
		b.addTable(rel, t)
	}
	return rel
}

func (b *binder) addTable(rel *relation, t table) {
	if slices.ContainsFunc(rel.tables, func(other table) bool { return other.name.text == t.name.text }) {
		b.invalid(t.name, "the table name %q is in FROM twice", t.name.text).hint("give one an alias").raise()
	}
	rel.tables = append(rel.tables, t)
}

var joinKinds = map[nodes.JoinType]plan.JoinKind{
	nodes.JOIN_INNER: plan.Inner, nodes.JOIN_LEFT: plan.Left, nodes.JOIN_RIGHT: plan.Right, nodes.JOIN_FULL: plan.Full,
}

func (b *binder) joined(n *nodes.JoinExpr, sc scope) *relation {
	left, right := b.fromItem(n.Larg, sc), b.fromItem(n.Rarg, sc)
	rel, kind := b.pair(left, right), joinKinds[n.Jointype]
	using := b.names(items(n.UsingClause))
	if n.IsNatural {
		using = b.commonNames(left.columns, right.columns)
	}
	sc.from = rel
	keepsLeft, keepsRight := kind == plan.Left || kind == plan.Full, kind == plan.Right || kind == plan.Full
	rel.empty = rel.empty && (left.empty || !keepsLeft) && (right.empty || !keepsRight)
	conditions := b.conditions(n.Quals, sc.in("ON"))
	if len(using) > 0 {
		rel.columns, conditions = b.merge(kind, left.columns, right.columns, using)
	}
	if n.JoinUsing != nil {
		b.addTable(rel, table{b.name(n.JoinUsing.Aliasname), &namespace{all: rel.columns.all[:len(using)]}})
	}
	// Above the join, a subquery may read both sides.
	var on, above []*expr.Expr
	for _, e := range conditions {
		if kind == plan.Inner && b.hasSubquery(e) {
			above = append(above, e)
		} else {
			on = append(on, e)
		}
	}
	rel.rows.join(kind, right.rows, expr.And(on...), nil)
	rel.rows.filter(above...)
	return rel
}

func (b *binder) commonNames(left, right *namespace) []word {
	var common []word
	for _, c := range left.visible() {
		w := word{text: c.name, quoted: true, at: b.cursor}
		if slices.ContainsFunc(right.find(w), func(i int) bool { return !right.all[i].hidden }) {
			common = append(common, w)
		}
	}
	return common
}

// merge returns the columns and the conditions of a join with USING.
func (b *binder) merge(kind plan.JoinKind, left, right *namespace, using []word) (*namespace, []*expr.Expr) {
	var merged []column
	var conditions []*expr.Expr
	used := map[*expr.Expr]bool{}
	for _, w := range using {
		l, r := b.usingColumn(left, w, "left"), b.usingColumn(right, w, "right")
		if used[l.value] {
			b.invalid(w, "column %q is in USING twice", w.text).raise()
		}
		used[l.value], used[r.value] = true, true
		conditions = append(conditions, b.apply(w, "=", b.again(l.value), b.again(r.value)))
		sides := b.unify(w, l.value, r.value)
		value := sides[0]
		switch kind {
		case plan.Right:
			value = sides[1]
		case plan.Full:
			value = b.apply(w, "coalesce", sides...)
		}
		merged = append(merged, column{name: l.name, value: value})
	}
	rest := slices.DeleteFunc(slices.Concat(left.all, right.all), func(c column) bool { return used[c.value] })
	return &namespace{all: append(merged, rest...)}, conditions
}

func (b *binder) usingColumn(ns *namespace, w word, side string) column {
	i := b.one(ns, w)
	if i < 0 {
		b.invalid(w, "column %q of USING does not exist in the %s table", w.text, side).suggest(w.text, ns.names()).raise()
	}
	return ns.all[i]
}
