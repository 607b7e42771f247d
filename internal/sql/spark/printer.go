package spark

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// A statement is a plan in Spark SQL.
type statement struct {
	SQL    string            `json:"sql"`
	Params map[string]string `json:"params"`
}

// A value is an expression in Spark SQL.
//
// A timestamp is a BIGINT of microseconds and a date one of days, as in a vector. An interval is
// its microseconds, so it must be what the difference of two timestamps can be. A numeric is a
// DECIMAL with all of Spark's digits, at a scale that holds every value exactly.
type value struct {
	sql   string
	kind  vec.Kind
	scale int
}

func (v value) sparkType() string {
	switch v.kind {
	case vec.Bool:
		return "BOOLEAN"
	case vec.Int, vec.Timestamp, vec.Date, vec.Interval:
		return "BIGINT"
	case vec.Float:
		return "DOUBLE"
	case vec.Numeric:
		return fmt.Sprintf("DECIMAL(%d, %d)", maxDigits, v.scale)
	}
	return "STRING"
}

func (v value) named(sql string) value { return value{sql, v.kind, v.scale} }

func sqlOf(values []value) []string {
	all := make([]string, len(values))
	for i, v := range values {
		all[i] = v.sql
	}
	return all
}

func list(items []string) string { return strings.Join(items, ", ") }

func long(n int64) string { return "(" + strconv.FormatInt(n, 10) + "L)" }

// A printer keeps its first refusal and goes on, so that its methods need return no error.
type printer struct {
	// markers has that of each text among the parameters.
	markers   map[string]string
	variables int
	relations map[*plan.Node]relation
	refusal   error
}

// translate takes the scales of the columns that are staged. Without them it only finds refusals.
func translate(query *plan.Plan, scales map[*plan.Node][]int) (statement, error) {
	p := &printer{markers: map[string]string{}, relations: map[*plan.Node]relation{}}
	var steps []string
	for i, n := range query.Nodes {
		var q selection
		if n.Op == plan.Scan || n.Op == plan.Values {
			q = p.staged(n, tableName(i), scales[n])
		} else {
			q = p.operator(n)
		}
		p.relations[n] = q.relation(fmt.Sprint("n", i))
		steps = append(steps, p.relations[n].name+" AS ("+q.String()+")")
	}
	s := statement{SQL: "WITH " + strings.Join(steps, ",\n") + "\n" + result(p.relations[query.Root], query.Ordered()), Params: map[string]string{}}
	for text, marker := range p.markers {
		s.Params[marker[1:]] = text
	}
	return s, p.refusal
}

func result(root relation, ordered bool) string {
	q := selection{columns: slices.Clone(root.columns), from: root.name}
	for i, c := range q.columns {
		if c.kind == vec.Numeric {
			q.columns[i].sql = "CAST(" + c.sql + " AS STRING)"
		}
	}
	if ordered {
		q.from += orderBy(root.order)
	}
	return q.String()
}

// refuse returns SQL to go on with.
func (p *printer) refuse(format string, args ...any) string {
	if p.refusal == nil {
		p.refusal = fault.New(fault.ErrInvalid, "%s cannot run on Spark with the same result; change it, or leave out --engine", fmt.Sprintf(format, args...))
	}
	return "NULL"
}

// param returns the marker of a parameter that holds a text.
func (p *printer) param(text string) string {
	if !utf8.ValidString(text) { // parameters travel as JSON, which would alter it
		return p.refuse("text that is not UTF-8")
	}
	if p.markers[text] == "" {
		p.markers[text] = fmt.Sprint(":p", len(p.markers))
	}
	return p.markers[text]
}

var isAtom = regexp.MustCompile(`^([\w.:]+|\(-?\d+L\))$`).MatchString

// let gives body a name for an expression, which is then printed and computed only once.
func (p *printer) let(sql string, body func(name string) string) string {
	if isAtom(sql) {
		return body(sql)
	}
	p.variables++
	name := fmt.Sprint("v", p.variables)
	return "transform(array(" + sql + "), " + name + " -> " + body(name) + ")[0]"
}

// fill puts the arguments in the places of $1 to $9.
func (p *printer) fill(template string, args ...string) string {
	var pairs []string
	for i, arg := range args {
		place := fmt.Sprint("$", i+1)
		if strings.Count(template, place) > 1 && !isAtom(arg) {
			return p.let(arg, func(name string) string {
				return p.fill(template, slices.Concat(args[:i], []string{name}, args[i+1:])...)
			})
		}
		pairs = append(pairs, place, arg)
	}
	return "(" + strings.NewReplacer(pairs...).Replace(template) + ")"
}

// raise fails the query with a message, which has no quote or backslash.
func raise(message string) string { return "raise_error('" + message + "')" }

// beyond fails the query at a value that weir might take, and Spark cannot.
func beyond(limit string) string {
	return raise("on Spark " + limit + "; change the query, or leave out --engine")
}
