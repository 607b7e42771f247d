// Package expr has SQL's scalar expressions: their types, and their values over vectors.
//
// An Expr is stored with a view or a job. So what a name computes for given types
// of arguments never changes.
package expr

import "github.com/weir/weir/internal/sql/vec"

// The names of the expressions that are not functions.
const (
	OpColumn = "column"
	OpConst  = "const"
)

// An Expr is a typed expression over the columns of a row. It is never changed once made,
// so trees may share it.
type Expr struct {
	// Op is OpColumn, OpConst, or the name of an operator or a function.
	Op   string   `json:"op"`
	Type vec.Type `json:"type"`
	Args []*Expr  `json:"args,omitempty"`
	// Column is the place of an OpColumn in its row.
	Column int `json:"column,omitzero"`
	// Value is an OpConst as text, or nil for NULL.
	Value *string `json:"value,omitempty"`

	// size and depth are those of the tree, or 0 where they have not been counted.
	size, depth int
	// typed is set for a Placeholder.
	typed func(vec.Type)
}

// Column returns a reference to a column.
func Column(place int, t vec.Type) *Expr { return &Expr{Op: OpColumn, Type: t, Column: place} }

// Const returns the constant that vec.Parse makes of a text.
func Const(text string, t vec.Type) *Expr { return &Expr{Op: OpConst, Type: t, Value: &text} }

// Null returns the NULL of a type.
func Null(t vec.Type) *Expr { return &Expr{Op: OpConst, Type: t} }

// Placeholder returns a NULL of unknown type, which reports each type that a use gives it.
func Placeholder(typed func(vec.Type)) *Expr { return &Expr{Op: OpConst, typed: typed} }

// Equal reports whether two expressions are the same tree.
func (e *Expr) Equal(other *Expr) bool {
	if e == other {
		return true
	}
	same := e.Op == other.Op && e.Type == other.Type && e.Column == other.Column && len(e.Args) == len(other.Args) &&
		(e.Value == nil) == (other.Value == nil) && (e.Value == nil || *e.Value == *other.Value)
	for i := 0; same && i < len(e.Args); i++ {
		same = e.Args[i].Equal(other.Args[i])
	}
	return same
}

// EachColumn calls visit for each reference to a column.
func (e *Expr) EachColumn(visit func(place int)) {
	if e.Op == OpColumn {
		visit(e.Column)
	}
	for _, arg := range e.Args {
		arg.EachColumn(visit)
	}
}

// Substitute returns e with each reference to a column replaced.
func (e *Expr) Substitute(with func(column *Expr) *Expr) *Expr {
	if e.Op == OpColumn {
		return with(e)
	}
	if len(e.Args) == 0 {
		return e
	}
	args := make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.Substitute(with)
	}
	return apply(e.Op, e.Type, args...)
}

// Move returns e for a row whose columns lie elsewhere.
func (e *Expr) Move(to func(place int) int) *Expr {
	return e.Substitute(func(c *Expr) *Expr { return Column(to(c.Column), c.Type) })
}
