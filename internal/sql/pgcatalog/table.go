package pgcatalog

import (
	"strings"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// A row has values as text.
type row []string

// null is the value NULL, which no text can be.
const null = "\x00"

func constant(value string, t vec.Type) *expr.Expr {
	if value == null {
		return expr.Null(t)
	}
	return expr.Const(value, t)
}

// A table is a built-in one. It has no rows unless one of its functions gives some, with a value for each field.
type table struct {
	columns []vec.Column
	// values has a constant or a reference to a field for each column.
	values []*expr.Expr
	fields []plan.Field

	rows func(*Catalog) []row
	// ofRelation gives the row of a relation, or nil. With ofColumn, it gives only the start of a row for each column.
	ofRelation func(*Catalog, *relation) row
	ofColumn   func(position int, c vec.Column) row
}

var kindsByWord = map[string]vec.Kind{"text": vec.Text, "int": vec.Int, "bool": vec.Bool, "float": vec.Float, "time": vec.Timestamp}

// define reads a list of columns. Each is a name, a type, and maybe "=" with the value that it has in every row.
// An array is always NULL, as weir has no such type.
func define(list string) *table {
	t := &table{}
	for item := range strings.SplitSeq(list, ",") {
		name, rest, _ := strings.Cut(strings.TrimSpace(item), " ")
		if rest == "array" {
			rest = "text=NULL"
		}
		word, value, isConstant := strings.Cut(rest, "=")
		c := vec.Column{Name: name, Type: vec.Of(kindsByWord[word])}
		t.columns = append(t.columns, c)
		if isConstant {
			t.values = append(t.values, constant(strings.Replace(value, "NULL", null, 1), c.Type))
			continue
		}
		t.values = append(t.values, expr.Column(len(t.fields), c.Type))
		t.fields = append(t.fields, plan.Field{Column: c, Place: len(t.fields)})
	}
	return t
}

func (t *table) with(rows func(*Catalog) []row) *table {
	t.rows = rows
	return t
}

func (t *table) perRelation(of func(*Catalog, *relation) row) *table {
	t.ofRelation = of
	return t
}

func (t *table) perColumn(of func(int, vec.Column) row) *table {
	t.ofColumn = of
	return t
}

// Table returns the plan of a built-in table, or nil if there is none. It is a projection, which shows the columns
// that are constant, over Values without rows if it is always empty, and else over a scan that Fill must replace.
func Table(schema, name string) *plan.Node {
	t := tables()[schema][name]
	if t == nil {
		return nil
	}
	source := &plan.Node{Op: plan.Values}
	if t.rows != nil || t.ofRelation != nil {
		source = &plan.Node{Op: plan.Scan, Table: &plan.Table{Name: schema + "." + name, Fields: t.fields, BuiltIn: true}}
	}
	for _, f := range t.fields {
		source.Columns = append(source.Columns, f.Column)
	}
	return &plan.Node{Op: plan.Project, Columns: t.columns, Exprs: t.values, Inputs: []*plan.Node{source}}
}

// IsEmpty reports whether a plan that Table returned never has a row.
func IsEmpty(n *plan.Node) bool { return n.Inputs[0].Op == plan.Values }
