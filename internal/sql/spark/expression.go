package spark

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/pgcatalog"
	"github.com/weir/weir/internal/sql/vec"
)

func (p *printer) values(es []*expr.Expr, row []value) []value {
	values := make([]value, len(es))
	for i, e := range es {
		values[i] = p.value(e, row)
	}
	return values
}

// signature is like "left(text, bigint)", and for a cast like "cast(text) to date".
func signature(e *expr.Expr) string {
	var kinds []string
	for _, arg := range e.Args {
		kinds = append(kinds, arg.Type.Kind.String())
	}
	if e.Op == "cast" {
		return "cast(" + list(kinds) + ") to " + e.Type.Kind.String()
	}
	return e.Op + "(" + list(kinds) + ")"
}

func (p *printer) value(e *expr.Expr, row []value) value {
	switch e.Op {
	case expr.OpColumn:
		return row[e.Column]
	case expr.OpConst:
		return p.literal(e)
	}
	v := value{kind: e.Type.Kind}
	if name, isSystem := strings.CutPrefix(e.Op, expr.GoPrefix+pgcatalog.FuncPrefix); isSystem {
		return v.named(p.refuse("%s of a column", name))
	}
	if name, isGo := strings.CutPrefix(e.Op, expr.GoPrefix); isGo {
		return v.named(p.refuse("the Go function %s", name))
	}
	if template, found := templates[signature(e)]; found {
		return v.named(p.fill(template, sqlOf(p.values(e.Args, row))...))
	}
	for _, family := range []func(*expr.Expr, []value) (value, bool){p.generic, p.number, p.text, p.time} {
		if v, found := family(e, row); found {
			return v
		}
	}
	return v.named(p.refuse("%s", signature(e)))
}

// generic has what takes values of any kind.
func (p *printer) generic(e *expr.Expr, row []value) (_ value, found bool) {
	truth := func(sql string) (value, bool) { return value{sql: "(" + sql + ")", kind: vec.Bool}, true }
	switch e.Op {
	case "and", "or":
		return truth(strings.Join(sqlOf(p.values(e.Args, row)), " "+strings.ToUpper(e.Op)+" "))
	case "is_null", "is_not_null":
		return truth(p.value(e.Args[0], row).sql + " " + strings.ToUpper(strings.ReplaceAll(e.Op, "_", " ")))
	case "=", "<>", "<", "<=", ">", ">=":
		return truth(strings.Join(p.comparable(e.Args, row), " "+e.Op+" "))
	case "is_distinct_from":
		return truth("NOT (" + strings.Join(p.comparable(e.Args, row), " <=> ") + ")")
	case "in":
		args := p.comparable(e.Args, row)
		if e.Args[0].Type.Kind == vec.Float { // a long list becomes a set, in which -0 is not 0
			return truth(args[0] + " + 0D IN (" + strings.Join(args[1:], " + 0D, ") + " + 0D)")
		}
		return truth(args[0] + " IN (" + list(args[1:]) + ")")
	case "coalesce", "greatest", "least":
		args := p.align(p.values(e.Args, row)...)
		return args[0].named(e.Op + "(" + list(sqlOf(args)) + ", NULL)"), true // Spark wants two
	case "nullif":
		args := p.align(p.values(e.Args, row)...)
		return args[0].named(p.fill("IF($1 = $2, NULL, $1)", sqlOf(args)...)), true
	case "single":
		args := p.values(e.Args, row)
		many := raise("more than one row returned by a subquery used as an expression; aggregate it, or add ORDER BY and LIMIT 1")
		return args[1].named(p.fill("IF($1 > 1, "+many+", $2)", sqlOf(args)...)), true
	case "case":
		return p.choice(p.values(e.Args, row)), true
	}
	return value{}, false
}

// comparable takes any constant interval, since only its length counts.
func (p *printer) comparable(es []*expr.Expr, row []value) []string {
	args := make([]value, len(es))
	for i, e := range es {
		if s, constant := constantSpan(e); constant {
			args[i] = value{sql: p.length(s), kind: vec.Interval}
		} else {
			args[i] = p.value(e, row)
		}
	}
	return sqlOf(p.align(args...))
}

func (p *printer) choice(args []value) value {
	last := len(args) - 1
	results := []value{args[last]}
	for i := 1; i < last; i += 2 {
		results = append(results, args[i])
	}
	results = p.align(results...)
	if last == 0 {
		return results[0]
	}
	var sql strings.Builder
	for i, result := range results[1:] {
		fmt.Fprintf(&sql, " WHEN %s THEN %s", args[2*i].sql, result.sql)
	}
	return results[0].named("(CASE" + sql.String() + " ELSE " + results[0].sql + " END)")
}

// constant returns the value of an argument that must be known before the query runs.
func (p *printer) constant(e *expr.Expr, user string) *vec.Vector {
	if e.Op == expr.OpConst && e.Value != nil {
		if v, err := expr.Eval(e); err == nil {
			return v
		}
	}
	p.refuse("%s with an argument that is NULL or not constant", user)
	zero := &vec.Vector{Type: e.Type}
	zero.Resize(1)
	return zero
}

func double(x float64) string { return "CAST('" + strconv.FormatFloat(x, 'g', -1, 64) + "' AS DOUBLE)" }

// literal prints what it has parsed, and never the text that a user gave.
func (p *printer) literal(e *expr.Expr) value {
	v := value{kind: e.Type.Kind}
	switch {
	case e.Value == nil:
		return v.named("CAST(NULL AS " + v.sparkType() + ")")
	case v.sparkType() == "STRING":
		return v.named(p.param(*e.Value))
	}
	switch c := p.constant(e, "a literal"); v.kind {
	case vec.Bool:
		return v.named(strconv.FormatBool(c.IsTrue(0)))
	case vec.Float:
		return v.named(double(c.Floats[0]))
	case vec.Numeric:
		coefficient, scale := c.Decimals[0].Big()
		if len(coefficient.Abs(coefficient).String()) > maxDigits {
			p.refuse("a numeric of over %d digits", maxDigits)
		}
		return p.decimal("'"+c.Decimals[0].String()+"'", scale)
	case vec.Interval:
		if s := c.Spans[0]; s != spanOf(int64(s.Days)*vec.MicrosPerDay+s.Micros) {
			p.refuse("the interval '%s', other than in a comparison or added to a time,", *e.Value)
		}
		return v.named(p.length(c.Spans[0]))
	default:
		return v.named(long(c.Ints[0]))
	}
}
