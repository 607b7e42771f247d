package aggregate

import (
	"slices"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/aggregate/accum"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// A merger is one worker's means to finish groups, one at a time.
type merger struct {
	*operator
	merged []*accum.Accumulator // by slot
	// results has the calls' columns, with the rows oldRow and newRow.
	results *vec.Batch
	out     *flow.Builder
	changes []state.Item
	// earliest is the least due time of what it has stored in this step.
	earliest int64

	// The rest is scratch.
	keys           []string
	nothing        [chunkKeys][]byte
	members        []*vec.Vector // a value of each set
	one            accum.One
	before, after  []int64
	state, scratch []byte
}

const (
	oldRow = iota
	newRow
)

func (o *operator) mergerOf(w *flow.Worker) *merger {
	if o.mergers[w.ID] != nil {
		return o.mergers[w.ID]
	}
	types := o.node.Types()
	m := &merger{
		operator: o, merged: forSlots(o.layout, accum.New), earliest: flow.Never,
		results: vec.NewBatch(types[len(o.node.Keys):]), out: flow.NewBuilder(types, o.down),
	}
	m.results.Resize(2)
	for i, s := range o.sets {
		m.members = append(m.members, &vec.Vector{Type: o.input[s.column]})
		m.members[i].Resize(1)
	}
	o.mergers[w.ID] = m
	return m
}

// mergeStates finishes some of the groups that the step has touched.
func (m *merger) mergeStates(w *flow.Worker, groups *spill.Groups) error {
	for first := 0; first < groups.Len() && !w.Task.Stopped(); first += chunkKeys {
		n := min(chunkKeys, groups.Len()-first)
		m.keys = m.keys[:0]
		for i := 0; m.groups != nil && i < n; i++ {
			m.keys = append(m.keys, string(prefixGroup)+groups.Key(first+i))
		}
		stored, err := m.read(m.groups, func(key string) string { return key[1:] })
		for i := 0; err == nil && i < n; i++ {
			if m.groups == nil {
				err = m.selectGroup(w, groups.Key(first+i), groups.Entries(first+i))
			} else {
				err = m.updateGroup(w, m.keys[i], stored[i], groups.Entries(first+i))
			}
		}
		if err == nil {
			err = m.write(m.groups)
		}
		if err != nil {
			return err
		}
	}
	if w.Task.Err != nil {
		return w.Task.Err
	}
	return m.out.Flush(w)
}

// read returns what a table, which may be nil, has for m.keys. It knows that nothing is
// stored of a group that is due before the first.
func (m *merger) read(table *engine.State, groupOf func(key string) string) ([][]byte, error) {
	if table == nil {
		return m.nothing[:], nil
	}
	if m.node.Closes == nil {
		return table.Get(m.env.Context(), m.keys...)
	}
	asked, places := make([]string, 0, len(m.keys)), make([]int, 0, len(m.keys))
	for i, key := range m.keys {
		if state.TimeAt(groupOf(key)) >= m.next {
			asked, places = append(asked, key), append(places, i)
		}
	}
	found, err := table.Get(m.env.Context(), asked...)
	stored := make([][]byte, len(m.keys))
	for i, value := range found {
		stored[places[i]] = value
	}
	return stored, err
}

func (m *merger) write(table *engine.State) error {
	if len(m.changes) == 0 {
		return nil
	}
	err := table.Apply(m.env.Context(), m.changes)
	clear(m.changes)
	m.changes = m.changes[:0]
	return err
}

func (m *merger) selectGroup(w *flow.Worker, group string, entries []spill.Entry) error {
	if m.holdsValues {
		var size int64
		for _, e := range entries {
			size += int64(len(e.Value))
		}
		if err := m.env.Memory.CheckWhole("the values of one group", size); err != nil {
			return adviseSketch(err)
		}
	}
	m.load(nil)
	m.mergeEntries(entries)
	if err := m.compute(newRow); err != nil {
		return err
	}
	return m.give(w, group, newRow, 1)
}

// updateGroup merges a group's partial states with the stored one, which may be nil.
func (m *merger) updateGroup(w *flow.Worker, key string, stored []byte, entries []spill.Entry) error {
	group, closes := key[1:], m.node.Closes != nil
	m.load(stored)
	// A row that fails now failed before, and was never given.
	hadRow := stored != nil && !closes && m.compute(oldRow) == nil
	m.mergeEntries(entries)
	if m.retracts && len(m.node.Keys) > 0 && m.countIn(0) == 0 {
		if stored != nil {
			m.changes = append(m.changes, state.Item{Key: key})
		}
		return m.replace(w, group, hadRow, false)
	}
	if err := m.readSets(group, !closes); err != nil {
		return err
	}
	if m.closesNow(group) {
		if stored != nil {
			m.changes = append(m.changes, state.Item{Key: key})
		}
		return m.closeGroup(w, group)
	}
	if m.save(); string(m.state) == string(stored) {
		return nil
	}
	m.changes = append(m.changes, state.Item{Key: key, Value: slices.Clone(m.state)})
	if m.noteStored(group); closes {
		return nil
	}
	return m.replace(w, group, hadRow, true)
}

// readSets brings the slots up to date that depend on the order of a set.
func (m *merger) readSets(group string, percentiles bool) (err error) {
	for i := 0; err == nil && i < len(m.extremes); i++ {
		err = m.mendExtreme(m.extremes[i], group)
	}
	if err != nil || !percentiles {
		return err
	}
	return m.findPercentiles(group)
}

func (m *merger) findPercentiles(group string) (err error) {
	for i := 0; err == nil && i < len(m.percentiles); i++ {
		err = m.findPercentile(m.percentiles[i], group)
	}
	return err
}

// load starts a group with its stored state, or nil.
func (m *merger) load(stored []byte) {
	rest := vec.String(stored[min(1, len(stored)):])
	for i, a := range m.merged {
		if a.Reset(); stored != nil && m.slots[i].source != fromLeaving {
			rest = a.Merge(rest)
		}
	}
}

func (m *merger) save() {
	m.state = append(m.state[:0], stateFormat)
	for i, a := range m.merged {
		if m.slots[i].source != fromLeaving {
			m.state = a.Append(m.state)
		}
	}
}

func (m *merger) mergeEntries(entries []spill.Entry) {
	for _, e := range entries {
		for _, a := range m.merged {
			e.Value = a.Merge(e.Value)
		}
	}
}

// countIn returns the result of a slot that counts.
func (m *merger) countIn(slot int) int64 {
	m.scratch = m.merged[slot].Append(m.scratch[:0])
	n, _ := vec.ReadInt(vec.String(m.scratch))
	return n
}
