package query

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/weir/weir/record"
)

// A condition is one --where.
type condition struct {
	field, operator, value string
	numeric                bool
	number                 float64
	column                 int // set by the extractor
}

var (
	conditionSyntax = regexp.MustCompile(`(?s)^\s*("[^"]*"|'[^']*'|[^=!<>]*[^=!<>\s])\s*(==|=|!=|<=|>=|<|>)\s*(.*?)\s*$`)
	numberSyntax    = regexp.MustCompile(`^[+-]?[0-9.,]+([eE][+-]?[0-9]+)?$`)
	secondCondition = regexp.MustCompile(`(?i)\s(and|or|&&|\|\|)\s.*[=<>]`)
)

func parseCondition(text string, decimal rune) (c condition, err error) {
	parts := conditionSyntax.FindStringSubmatch(text)
	if parts == nil || parts[3] == "" || strings.ContainsAny(parts[3][:1], "=<>~") {
		return c, invalid(`--where %q is not FIELD OP VALUE, as in 'status >= 500' or 'user != ""'; OP is one of = != < <= > >=`, text)
	}
	c.field, _ = unquote(parts[1])
	c.operator = strings.Replace(parts[2], "==", "=", 1)
	var quoted bool
	switch c.value, quoted = unquote(parts[3]); {
	case secondCondition.MatchString(parts[3]) && (!quoted || strings.Contains(c.value, parts[3][:1])):
		return c, invalid("--where %q has more than one condition; repeat --where for each (all must hold), or quote the value if it is text", text)
	case quoted || !numberSyntax.MatchString(c.value):
		return c, nil
	case !strings.Contains(c.value, ","):
		c.number, err = strconv.ParseFloat(c.value, 64)
	default:
		c.number, err = record.Numbers{Decimal: decimal}.Parse(c.value)
	}
	if errors.Is(err, record.ErrAmbiguous) {
		return c, invalid("--where %q: %v, or quote the value if it is text", text, err)
	}
	c.numeric = err == nil
	return c, nil
}

// unquote takes off a pair of quotes. There are no escapes between them.
func unquote(text string) (string, bool) {
	if n := len(text); n >= 2 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : n-1], true
	}
	return text, false
}

// String returns a spelling that parses to c.
func (c condition) String() string {
	quote := func(text string) string {
		if strings.Contains(text, `"`) {
			return "'" + text + "'"
		}
		return `"` + text + `"`
	}
	field, value := c.field, c.value
	if field == "" || field != strings.TrimSpace(field) || strings.ContainsAny(field, "=!<>") || strings.ContainsAny(field[:1], `"'`) {
		field = quote(field)
	}
	if !c.numeric {
		value = quote(value)
	}
	return field + " " + c.operator + " " + value
}

// holds takes the sign of the comparison of a field with the value.
func (c *condition) holds(order int) bool {
	switch c.operator {
	case "=":
		return order == 0
	case "!=":
		return order != 0
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	}
	return order >= 0
}

// holdsForText takes a missing field for empty in = and !=. It has no order.
func (c *condition) holdsForText(v record.Value) bool {
	return (v.Present() || c.operator == "=" || c.operator == "!=") && c.holds(strings.Compare(v.Text, c.value))
}

func (c *condition) holdsForNumber(number float64, text string) bool {
	order := cmp.Compare(number, c.number)
	if order == 0 && math.Abs(number) >= maxExactInteger { // such as two long IDs
		a, b := strings.TrimLeft(text, " +-0"), strings.TrimLeft(c.value, "+-0")
		if strings.Trim(a, "0123456789") == "" && strings.Trim(b, "0123456789") == "" {
			order = cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) * cmp.Compare(number, 0)
		}
	}
	return c.holds(order)
}
