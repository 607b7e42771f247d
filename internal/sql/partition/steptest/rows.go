package steptest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// A Row has values that are nil, int64, float64, string or vec.Span. A numeric is a float64.
type Row struct {
	Values []any
	Weight int64
}

// Int returns a value that is not NULL.
func (r Row) Int(column int) int64 { return r.Values[column].(int64) }

// With returns the row with more columns.
func (r Row) With(values ...any) Row { return Row{slices.Concat(r.Values, values), r.Weight} }

// A Bag has the weight of each row, by its text.
type Bag map[string]int64

// Add adds rows.
func (b Bag) Add(rows ...Row) {
	for _, row := range rows {
		text := fmt.Sprint(row.Values)
		b[text] += row.Weight
		if b[text] == 0 {
			delete(b, text)
		}
	}
}

// Batch returns rows as vectors.
func Batch(types []vec.Type, rows []Row) *vec.Batch {
	b := vec.NewBatch(types)
	b.Resize(len(rows))
	for i, row := range rows {
		b.SetWeight(i, row.Weight)
		for c, v := range b.Columns {
			switch value := row.Values[c].(type) {
			case int64:
				v.Ints[i] = value
			case float64:
				if v.Type.Kind == vec.Numeric {
					v.Decimals[i], _ = vec.DecimalOfFloat(value)
				} else {
					v.Floats[i] = value
				}
			case vec.Span:
				v.Spans[i] = value
			case string:
				v.Texts[i] = value
			default:
				v.SetNull(i)
			}
		}
	}
	return b
}

func valueAt(v *vec.Vector, i int) any {
	switch {
	case v.IsNull(i):
		return nil
	case v.Type.Kind == vec.Text:
		return strings.Clone(v.Texts[i])
	case v.Type.Kind == vec.Interval:
		return v.Spans[i]
	case v.Type.Kind == vec.Float:
		return v.Floats[i]
	case v.Type.Kind == vec.Numeric:
		return v.Decimals[i].Float64()
	}
	return v.Ints[i]
}

// Compare orders two rows.
func Compare(a, b Row, order []vec.Order) int {
	for _, o := range order {
		if c := compare(a.Values[o.Column], b.Values[o.Column], o); c != 0 {
			return c
		}
	}
	return 0
}

func compare(a, b any, o vec.Order) (c int) {
	switch {
	case a == b:
		return 0
	case a == nil && o.NullsFirst, b == nil && !o.NullsFirst:
		return -1
	case a == nil, b == nil:
		return 1
	}
	switch a := a.(type) {
	case int64:
		c = cmp.Compare(a, b.(int64))
	case float64:
		c = cmp.Compare(a, b.(float64))
	case string:
		c = cmp.Compare(a, b.(string))
	}
	if o.Descending {
		return -c
	}
	return c
}

// Partitions returns the sorted rows of each of a node's keys, with a copy for each unit of weight.
func Partitions(n *plan.Node, order []vec.Order, rows []Row) (all [][]Row) {
	b, bag, byKey := Batch(n.Inputs[0].Types(), rows), Bag{}, map[string][]Row{}
	bag.Add(rows...)
	places, ties := make([]int, len(rows)), make([]string, len(rows))
	for i := range rows {
		places[i], ties[i] = i, string(vec.AppendRow(nil, b.Columns, i))
	}
	slices.SortFunc(places, func(i, j int) int { return cmp.Or(Compare(rows[i], rows[j], order), cmp.Compare(ties[i], ties[j])) })
	for _, i := range places {
		key, text := string(vec.AppendKey(nil, b.Pick(nil, n.Keys), i)), fmt.Sprint(rows[i].Values)
		for ; bag[text] > 0; bag[text]-- {
			byKey[key] = append(byKey[key], Row{rows[i].Values, 1})
		}
	}
	return slices.Collect(maps.Values(byKey))
}
