// Package bind turns the text of a statement into what it asks for: a logical plan
// whose names are resolved and whose expressions are typed.
//
// It follows PostgreSQL's rules, refuses by name what weir does not support, and does
// not optimise. It is the only package that knows the parser.
package bind

import (
	"context"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// The limits of one statement.
const (
	// MaxBytes is for its text. A script may hold any number of statements.
	MaxBytes = 1 << 20
	// MaxDepth is for parentheses, and for expressions, joins and queries within each other.
	MaxDepth = 1000
	// MaxNodes is for the operators of its plan, with those that are shared counted at each use.
	MaxNodes = 5000
	// MaxColumns is for a result, a table, and the keys of a grouping or an order.
	MaxColumns = 1664
	// MaxTerms is for all its expressions and columns, each counted wherever it is used.
	MaxTerms = 1 << 20
	// MaxParams is the highest n of a $n.
	MaxParams = 65535
	// MaxHops is how many windows of a hop one row may be in.
	MaxHops = 10000
	// MaxSeries is how many rows a generate_series may give.
	MaxSeries = 10000
)

// A Kind is what a statement does.
type Kind uint8

// The kinds of statement.
const (
	Select Kind = iota + 1
	Explain
	Insert
	CreateTable
	DropTable
	CreateView
	DropView
	RefreshView

	// The rest are about a client's session. SET x TO DEFAULT is a Reset.
	Set
	Reset
	Show
	SetTransaction
	Begin
	Commit
	Rollback
	Savepoint
	Release
	RollbackTo
	Discard
	Deallocate
	Close
	Unlisten
)

// A Catalog has the tables and views.
type Catalog interface {
	// Relation returns the plan of the one with exactly this name, or nil if there is none.
	// The hidden fields of a Scan are left out of *. Bind does not change the plan.
	Relation(name string) (*plan.Node, error)
	// Names lists them, to match a name in another letter case and to suggest one.
	Names() ([]string, error)
}

// Options are what a statement may refer to.
type Options struct {
	Catalog Catalog
	// System describes the store and the session. Its tables and functions are refused if it is nil.
	System *pgcatalog.Catalog
	Funcs  expr.Funcs
	// Params are the constants for $1, $2 and so on. One of type Unknown takes the type of its use.
	Params []*expr.Expr
	// Now is the value of now(), which is refused if this is nil.
	Now *expr.Expr
	// Warn, if set, takes a line about what is valid but may be a mistake.
	Warn func(string)
	// Context, unless nil, ends a binding that is slow, as it computes the constants.
	Context context.Context

	// describing means that the parameters are NULL for want of their values.
	describing bool
}

// A Bound is what a statement asks for. Each field names the kinds that set it.
type Bound struct {
	// Query is the plan of a Select, an Explain or a CreateView, whose Columns have the
	// result's names. For an Insert it gives the values of Columns, cast to their types.
	Query *plan.Node
	// Name is the table or view of an Insert, a CreateTable, a CreateView or a RefreshView.
	// An Explain has one if it is of a CREATE MATERIALIZED VIEW, and then all that a
	// CreateView has. Names are those of a DropTable or a DropView. A name that means
	// something in the catalog is spelt as it is there.
	Name  string
	Names []string
	// IfExists and Cascade are for a DropTable or a DropView.
	IfExists, Cascade bool
	// IfNotExists is for a CreateTable or a CreateView.
	IfNotExists bool
	// NoData is for a CreateView.
	NoData bool
	// Columns are those that a CreateTable declares, or that an Insert gives values for.
	Columns []vec.Column
	// With has the options of a CreateTable or a CreateView, which the caller must check.
	With map[string]string
	// ArrayParams, from Describe, has the index of each parameter that is an array of its type.
	ArrayParams []int
	// QueryText is the SELECT of a CreateView.
	QueryText string
}
