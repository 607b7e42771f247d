package aggregate

import (
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/vec"
)

// compute sets a row of results from the group in hand.
func (m *merger) compute(row int) error {
	for i := range m.outputs {
		o := &m.outputs[i]
		if err := m.merged[o.slot].ResultOf(&o.call, m.results.Columns[i], row); err != nil {
			return err
		}
	}
	return nil
}

// replace takes back the old row of the group in hand and gives the new one, unless they are equal.
func (m *merger) replace(w *flow.Worker, group string, hadRow, hasRow bool) error {
	if hasRow {
		if cause := m.compute(newRow); cause != nil {
			if err := m.reject(w, group, cause); err != nil {
				return err
			}
			hasRow = false
		}
	}
	if hadRow && hasRow && m.unchanged() {
		return nil
	}
	if hadRow {
		if err := m.give(w, group, oldRow, -1); err != nil {
			return err
		}
	}
	if !hasRow {
		return nil
	}
	return m.give(w, group, newRow, 1)
}

func (m *merger) unchanged() bool {
	for _, v := range m.results.Columns {
		m.scratch = v.AppendKey(m.scratch[:0], oldRow)
		split := len(m.scratch)
		if m.scratch = v.AppendKey(m.scratch, newRow); string(m.scratch[:split]) != string(m.scratch[split:]) {
			return false
		}
	}
	return true
}

// give needs the group's memory until the next Flush.
func (m *merger) give(w *flow.Worker, group string, row int, weight int64) error {
	keys, i := len(m.node.Keys), m.out.Row()
	vec.ReadKey(m.out.Columns[:keys], i, m.keysOf(group))
	for c, v := range m.results.Columns {
		m.out.Columns[keys+c].Set(i, v, row)
	}
	return m.out.Add(w, weight)
}

// reject reports a group whose result is an error, by its keys.
func (m *merger) reject(w *flow.Worker, group string, cause error) error {
	if m.env.Reject == nil {
		return cause
	}
	columns := m.node.Columns[:len(m.node.Keys)]
	b := vec.NewBatch(vec.Types(columns))
	b.Resize(1)
	vec.ReadKey(b.Columns, 0, m.keysOf(group))
	return m.env.Reject(w, b, 0, columns, cause)
}

func (o *operator) keysOf(group string) string {
	if o.node.Closes != nil {
		return group[dueBytes:]
	}
	return group
}
