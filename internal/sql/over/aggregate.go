package over

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sql/aggregate/accum"
	"github.com/weir/weir/internal/sql/partition"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// An aggregate is a call with a frame.
type aggregate struct {
	arg, filter int // columns, or -1
	out         int
	state       summary
	// value has the result, if that is current.
	value   vec.Vector
	current bool
}

// A summary is the state of an aggregate. Rows leave it in the order in which they came.
type summary interface {
	// change adds or takes back a value that is not NULL. For count(*), v is nil.
	change(row int64, v *vec.Vector, i int, sign int64)
	// result sets a vector of one row. A text stays valid for good.
	result(out *vec.Vector) error
	reset()
	save(dst []byte) []byte
	// load follows reset, and may keep the memory of stored.
	load(stored *partition.Fields)
}

func newAggregate(n *plan.Node, call plan.Call, out int) (*aggregate, error) {
	a := &aggregate{arg: -1, filter: -1, out: out, value: vec.Vector{Type: n.Columns[out].Type}}
	var args []vec.Type
	for _, column := range call.Args {
		a.arg, args = column, append(args, n.Inputs[0].Columns[column].Type)
	}
	if call.Filter != nil {
		a.filter = *call.Filter
	}
	all, err := accum.New(call, args)
	switch {
	case call.Frame.Start.Unbounded || accum.Invertible(call.Func):
		a.state = accumulator{all}
	case call.Func == accum.ApproxCountDistinct:
		a.state = &distinct{last: map[string]int64{}}
	default:
		a.state = &extreme{greatest: call.Func == accum.Max}
	}
	return a, err
}

func (a *aggregate) change(row int64, columns []*vec.Vector, i int, sign int64) {
	var v *vec.Vector
	if a.arg >= 0 {
		v = columns[a.arg]
	}
	if (v == nil || !v.IsNull(i)) && (a.filter < 0 || columns[a.filter].IsTrue(i)) {
		a.state.change(row, v, i, sign)
		a.current = false
	}
}

func (a *aggregate) result(out *vec.Vector, at int) error {
	if !a.current {
		a.value.Resize(1)
		if err := a.state.result(&a.value); err != nil {
			return err
		}
		a.current = true
	}
	out.Set(at, &a.value, 0)
	return nil
}

type accumulator struct{ *accum.Accumulator }

func (a accumulator) change(_ int64, v *vec.Vector, i int, sign int64) { a.Add(v, i, sign) }
func (a accumulator) result(out *vec.Vector) error                     { return a.Result(out, 0) }
func (a accumulator) reset()                                           { a.Reset() }
func (a accumulator) save(dst []byte) []byte                           { return a.Append(dst) }
func (a accumulator) load(stored *partition.Fields) {
	*stored = vec.Bytes(a.Merge(vec.String(*stored)))
}

// A numbered is the key of a row's value.
type numbered struct {
	row int64
	key string
}

func (n numbered) append(dst []byte) []byte {
	return partition.AppendBytes(binary.AppendVarint(dst, n.row), vec.Bytes(n.key))
}

func readNumbered(stored *partition.Fields) numbered {
	return numbered{row: stored.Int(), key: vec.String(stored.Bytes())}
}

// An extreme is min or max. It keeps the values that no later one equals or beats, so the first is the best.
type extreme struct {
	greatest bool
	queue    []numbered
	head     int
	keys     []byte // is never written over
}

func (e *extreme) change(row int64, v *vec.Vector, i int, sign int64) {
	if sign < 0 {
		if e.head < len(e.queue) && e.queue[e.head].row == row {
			e.head++
		}
		return
	}
	const pageBytes = 4 << 10
	if len(e.keys) >= pageBytes {
		e.keys = make([]byte, 0, pageBytes+64)
	}
	start := len(e.keys)
	e.keys = v.AppendKey(e.keys, i)
	key, n := vec.String(e.keys[start:]), len(e.queue)
	for n > e.head && (e.greatest && key >= e.queue[n-1].key || !e.greatest && key <= e.queue[n-1].key) {
		n--
	}
	e.queue = append(e.queue[:n], numbered{row, key})
	if e.head > len(e.queue)/2 {
		e.queue, e.head = slices.Delete(e.queue, 0, e.head), 0
	}
}

func (e *extreme) result(out *vec.Vector) error {
	if e.head == len(e.queue) {
		out.SetNull(0)
	} else {
		out.ReadKey(0, e.queue[e.head].key)
	}
	return nil
}

func (e *extreme) reset() { e.queue, e.head = e.queue[:0], 0 }

func (e *extreme) save(dst []byte) []byte {
	dst = binary.AppendVarint(dst, int64(len(e.queue)-e.head))
	for _, n := range e.queue[e.head:] {
		dst = n.append(dst)
	}
	return dst
}

func (e *extreme) load(stored *partition.Fields) {
	for range stored.Int() {
		e.queue = append(e.queue, readNumbered(stored))
	}
}

// A distinct is approx_count_distinct where rows leave. A sketch cannot take them back, so it is exact.
type distinct struct {
	last map[string]int64 // the last row with each value
	key  []byte
}

func (d *distinct) change(row int64, v *vec.Vector, i int, sign int64) {
	d.key = v.AppendKey(d.key[:0], i)
	if key := vec.String(d.key); sign > 0 {
		d.last[strings.Clone(key)] = row
	} else if d.last[key] == row {
		delete(d.last, key)
	}
}

func (d *distinct) result(out *vec.Vector) error {
	out.Ints[0] = int64(len(d.last))
	return nil
}

func (d *distinct) reset() { d.last = map[string]int64{} }

func (d *distinct) save(dst []byte) []byte {
	dst = binary.AppendVarint(dst, int64(len(d.last)))
	for _, key := range slices.Sorted(maps.Keys(d.last)) {
		dst = numbered{d.last[key], key}.append(dst)
	}
	return dst
}

func (d *distinct) load(stored *partition.Fields) {
	for range stored.Int() {
		n := readNumbered(stored)
		d.last[n.key] = n.row
	}
}
