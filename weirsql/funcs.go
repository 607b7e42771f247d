package weirsql

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

// A Value is a bigint, a double precision, a boolean, a text or a timestamptz.
type Value interface {
	int64 | float64 | bool | string | time.Time
}

// A Func is a scalar function that statements can call by its name, in any letter case.
//
// It is called from several goroutines at once, and must give the same result for the
// same arguments, or views and replays go wrong. If an argument is NULL it is not
// called, and the result is NULL. An error or a panic stops a SELECT, and makes a dead
// letter in a view or a job.
type Func struct {
	name string
	expr expr.Func
}

// Func1 returns a function of one argument.
func Func1[A, R Value](name string, f func(A) (R, error)) Func {
	a := accessOf[A]()
	return newFunc(name, []vec.Kind{a.kind}, func(args []*vec.Vector, i int) (R, error) {
		return f(a.get(args[0], i))
	})
}

// Func2 returns a function of two arguments.
func Func2[A, B, R Value](name string, f func(A, B) (R, error)) Func {
	a, b := accessOf[A](), accessOf[B]()
	return newFunc(name, []vec.Kind{a.kind, b.kind}, func(args []*vec.Vector, i int) (R, error) {
		return f(a.get(args[0], i), b.get(args[1], i))
	})
}

// Func3 returns a function of three arguments.
func Func3[A, B, C, R Value](name string, f func(A, B, C) (R, error)) Func {
	a, b, c := accessOf[A](), accessOf[B](), accessOf[C]()
	return newFunc(name, []vec.Kind{a.kind, b.kind, c.kind}, func(args []*vec.Vector, i int) (R, error) {
		return f(a.get(args[0], i), b.get(args[1], i), c.get(args[2], i))
	})
}

func newFunc[R Value](name string, args []vec.Kind, compute func(args []*vec.Vector, i int) (R, error)) Func {
	r := accessOf[R]()
	call := func(out *vec.Vector, args []*vec.Vector, i int) (err error) {
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("it panicked: %v", p)
			}
		}()
		result, err := compute(args, i)
		if err != nil {
			return err
		}
		return r.set(out, i, result)
	}
	return Func{name: strings.ToLower(name), expr: expr.Func{Args: args, Result: r.kind, Call: call}}
}

func collect(all []Func) (expr.Funcs, error) {
	funcs, builtIn := expr.Funcs{}, bind.FunctionNames(nil)
	for _, f := range all {
		_, repeated := funcs[f.name]
		switch {
		case f.name == "":
			return nil, fault.New(fault.ErrInvalid, "a function has no name; make it with Func1, Func2 or Func3")
		case repeated || slices.Contains(builtIn, f.name):
			return nil, fault.New(fault.ErrInvalid, "there already is a function %q; choose another name", f.name)
		}
		funcs[f.name] = f.expr
	}
	return funcs, nil
}

// An access reads and writes the values of one Go type in vectors.
type access[T Value] struct {
	kind vec.Kind
	get  func(v *vec.Vector, i int) T
	set  func(v *vec.Vector, i int, x T) error
}

func accessOf[T Value]() access[T] {
	for _, a := range []any{intAccess, floatAccess, boolAccess, textAccess} {
		if typed, is := a.(access[T]); is {
			return typed
		}
	}
	return any(timeAccess).(access[T])
}

var (
	intAccess = access[int64]{
		kind: vec.Int,
		get:  func(v *vec.Vector, i int) int64 { return v.Ints[i] },
		set:  func(v *vec.Vector, i int, x int64) error { v.Ints[i] = x; return nil },
	}
	floatAccess = access[float64]{
		kind: vec.Float,
		get:  func(v *vec.Vector, i int) float64 { return v.Floats[i] },
		set:  func(v *vec.Vector, i int, x float64) error { v.Floats[i] = x; return nil },
	}
	boolAccess = access[bool]{kind: vec.Bool, get: (*vec.Vector).IsTrue, set: setBool}
	// A vector only lends its texts.
	textAccess = access[string]{kind: vec.Text, get: func(v *vec.Vector, i int) string { return strings.Clone(v.Texts[i]) }, set: setText}
	timeAccess = access[time.Time]{
		kind: vec.Timestamp,
		get:  func(v *vec.Vector, i int) time.Time { return time.UnixMicro(v.Ints[i]).UTC() },
		set:  setTime,
	}
)

func setBool(v *vec.Vector, i int, x bool) error {
	v.Ints[i] = 0
	if x {
		v.Ints[i] = 1
	}
	return nil
}

func setText(v *vec.Vector, i int, x string) error {
	if !utf8.ValidString(x) {
		return fault.New(fault.ErrInvalid, "the text %.100q is not UTF-8", x)
	}
	v.Texts[i] = x
	return nil
}

func setTime(v *vec.Vector, i int, x time.Time) error {
	if x.Before(time.UnixMicro(vec.MinTime)) || x.After(time.UnixMicro(vec.MaxTime)) {
		return fault.New(fault.ErrInvalid, "the time %v is outside the years 1 to 9999", x)
	}
	v.Ints[i] = x.UnixMicro()
	return nil
}
