package pgcatalog

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// A Runner gives the rows of a plan that reads no record.
type Runner func(p *plan.Plan, take func(*vec.Batch) error) error

// Fill replaces each scan of a built-in table by its rows. The tables of columns come last,
// so that what the plan joins them with can say which relations matter.
func (c *Catalog) Fill(p *plan.Plan, run Runner) error {
	for _, ofColumns := range []bool{false, true} {
		for _, n := range p.Nodes {
			if n.Op != plan.Scan || !n.Table.BuiltIn {
				continue
			}
			schema, name, _ := strings.Cut(n.Table.Name, ".")
			if t := tables()[schema][name]; (t.ofColumn != nil) == ofColumns {
				rows, err := c.rowsOf(t, p, n, run)
				if err != nil {
					return err
				}
				*n = *valuesOf(n, rows)
			}
		}
	}
	return nil
}

func (c *Catalog) rowsOf(t *table, p *plan.Plan, scan *plan.Node, run Runner) (rows []row, _ error) {
	if t.rows != nil {
		return t.rows(c), nil
	}
	l, err := c.relations()
	if err != nil {
		return nil, err
	}
	var relations []*relation
	for _, r := range l.all {
		if own := t.ofRelation(c, r); own != nil {
			rows, relations = append(rows, own), append(relations, r)
		}
	}
	if t.ofColumn == nil {
		return rows, nil
	}
	starts, rows := rows, nil
	for _, i := range needed(p, scan, starts, run) {
		columns, err := c.columnsOf(relations[i])
		if err != nil {
			return nil, err
		}
		for place, column := range columns {
			rows = append(rows, slices.Concat(starts[i], t.ofColumn(place+1, column)))
		}
	}
	return rows, nil
}

// valuesOf keeps the fields that a scan reads.
func valuesOf(scan *plan.Node, rows []row) *plan.Node {
	n := &plan.Node{Op: plan.Values, Columns: scan.Columns, Rows: make([][]*expr.Expr, len(rows))}
	for i, r := range rows {
		for _, f := range scan.Table.Fields {
			n.Rows[i] = append(n.Rows[i], constant(r[f.Place], f.Type))
		}
	}
	return n
}

// needed returns the indexes of the relations whose columns can reach the result. Each of starts has one value,
// for the field that tells relations apart. A test that fails rules out none, as the query itself may never reach it.
func needed(p *plan.Plan, scan *plan.Node, starts []row, run Runner) (indexes []int) {
	kept := map[string]bool{}
	for _, start := range starts {
		kept[start[0]] = true
	}
	if place := slices.IndexFunc(scan.Table.Fields, func(f plan.Field) bool { return f.Place == 0 }); place >= 0 {
		key := &plan.Node{Op: plan.Scan, Columns: scan.Columns[place : place+1], Table: &plan.Table{Fields: scan.Table.Fields[place : place+1]}}
		for _, test := range p.Restrictions(scan, place, valuesOf(key, starts)) {
			if passed, err := firstColumn(test, run); err == nil {
				keepOnly(kept, passed)
			}
		}
	}
	for i, start := range starts {
		if kept[start[0]] {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func keepOnly(set, passed map[string]bool) {
	for value := range set {
		set[value] = set[value] && passed[value]
	}
}

func firstColumn(p *plan.Plan, run Runner) (map[string]bool, error) {
	values := map[string]bool{}
	return values, run(p, func(b *vec.Batch) error {
		for i := range b.Len {
			if !b.Columns[0].IsNull(i) {
				values[string(vec.AppendText(nil, b.Columns[0], i))] = true
			}
		}
		return nil
	})
}
