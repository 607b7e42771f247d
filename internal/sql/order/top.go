package order

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/partition"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// maxListed is the most rows that are stored as one value, which each change rewrites. It is
// part of the stored format.
const maxListed = 128

type top struct {
	*partition.Base
	ranker   ranker // that has seen no row
	inputs   int    // columns
	numbered bool   // it adds the rank as a column
	grows    bool   // its input takes no row back
	workers  []topWorker
}

type topWorker struct {
	best          best
	before, after []partition.Row
	was, is       []place
}

// A place is a row that the operator gives. Its rank is 0 unless that is a column.
type place struct {
	partition.Row
	rank int64
}

// NewTop returns the operator of a Top.
func NewTop(n *plan.Node, env *flow.Env, down flow.Sink) (flow.Operator, error) {
	by, known := rankings[cmp.Or(n.Rank, "row_number")]
	if !known {
		return nil, fault.New(fault.ErrInvalid, "%s is no rank; use row_number, rank or dense_rank", n.Rank)
	}
	inputs := len(n.Inputs[0].Columns)
	return &top{
		Base: partition.New(n, n.Order, env, down), ranker: ranker{by: by, last: lastRank(n)},
		inputs: inputs, numbered: len(n.Columns) > inputs, grows: !n.Inputs[0].Changes, workers: make([]topWorker, env.Workers),
	}, nil
}

func (t *top) Input(i int) flow.Sink {
	switch {
	case t.ranker.last == 0:
		return func(*flow.Worker, *vec.Batch) error { return nil }
	case t.grows:
		return t.prune
	}
	return t.Base.Input(i)
}

func (t *top) Finish() error {
	if slices.ContainsFunc(t.workers, func(w topWorker) bool { return w.best.counted > 0 }) {
		if err := t.Env.Run(len(t.workers), func(_ *flow.Worker, i int) error { return t.passOn(i) }); err != nil {
			return err
		}
	}
	listed := t.grows && t.ranker.by == rowNumber && t.ranker.last <= maxListed
	switch {
	case !t.Env.Live():
		return t.EachKey(nil, t.giveAll)
	case t.Node.Closes != nil && t.grows:
		return t.finishWindows(listed)
	case t.Node.Closes != nil:
		return t.EachClosed(t.giveAll)
	case listed:
		return t.EachKey(state.EntryKey, t.updateList)
	}
	return t.EachKey(nil, t.updateRows)
}

func (t *top) giveAll(task *partition.Task, g partition.Group) error {
	return t.giveChange(task, nil, g.Rows)
}

// finishWindows holds only the rows that can win: one list for a key, or else each step's best.
func (t *top) finishWindows(listed bool) error {
	if err := t.Waiting.Release(t.Env.Now); err != nil {
		return err
	}
	var stored func(string) string
	if listed {
		stored = func(key string) string { return t.Waiting.Key(state.TimeAt(key), key) }
	}
	return t.EachKey(stored, func(task *partition.Task, g partition.Group) error {
		due := state.TimeAt(g.Key)
		if due <= t.Env.Now {
			t.Env.Closed(due)
			return t.giveAll(task, g)
		}
		before, after := t.mergeList(task, g)
		if !listed {
			return t.Waiting.Hold(task, g.Key, after, len(after), func(partition.Row) int64 { return due })
		}
		if !slices.Equal(before, after) {
			t.Waiting.Put(task, due, g.Key, partition.Chunk(after))
		}
		return nil
	})
}

func (t *top) mergeList(task *partition.Task, g partition.Group) (before, after []partition.Row) {
	w, r := &t.workers[task.Worker.ID], t.ranker
	if g.Stored == nil {
		return nil, r.cut(g.Rows)
	}
	w.before = partition.ReadChunk(w.before[:0], g.Stored)
	w.after = append(append(w.after[:0], w.before...), g.Rows...)
	return w.before, r.cut(partition.Sum(w.after))
}

func (t *top) updateList(task *partition.Task, g partition.Group) error {
	before, after := t.mergeList(task, g)
	if slices.Equal(before, after) {
		return nil
	}
	task.Set(state.EntryKey(g.Key), partition.Chunk(after))
	return t.giveChange(task, before, after)
}

// giveChange gives the difference between the first of two sorted lists of rows.
func (t *top) giveChange(task *partition.Task, before, after []partition.Row) (err error) {
	w := &t.workers[task.Worker.ID]
	w.was, w.is = t.appendPlaces(w.was[:0], before), t.appendPlaces(w.is[:0], after)
	for was, is := w.was, w.is; err == nil && len(was)+len(is) > 0; {
		switch {
		case len(was) > 0 && len(is) > 0 && was[0].Value == is[0].Value && was[0].rank == is[0].rank:
			err = t.give(task, is[0], was[0].Weight, is[0].Weight)
			was, is = was[1:], is[1:]
		case len(is) == 0 || len(was) > 0 && was[0].Value <= is[0].Value:
			err = t.give(task, was[0], was[0].Weight, 0)
			was = was[1:]
		default:
			err = t.give(task, is[0], 0, is[0].Weight)
			is = is[1:]
		}
	}
	return err
}

func (t *top) appendPlaces(places []place, rows []partition.Row) []place {
	r, offset := t.ranker, t.Node.Offset
	for _, row := range rows {
		rank, weight := r.next(row)
		if weight == 0 {
			break
		}
		if r.by == rowNumber && rank <= offset {
			rank, weight = offset+1, weight-(offset+1-rank)
		}
		if rank <= offset || weight <= 0 {
			continue
		}
		if !t.numbered {
			rank = 0
		}
		places = append(places, place{partition.Row{Value: row.Value, Weight: weight}, rank})
	}
	return places
}

// give changes how many copies of a row there are.
func (t *top) give(task *partition.Task, p place, from, to int64) error {
	if from == to {
		return nil
	}
	if !t.numbered || t.ranker.by != rowNumber {
		return t.giveRow(task, p.Value, p.rank, to-from)
	}
	for i := min(from, to); i < max(from, to); i++ {
		if err := t.giveRow(task, p.Value, p.rank+i, int64(cmp.Compare(to, from))); err != nil {
			return err
		}
	}
	return nil
}

func (t *top) giveRow(task *partition.Task, value string, rank, weight int64) error {
	out := task.Out
	partition.Read(out.Columns[:t.inputs], out.Row(), value)
	if t.numbered {
		out.Columns[t.inputs].Ints[out.Row()] = rank
	}
	return out.Add(task.Worker, weight)
}
