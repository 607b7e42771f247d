package bind

import (
	"slices"
	"strings"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

// builtIn returns the rows of a table of pg_catalog or information_schema, or nil if a path means
// none. Without a schema before it, a name is a stream's if there is one.
func (b *binder) builtIn(path []word) *relation {
	name, schema := path[len(path)-1], pgcatalog.System
	if len(path) > 1 {
		schema = dotted(path[:len(path)-1])
	} else if other, rest, ok := strings.Cut(name.text, "."); ok { // in quotes as a whole
		schema, name.text = other, rest
	}
	n := pgcatalog.Table(schema, name.text)
	if n == nil || (len(path) == 1 || b.System == nil) && b.exactRelation(b.spelling(tableName(path))) != nil {
		return nil
	}
	if b.System == nil {
		b.invalid(path[0], "a view or a job cannot read %s, as it would never see a change; use a SELECT", dotted(path)).
			coded(sqlstate.NotSupported).raise()
	}
	b.countNodes(2)
	rel := b.relationOf(n)
	for i, e := range n.Exprs {
		if isNull(e) { // as it is on either side of any join
			rel.columns.all[i].value = e
		}
	}
	rel.tables, rel.empty = []table{{name, rel.columns}}, pgcatalog.IsEmpty(n)
	return rel
}

func isNull(e *expr.Expr) bool { return e.Op == expr.OpConst && e.Value == nil }

// isSystemFunction leaves a name to a Go function that has it.
func (b *binder) isSystemFunction(name string) bool {
	_, isGo := b.Funcs[name]
	return !isGo && (pgcatalog.IsFunction(name) || name == "pg_typeof")
}

func (b *binder) systemFunction(name word, n *nodes.FuncCall, sc scope) *expr.Expr {
	args := b.expressions(arguments(n), sc)
	if name.text == "pg_typeof" {
		b.checkArguments(name, n, 1, 1)
		return b.reference(name, "regtype", integer(int64(pgcatalog.TypeOf(args[0].Type).OID)))
	}
	for i, arg := range args {
		args[i] = b.oidOf(arg)
	}
	call := b.callSystem(name, name.text, args...)
	if typeName, ok := strings.CutPrefix(name.text, "to_"); ok && pgcatalog.IsReference(typeName) {
		return b.reference(name, typeName, call)
	}
	return call
}

func (b *binder) callSystem(at word, name string, args ...*expr.Expr) *expr.Expr {
	if b.System == nil {
		b.invalid(at, "%s is not supported in a view or a job, whose result must not depend on the session or the catalog", at.text).
			hint("use it in a SELECT").raise()
	}
	e, err := b.System.Call(name, args...)
	b.check(at, err)
	return e
}

// currentUser returns what the word user means in a statement that reads no table of the store, or nil.
// In any other it is a column, as so many records have one of that name.
func (b *binder) currentUser(path []word) *expr.Expr {
	if len(path) > 1 || path[0].text != "user" || path[0].quoted || b.System == nil || b.readsStore {
		return nil
	}
	return b.callSystem(path[0], "current_user")
}

// reference returns a value of a type such as regclass. It is the name, as text, but for where oidOf is asked.
func (b *binder) reference(at word, typeName string, value *expr.Expr) *expr.Expr {
	oid := b.oidOf(value)
	if oid.Type.Kind != vec.Int {
		oid = b.callSystem(at, typeName+"in", oid)
	}
	name := b.callSystem(at, typeName+"out", oid)
	b.references[name] = reference{typeName, oid}
	return name
}

type reference struct {
	typeName string
	oid      *expr.Expr
}

// oidOf returns the OID of a reference, and any other expression as it is.
func (b *binder) oidOf(e *expr.Expr) *expr.Expr {
	if r, ok := b.references[e]; ok {
		return r.oid
	}
	return e
}

// byOID has the operands of a comparison be OIDs, if one is a reference.
func (b *binder) byOID(at word, operands []*expr.Expr) []*expr.Expr {
	i := slices.IndexFunc(operands, func(e *expr.Expr) bool { return b.oidOf(e) != e })
	if i < 0 {
		return operands
	}
	oids := make([]*expr.Expr, len(operands))
	for k, e := range operands {
		oids[k] = b.oidOf(b.reference(at, b.references[operands[i]].typeName, e))
	}
	return oids
}

// SplitName reads a name as a statement spells it, with any others and their dots before it.
func SplitName(qualified string) (path []string, _ error) {
	for at := 0; ; {
		t := nextToken(qualified, at)
		if t.kind != tokenName && t.kind != tokenQuoted || t.decode() != "" {
			break
		}
		path = append(path, t.text)
		next := nextToken(qualified, t.end)
		if next.kind == tokenEnd {
			return path, nil
		} else if !next.is(".") {
			break
		}
		at = next.end
	}
	return nil, fault.New(fault.ErrInvalid, "%q is not a name; one with a sign in it needs double quotes", shorten(qualified))
}
