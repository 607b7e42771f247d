package aggregate

import (
	"slices"

	"github.com/weir/weir/internal/sql/aggregate/accum"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// none stands for a column or a slot that is not there.
const none = -1

// A layout says what is kept for each group. It follows from the stored plan, and gives
// stored states their meaning, so a node must always get the same one.
type layout struct {
	input []vec.Type
	// retracts means that rows may be taken back. Slot 0 then counts the group's rows.
	retracts bool
	// holdsValues means that a slot grows with every value.
	holdsValues bool

	slots   []slot
	sets    []set
	outputs []output // one for each call

	extremes    []extreme
	percentiles []percentile
}

// A slot is one accumulator of a group. Calls that can share one do.
type slot struct {
	function    string
	arg, filter int
	source      source
	fraction    float64 // only of fromScan
}

// A source says what a slot takes.
type source uint8

const (
	fromRows     source = iota
	fromDistinct        // values that enter a set, and with the weight -1 those that leave
	fromEntering        // only those that enter
	fromLeaving         // only those that leave in this step; it is not stored
	fromScan            // the result of reading a set
)

// A set counts the values of a column, for each group and filter.
type set struct {
	setKind
	filters []int
	feeds   []feed
}

type setKind struct {
	column int
	// A set that is scanned has one filter, so that every entry is a member.
	scanned, descending bool
	filter              int
}

// A feed gives a slot the changes in one of a set's counts.
type feed struct{ count, slot int }

type output struct {
	call plan.Call
	slot int
}

// An extreme is a min or max whose set is read only if the best value has left.
type extreme struct{ set, best, left int }

// A percentile is read from its set, which has as many values as a slot has counted.
type percentile struct{ set, count, result int }

func newLayout(n *plan.Node, live bool) (*layout, error) {
	l := &layout{input: n.Inputs[0].Types(), retracts: n.Inputs[0].Changes}
	if l.retracts {
		l.slotOf(slot{function: accum.Count, arg: none, filter: none})
	}
	for _, call := range n.Calls {
		args := make([]vec.Type, len(call.Args))
		for i, column := range call.Args {
			args[i] = l.input[column]
		}
		if _, err := ResultType(call, args); err != nil {
			return nil, err
		}
		l.outputs = append(l.outputs, output{call, l.place(call, live)})
	}
	return l, nil
}

// place arranges for a call, and returns the slot that has its result.
func (l *layout) place(call plan.Call, live bool) int {
	s := slot{function: accum.StateOf(call.Func), arg: none, filter: none}
	if len(call.Args) > 0 {
		s.arg = call.Args[0]
	}
	if call.Filter != nil {
		s.filter = *call.Filter
	}
	switch s.function {
	case accum.Min, accum.Max:
		if l.retracts {
			return l.placeExtreme(s)
		}
	case accum.PercentileCont:
		if live {
			return l.placePercentile(s, call.Fraction)
		}
		l.holdsValues = true
	case accum.ApproxCountDistinct:
		if l.retracts {
			s.function = accum.Count
			return l.fedSlot(s, fromDistinct, l.setOf(setKind{column: s.arg}, s.filter))
		}
	default:
		if call.Distinct && s.arg != none {
			return l.fedSlot(s, fromDistinct, l.setOf(setKind{column: s.arg}, s.filter))
		}
	}
	return l.slotOf(s)
}

func (l *layout) placeExtreme(s slot) int {
	set := l.setOf(setKind{column: s.arg, scanned: true, descending: s.function == accum.Max, filter: s.filter}, s.filter)
	e := extreme{set: set, best: l.fedSlot(s, fromEntering, set), left: l.fedSlot(s, fromLeaving, set)}
	indexOf(&l.extremes, e)
	return e.best
}

// placePercentile keeps the last result as the min of that one value, to take it back from.
func (l *layout) placePercentile(s slot, fraction float64) int {
	p := percentile{
		set:    l.setOf(setKind{column: s.arg, scanned: true, filter: s.filter}, s.filter),
		count:  l.slotOf(slot{function: accum.Count, arg: s.arg, filter: s.filter}),
		result: l.slotOf(slot{function: accum.Min, arg: s.arg, filter: s.filter, source: fromScan, fraction: fraction}),
	}
	indexOf(&l.percentiles, p)
	return p.result
}

func (l *layout) slotOf(s slot) int { return indexOf(&l.slots, s) }

func (l *layout) fedSlot(s slot, from source, set int) int {
	s.source = from
	f := feed{count: slices.Index(l.sets[set].filters, s.filter), slot: l.slotOf(s)}
	indexOf(&l.sets[set].feeds, f)
	return f.slot
}

func (l *layout) setOf(kind setKind, filter int) int {
	i := slices.IndexFunc(l.sets, func(s set) bool { return s.setKind == kind })
	if i < 0 {
		i, l.sets = len(l.sets), append(l.sets, set{setKind: kind})
	}
	indexOf(&l.sets[i].filters, filter)
	return i
}

// indexOf returns the place of an element, which it appends if need be.
func indexOf[T comparable](list *[]T, element T) int {
	if i := slices.Index(*list, element); i >= 0 {
		return i
	}
	*list = append(*list, element)
	return len(*list) - 1
}

// forSlots makes a column or an accumulator for each slot.
func forSlots[T any](l *layout, build func(plan.Call, []vec.Type) (T, error)) []T {
	all := make([]T, len(l.slots))
	for i, s := range l.slots {
		var args []vec.Type
		if s.arg != none {
			args = []vec.Type{l.input[s.arg]}
		}
		all[i], _ = build(plan.Call{Func: s.function}, args) // newLayout has checked the calls
	}
	return all
}
