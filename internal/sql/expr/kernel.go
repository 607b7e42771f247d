package expr

import (
	"strings"
	"unsafe"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

const (
	// MaxText is the most bytes in a text that a function makes.
	MaxText = 16 << 20
	// maxArena is the most bytes in all the texts that a function makes for one batch.
	maxArena = 512 << 20
	// maxPrepared is how many patterns, formats or zones are kept for an argument that varies.
	maxPrepared = 64
	// maxPattern is the most bytes in one of those.
	maxPattern = 64 << 10
)

var (
	errTextTooLong = fault.New(fault.ErrTooLarge, "a function's result is over %d MiB of text; shorten its arguments", MaxText>>20)
	errArenaFull   = fault.New(fault.ErrTooLarge, "a function's results for a batch of rows are over %d MiB; shorten them", maxArena>>20)
)

func invalid(format string, args ...any) error { return fault.New(fault.ErrInvalid, format, args...) }

func coded(code sqlstate.Code, message string) error { return fault.Mark(code, invalid("%s", message)) }

// A kernel sets the given rows of n.out from those of n.args, and looks at no others.
type kernel func(n *node, rows []int32) error

// A repr is a kind with the slice that holds its values.
type repr[T any] struct {
	kind vec.Kind
	of   func(*vec.Vector) []T
}

func intsOf(v *vec.Vector) []int64   { return v.Ints }
func textsOf(v *vec.Vector) []string { return v.Texts }

var (
	bools    = repr[int64]{vec.Bool, intsOf}
	ints     = repr[int64]{vec.Int, intsOf}
	times    = repr[int64]{vec.Timestamp, intsOf}
	dates    = repr[int64]{vec.Date, intsOf}
	texts    = repr[string]{vec.Text, textsOf}
	jsons    = repr[string]{vec.JSON, textsOf}
	floats   = repr[float64]{vec.Float, func(v *vec.Vector) []float64 { return v.Floats }}
	decimals = repr[vec.Decimal]{vec.Numeric, func(v *vec.Vector) []vec.Decimal { return v.Decimals }}
	spans    = repr[vec.Span]{vec.Interval, func(v *vec.Vector) []vec.Span { return v.Spans }}
)

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// define makes an overload of a kernel that keeps no state but its node's.
func define(name string, params []vec.Kind, result vec.Kind, k kernel) overload {
	return overload{name: name, params: params, result: result, build: func(*Expr) (kernel, error) { return k, nil }}
}

func total1[A, R any](name string, a repr[A], r repr[R], f func(A) R) overload {
	return define(name, on(a.kind), r.kind, func(n *node, rows []int32) error {
		x, out := a.of(n.args[0]), r.of(n.out)
		for _, i := range rows {
			out[i] = f(x[i])
		}
		return nil
	}).neverFails()
}

func total2[A, B, R any](name string, a repr[A], b repr[B], r repr[R], f func(A, B) R) overload {
	return define(name, on(a.kind, b.kind), r.kind, func(n *node, rows []int32) error {
		x, y, out := a.of(n.args[0]), b.of(n.args[1]), r.of(n.out)
		for _, i := range rows {
			out[i] = f(x[i], y[i])
		}
		return nil
	}).neverFails()
}

func fn1[A, R any](name string, a repr[A], r repr[R], f func(A) (R, error)) overload {
	return define(name, on(a.kind), r.kind, func(n *node, rows []int32) (err error) {
		x, out := a.of(n.args[0]), r.of(n.out)
		for _, i := range rows {
			if out[i], err = f(x[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func fn2[A, B, R any](name string, a repr[A], b repr[B], r repr[R], f func(A, B) (R, error)) overload {
	return define(name, on(a.kind, b.kind), r.kind, func(n *node, rows []int32) (err error) {
		x, y, out := a.of(n.args[0]), b.of(n.args[1]), r.of(n.out)
		for _, i := range rows {
			if out[i], err = f(x[i], y[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func fn3[A, B, C, R any](name string, a repr[A], b repr[B], c repr[C], r repr[R], f func(A, B, C) (R, error)) overload {
	return define(name, on(a.kind, b.kind, c.kind), r.kind, func(n *node, rows []int32) (err error) {
		x, y, z, out := a.of(n.args[0]), b.of(n.args[1]), c.of(n.args[2]), r.of(n.out)
		for _, i := range rows {
			if out[i], err = f(x[i], y[i], z[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// byRow makes an overload of a function that sets one row of its node.
func byRow(name string, params []vec.Kind, result vec.Kind, row func(n *node, i int32) error) overload {
	return define(name, params, result, func(n *node, rows []int32) error {
		for _, i := range rows {
			if err := row(n, i); err != nil {
				return err
			}
		}
		return nil
	}).slowly()
}

// A preparer turns one or two text arguments, such as a pattern and its flags, into what a kernel works with.
type preparer[P any] struct {
	// first and second are places of arguments. One that the call lacks counts as fallback.
	first, second int
	fallback      string
	prepare       func(first, second string) (P, error)
}

// argument is the preparer of a single argument.
func argument[P any](place int, prepare func(string) (P, error)) preparer[P] {
	return preparer[P]{first: place, second: -1, prepare: func(text, _ string) (P, error) { return prepare(text) }}
}

func (p preparer[P]) checked(first, second string) (none P, _ error) {
	if max(len(first), len(second)) > maxPattern {
		return none, fault.New(fault.ErrTooLarge, "a pattern, format or name is over %d KiB; split it up", maxPattern>>10)
	}
	return p.prepare(first, second)
}

// constants returns the texts of the arguments, if they do not vary.
func (p preparer[P]) constants(e *Expr) (first, second string, ok bool) {
	first, ok = e.Args[p.first].literal()
	if !ok || p.second < 0 || p.second >= len(e.Args) {
		return first, p.fallback, ok
	}
	second, ok = e.Args[p.second].literal()
	return first, second, ok
}

// constant reports whether the arguments are checked before any row comes.
func (p preparer[P]) constant(e *Expr) bool {
	_, _, ok := p.constants(e)
	return ok
}

// prepared is byRow for a function with arguments to prepare. A worker has its own P, which may hold a cache.
func prepared[P any](name string, params []vec.Kind, result vec.Kind, p preparer[P], row func(n *node, with P, i int32) error) overload {
	build := func(e *Expr) (kernel, error) {
		first, second, ok := p.constants(e)
		if !ok {
			return varying(p, row), nil
		}
		with, err := p.checked(first, second)
		return func(n *node, rows []int32) error {
			for _, i := range rows {
				if err := row(n, with, i); err != nil {
					return err
				}
			}
			return nil
		}, err
	}
	return overload{name: name, params: params, result: result, build: build, slow: true}
}

func varying[P any](p preparer[P], row func(n *node, with P, i int32) error) kernel {
	kept := map[[2]string]P{}
	return func(n *node, rows []int32) (err error) {
		for _, i := range rows {
			key := [2]string{n.text(p.first, i), p.fallback}
			if p.second >= 0 && p.second < len(n.args) {
				key[1] = n.text(p.second, i)
			}
			with, ok := kept[key]
			if !ok {
				own := [2]string{strings.Clone(key[0]), strings.Clone(key[1])}
				if with, err = p.checked(own[0], own[1]); err != nil {
					return err
				}
				if len(kept) == maxPrepared {
					clear(kept)
				}
				kept[own] = with
			}
			if err := row(n, with, i); err != nil {
				return err
			}
		}
		return nil
	}
}

func (n *node) text(arg int, i int32) string { return n.args[arg].Texts[i] }
func (n *node) int(arg int, i int32) int64   { return n.args[arg].Ints[i] }

// setText makes row i what has been appended to n.arena to give grown. When append moves
// the arena, earlier rows keep the old one alive.
func (n *node) setText(i int32, grown []byte) error {
	text := grown[len(n.arena):]
	switch {
	case len(text) > MaxText:
		return errTextTooLong
	case len(grown) > maxArena:
		return errArenaFull
	case cap(grown) != cap(n.arena):
		if err := n.program.pin(&n.pinned, int64(cap(grown))); err != nil {
			return err
		}
	}
	n.out.Texts[i], n.arena = unsafe.String(unsafe.SliceData(text), len(text)), grown
	return nil
}

// pinText counts row i, if it is a text that was made outside the arena.
func (n *node) pinText(i int32) error {
	if len(n.out.Texts) == 0 {
		return nil
	}
	return n.program.pin(&n.pinned, int64(len(n.out.Texts[i])))
}
