package expr

import (
	"strings"

	"github.com/weir/weir/internal/base/rawjson"
	"github.com/weir/weir/internal/sql/vec"
)

func jsonOperators() []overload {
	byKey := func(n *node, i int32) string { return member(n.text(0, i), n.text(1, i)) }
	byIndex := func(n *node, i int32) string { return element(n.text(0, i), n.int(1, i)) }
	return []overload{
		byRow("->", on(vec.JSON, vec.Text), vec.JSON, asJSON(byKey)).neverFails(),
		byRow("->", on(vec.JSON, vec.Int), vec.JSON, asJSON(byIndex)).neverFails(),
		byRow("->>", on(vec.JSON, vec.Text), vec.Text, asText(byKey)).neverFails(),
		byRow("->>", on(vec.JSON, vec.Int), vec.Text, asText(byIndex)).neverFails(),
		total1("jsonb_typeof", jsons, texts, jsonType),
		fn1("cast", jsons, bools, jsonToBool),
		fn1("cast", jsons, ints, jsonNumber(vec.Int, decimalToInt)),
		fn1("cast", jsons, floats, jsonNumber(vec.Float, decimalToFloat)),
		fitted(fn1("cast", jsons, decimals, jsonNumber(vec.Numeric, checked))),
	}
}

func asJSON(pick func(n *node, i int32) string) func(n *node, i int32) error {
	return func(n *node, i int32) error {
		n.out.Texts[i] = pick(n, i)
		if n.out.Texts[i] == "" {
			n.out.SetNull(int(i))
		}
		return nil
	}
}

func asText(pick func(n *node, i int32) string) func(n *node, i int32) error {
	return func(n *node, i int32) error {
		switch value := pick(n, i); {
		case value == "" || value == "null":
			n.out.SetNull(int(i))
		case value[0] == '"':
			n.out.Texts[i] = rawjson.Unquote(value)
			return n.pinText(i)
		default:
			n.out.Texts[i] = value
		}
		return nil
	}
}

// valueAt returns the value that starts at a place, and where the next member or element starts, or -1.
func valueAt(s string, at int) (value string, next int) {
	end := rawjson.SkipValue(s, at, 0)
	if end < 0 {
		return "", -1
	}
	if comma := rawjson.SkipSpace(s, end); rawjson.At(s, comma) == ',' {
		return s[at:end], rawjson.SkipSpace(s, comma+1)
	}
	return s[at:end], -1
}

// member returns an object's value for a key, or "".
func member(s, key string) (value string) {
	if !strings.HasPrefix(s, `{"`) {
		return ""
	}
	for next := 1; next >= 0; {
		quoted, at := rawjson.SkipKey(s, next)
		if at < 0 {
			break
		}
		value, next = valueAt(s, at)
		if rawjson.Unquote(quoted) == key {
			return value
		}
	}
	return ""
}

// element returns one of an array's, counting from 0 or back from -1, or "". As in PostgreSQL, a scalar is an array of itself.
func element(s string, index int64) (value string) {
	switch first := byteAt(s, 0); {
	case first != '[' && first != '{' && (index == 0 || index == -1):
		return s
	case first != '[':
		return ""
	}
	if index < 0 {
		for next := 1; next >= 0; index++ {
			_, next = valueAt(s, next)
		}
	}
	for next := 1; next >= 0 && index >= 0; index-- {
		value, next = valueAt(s, next)
		if index == 0 {
			return value
		}
	}
	return ""
}

func jsonType(s string) string {
	switch byteAt(s, 0) {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}

func badJSONCast(s string, to vec.Kind) error {
	return invalid("cannot cast jsonb %s to type %s; take the value as text with ->>, and cast that", jsonType(s), to)
}

func jsonToBool(s string) (int64, error) {
	if jsonType(s) != "boolean" {
		return 0, badJSONCast(s, vec.Bool)
	}
	return bit(s == "true"), nil
}

func jsonNumber[T any](to vec.Kind, convert func(vec.Decimal) (T, error)) func(string) (T, error) {
	return func(s string) (none T, _ error) {
		if jsonType(s) != "number" {
			return none, badJSONCast(s, to)
		}
		d, _, err := vec.ParseDecimal(s)
		if err != nil {
			return none, err
		}
		return convert(d)
	}
}
