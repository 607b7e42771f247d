package order

import (
	"github.com/weir/weir/internal/sql/partition"
)

// A merge lays a step's rows over the stored rows of a key, as far as either can rank.
type merge struct {
	old, new      ranker
	before, after []partition.Row
	step          []partition.Row // those not yet reached
	changed       []partition.Row // those reached, with their new weights
	oldDone       bool
	newDone       bool
}

// updateRows is for keys whose rows are stored one by one: all of them if the input takes
// rows back, and otherwise those that rank.
func (t *top) updateRows(task *partition.Task, g partition.Group) error {
	if len(g.Rows) == 0 {
		return nil
	}
	w := &t.workers[task.Worker.ID]
	m := merge{old: t.ranker, new: t.ranker, before: w.before[:0], after: w.after[:0], step: g.Rows}
	size, stopped := int64(0), false
	err := t.ScanRows(g.Key, "", func(stored partition.Row) (bool, error) {
		m.addStored(stored)
		size += int64(len(stored.Value))
		stopped = m.oldDone && m.newDone
		return !stopped, t.Env.Memory.CheckWhole("the first rows of one key", size)
	})
	if err != nil {
		return err
	}
	for !stopped && len(m.step) > 0 {
		m.addStep(0)
	}
	w.before, w.after = m.before, m.after
	if t.grows {
		storeChange(task, g.Key, m.before, m.after)
	} else {
		for _, row := range m.changed {
			task.SetRow(g.Key, row)
		}
		if err := task.AddRows(g.Key, m.step); err != nil {
			return err
		}
	}
	return t.giveChange(task, m.before, m.after)
}

func (m *merge) addStored(row partition.Row) {
	if _, weight := m.old.next(row); weight > 0 {
		m.before = append(m.before, partition.Row{Value: row.Value, Weight: weight})
	} else {
		m.oldDone = true
	}
	for len(m.step) > 0 && m.step[0].Value < row.Value {
		m.addStep(0)
	}
	if len(m.step) > 0 && m.step[0].Value == row.Value {
		m.addStep(row.Weight)
	} else {
		m.addNew(row)
	}
}

func (m *merge) addStep(stored int64) {
	row := partition.Row{Value: m.step[0].Value, Weight: m.step[0].Weight + stored}
	m.step, m.changed = m.step[1:], append(m.changed, row)
	m.addNew(row)
}

func (m *merge) addNew(row partition.Row) {
	if row.Weight <= 0 {
		return
	}
	if _, row.Weight = m.new.next(row); row.Weight > 0 {
		m.after = append(m.after, row)
	} else {
		m.newDone = true
	}
}

// storeChange replaces one sorted list of stored rows by another.
func storeChange(task *partition.Task, key string, before, after []partition.Row) {
	for len(before)+len(after) > 0 {
		switch {
		case len(after) == 0 || len(before) > 0 && before[0].Value < after[0].Value:
			task.SetRow(key, partition.Row{Value: before[0].Value})
			before = before[1:]
		case len(before) > 0 && before[0].Value == after[0].Value:
			if before[0].Weight != after[0].Weight {
				task.SetRow(key, after[0])
			}
			before, after = before[1:], after[1:]
		default:
			task.SetRow(key, after[0])
			after = after[1:]
		}
	}
}
