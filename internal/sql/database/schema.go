package database

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

const (
	schemaTables  = "information_schema.tables"
	schemaColumns = "information_schema.columns"

	catalogName = "weir"
	schemaName  = "public"
)

var (
	textType = vec.Of(vec.Text)
	intType  = vec.Of(vec.Int)

	tablesColumns = []vec.Column{
		{Name: "table_catalog", Type: textType}, {Name: "table_schema", Type: textType}, {Name: "table_name", Type: textType},
		{Name: "table_type", Type: textType},
	}
	columnsColumns = []vec.Column{
		{Name: "table_catalog", Type: textType}, {Name: "table_schema", Type: textType}, {Name: "table_name", Type: textType},
		{Name: "column_name", Type: textType}, {Name: "ordinal_position", Type: intType}, {Name: "column_default", Type: textType},
		{Name: "is_nullable", Type: textType}, {Name: "data_type", Type: textType}, {Name: "character_maximum_length", Type: intType},
		{Name: "numeric_precision", Type: intType}, {Name: "numeric_scale", Type: intType}, {Name: "udt_name", Type: textType},
	}

	// internalNames are PostgreSQL's, where they are not those of SQL.
	internalNames = map[vec.Kind]string{vec.Bool: "bool", vec.Int: "int8", vec.Float: "float8"}
)

// InternalName returns a kind's name in PostgreSQL's own catalog.
func InternalName(k vec.Kind) string { return cmp.Or(internalNames[k], k.String()) }

// describe returns a table of information_schema.
func (c *catalog) describe(which string) (*plan.Node, error) {
	if c.lasting {
		return nil, invalid("a view or a job cannot read %s, as it would never see a change; use a SELECT", which)
	}
	names, err := c.Names()
	if err != nil {
		return nil, err
	}
	n, rowsOf := &plan.Node{Op: plan.Values, Columns: tablesColumns}, c.tableRows
	if which == schemaColumns {
		n.Columns, rowsOf = columnsColumns, c.columnRows
	}
	for _, name := range names {
		rows, err := rowsOf(name)
		if err != nil && c.ctx.Err() != nil {
			return nil, err
		} else if err != nil { // one that cannot be read must not hide the others
			c.db.warnf("%s leaves out %q: %v", which, name, err)
		}
		n.Rows = append(n.Rows, rows...)
	}
	return n, nil
}

func (c *catalog) tableRows(name string) ([][]*expr.Expr, error) {
	e, err := c.entry(name)
	if err != nil {
		return nil, err
	}
	kind := "BASE TABLE"
	if e.View != nil {
		kind = "MATERIALIZED VIEW"
	}
	return [][]*expr.Expr{{text(catalogName), text(schemaName), text(name), text(kind)}}, nil
}

func (c *catalog) columnRows(name string) (rows [][]*expr.Expr, _ error) {
	columns, err := c.columnsOf(name)
	for i, column := range columns {
		precision, scale := digitsOf(column.Type)
		dataType := column.Type.Kind.String()
		if column.Type.Kind == vec.Timestamp {
			dataType = "timestamp with time zone"
		}
		rows = append(rows, []*expr.Expr{
			text(catalogName), text(schemaName), text(name), text(column.Name), integer(i + 1), expr.Null(textType),
			text("YES"), text(dataType), expr.Null(intType), precision, scale, text(InternalName(column.Type.Kind)),
		})
	}
	return rows, err
}

// columnsOf returns those that * stands for.
func (c *catalog) columnsOf(name string) (columns []vec.Column, _ error) {
	n, err := c.Relation(name)
	if err != nil || n == nil {
		return nil, err
	}
	for _, f := range n.Table.Fields {
		if !f.Hidden {
			columns = append(columns, f.Column)
		}
	}
	return columns, nil
}

// digitsOf counts in bits but for a numeric, as PostgreSQL does.
func digitsOf(t vec.Type) (precision, scale *expr.Expr) {
	switch {
	case t.Kind == vec.Int:
		return integer(64), integer(0)
	case t.Kind == vec.Float:
		return integer(53), expr.Null(intType)
	case t.Precision > 0:
		return integer(t.Precision), integer(t.Scale)
	}
	return expr.Null(intType), expr.Null(intType)
}

func text(s string) *expr.Expr { return expr.Const(s, textType) }

func integer(n int) *expr.Expr { return expr.Const(strconv.Itoa(n), intType) }

// Words returns the names of all tables, views, columns and functions, in order.
func (db *DB) Words(ctx context.Context) ([]string, error) {
	quiet := *db
	quiet.options.Warn = func(string) {}
	c, err := quiet.readCatalog(ctx)
	if err != nil {
		return nil, err
	}
	names, err := c.Names()
	if err != nil {
		return nil, err
	}
	words := map[string]bool{schemaTables: true, schemaColumns: true}
	for _, name := range slices.Concat(names, bind.FunctionNames(db.options.Funcs)) {
		words[name] = true
	}
	for _, name := range names {
		columns, _ := c.columnsOf(name) // a statement that reads it reports that
		for _, column := range columns {
			words[column.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(words)), ctx.Err()
}
