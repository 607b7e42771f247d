package expr

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/sql/vec"
)

// Format writes e much as SQL does, with those names for its columns.
func (e *Expr) Format(names []string) string {
	f := formatter{names: names}
	f.expr(e)
	return f.String()
}

func isInfix(name string) bool {
	return isOperator(name) || name == "like" || name == "ilike" || name == "is_distinct_from"
}

func keyword(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "_", " ")) }

func infix(name string) string {
	if isOperator(name) {
		return name
	}
	return keyword(name)
}

type formatter struct {
	strings.Builder
	names []string
}

func (f *formatter) expr(e *Expr) {
	switch op := e.Op; {
	case op == OpColumn && e.Column < len(f.names):
		f.WriteString(f.names[e.Column])
	case op == OpColumn:
		fmt.Fprintf(f, "#%d", e.Column)
	case op == OpConst:
		f.constant(e)
	case op == "case":
		f.choice(e.Args)
	case op == "cast":
		f.operand("", e.Args[0], "::"+e.Type.String())
	case op == "neg":
		f.operand("-", e.Args[0], "")
	case op == "not":
		f.operand("NOT ", e.Args[0], "")
	case op == "in":
		f.operand("", e.Args[0], " IN ")
		f.list(e.Args[1:])
	case isInfix(op) || op == "and" || op == "or":
		f.chain(e)
	case strings.HasPrefix(op, "is_"):
		f.operand("", e.Args[0], " "+keyword(op))
	default:
		f.WriteString(strings.TrimPrefix(op, GoPrefix))
		f.list(e.Args)
	}
}

func (f *formatter) constant(e *Expr) {
	text, ok := e.literal()
	switch kind := e.Type.Kind; {
	case !ok:
		f.WriteString("NULL")
	case kind == vec.Bool || kind == vec.Int || kind == vec.Numeric || kind == vec.Float && !strings.ContainsAny(text, "NI"):
		f.WriteString(text)
	default:
		if kind != vec.Text && kind != vec.Unknown {
			f.WriteString(kind.String() + " ")
		}
		f.WriteString("'" + strings.ReplaceAll(text, "'", "''") + "'")
	}
}

// operand writes an argument of an operator, in parentheses if it has operators itself.
func (f *formatter) operand(before string, e *Expr, after string) {
	if isSyntax(e.Op) && e.Op != "cast" && e.Op != "case" && e.Op != "single" {
		before, after = before+"(", ")"+after
	}
	f.WriteString(before)
	f.expr(e)
	f.WriteString(after)
}

func (f *formatter) chain(e *Expr) {
	logical := e.Op == "and" || e.Op == "or"
	for i, arg := range e.Args {
		switch {
		case i == 2 && !logical:
			f.WriteString(" ESCAPE ")
		case i > 0:
			f.WriteString(" " + infix(e.Op) + " ")
		}
		if logical && arg.Op != "and" && arg.Op != "or" {
			f.expr(arg)
		} else {
			f.operand("", arg, "")
		}
	}
}

func (f *formatter) choice(args []*Expr) {
	f.WriteString("CASE")
	for i, arg := range args {
		switch {
		case i == len(args)-1:
			f.WriteString(" ELSE ")
		case i%2 == 0:
			f.WriteString(" WHEN ")
		default:
			f.WriteString(" THEN ")
		}
		f.expr(arg)
	}
	f.WriteString(" END")
}

func (f *formatter) list(args []*Expr) {
	f.WriteString("(")
	for i, arg := range args {
		if i > 0 {
			f.WriteString(", ")
		}
		f.expr(arg)
	}
	f.WriteString(")")
}
