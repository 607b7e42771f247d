// Package database carries out SQL statements on a store. It keeps the catalog of tables
// and views, and makes jobs of queries.
//
// A view is an entry of the catalog and a job. The job registers on behalf of that entry, and
// goes in the command that deletes it. So no crash or race leaves a job without its view, and
// a view without a job is one that has yet to be filled.
package database

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// Options configure a DB. The zero value works.
type Options struct {
	Funcs expr.Funcs
	// Workers and Memory, in bytes, are for each query, view and job. Their defaults are those of
	// exec.SelectOptions and dstream.Options.
	Workers int
	Memory  int64
	// AsOf, unless zero, has queries read the blocks up to that time, and is their now().
	AsOf time.Time
	// Year, unless zero, is for the times without one of the tables that declare none.
	Year logformat.Year
	// Warn takes a line for the user, also from several goroutines at once. By default the store logs it.
	Warn func(string)
	// Settings returns those of the client's session, by their names in lower case. The default is pgcatalog.Settings.
	Settings func() map[string]string
	// Engine, unless nil, takes the place of exec.Select.
	Engine func(ctx context.Context, p *plan.Plan, options exec.SelectOptions, take func(*vec.Batch) error) error
}

// Results takes the columns of a query, and then its rows, which are only lent.
type Results interface {
	Columns([]vec.Column) error
	Rows(*vec.Batch) error
}

// A DB is SQL on one store. It is safe for concurrent use.
type DB struct {
	backend backend.Backend
	options Options
	// limits are zero, and places is nil, unless Limited has made it.
	limits Limits
	places chan struct{}
}

// A Provider is what weirsql.Connector returns, for a server that takes weirsql's options.
type Provider interface {
	Database() (*DB, error)
}

// New returns a DB on an open store.
func New(b backend.Backend, options Options) *DB {
	if options.Warn == nil {
		options.Warn = func(line string) { b.Logger().Warn(line) }
	}
	if options.Engine == nil {
		options.Engine = exec.Select
	}
	return &DB{backend: b, options: options}
}

// Exec carries out one statement, and returns how many rows it gave or inserted. Only a
// SELECT and an EXPLAIN use out. A panic is an error, as it may be where the host cannot recover it.
func (db *DB) Exec(ctx context.Context, s bind.Statement, params []*expr.Expr, out Results) (affected int64, err error) {
	if db.limits.ReadOnly && Writes(s) {
		return 0, ErrReadOnly
	}
	err = db.Within(ctx, func(ctx context.Context) (err error) {
		affected, err = db.exec(ctx, s, params, out)
		return err
	})
	return affected, err
}

func (db *DB) exec(ctx context.Context, s bind.Statement, params []*expr.Expr, out Results) (affected int64, err error) {
	if db.options.Workers < 0 || db.options.Memory < 0 {
		return 0, invalid("the number of workers and the memory budget cannot be negative")
	}
	switch s.Kind {
	case bind.Select:
		return db.query(ctx, s, params, out)
	case bind.Explain:
		return db.explain(ctx, s, params, out)
	case bind.Insert:
		return db.insert(ctx, s, params)
	case bind.CreateTable:
		return 0, db.createTable(ctx, s)
	case bind.CreateView:
		return 0, db.createView(ctx, s)
	case bind.DropTable, bind.DropView:
		return 0, db.drop(ctx, s)
	case bind.RefreshView:
		return 0, db.refreshView(ctx, s)
	}
	return 0, invalid("there is no statement to run")
}

func (db *DB) warnf(format string, args ...any) { db.options.Warn(fmt.Sprintf(format, args...)) }

func invalid(format string, args ...any) error { return fault.New(fault.ErrInvalid, format, args...) }
