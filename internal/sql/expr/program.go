package expr

import (
	"context"
	"slices"
	"strings"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/vec"
)

// maxValues bounds the memory of a Program, in which each node has a vector: a large one
// runs on so few rows at a time that it holds about this many values.
const maxValues = 1 << 20

// A Program evaluates an expression for one worker.
type Program struct {
	// Context, unless nil, ends a Run that has a slow function.
	Context context.Context
	// Pin, unless nil, hears by how many bytes the texts that it holds have grown or shrunk, and may refuse.
	Pin func(bytes int64) error

	root    *node
	all     []int32 // 0, 1, 2, ...
	maxRows int

	// For a batch of more than maxRows:
	reads []int // the columns that root reads
	part  vec.Batch
	out   vec.Vector
	// cloned is the size of out's texts.
	cloned int64
}

// Compile checks an expression, which may have been stored, and prepares it to run.
func Compile(e *Expr, funcs Funcs) (*Program, error) {
	p := &Program{out: vec.Vector{Type: e.Type}}
	root, err := p.compile(e, funcs)
	if err != nil {
		return nil, err
	}
	p.root, p.maxRows = root, max(maxValues/root.vectors(), 1)
	e.EachColumn(func(place int) { p.reads = append(p.reads, place) })
	slices.Sort(p.reads)
	p.reads = slices.Compact(p.reads)
	return p, nil
}

// Run returns the value for each row, or the error of some row. The vector is valid until
// the next Run and for as long as b is, whose columns and texts it may share.
func (p *Program) Run(b *vec.Batch) (*vec.Vector, error) {
	for len(p.all) < b.Len {
		p.all = append(p.all, int32(len(p.all)))
	}
	if b.Len > p.maxRows {
		return p.runInParts(b)
	}
	return p.root.eval(b, p.all[:b.Len])
}

func (p *Program) runInParts(b *vec.Batch) (*vec.Vector, error) {
	for len(p.part.Columns) < len(b.Columns) {
		p.part.Columns = append(p.part.Columns, &vec.Vector{})
	}
	p.out.Resize(b.Len)
	_ = p.pin(&p.cloned, -p.cloned) // less is always welcome
	for rows := range slices.Chunk(p.all[:b.Len], p.maxRows) {
		p.part.Len = len(rows)
		for _, c := range p.reads {
			p.part.Columns[c].Type = b.Columns[c].Type
			p.part.Columns[c].Gather(b.Columns[c], rows)
		}
		v, err := p.root.eval(&p.part, p.all[:len(rows)])
		if err != nil {
			return nil, err
		}
		for k, i := range rows {
			p.out.Set(int(i), v, k)
			if len(v.Texts) > 0 && !v.IsNull(k) {
				if err := p.pin(&p.cloned, int64(len(v.Texts[k]))); err != nil {
					return nil, err
				}
				p.out.Texts[i] = strings.Clone(v.Texts[k])
			}
		}
	}
	return &p.out, nil
}

// pin adds bytes to one of the program's counts.
func (p *Program) pin(count *int64, bytes int64) error {
	if p.Pin == nil || bytes == 0 {
		return nil
	}
	*count += bytes
	return p.Pin(bytes)
}

// Eval returns the one value of an expression that reads no column and calls no Go function.
func Eval(e *Expr) (*vec.Vector, error) {
	reads := false
	e.EachColumn(func(int) { reads = true })
	if reads {
		return nil, invalid("%s is not a constant; give a value that reads no column", e.Format(nil))
	}
	p, err := Compile(e, nil)
	if err != nil {
		return nil, err
	}
	return p.Run(&vec.Batch{Len: 1})
}

// A node is an Expr with what one worker needs to evaluate it.
type node struct {
	expr   *Expr
	inputs []*node
	mode   mode
	kernel kernel

	value  *vec.Vector // of a constant, as one row
	filled int         // how many rows of out have held that value

	batch *vec.Batch
	args  []*vec.Vector
	out   *vec.Vector
	arena []byte     // the bytes of out's texts
	rows  [2][]int32 // for a kernel's subsets of its rows

	program *Program
	pinned  int64 // by out's texts, with the arenas that they keep alive
}

func (p *Program) compile(e *Expr, funcs Funcs) (n *node, err error) {
	n = &node{expr: e, program: p}
	if e.Op == OpColumn {
		return n, nil
	}
	n.out = &vec.Vector{Type: e.Type}
	if e.Op == OpConst {
		n.value, err = constantValue(e)
		return n, err
	}
	o, err := funcs.implementation(e)
	if err != nil {
		return nil, err
	}
	n.mode, n.args, n.inputs = o.mode, make([]*vec.Vector, len(e.Args)), make([]*node, len(e.Args))
	for i, arg := range e.Args {
		if n.inputs[i], err = p.compile(arg, funcs); err != nil {
			return nil, err
		}
	}
	if n.kernel, err = o.build(e); o.slow {
		n.kernel = p.stoppable(n.kernel)
	}
	return n, err
}

// stopped lets a slow kernel give up within a row, as stoppable then drops its result.
func (p *Program) stopped() bool { return p.Context != nil && p.Context.Err() != nil }

func (p *Program) stoppable(slow kernel) kernel {
	const rowsAtOnce = 4
	return func(n *node, rows []int32) (err error) {
		for ; err == nil && len(rows) > 0; rows = rows[min(len(rows), rowsAtOnce):] {
			if err = slow(n, rows[:min(len(rows), rowsAtOnce)]); err == nil && p.Context != nil {
				err = p.Context.Err()
			}
		}
		return err
	}
}

// vectors counts the nodes, other than the constants that IN keeps in a list.
func (n *node) vectors() int {
	count := 1
	for _, input := range n.inputs {
		if n.expr.Op != "in" || input.value == nil {
			count += input.vectors()
		}
	}
	return count
}

func (f Funcs) implementation(e *Expr) (*overload, error) {
	if name, ok := strings.CutPrefix(e.Op, GoPrefix); ok {
		return f.stored(name, e)
	}
	if o := implementation(e); o != nil {
		return o, nil
	}
	err := invalid("this release has no function %s that gives %s; run the plan with the weir that made it", signature(e.Op, e.Args), e.Type.Kind)
	return nil, fault.Mark(ErrNoFunction, err)
}

func constantValue(e *Expr) (*vec.Vector, error) {
	v := &vec.Vector{Type: e.Type}
	v.Resize(1)
	switch {
	case e.Value == nil:
		v.SetNull(0)
	case e.Type.Kind == vec.Unknown:
		v.Texts[0] = *e.Value
	default:
		return v, vec.Parse(v, 0, *e.Value)
	}
	return v, nil
}

// eval returns a vector as long as the batch, in which only the given rows have a meaning.
// No other row can make it fail.
func (n *node) eval(b *vec.Batch, rows []int32) (_ *vec.Vector, err error) {
	switch {
	case n.out == nil:
		return b.Columns[n.expr.Column], nil
	case n.value != nil:
		return n.broadcast(b.Len), nil
	}
	n.batch, n.arena = b, n.arena[:0]
	_ = n.program.pin(&n.pinned, int64(cap(n.arena))-n.pinned) // it can only be less
	n.out.Resize(b.Len)
	if n.mode == lazy {
		return n.out, n.kernel(n, rows)
	}
	for i, input := range n.inputs {
		if n.args[i], err = input.eval(b, rows); err != nil {
			return nil, err
		}
	}
	if n.mode == strict {
		for _, arg := range n.args {
			rows = n.withoutNulls(arg, rows)
		}
	}
	return n.out, n.kernel(n, rows)
}

// withoutNulls returns the rows in which arg has a value, and makes the others NULL.
func (n *node) withoutNulls(arg *vec.Vector, rows []int32) []int32 {
	if len(arg.Nulls) == 0 {
		return rows
	}
	kept := n.rows[0][:0]
	for _, i := range rows {
		if arg.Nulls[i] {
			n.out.SetNull(int(i))
		} else {
			kept = append(kept, i)
		}
	}
	n.rows[0] = kept
	return kept
}

func (n *node) broadcast(rows int) *vec.Vector {
	n.out.Resize(rows)
	if rows > n.filled || n.expr.Value == nil {
		for i := range rows {
			n.out.Set(i, n.value, 0)
		}
		n.filled = rows
	}
	return n.out
}
