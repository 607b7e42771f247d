package database

import (
	"context"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

// A Description is what a statement takes and gives.
type Description struct {
	Params []vec.Type
	// Arrays has the index of each parameter that is an array of its type. Exec takes one as a bind.ArrayParam.
	Arrays []int
	// Columns is nil for a statement that gives no rows.
	Columns []vec.Column
}

// Describe finds the types of a statement without running it. Those given for its parameters may be too few, or Unknown.
// With parameters of the described types, Exec gives columns of the described kinds, unless a table changes meanwhile.
func (db *DB) Describe(ctx context.Context, s bind.Statement, given []vec.Type) (d Description, err error) {
	if s.Kind != bind.Select && s.Kind != bind.Explain && s.Kind != bind.Insert {
		return d, nil
	}
	err = engine.Protect(func() error {
		c, err := db.readCatalog(ctx)
		if err != nil {
			return err
		}
		now := expr.Const("2000-01-01", vec.Of(vec.Timestamp))
		options := bind.Options{Context: ctx, Catalog: c, System: c.system, Funcs: db.options.Funcs, Now: now}
		params, bound, err := s.Describe(options, given)
		if err != nil {
			return c.suggestFormat(err)
		}
		d.Params, d.Arrays = params, bound.ArrayParams
		switch s.Kind {
		case bind.Select:
			d.Columns = bound.Query.Columns
		case bind.Explain:
			d.Columns = []vec.Column{{Name: "QUERY PLAN", Type: textType}}
		}
		return nil
	})
	return d, err
}
