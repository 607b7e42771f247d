// Package reader is SQL as the dashboard sees it: it only reads, within the limits for SQL from
// the network. The connector of package weirsql implements it. This package needs no
// parser, so a program that serves the dashboard without a connector links none.
package reader

import (
	"context"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/sql/vec"
)

// A Reader is safe for concurrent use. A mistake in SQL is reported as an *Error.
type Reader interface {
	// Tables lists the streams, tables and views by name. It reads no record.
	Tables(ctx context.Context) ([]Table, error)
	// Columns returns those of the table or view with exactly that name.
	Columns(ctx context.Context, table string) ([]Column, error)
	// Select runs the last statement of a script, and only checks the others. Each must be a SELECT or an EXPLAIN.
	// When it returns, the query's goroutines, memory and files are released.
	Select(ctx context.Context, script string, out Results) error
}

// A Table is what a query can select from.
type Table struct {
	Name string
	// Quoted is the name as a statement has to spell it.
	Quoted string
	View   bool
}

// A Column is one of a table.
type Column struct {
	vec.Column
	// Quoted is the name as a statement has to spell it.
	Quoted string
	// Hidden means that * leaves it out.
	Hidden bool
}

// Results takes what a query gives. An error from it ends the query.
type Results interface {
	// Columns comes first.
	Columns([]vec.Column) error
	// Reads gives the streams of a SELECT as it is about to read them, and the names of its views.
	// A stream that does not exist yet has only its name.
	Reads(streams []backend.Stream, views []string)
	// Key names a column that is a key of GROUP BY, before any row. Step is that of a time's buckets, or 0.
	Key(column int, step time.Duration)
	// Rows are only lent.
	Rows(*vec.Batch) error
	// Warn takes a line for the user, from any goroutine and until Select returns.
	Warn(string)
}

// An Error is a mistake in a script.
type Error struct {
	Message, Hint string
	// Start and End are the offsets in the script of the bytes at fault. They are equal where
	// something is missing, and -1 if the mistake has no place.
	Start, End int
	// Cause is the same mistake as the command line shows it.
	Cause error
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the cause, which matches a sentinel of package fault.
func (e *Error) Unwrap() error { return e.Cause }
