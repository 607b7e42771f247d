package flow

import (
	"errors"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// A Calculator computes expressions for one worker, and sets aside the rows for which one fails.
type Calculator struct {
	env      *Env
	columns  []vec.Column
	programs []*expr.Program
	results  []*vec.Vector
	part     *vec.Batch
	good     []int32
	selected []int32
}

// NewCalculators returns a calculator for each worker, of expressions over rows with those columns.
func NewCalculators(env *Env, columns []vec.Column, exprs ...*expr.Expr) (func(*Worker) *Calculator, error) {
	build := func() (*Calculator, error) {
		c := &Calculator{env: env, columns: columns, results: make([]*vec.Vector, len(exprs))}
		for _, e := range exprs {
			program, err := expr.Compile(e, env.Funcs)
			if err != nil {
				return nil, err
			}
			program.Pin = env.Pin()
			c.programs = append(c.programs, program)
		}
		return c, nil
	}
	_, err := build()
	return PerWorker(env, func() *Calculator {
		c, _ := build() // as the first did
		return c
	}), err
}

// Run returns a vector for each expression. If it has left rows out, it returns the batch of
// the others, which may be empty, in place of b.
func (c *Calculator) Run(w *Worker, b *vec.Batch) (_ *vec.Batch, results []*vec.Vector, err error) {
	c.env.Memory.Pause(w.ID)
	if err = c.run(b); err == nil {
		return b, c.results, nil
	}
	if !c.env.Live() || errors.Is(err, spill.ErrPinned) {
		return nil, nil, err
	}
	if c.part == nil {
		c.part = vec.NewBatch(vec.Types(c.columns))
	}
	c.good = c.good[:0]
	for i := range int32(b.Len) {
		c.part.Gather(b, []int32{i})
		if cause := c.run(c.part); cause == nil {
			c.good = append(c.good, i)
		} else if errors.Is(cause, spill.ErrPinned) {
			return nil, nil, cause
		} else if w.Task.Stopped() {
			return nil, nil, w.Task.Err
		} else if err := c.env.Reject(w, b, int(i), c.columns, cause); err != nil {
			return nil, nil, err
		}
	}
	if c.part.Gather(b, c.good); c.part.Len == 0 {
		return c.part, nil, nil
	}
	return c.part, c.results, c.run(c.part)
}

func (c *Calculator) run(b *vec.Batch) (err error) {
	for i := 0; err == nil && i < len(c.programs); i++ {
		c.programs[i].Context = c.env.Context()
		c.results[i], err = c.programs[i].Run(b)
	}
	return err
}

// Select returns the rows of b for which its one expression is true.
func (c *Calculator) Select(w *Worker, b *vec.Batch) ([]int32, error) {
	computed, results, err := c.Run(w, b)
	if err != nil || computed.Len == 0 {
		return nil, err
	}
	c.selected = c.selected[:0]
	for i := range computed.Len {
		if results[0].IsTrue(i) {
			c.selected = append(c.selected, int32(i))
		}
	}
	for i := 0; computed != b && i < len(c.selected); i++ {
		c.selected[i] = c.good[c.selected[i]]
	}
	return c.selected, nil
}
