package exec

import (
	"context"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// A view's rows are the state of this name. Each is a key, after rowPrefix, whose value is how
// many times it is there.
const (
	viewState = "rows"
	rowPrefix = "r"
)

func (b *builder) addView(node *engine.Node) flow.Sink {
	table, changes := node.Save(viewState, jobs.Operator{Kind: "SQL view"}), spill.NewExchange(b.env.Memory, b.env.Workers)
	node.AddAction()
	b.cold = append(b.cold, table)
	node.Operator = operator{
		step: b.stepping(func() error {
			if err := b.endStep(); err != nil {
				return err
			}
			return b.env.EachGroup(changes, func(_ *flow.Worker, groups *spill.Groups) error { return applyToView(b.env.Context(), table, groups) })
		}),
	}
	return asKeys(b.env, changes.Add)
}

func applyToView(ctx context.Context, table *engine.State, groups *spill.Groups) error {
	var (
		keys []string
		sums []int64
	)
	for g := range groups.Len() {
		var sum int64
		for _, e := range groups.Entries(g) {
			sum += e.Weight
		}
		if sum != 0 {
			keys, sums = append(keys, rowPrefix+groups.Key(g)), append(sums, sum)
		}
	}
	old, err := table.Get(ctx, keys...)
	if err != nil {
		return err
	}
	items := make([]state.Item, len(keys))
	for i, key := range keys {
		if items[i].Key = key; old[i] != nil {
			before, _ := vec.ReadInt(vec.String(old[i]))
			sums[i] += before
		}
		if sums[i] != 0 {
			items[i].Value = vec.AppendInt(nil, sums[i])
		}
	}
	return table.Apply(ctx, items)
}

// ReadView gives some fields of the rows that a view's job has committed, all as of one commit.
// It gives none, and says so, before the first.
func ReadView(ctx context.Context, b backend.Backend, job string, columns []vec.Column, t *plan.Table, emit func(*vec.Batch) error) (started bool, _ error) {
	record, err := b.Job(ctx, job)
	if err != nil || !record.HasCommitted() {
		return false, err
	}
	var chosen vec.Batch
	out := newRefill(vec.Types(columns), vec.ReadKey, func(all *vec.Batch) error {
		chosen.Len, chosen.Columns = all.Len, chosen.Columns[:0]
		for _, field := range t.Fields {
			chosen.Columns = append(chosen.Columns, all.Columns[field.Place])
		}
		return emit(&chosen)
	})
	prefix := rowPrefix + string(t.Hint.Prefix)
	q := backend.StateQuery{Job: job, Operator: viewState, Lower: []byte(prefix), Upper: []byte(state.PrefixEnd(prefix))}
	return true, b.ScanState(ctx, q, func(page backend.StatePage) error {
		for i, key := range page.Keys {
			times, _ := vec.ReadInt(vec.String(page.Values[i]))
			if err := out.repeat(vec.String(key[len(rowPrefix):]), times); err != nil {
				return err
			}
		}
		return out.flush()
	})
}
