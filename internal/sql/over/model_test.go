package over_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/weir/weir/internal/sql/expr"
	steps "github.com/weir/weir/internal/sql/partition/steptest"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// A model has the value of each distance, and works out every frame from nothing.
type model map[*expr.Expr]int64

func drawOver(seed int, inOrder bool) (*plan.Node, model) {
	r, m := rand.New(rand.NewPCG(uint64(seed), 2)), model{}
	n := plan.Node{Op: plan.Over, Keys: []int{steps.Key}[:r.IntN(2)]}
	for range r.IntN(4) {
		n.Order = append(n.Order, vec.Order{Column: steps.Time + r.IntN(2), Descending: r.IntN(2) == 0, NullsFirst: r.IntN(2) == 0})
	}
	if inOrder {
		n.Order, n.InOrder = append([]vec.Order{{Column: steps.Time}}, n.Order[:len(n.Order)/2]...), &plan.Due{Column: steps.Time, After: 1}
	}
	var types []vec.Type
	for range 1 + r.IntN(4) {
		call, kind := m.drawCall(r, &n)
		n.Calls, types = append(n.Calls, call), append(types, vec.Of(kind))
	}
	return steps.Node(n, false, types...), m
}

func (m model) drawCall(r *rand.Rand, n *plan.Node) (plan.Call, vec.Kind) {
	names := []string{"lead", "lag", "lag", "row_number", "rank", "dense_rank", "count", "count", "sum", "sum", "min", "max", "approx_count_distinct"}
	call := plan.Call{Func: names[r.IntN(len(names))]}
	if n.InOrder != nil && call.Func == "lead" {
		call.Func = "count"
	}
	kind := vec.Int
	switch call.Func {
	case "row_number", "rank", "dense_rank":
		return call, kind
	case "lag", "lead":
		call.Args, call.Offset = []int{steps.Number, steps.Key}[:1+r.IntN(2)], []int64{0, 1, 3, 70}[r.IntN(4)]
		return call, kind
	case "count":
		call.Args = []int{steps.Text}[:r.IntN(2)]
	case "sum":
		call.Args, kind = []int{steps.Number}, vec.Numeric
	case "min":
		call.Args, kind = []int{steps.Text}, vec.Text
	default:
		call.Args = []int{steps.Number}
	}
	if r.IntN(3) == 0 {
		call.Filter = new(steps.Flag)
	}
	call.Frame = &plan.Frame{Range: r.IntN(3) > 0}
	call.Frame.Start, call.Frame.End = m.drawEdge(r, n, call.Frame.Range, false), m.drawEdge(r, n, call.Frame.Range, true)
	if last := len(n.Calls) - 1; last >= 0 && n.Calls[last].Frame != nil && r.IntN(2) == 0 {
		call.Frame = n.Calls[last].Frame
	}
	return call, kind
}

func (m model) drawEdge(r *rand.Rand, n *plan.Node, byValue, end bool) plan.Edge {
	ahead := n.InOrder == nil
	switch choice := r.IntN(5); {
	case choice == 0 && (ahead || !end):
		return plan.Edge{Unbounded: true, Following: end}
	case choice <= 1 || byValue && len(n.Order) != 1:
		return plan.Edge{}
	}
	distance := []int64{0, 1, 2, 5, 30, 100}[r.IntN(6)]
	e := plan.Edge{Following: ahead && r.IntN(2) == 0, Distance: expr.Const(fmt.Sprint(distance), vec.Of(vec.Int))}
	if byValue && n.Order[0].Column == steps.Time {
		e.Distance = expr.Const(fmt.Sprint(distance, " microseconds"), vec.Of(vec.Interval))
	}
	if m[e.Distance] = -distance; e.Following {
		m[e.Distance] = distance
	}
	return e
}

func (m model) over(n *plan.Node, rows []steps.Row) (given []steps.Row) {
	for _, rows := range steps.Partitions(n, n.Order, rows) {
		rank, denseRank := int64(1), int64(1)
		for i, row := range rows {
			if i > 0 && steps.Compare(rows[i-1], row, n.Order) != 0 {
				rank, denseRank = int64(i+1), denseRank+1
			}
			for _, call := range n.Calls {
				if value, found := map[string]int64{"row_number": int64(i + 1), "rank": rank, "dense_rank": denseRank}[call.Func]; found {
					row = row.With(value)
				} else if call.Frame == nil {
					row = row.With(neighbour(call, rows, i))
				} else {
					row = row.With(aggregate(call, m.inFrame(n, call, rows, i)))
				}
			}
			given = append(given, row)
		}
	}
	return given
}

func neighbour(call plan.Call, rows []steps.Row, i int) any {
	j := i + int(call.Offset)
	if call.Func == "lag" {
		j = i - int(call.Offset)
	}
	if j >= 0 && j < len(rows) {
		return rows[j].Values[call.Args[0]]
	}
	if len(call.Args) > 1 {
		return rows[i].Values[call.Args[1]]
	}
	return nil
}

func (m model) inFrame(n *plan.Node, call plan.Call, rows []steps.Row, i int) (in []steps.Row) {
	f := call.Frame
	side := func(e plan.Edge) func(j int) int {
		moved := rows[i].With()
		if f.Range && e.Distance != nil && moved.Values[n.Order[0].Column] != nil {
			by := map[bool]int64{false: m[e.Distance], true: -m[e.Distance]}[n.Order[0].Descending]
			moved.Values[n.Order[0].Column] = moved.Int(n.Order[0].Column) + by
		}
		if f.Range {
			return func(j int) int { return steps.Compare(rows[j], moved, n.Order) }
		}
		at := int64(i) + m[e.Distance]
		return func(j int) int { return cmp.Compare(int64(j), at) }
	}
	start, end := side(f.Start), side(f.End)
	for j, row := range rows {
		counts := (call.Filter == nil || row.Values[*call.Filter] == int64(1)) && (len(call.Args) == 0 || row.Values[call.Args[0]] != nil)
		if counts && (f.Start.Unbounded || start(j) >= 0) && (f.End.Unbounded || end(j) <= 0) {
			in = append(in, row)
		}
	}
	return in
}

func aggregate(call plan.Call, rows []steps.Row) any {
	switch {
	case call.Func == "count":
		return int64(len(rows))
	case call.Func == "approx_count_distinct":
		seen := map[int64]bool{}
		for _, row := range rows {
			seen[row.Int(call.Args[0])] = true
		}
		return int64(len(seen))
	case len(rows) == 0:
		return nil
	case call.Func == "sum":
		sum := 0.0
		for _, row := range rows {
			sum += float64(row.Int(call.Args[0]))
		}
		return sum
	}
	order := []vec.Order{{Column: call.Args[0], Descending: call.Func == "max"}}
	return slices.MinFunc(rows, func(a, b steps.Row) int { return steps.Compare(a, b, order) }).Values[call.Args[0]]
}
