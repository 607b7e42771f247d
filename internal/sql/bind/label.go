package bind

import (
	"github.com/pgplex/pgparser/nodes"
)

// label returns the name that PostgreSQL gives the column of an expression, which has
// been bound. A cast or a CASE around it keeps the name only if that is firm.
func (b *binder) label(node nodes.Node) (name string, firm bool) {
	if name, ok := b.labels[node]; ok {
		return name, true
	}
	switch n := node.(type) {
	case *nodes.FuncCall:
		return b.lastName(n.Funcname), true
	case *nodes.A_Expr:
		if n.Kind == nodes.AEXPR_NULLIF {
			return "nullif", true
		}
	case *nodes.CoalesceExpr:
		return "coalesce", true
	case *nodes.MinMaxExpr:
		if n.Op == nodes.IS_GREATEST {
			return "greatest", true
		}
		return "least", true
	case *nodes.SQLValueFunction:
		return valueFunctions[n.Op], true
	case *nodes.A_ArrayExpr:
		return "array", true
	case *nodes.A_Indirection:
		return b.label(n.Arg)
	case *nodes.CollateClause:
		return b.label(n.Arg)
	case *nodes.TypeCast:
		if name, firm := b.label(n.Arg); firm {
			return name, true
		}
		if name := b.lastName(n.TypeName.Names); name != "boolean" {
			return name, false
		}
		return "bool", false
	case *nodes.CaseExpr:
		if name, firm := b.label(n.Defresult); firm {
			return name, true
		}
		return "case", false
	}
	return "?column?", false
}

// lastName leaves the cursor where it is.
func (b *binder) lastName(list *nodes.List) string {
	cursor := b.cursor
	path := b.names(list.Items)
	b.cursor = cursor
	return path[len(path)-1].text
}
