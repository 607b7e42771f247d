package aggregate_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// The model's rows are a time, a key, three values and two filters.
var modelKinds = []vec.Kind{vec.Int, vec.Text, vec.Int, vec.Float, vec.Text, vec.Bool, vec.Bool}

const dueAfter = 2

func randomRow(r *rand.Rand, now int) string {
	cells := []string{
		strconv.Itoa(now - 3 + r.IntN(5)), strings.Repeat("k", r.IntN(4)), strconv.Itoa(r.IntN(600) - 300), strconv.Itoa(r.IntN(9) - 4),
		strings.Repeat("é", r.IntN(12)), strconv.FormatBool(r.IntN(2) == 0), strconv.FormatBool(r.IntN(8) > 0),
	}
	for i := range cells {
		if r.IntN(10) == 0 {
			cells[i] = null
		}
	}
	return strings.Join(cells, "|")
}

func randomCall(r *rand.Rand) plan.Call {
	choices := []struct {
		name string
		args []int
	}{
		{"count", nil}, {"count", []int{2}}, {"count", []int{4}}, {"sum", []int{2}}, {"sum", []int{3}}, {"avg", []int{3}},
		{"min", []int{2}}, {"max", []int{2}}, {"min", []int{3}}, {"max", []int{3}}, {"min", []int{4}}, {"max", []int{4}},
		{"bool_and", []int{6}}, {"bool_or", []int{5}}, {"approx_count_distinct", []int{2}},
		{"percentile_cont", []int{3}}, {"approx_percentile", []int{3}},
	}
	choice := choices[r.IntN(len(choices))]
	call := plan.Call{Func: choice.name, Args: choice.args, Fraction: float64(r.IntN(5)) / 4}
	call.Distinct = call.Args != nil && call.Func != "percentile_cont" && r.IntN(2) == 0
	if r.IntN(2) == 0 {
		call.Filter = new(5 + r.IntN(2))
	}
	return call
}

func number(text string) float64 {
	x, _ := strconv.ParseFloat(text, 64)
	return x
}

func naiveCall(call plan.Call, rows [][]string) string {
	var values []string
	for _, row := range rows {
		switch {
		case call.Filter != nil && row[*call.Filter] != "true":
		case call.Args == nil:
			values = append(values, "")
		case row[call.Args[0]] != null:
			values = append(values, row[call.Args[0]])
		}
	}
	slices.Sort(values)
	if call.Distinct || call.Func == "approx_count_distinct" {
		values = slices.Compact(values)
	}
	if strings.Contains(call.Func, "count") {
		return strconv.Itoa(len(values))
	}
	if len(values) == 0 {
		return null
	}
	var sum float64
	if kind := modelKinds[call.Args[0]]; kind == vec.Int || kind == vec.Float {
		slices.SortFunc(values, func(a, b string) int { return cmp.Compare(number(a), number(b)) })
		for _, v := range values {
			sum += number(v)
		}
	}
	switch call.Func {
	case "min", "bool_and":
		return values[0]
	case "max", "bool_or":
		return values[len(values)-1]
	case "sum":
		return fmt.Sprint(sum)
	case "avg":
		return fmt.Sprint(sum / float64(len(values)))
	}
	place := call.Fraction * float64(len(values)-1)
	low, high := number(values[int(place)]), number(values[int(math.Ceil(place))])
	return fmt.Sprint(low + (place-math.Floor(place))*(high-low))
}

func naive(n *plan.Node, rows []string) map[string]int64 {
	groups, result := map[string][][]string{}, map[string]int64{}
	if len(n.Keys) == 0 {
		groups[""] = nil
	}
	for _, row := range rows {
		cells, key := strings.Split(row, "|"), ""
		for _, k := range n.Keys {
			key += cells[k] + "|"
		}
		groups[key] = append(groups[key], cells)
	}
	for row, members := range groups {
		for _, call := range n.Calls {
			row += naiveCall(call, members) + "|"
		}
		result[strings.TrimSuffix(row, "|")]++
	}
	return result
}

// A model has the rows that count so far.
type model struct {
	*rig
	random *rand.Rand
	rows   []string
	late   uint64
}

func dueOf(row string) int64 {
	if cell, _, _ := strings.Cut(row, "|"); cell != null {
		return int64(number(cell)) + dueAfter
	}
	return flow.Never
}

func (m *model) isLate(row string) bool { return m.node.Closes != nil && dueOf(row) <= m.env.Before }

func (m *model) randomBatches(now int) (batches []*vec.Batch) {
	var changes []change
	for range m.random.IntN(3) * m.random.IntN(40) {
		c := change{randomRow(m.random, now), []int64{1, 1, 1, 1, 3, 0}[m.random.IntN(6)]}
		if changes = append(changes, c); m.isLate(c.row) {
			m.late += uint64(c.weight)
		} else {
			m.rows = append(m.rows, slices.Repeat([]string{c.row}, int(c.weight))...)
		}
	}
	if share := m.random.IntN(5); m.node.Inputs[0].Changes {
		m.rows = slices.DeleteFunc(m.rows, func(row string) bool {
			gone := m.random.IntN(4) < share && !m.isLate(row)
			if gone {
				changes = append(changes, change{row, -1})
			}
			return gone
		})
	}
	m.random.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
	for chunk := range slices.Chunk(changes, 1+m.random.IntN(2)*60+m.random.IntN(20)) {
		batches = append(batches, m.batch(chunk...))
	}
	return batches
}

func (m *model) stepAndCompare(now int) {
	batches := m.randomBatches(now)
	m.env.Now = int64(now)
	check(m.t, m.step(batches...))
	counted, next, open := m.rows, int64(flow.Never), false
	if m.node.Closes != nil {
		counted = nil
		for _, row := range m.rows {
			if m.isLate(row) {
				counted = append(counted, row)
			} else {
				next, open = min(next, dueOf(row)), true
			}
		}
	}
	if want := naive(m.node, counted); !maps.Equal(m.held, want) {
		m.t.Fatalf("at %d, %+v holds\n%v, want\n%v", now, m.node.Calls, m.held, want)
	}
	if m.rowsGiven != len(m.given) {
		m.t.Fatalf("at %d, gave %d rows for %d changes", now, m.rowsGiven, len(m.given))
	}
	if got, late := m.op.(flow.Timed).Next(), m.env.Batch.Late.Load(); got != next || late != m.late {
		m.t.Fatalf("at %d, next is %d with %d late, want %d with %d", now, got, late, next, m.late)
	}
	if empty := len(m.node.Keys) > 0 && len(m.rows) == 0 || m.node.Closes != nil && !open; empty && m.storedKeys() > 0 {
		m.t.Fatalf("at %d, %d keys are left behind", now, m.storedKeys())
	}
}

func TestAgreesWithANaiveModel(t *testing.T) {
	for seed := range uint64(240) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			s := setup{live: seed%6 > 0, workers: 1 + 2*r.IntN(2), memory: []int{2 << 10, 1 << 18, 1 << 26, 1 << 26}[r.IntN(4)]}
			calls := make([]plan.Call, r.IntN(9))
			for i := range calls {
				calls[i] = randomCall(r)
			}
			keys := [][]int{{0}, {1, 0}, {1}, nil}[r.IntN(4)]
			n := nodeOf(t, modelKinds, keys, calls...)
			n.Inputs[0].Changes = s.live && r.IntN(2) == 0
			if s.live && slices.Contains(keys, 0) && r.IntN(3) > 0 {
				n.Closes = &plan.Due{Column: 0, After: dueAfter}
			}
			m := &model{rig: newRig(t, n, s), random: r}
			m.stepAndCompare(0)
			for now := 0; s.live && now < 8; now += r.IntN(3) {
				if r.IntN(4) == 0 {
					m.restart()
				}
				m.stepAndCompare(now)
			}
			if m.env.Memory.Grow(m.env.Memory.Limit()+1) || !m.env.Memory.Grow(-1) {
				t.Error("the pool does not have all its memory back")
			}
		})
	}
}
