package expr

import (
	"math"
	"slices"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/vec"
)

// The limits of an expression, counted as a tree: a shared part counts at each use.
const (
	MaxSize = 100_000
	// MaxDepth keeps a stored plan within the nesting that encoding/json reads.
	MaxDepth = 2000
)

// apply returns a node whose size is known, so that a tree is never counted twice.
func apply(op string, t vec.Type, args ...*Expr) *Expr {
	e := &Expr{Op: op, Type: t, Args: args}
	if len(args) > 0 {
		e.size, e.depth = e.measure()
	}
	return e
}

func (e *Expr) measure() (size, depth int) {
	if e.size > 0 {
		return e.size, e.depth
	}
	for _, arg := range e.Args {
		s, d := arg.measure()
		size, depth = min(size+s, math.MaxInt32/2), max(depth, d)
	}
	return size + 1, depth + 1
}

func (e *Expr) checkSize() error {
	switch size, depth := e.measure(); {
	case size > MaxSize:
		return fault.New(fault.ErrTooLarge, "an expression has over %d parts; split it up, or join a table in place of a long list", MaxSize)
	case depth > MaxDepth:
		return fault.New(fault.ErrTooLarge, "an expression is nested over %d deep; split it up, or group it with parentheses", MaxDepth)
	}
	return nil
}

// Size returns the number of nodes in e as a tree.
func (e *Expr) Size() int {
	size, _ := e.measure()
	return size
}

// CanFail reports whether some row might give an error.
func (e *Expr) CanFail() bool {
	if e.Op == OpColumn || e.Op == OpConst {
		return false
	}
	o := implementation(e)
	return o == nil || o.canFail(e) || slices.ContainsFunc(e.Args, (*Expr).CanFail)
}

// And returns the conjunction of the conditions that are not nil, or nil if there is none.
func And(es ...*Expr) *Expr {
	var terms []*Expr
	for _, e := range es {
		terms = appendConjuncts(terms, e)
	}
	switch len(terms) {
	case 0:
		return nil
	case 1:
		return terms[0]
	}
	return apply("and", vec.Of(vec.Bool), terms...)
}

// Conjuncts is the inverse of And. The terms are in the order in which they are evaluated.
func Conjuncts(e *Expr) []*Expr { return appendConjuncts(nil, e) }

func appendConjuncts(terms []*Expr, e *Expr) []*Expr {
	if e == nil {
		return terms
	}
	if e.Op != "and" {
		return append(terms, e)
	}
	for _, arg := range e.Args {
		terms = appendConjuncts(terms, arg)
	}
	return terms
}

// kind is that of e's values. Only a literal stays Unknown.
func (e *Expr) kind() vec.Kind {
	if e.Type.Kind == vec.Unknown && e.Op != OpConst {
		return vec.Text
	}
	return e.Type.Kind
}

func (e *Expr) isNull() bool { return e.Op == OpConst && e.Value == nil }

// literal returns the text of a constant that is not NULL.
func (e *Expr) literal() (text string, ok bool) {
	if e.Op != OpConst || e.Value == nil {
		return "", false
	}
	return *e.Value, true
}
