package database

import (
	"cmp"
	"context"

	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// viewCopies give all scans of a view in one plan the rows of the same commit. The scans run one at a time.
type viewCopies struct {
	catalog *catalog
	scans   map[string]int
	pool    *spill.Pool
	copies  map[string]*rowSet
}

func (c *catalog) newViewCopies(p *plan.Plan) *viewCopies {
	const shareOfBudget = 4
	memory := cmp.Or(c.db.options.Memory, exec.DefaultMemory) / shareOfBudget
	v := &viewCopies{catalog: c, scans: map[string]int{}, pool: spill.NewStrictPool(memory, c.db.limits.Spill), copies: map[string]*rowSet{}}
	for _, n := range p.Nodes {
		if n.Op == plan.Scan && n.Table.Stream == "" {
			v.scans[n.Table.Name]++
		}
	}
	return v
}

// read copies only a view that is scanned more than once.
func (v *viewCopies) read(ctx context.Context, t *plan.Table, emit func(*vec.Batch) error) error {
	if v.scans[t.Name] < 2 {
		return v.catalog.readView(ctx, t, emit)
	}
	columns, rows := v.catalog.used[t.Name].View.Columns, v.copies[t.Name]
	if rows == nil {
		whole := &plan.Table{Name: t.Name}
		for place, column := range columns {
			whole.Fields = append(whole.Fields, plan.Field{Column: column, Place: place})
		}
		rows = &rowSet{sorter: spill.NewSorter(v.pool, 1)}
		if err := v.catalog.readView(ctx, whole, rows.add); err != nil {
			return err
		}
		v.copies[t.Name] = rows
	}
	return rows.each(ctx, vec.Types(columns), fieldsOf(t, emit))
}

func (v *viewCopies) close() { v.pool.Close() }
