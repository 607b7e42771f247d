// Package accum has SQL's aggregate functions, as states that take values and merge.
//
// Every state is exact, or is a sketch of the set of its values. So neither a result nor,
// but for percentile_cont, the bytes of a state depend on the order of the values or on
// how they were shared out. Views and jobs store those bytes, so they never change.
package accum

import (
	"slices"
	"unsafe"

	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// Rows are the input of a Column. Values, Groups and Weights are indexed by what Chosen holds.
type Rows struct {
	// Chosen has no row whose value is NULL or whose weight is 0.
	Chosen []int32
	// Values is nil for count(*).
	Values  *vec.Vector
	Groups  []int32
	Weights []int64
}

// A Column has the states of one function for groups that are numbered from 0.
type Column interface {
	// Grow adds empty states until there are n.
	Grow(n int)
	// Reset removes all states.
	Reset()
	// Add takes rows. A negative weight needs a function that is Invertible.
	Add(rows *Rows)
	// Append appends a group's state, which marks its own end.
	Append(dst []byte, group int) []byte
	// Bytes returns about how much memory the states hold.
	Bytes() int64

	merge(group int, state string) (rest string)
	result(group int, call *plan.Call, out *vec.Vector, i int) error
}

// A function is the operations on one kind of state, whose zero value is empty.
type function[S any] struct {
	// add returns about how many bytes it has allocated.
	add    func(states []S, rows *Rows) int
	save   func(s *S, dst []byte) []byte
	load   func(s *S, state string) (rest string) // merges
	finish func(s *S, call *plan.Call, out *vec.Vector, i int) error
}

type column[S any] struct {
	function[S]
	states []S
	heap   int64
}

func (f function[S]) column() Column { return &column[S]{function: f} }

func (c *column[S]) Grow(n int) {
	if n > cap(c.states) {
		c.states = slices.Grow(c.states, n) // doubling copies less than append does
	}
	c.states = c.states[:max(n, len(c.states))]
}

func (c *column[S]) Reset() {
	clear(c.states)
	c.states, c.heap = c.states[:0], 0
}

func (c *column[S]) Add(rows *Rows) { c.heap += int64(c.add(c.states, rows)) }

func (c *column[S]) Append(dst []byte, group int) []byte { return c.save(&c.states[group], dst) }

func (c *column[S]) Bytes() int64 {
	var s S
	return int64(len(c.states))*int64(unsafe.Sizeof(s)) + c.heap
}

func (c *column[S]) merge(group int, state string) string { return c.load(&c.states[group], state) }

func (c *column[S]) result(group int, call *plan.Call, out *vec.Vector, i int) error {
	if len(out.Nulls) > 0 {
		out.Nulls[i] = false
	}
	return c.finish(&c.states[group], call, out, i)
}

// An Accumulator is the state of one call for one group or frame. It ignores the call's
// Filter and Distinct, which are for its user to apply.
type Accumulator struct {
	call   plan.Call
	column Column
	one    One
}

// New returns an empty accumulator for a call with arguments of those types.
func New(call plan.Call, args []vec.Type) (*Accumulator, error) {
	c, err := NewColumn(call, args)
	if err != nil {
		return nil, err
	}
	c.Grow(1)
	return &Accumulator{call: call, column: c}, nil
}

// Add takes row i of v that many times, unless it is NULL. For count(*), v is nil. A negative
// weight takes it back, and needs a function that is Invertible.
func (a *Accumulator) Add(v *vec.Vector, i int, weight int64) {
	if weight != 0 && (v == nil || !v.IsNull(i)) {
		a.one.Add(a.column, 0, v, i, weight)
	}
}

// Result sets row i of out, which has the ResultType. A text stays valid for good.
func (a *Accumulator) Result(out *vec.Vector, i int) error { return a.ResultOf(&a.call, out, i) }

// ResultOf is Result for another call with the same StateOf.
func (a *Accumulator) ResultOf(call *plan.Call, out *vec.Vector, i int) error {
	return a.column.result(0, call, out, i)
}

// Append appends the state, which marks its own end.
func (a *Accumulator) Append(dst []byte) []byte { return a.column.Append(dst, 0) }

// Merge takes the values of the state at the start of a string, and keeps none of its memory.
// After Reset, it loads that state.
func (a *Accumulator) Merge(state string) (rest string) { return a.column.merge(0, state) }

// Reset empties it.
func (a *Accumulator) Reset() {
	a.column.Reset()
	a.column.Grow(1)
}

// One adds single rows to columns without allocating.
type One struct {
	rows          Rows
	value         vec.Vector
	chosen, group [1]int32
	weight        [1]int64
}

// Add gives a group row i of v, which is not NULL.
func (o *One) Add(c Column, group int, v *vec.Vector, i int, weight int64) {
	if o.rows.Chosen == nil {
		o.rows = Rows{Chosen: o.chosen[:], Values: &o.value, Groups: o.group[:], Weights: o.weight[:]}
	}
	if v != nil {
		if o.value.Type.Kind != v.Type.Kind || o.value.Len() == 0 {
			o.value = vec.Vector{Type: v.Type}
			o.value.Resize(1)
		}
		o.value.Set(0, v, i)
	}
	o.group[0], o.weight[0] = int32(group), weight
	c.Add(&o.rows)
}

// addInt adds the integer at the start of a state to a total.
func addInt(total *int64, state string) (rest string) {
	x, rest := vec.ReadInt(state)
	*total += x
	return rest
}
