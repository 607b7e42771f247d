package bind

import (
	"slices"
	"strconv"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/sql/vec"
)

func (b *binder) createTable(n *nodes.CreateStmt) *Bound {
	switch {
	case n.Partspec != nil || n.Partbound != nil:
		b.refuse("partition", "PARTITION", "")
	case n.InhRelations != nil:
		b.refuse("inherits", "INHERITS", "list the columns")
	case n.OfTypename != nil:
		b.refuse("of", "CREATE TABLE OF", "list the columns")
	case n.OnCommit != nodes.ONCOMMIT_NOOP:
		b.refuse("commit", "ON COMMIT", "")
	}
	b.refuseStorage(n.AccessMethod, n.Tablespacename)
	name := tableName(b.rangePath(n.Relation))
	bound := &Bound{Name: b.spelling(name), IfNotExists: n.IfNotExists}
	if n.TableElts.Len() == 0 {
		b.invalid(name, "a table needs a column").raise()
	}
	b.atMost(n.TableElts.Len(), MaxColumns, "columns")
	for _, element := range n.TableElts.Items {
		bound.Columns = append(bound.Columns, b.columnDef(element))
	}
	if repeated, ok := repeatedName(bound.Columns); ok {
		b.invalid(word{text: repeated}, "column %q is declared twice", repeated).raise()
	}
	bound.With = b.options(items(n.Options))
	return bound
}

func (b *binder) refuseStorage(method, tablespace string) {
	if method != "" {
		b.refuse("using", "USING an access method", "")
	}
	if tablespace != "" {
		b.refuse("tablespace", "TABLESPACE", "")
	}
}

func repeatedName(columns []vec.Column) (string, bool) {
	seen := map[string]bool{}
	for _, c := range columns {
		if seen[c.Name] {
			return c.Name, true
		}
		seen[c.Name] = true
	}
	return "", false
}

var constraints = map[nodes.ConstrType]struct{ keyword, name string }{
	nodes.CONSTR_NOTNULL: {"not", "NOT NULL"}, nodes.CONSTR_DEFAULT: {"default", "DEFAULT"}, nodes.CONSTR_CHECK: {"check", "CHECK"},
	nodes.CONSTR_PRIMARY: {"primary", "PRIMARY KEY"}, nodes.CONSTR_UNIQUE: {"unique", "UNIQUE"},
	nodes.CONSTR_FOREIGN: {"references", "REFERENCES"}, nodes.CONSTR_EXCLUSION: {"exclude", "EXCLUDE"},
	nodes.CONSTR_IDENTITY: {"generated", "GENERATED"}, nodes.CONSTR_GENERATED: {"generated", "GENERATED"},
}

func (b *binder) checkConstraint(n nodes.Node) {
	c, ok := n.(*nodes.Constraint)
	if ok && c.Contype == nodes.CONSTR_NULL {
		return
	}
	if ok && constraints[c.Contype].name != "" {
		known := constraints[c.Contype]
		b.refuse(known.keyword, known.name, "leave it out: a stream takes any record, and a missing value is NULL")
	}
	b.refuse("deferrable", "DEFERRABLE or INITIALLY", "")
}

func (b *binder) columnDef(element nodes.Node) vec.Column {
	if _, ok := element.(*nodes.TableLikeClause); ok {
		b.refuse("like", "LIKE in CREATE TABLE", "list the columns")
	}
	def, ok := element.(*nodes.ColumnDef)
	if !ok {
		b.checkConstraint(element)
	}
	name := b.name(def.Colname)
	d := b.declared(def.TypeName)
	if d.Kind == vec.Interval && len(d.modifiers) > 0 {
		b.invalid(d.name, "a column of type interval takes no units").raise()
	}
	if def.CollClause != nil || def.Compression != "" || def.StorageName != "" || def.Fdwoptions != nil {
		b.invalid(name, "COLLATE, COMPRESSION, STORAGE and OPTIONS of a column are not supported").raise()
	}
	for _, c := range items(def.Constraints) {
		b.checkConstraint(c)
	}
	return vec.Column{Name: name.text, Type: d.Type}
}

func (b *binder) options(list []nodes.Node) map[string]string {
	options := map[string]string{}
	for _, item := range list {
		def := item.(*nodes.DefElem)
		name := b.name(def.Defname)
		if def.Defnamespace != "" {
			name.text = b.name(def.Defnamespace).text + "." + name.text
		}
		if _, repeated := options[name.text]; repeated {
			b.invalid(name, "the option %q is given twice", name.text).raise()
		}
		options[name.text] = b.optionValue(name, def.Arg)
	}
	return options
}

func (b *binder) optionValue(name word, value nodes.Node) string {
	switch v := value.(type) {
	case nil:
		return "true"
	case *nodes.String:
		return b.word(v.Str).text
	case *nodes.Integer:
		return strconv.FormatInt(v.Ival, 10)
	case *nodes.Float:
		return v.Fval
	case *nodes.TypeName:
		// The grammar takes a bare word for a type, and gives some words another name.
		for i := name.at; i < len(b.tokens); i++ {
			if b.tokens[i].text == name.text && b.token(i+1).is("=") && (b.token(i+3).is(",") || b.token(i+3).is(")")) {
				return b.token(i + 2).text
			}
		}
	}
	b.invalid(name, "the value of the option %q must be in single quotes", name.text).raise()
	return ""
}

func (b *binder) createView(n *nodes.CreateTableAsStmt) *Bound {
	if b.token(1).is("unlogged") || b.token(2).is("unlogged") {
		b.refuse("unlogged", "UNLOGGED", "")
	}
	b.refuseStorage(n.Into.AccessMethod, n.Into.TableSpaceName)
	name := tableName(b.rangePath(n.Into.Rel))
	bound := &Bound{Name: b.spelling(name), IfNotExists: n.IfNotExists, NoData: n.Into.SkipData, With: b.options(items(n.Into.Options))}
	b.Now = nil
	bound.Query = b.renamed(b.query(n.Query, scope{}).node, name, n.Into.ColNames)
	if repeated, ok := repeatedName(bound.Query.Columns); ok {
		b.invalid(word{text: fold(repeated), at: name.at}, "the view has two columns named %q", repeated).hint("rename one with AS").raise()
	}
	bound.QueryText = b.viewQuery()
	return bound
}

// viewQuery returns what lies between AS and WITH [NO] DATA.
func (b *binder) viewQuery() string {
	depth := 0
	as := slices.IndexFunc(b.tokens, func(t token) bool {
		if t.is("(") {
			depth++
		} else if t.is(")") {
			depth--
		}
		return depth == 0 && t.is("as")
	})
	last := len(b.tokens) - 1
	switch {
	case b.token(last).is("data") && b.token(last-1).is("with"):
		last -= 2
	case b.token(last).is("data") && b.token(last-1).is("no") && b.token(last-2).is("with"):
		last -= 3
	}
	return b.Text[b.token(as+1).start:b.token(last).end]
}
