package dstream_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/dstream"
)

// A sparkValue is a record of any of the cases' types.
type sparkValue struct {
	Kind   string // none, text, number, pair, tuple or list
	Text   string
	Number int64
	Items  []sparkValue
}

func sparkText(s string) sparkValue  { return sparkValue{Kind: "text", Text: s} }
func sparkNumber(n int64) sparkValue { return sparkValue{Kind: "number", Number: n} }
func sparkPair(k, v sparkValue) sparkValue {
	return sparkValue{Kind: "pair", Items: []sparkValue{k, v}}
}
func sparkTuple(a, b sparkValue) sparkValue {
	return sparkValue{Kind: "tuple", Items: []sparkValue{a, b}}
}
func sparkList(items []sparkValue) sparkValue { return sparkValue{Kind: "list", Items: items} }
func sparkSame(v sparkValue) sparkValue       { return v }

func sparkOptional(o dstream.Optional[sparkValue]) sparkValue {
	if !o.Present {
		return sparkValue{Kind: "none"}
	}
	return o.Value
}

func (v sparkValue) String() string {
	items := make([]string, len(v.Items))
	for i, item := range v.Items {
		items[i] = item.String()
	}
	switch v.Kind {
	case "text":
		return v.Text
	case "number":
		return strconv.FormatInt(v.Number, 10)
	case "pair":
		return strings.Join(items, "\t")
	case "tuple":
		return "(" + strings.Join(items, ",") + ")"
	case "list":
		slices.Sort(items)
		return "[" + strings.Join(items, ",") + "]"
	}
	return v.Kind
}

func (v sparkValue) total() int64 {
	total := v.Number
	for _, item := range v.Items {
		total += item.total()
	}
	return total
}

// A sparkKey is a value in a comparable form.
type sparkKey string

func (v sparkValue) key() sparkKey {
	text, _ := json.Marshal(v)
	return sparkKey(text)
}

func (k sparkKey) value() (v sparkValue) {
	if err := json.Unmarshal([]byte(k), &v); err != nil {
		panic(err)
	}
	return v
}

func sparkLargestFirst(a, b sparkValue) int {
	return cmp.Or(cmp.Compare(b.Items[1].Number, a.Items[1].Number),
		cmp.Compare(a.Items[0].Number, b.Items[0].Number), cmp.Compare(a.Items[0].Text, b.Items[0].Text))
}

var sparkMaps = map[string]func(sparkValue) sparkValue{
	"upper":  func(v sparkValue) sparkValue { return sparkText(strings.ToUpper(v.Text)) },
	"length": func(v sparkValue) sparkValue { return sparkNumber(int64(len(v.Text))) },
	"render": func(v sparkValue) sparkValue { return sparkText(v.String()) },
	"key":    func(v sparkValue) sparkValue { return v.Items[0] },
	"value":  func(v sparkValue) sparkValue { return v.Items[1] },
	"double": func(v sparkValue) sparkValue { return sparkNumber(2 * v.Number) },
	"total":  func(v sparkValue) sparkValue { return sparkNumber(v.total()) },
	"one":    func(v sparkValue) sparkValue { return sparkPair(v, sparkNumber(1)) },
	"initial": func(v sparkValue) sparkValue {
		return sparkPair(sparkText(v.Text[:min(1, len(v.Text))]), sparkNumber(int64(len(v.Text))))
	},
	"parse": func(v sparkValue) sparkValue {
		key, digits, _ := strings.Cut(v.Text, "=")
		n, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			panic(err)
		}
		return sparkPair(sparkText(key), sparkNumber(n))
	},
}

var sparkFlatMaps = map[string]func(sparkValue, func(sparkValue)) error{
	"words": func(v sparkValue, emit func(sparkValue)) error {
		return dstream.Words(v.Text, func(word string) { emit(sparkText(word)) })
	},
	"items": func(v sparkValue, emit func(sparkValue)) error {
		for _, item := range v.Items {
			emit(item)
		}
		return nil
	},
	"upTo": func(v sparkValue, emit func(sparkValue)) error {
		for n := range min(v.Number, 3) {
			emit(sparkNumber(n + 1))
		}
		return nil
	},
}

var sparkFilters = map[string]func(sparkValue) bool{
	"hasA":     func(v sparkValue) bool { return strings.Contains(v.Text, "a") },
	"even":     func(v sparkValue) bool { return v.Items[1].Number%2 == 0 },
	"positive": func(v sparkValue) bool { return v.Items[1].Number > 0 },
}

var sparkReducers = map[string]func(a, b sparkValue) sparkValue{
	"sum": func(a, b sparkValue) sparkValue { return sparkNumber(a.Number + b.Number) },
	"sub": func(a, b sparkValue) sparkValue { return sparkNumber(a.Number - b.Number) },
	"max": func(a, b sparkValue) sparkValue { return sparkNumber(max(a.Number, b.Number)) },
	"min": func(a, b sparkValue) sparkValue { return sparkNumber(min(a.Number, b.Number)) },
}
