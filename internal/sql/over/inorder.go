package over

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/partition"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// waitingRows is the most in a chunk of rows that wait. A step reads those of a chunk that are
// not yet due in vain.
const waitingRows = 128

// A key's entry has, with its numbers as varints:
//
//	| when it expires | dense rank | log | for each frame: from, to, its aggregates' states |
//
// A key that can expire has one timer, which is no later than that. It is set again when it fires too early.

func (o *operator) finishInOrder() error {
	if err := o.Waiting.Release(o.Env.Now); err != nil {
		return err
	}
	if err := o.Timers.Release(o.Env.Settled); err != nil {
		return err
	}
	return o.EachKey(state.EntryKey, o.advance)
}

func (o *operator) due(r partition.Row) int64 {
	return later(partition.Time(r.Value), o.Node.InOrder.After)
}

// later stops short of Never, as flow.DueAt does.
func later(t, by int64) int64 { return min(t, flow.Never-1-max(by, 0)) + by }

func (o *operator) advance(t *partition.Task, g partition.Group) error {
	ready := 0
	for ready < len(g.Rows) && o.due(g.Rows[ready]) <= o.Env.Now {
		ready++
	}
	if err := o.Waiting.Hold(t, g.Key, g.Rows[ready:], waitingRows, o.due); err != nil || ready == 0 && !g.Woken {
		return err
	}
	w := o.walks[t.Worker.ID]
	expires := w.load(g)
	if ready > 0 {
		last := o.due(g.Rows[ready-1])
		o.Env.Closed(last)
		if err := w.give(t, g.Rows[:ready]); err != nil {
			return err
		}
		if o.reach != flow.Never {
			expires = later(last, o.reach)
		}
	}
	if expires != flow.Never && expires <= o.Env.Settled {
		if g.Stored != nil {
			w.log.drop(t, w.log.base)
			t.Set(state.EntryKey(g.Key), nil)
		}
		return nil
	}
	if expires != flow.Never && (g.Stored == nil || g.Woken) {
		o.Timers.Wake(t, expires, g.Key)
	}
	if ready > 0 {
		t.Set(state.EntryKey(g.Key), w.save(t, expires))
	}
	return nil
}

// reach returns for how long a row can matter to later ones, or Never.
func reach(calls []plan.Call) (longest int64, _ error) {
	for _, call := range calls {
		f := call.Frame
		if f == nil || !f.Range || f.Start.Unbounded {
			return flow.Never, nil
		}
		if f.Start.Distance == nil {
			continue
		}
		distance, err := expr.Eval(f.Start.Distance)
		if err != nil {
			return 0, err
		}
		s := distance.Spans[0]
		days := max(28*int64(s.Months), 31*int64(s.Months))
		if s.Months != 0 {
			days += 3 // a short month may cut the day
		}
		longest = max(longest, clamp(days, farDays)*vec.MicrosPerDay+fixedPart(s))
	}
	return longest, nil
}

func (w *walk) load(g partition.Group) (expires int64) {
	w.reset()
	w.log.key = g.Key
	stored := partition.Fields(g.Stored)
	if stored == nil {
		return flow.Never
	}
	expires, w.denseRank = stored.Int(), stored.Int()
	w.log.load(&stored)
	for _, f := range w.frames {
		f.from, f.to = stored.Int(), stored.Int()
		for _, a := range f.aggregates {
			a.state.load(&stored)
		}
	}
	return expires
}

func (w *walk) save(t *partition.Task, expires int64) []byte {
	end := w.log.end()
	first := end
	for _, f := range w.frames {
		first = min(first, f.needs())
	}
	for _, c := range w.others {
		first = min(first, max(end-c.Offset, 0))
	}
	w.entry = binary.AppendVarint(binary.AppendVarint(w.entry[:0], expires), w.denseRank)
	w.entry = w.log.save(t, w.entry, first)
	for _, f := range w.frames {
		w.entry = binary.AppendVarint(binary.AppendVarint(w.entry, f.from), f.to)
		for _, a := range f.aggregates {
			w.entry = a.state.save(w.entry)
		}
	}
	return slices.Clone(w.entry)
}
