package expr

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/sql/vec"
)

// signature writes a call with the kinds of its arguments.
func signature(name string, args []*Expr) string {
	kinds := make([]vec.Kind, len(args))
	for i, arg := range args {
		kinds[i] = arg.kind()
	}
	return kindsSignature(name, kinds)
}

func kindsSignature(name string, kinds []vec.Kind) string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.String()
	}
	switch {
	case name == "neg":
		return "- " + strings.Join(names, " ")
	case isInfix(name) && len(names) >= 2:
		return names[0] + " " + infix(name) + " " + names[1]
	}
	return name + "(" + strings.Join(names, ", ") + ")"
}

func doesNotExist(name string, args []*Expr) string {
	if isInfix(name) || name == "neg" {
		return "operator does not exist: " + signature(name, args)
	}
	return fmt.Sprintf("function %s does not exist", signature(name, args))
}

// mismatch is the error for arguments that no overload takes.
func mismatch(name string, list []overload, args []*Expr) error {
	conditions, values := []*Expr(nil), []*Expr(nil)
	switch name {
	case "and", "or", "not", "is_true", "is_false":
		conditions = args
	case "in", "coalesce", "greatest", "least", "nullif":
		values = args
	case "case":
		conditions, values = caseParts(args)
	}
	for _, c := range conditions {
		if k := c.kind(); k != vec.Bool && k != vec.Unknown {
			return invalid("argument of %s must be type boolean, not type %s; compare it with a value", keyword(name), k)
		}
	}
	if _, err := commonKind(values); err != nil {
		return invalid("%s %w", keyword(name), err)
	}
	return invalid("%s; %s", doesNotExist(name, args), remedy(name, list, args))
}

// remedy names the nearest overload, and a cast that leads towards it.
func remedy(name string, list []overload, args []*Expr) string {
	var nearest []vec.Kind
	var to vec.Kind
	fewest := 0
	for _, o := range list {
		params := o.paramsFor(len(args))
		if len(params) != len(args) || len(args) == 0 {
			continue
		}
		wrong, wanted := 0, vec.Unknown
		for i, k := range params {
			if from := args[i].kind(); from != k && from != vec.Unknown && !widens(from, k) {
				wrong, wanted = wrong+2+int(bit(from != vec.Text && from != vec.JSON)), k
			}
		}
		if nearest == nil || wrong < fewest {
			nearest, to, fewest = params, wanted, wrong
		}
	}
	switch {
	case nearest == nil:
		return "check the number of arguments, as in " + kindsSignature(name, list[0].params)
	case isInfix(name) || name == "neg":
		return fmt.Sprintf("add a cast, such as x::%s", to)
	}
	return fmt.Sprintf("add a cast, such as x::%s, to call %s", to, kindsSignature(name, nearest))
}
