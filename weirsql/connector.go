package weirsql

import (
	"context"
	"database/sql/driver"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/vec"
)

// Connector returns the argument of sql.OpenDB for a store, which stays open when
// the sql.DB is closed. As the option SQL of package server, it turns on the
// dashboard's SQL page.
//
// The text of a call may hold several statements, which share its parameters. Each takes
// effect by itself, as there are no transactions. A query gives the rows of the last.
// They are computed as they are read, until the context ends or they are closed.
//
// A parameter is written $1, $2 and so on. A string takes the type of its use, as a
// quoted literal does, and a time.Duration is an interval. A value comes back as an
// int64, float64, bool, string or time.Time in UTC; a numeric, an interval and a jsonb
// come as their text. The store logs the values that did not fit their columns.
func Connector(store *weir.Store, options Options) driver.Connector {
	db, err := open(store, options)
	if err != nil {
		return connector{err: err}
	}
	return connector{db: db, limited: db.Limited(database.Limits{ReadOnly: true})}
}

type connector struct {
	db *database.DB
	// limited is for the dashboard, whose SQL comes from the network.
	limited *database.DB
	err     error
}

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.Open("") }

func (c connector) Driver() driver.Driver { return c }

func (c connector) Open(string) (driver.Conn, error) {
	if c.err != nil {
		return nil, c.err
	}
	return conn{c.db}, nil
}

type conn struct{ db *database.DB }

var errNoTransactions = fault.New(fault.ErrInvalid,
	"transactions are not supported; an INSERT is atomic by itself, and Store.AppendAll writes to several streams at once")

func (conn) Begin() (driver.Tx, error) { return nil, errNoTransactions }

func (conn) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) {
	return nil, errNoTransactions
}

func (conn) Close() error { return nil }

// CheckNamedValue keeps a time.Duration from becoming a count of nanoseconds.
func (conn) CheckNamedValue(v *driver.NamedValue) error {
	if v.Name != "" {
		return fault.New(fault.ErrInvalid, "named parameters, such as %q, are not supported; use $1, $2 and so on", v.Name)
	}
	if _, is := v.Value.(time.Duration); is {
		return nil
	}
	return driver.ErrSkip
}

// Prepare only parses. Each run sees the tables as they then are.
func (c conn) Prepare(text string) (driver.Stmt, error) {
	statements, err := bind.Split(text)
	if err != nil {
		return nil, err
	}
	return script{c.db, statements}, nil
}

type script struct {
	db         *database.DB
	statements []bind.Statement
}

func (script) Close() error { return nil }

func (s script) NumInput() (n int) {
	for _, statement := range s.statements {
		n = max(n, statement.Params())
	}
	return n
}

var errNoContext = fault.New(fault.ErrInvalid, "use ExecContext or QueryContext, as database/sql does")

func (script) Exec([]driver.Value) (driver.Result, error) { return nil, errNoContext }

func (script) Query([]driver.Value) (driver.Rows, error) { return nil, errNoContext }

// ExecContext counts the rows of all the statements.
func (s script) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	params, err := constants(args)
	if err != nil {
		return nil, err
	}
	var total int64
	for _, statement := range s.statements {
		affected, err := s.db.Exec(ctx, statement, params, discard{})
		if err != nil {
			return nil, err
		}
		total += affected
	}
	return driver.RowsAffected(total), nil
}

func (s script) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	givesRows := func(s bind.Statement) bool { return s.Kind == bind.Select || s.Kind == bind.Explain }
	if i := slices.IndexFunc(s.statements, givesRows); i >= 0 && i < len(s.statements)-1 {
		return nil, fault.New(fault.ErrInvalid, "only the last statement of a query can give rows; send each SELECT by itself")
	}
	params, err := constants(args)
	if err != nil {
		return nil, err
	}
	return startRows(ctx, func(ctx context.Context, out database.Results) error {
		for _, statement := range s.statements {
			if _, err := s.db.Exec(ctx, statement, params, out); err != nil {
				return err
			}
		}
		return nil
	})
}

type discard struct{}

func (discard) Columns([]vec.Column) error { return nil }

func (discard) Rows(*vec.Batch) error { return nil }
