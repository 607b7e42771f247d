package aggregate

import (
	"slices"

	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/flow"
)

// closingPage is how many stored groups each worker closes at a time.
const closingPage = 4 * chunkKeys

func (o *operator) closesNow(group string) bool {
	return o.node.Closes != nil && isDue(state.TimeAt(group), o.env.Now)
}

func (m *merger) noteStored(group string) {
	if m.node.Closes != nil {
		m.earliest = min(m.earliest, state.TimeAt(group))
	}
}

// closeGroup gives the one row of the group in hand.
func (m *merger) closeGroup(w *flow.Worker, group string) error {
	m.env.Closed(state.TimeAt(group))
	if err := m.findPercentiles(group); err != nil {
		return err
	}
	return m.replace(w, group, false, true)
}

// closeStored closes the groups that are due and that the step has not touched, and drops the
// sets of all that are due. It reads no further back than a key can be, since a table is slow
// to pass over those that it has deleted.
func (o *operator) closeStored() (err error) {
	from, open := o.next, min(o.env.Now, flow.Never-1)+1
	for _, m := range o.mergers {
		if m != nil {
			from, m.earliest = min(from, m.earliest), flow.Never
		}
	}
	if from < open {
		err = o.closeBetween(from, open)
		for set := 0; err == nil && set < len(o.sets); set++ {
			err = o.dropValues(set, from, open)
		}
	}
	if o.next = from; err == nil && (from < open || o.retracts) {
		o.next, err = o.groups.FirstTime(o.env.Context(), prefixGroup, max(from, open))
	}
	return err
}

func (o *operator) closeBetween(from, to int64) error {
	lower, upper := state.TimeKey(prefixGroup, from, ""), state.TimeKey(prefixGroup, to, "")
	return o.drain(o.groups.Table, lower, upper, func(w *flow.Worker, items []state.Item) error {
		m := o.mergerOf(w)
		for _, item := range items {
			m.load(item.Value)
			if err := m.closeGroup(w, item.Key[1:]); err != nil {
				return err
			}
		}
		return m.out.Flush(w)
	})
}

func (o *operator) dropValues(set int, from, to int64) error {
	bound := func(t int64) string { return string(state.AppendTime(appendSetPrefix(nil, set, ""), t)) }
	return o.drain(o.values.Table, bound(from), bound(to), func(*flow.Worker, []state.Item) error { return nil })
}

// drain has the workers visit a range of a table a page at a time, while one deletes those pages.
func (o *operator) drain(table *state.Table, lower, upper string, visit func(*flow.Worker, []state.Item) error) error {
	ctx := o.env.Context()
	for lower != "" && ctx.Err() == nil {
		items, next, err := table.Page(ctx, lower, upper, 2*closingPage*o.env.Workers)
		if err != nil {
			return err
		}
		pages := slices.Collect(slices.Chunk(items, closingPage))
		err = o.env.Run(1+len(pages), func(w *flow.Worker, i int) error {
			if i > 0 {
				return visit(w, pages[i-1])
			}
			deletions := make([]state.Item, len(items))
			for k, item := range items {
				deletions[k].Key = item.Key
			}
			return table.Apply(ctx, deletions)
		})
		if err != nil {
			return err
		}
		lower = next
	}
	return ctx.Err()
}
