package expr

import "github.com/weir/weir/internal/sql/vec"

// Funcs are the scalar functions that a program has written in Go, by their names in lower case.
type Funcs map[string]Func

// A Func is one of those. It is not called for a row in which an argument is NULL.
type Func struct {
	Args   []vec.Kind
	Result vec.Kind
	// Call sets row i of out from row i of args. Workers call it at the same time.
	Call func(out *vec.Vector, args []*vec.Vector, i int) error
}
