package join

import (
	"github.com/weir/weir/internal/engine/keyset"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// A whole is the index of all of one side.
type whole struct {
	*index
	keys  keyset.Set
	bytes int64 // beside those of the exchange, which its texts refer to
}

// Index tells a SELECT's join that it has all rows of one side. If they fit in memory, the
// others then pass without being held, unless a shared input has already brought some.
func (j *Join) Index(side int) error {
	const bytesPerRow, bytesPerValue = 64, 16
	if j.begun[1-side].Load() {
		return j.setAside()
	}
	parts := j.exchange.Seal()
	if j.exchange.Spilled() {
		return j.setAside()
	}
	all := &whole{index: j.newIndex(side)}
	for part := range parts {
		err := j.exchange.Read(j.env.Context(), 0, part, func(groups *spill.Groups) error {
			for g := range groups.Len() {
				all.keys.Add(groups.Key(g))
			}
			all.take(groups)
			return j.env.Context().Err()
		})
		if err != nil {
			return err
		}
		all.bytes = int64(len(all.entries)) * int64(bytesPerRow+bytesPerValue*len(all.rows.Columns))
		if j.env.Memory.Crowded(all.bytes) {
			return j.exchange.Spill()
		} else if all.bytes > j.env.Memory.Limit() {
			return nil
		}
	}
	j.env.Memory.Grow(all.bytes)
	all.decode()
	all.entries, j.whole = nil, all
	return nil
}

// setAside frees the memory of a join that waits for its other side, as every join of a long chain may.
func (j *Join) setAside() error {
	if !j.env.Memory.Crowded(0) {
		return nil
	}
	return j.exchange.Spill()
}

func (all *whole) probe(w *worker, b *vec.Batch) error {
	side := 1 - all.side
	w.keyColumns, w.groups = b.Pick(w.keyColumns[:0], w.keys[side]), w.groups[:0]
	for i := range b.Len {
		w.key = vec.AppendKey(w.key[:0], w.keyColumns, i)
		g, found := all.keys.Find(vec.String(w.key)) // which has no key with a NULL
		if !found {
			g = -1
		}
		w.groups = append(w.groups, int32(g))
	}
	if err := w.probe(all.index, b, w.groups); err != nil {
		return err
	}
	return w.giveMatched(side, b, w.matches)
}

func (all *whole) finish(j *Join) error {
	defer func() {
		j.env.Memory.Grow(-all.bytes)
		j.exchange.Reset()
		j.whole = nil
	}()
	return j.env.Run(1, func(w *flow.Worker, _ int) error { return j.worker(w).on(w).giveIndexed(all.index) })
}
