package database

import (
	"context"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/reader"
)

// Tables lists the streams, tables and views by name, without reading a record.
func (db *DB) Tables(ctx context.Context) ([]reader.Table, error) {
	c, err := db.readCatalog(ctx)
	if err != nil {
		return nil, err
	}
	names, err := c.Names()
	if err != nil {
		return nil, err
	}
	tables := make([]reader.Table, len(names))
	for i, name := range names {
		e, _ := c.entry(name) // one that cannot be read must not hide the others, and Columns reports it
		tables[i] = reader.Table{Name: name, Quoted: bind.QuoteName(name), View: e.View != nil}
	}
	return tables, nil
}

// Columns returns those of one table or view, with the hidden ones.
func (db *DB) Columns(ctx context.Context, table string) (columns []reader.Column, _ error) {
	c, err := db.readCatalog(ctx)
	if err != nil {
		return nil, err
	}
	err = engine.Protect(func() error {
		n, err := c.Relation(table)
		if err != nil {
			return err
		} else if n == nil || n.Table == nil {
			return fault.New(fault.ErrNotFound, "table %.140q does not exist", table)
		}
		for _, f := range n.Table.Fields {
			columns = append(columns, reader.Column{Column: f.Column, Quoted: bind.QuoteName(f.Name), Hidden: f.Hidden})
		}
		return nil
	})
	return columns, err
}
