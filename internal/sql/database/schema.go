package database

import (
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/jobquery"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

const (
	schemaTables  = "information_schema.tables"
	schemaColumns = "information_schema.columns"
)

var textType = vec.Of(vec.Text)

// InternalName returns a kind's name in PostgreSQL's own catalog.
func InternalName(k vec.Kind) string { return pgcatalog.TypeOf(vec.Of(k)).Name }

func (c *catalog) newSystem() *pgcatalog.Catalog {
	return pgcatalog.New(pgcatalog.Source{
		Relations: c.describeRelations, Columns: c.describeColumns, Settings: c.db.options.Settings, Quote: bind.QuoteName, Split: bind.SplitName,
	})
}

// fillSystem gives a plan the rows of its built-in tables, and its options the functions that go with them.
func (c *catalog) fillSystem(p *plan.Plan, options *exec.SelectOptions) error {
	options.Funcs = c.system.Funcs(options.Funcs)
	return c.system.Fill(p, func(part *plan.Plan, take func(*vec.Batch) error) error {
		return exec.Select(c.ctx, part, *options, take)
	})
}

// describeRelations reads no record.
func (c *catalog) describeRelations() (relations []pgcatalog.Relation, _ error) {
	names, err := c.Names()
	if err != nil {
		return nil, err
	}
	sizes := map[string]uint64{}
	for _, s := range c.streams {
		sizes[s.Name] = s.StoredBytes
	}
	for _, name := range names {
		switch e, err := c.entry(name); {
		case err != nil:
			c.leaveOut(name, err)
		case e.View != nil:
			relations = append(relations, pgcatalog.Relation{Name: name, Query: jobquery.Peek(e.View.Query).SQL})
		default:
			relations = append(relations, pgcatalog.Relation{Name: name, Bytes: sizes[name]})
		}
	}
	return relations, nil
}

func (c *catalog) describeColumns(name string) ([]vec.Column, error) {
	columns, err := c.columnsOf(name)
	if err != nil && c.ctx.Err() == nil {
		c.leaveOut(name, err)
	}
	return columns, c.ctx.Err()
}

// leaveOut only warns, as one that cannot be read must not hide the others.
func (c *catalog) leaveOut(name string, err error) {
	c.db.warnf("the catalog leaves out %q: %v", name, err)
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
