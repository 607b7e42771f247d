package query

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/weir/weir/record"
)

// A Condition is one --where. It compares text unless it is Numeric or Timed.
type Condition struct {
	name            string
	Field           int // the index of the column with that name, set by the extractor
	Operator, Value string
	Numeric, Timed  bool
	Number          float64
	Time            time.Time
}

var (
	conditionSyntax = regexp.MustCompile(`(?s)^\s*("[^"]*"|'[^']*'|[^=!<>]*[^=!<>\s])\s*(==|=|!=|<=|>=|<|>)\s*(.*?)\s*$`)
	numberSyntax    = regexp.MustCompile(`^[+-]?[0-9.,]+([eE][+-]?[0-9]+)?$`)
	secondCondition = regexp.MustCompile(`(?i)\s(and|or|&&|\|\|)\s.*[=<>]`)
)

func parseCondition(text string, q Query) (c Condition, err error) {
	parts := conditionSyntax.FindStringSubmatch(text)
	if parts == nil || parts[3] == "" || strings.ContainsAny(parts[3][:1], "=<>~") {
		return c, invalid(`--where %q is not FIELD OP VALUE, as in 'status >= 500' or 'user != ""'; OP is one of = != < <= > >=`, text)
	}
	c.name, _ = unquote(parts[1])
	c.Operator = strings.Replace(parts[2], "==", "=", 1)
	var quoted bool
	c.Value, quoted = unquote(parts[3])
	switch {
	case secondCondition.MatchString(parts[3]) && (!quoted || strings.Contains(c.Value, parts[3][:1])):
		return c, invalid("--where %q has more than one condition; repeat --where for each (all must hold), or quote the value if it is text", text)
	case quoted:
		return c, nil
	}
	ordering := c.Operator != "=" && c.Operator != "!="
	dotted := strings.Count(c.Value, ".") > 1 && !strings.Contains(c.Value, ",") // such as an address
	if ordering || numberSyntax.MatchString(c.Value) && !dotted {
		c.Number, err = parseNumberValue(c.Value, q.numbers())
		c.Numeric = err == nil
		if errors.Is(err, record.ErrAmbiguous) {
			return c, invalid("--where %q: %v, or quote the value if it is text", text, err)
		}
	}
	if !ordering || c.Numeric {
		return c, nil
	}
	c.Time, err = parseTimeValue(c, q)
	c.Timed = err == nil
	if errors.Is(err, record.ErrAmbiguous) {
		return c, invalid("--where %q: the time %q has more than one reading; write it as 2026-01-05 or 2026-01-05T10:00:00+01:00, or quote it if it is text", text, c.Value)
	}
	return c, nil
}

// parseNumberValue also takes a value whose only reading has the other decimal mark.
func parseNumberValue(text string, numbers record.Numbers) (float64, error) {
	number, err := numbers.Parse(text)
	if err != nil {
		return record.Numbers{}.Parse(text)
	}
	return number, nil
}

func parseTimeValue(c Condition, q Query) (time.Time, error) {
	var times record.Times
	times.Zone, _ = q.zone() // newExtractor reports a wrong one
	arrival := time.Date(2000, time.December, 31, 0, 0, 0, 0, time.UTC)
	at, err := times.Parse(c.Value, arrival)
	if errors.Is(err, record.ErrNotTime) && c.name == q.TimeField {
		times.Layout = q.TimeLayout
		at, err = times.Parse(c.Value, arrival)
	}
	if later, _ := times.Parse(c.Value, arrival.AddDate(20, 0, 0)); err == nil && !later.Equal(at) {
		return at, record.ErrAmbiguous // it has no year
	}
	return at, err
}

// unquote takes off a pair of quotes. There are no escapes between them.
func unquote(text string) (string, bool) {
	if n := len(text); n >= 2 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : n-1], true
	}
	return text, false
}

// String returns a spelling that parses to c.
func (c Condition) String() string {
	quote := func(text string) string {
		if strings.Contains(text, `"`) {
			return "'" + text + "'"
		}
		return `"` + text + `"`
	}
	field, value := c.name, c.Value
	if field == "" || field != strings.TrimSpace(field) || strings.ContainsAny(field, "=!<>") || strings.ContainsAny(field[:1], `"'`) {
		field = quote(field)
	}
	if !c.Numeric && !c.Timed {
		value = quote(value)
	}
	return field + " " + c.Operator + " " + value
}

// holds takes the sign of the comparison of a field with the value.
func (c *Condition) holds(order int) bool {
	switch c.Operator {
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
func (c *Condition) holdsForText(v record.Value) bool {
	return (v.Present() || c.Operator == "=" || c.Operator == "!=") && c.holds(strings.Compare(v.Text, c.Value))
}

func (c *Condition) holdsForNumber(number float64, text string) bool {
	order := cmp.Compare(number, c.Number)
	if order == 0 && math.Abs(number) >= maxExactInteger { // such as two long IDs
		a, b := strings.TrimLeft(text, " +-0"), strings.TrimLeft(c.Value, "+-0")
		if strings.Trim(a, "0123456789") == "" && strings.Trim(b, "0123456789") == "" {
			order = cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) * cmp.Compare(number, 0)
		}
	}
	return c.holds(order)
}
