package join

import (
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// finishStep gives new × new, old × new and new × old, and then stores the new.
func (j *Join) finishStep() error {
	for _, s := range j.stores {
		if err := s.begin(); err != nil {
			return err
		}
	}
	err := j.env.EachGroup(j.exchange, func(w *flow.Worker, groups *spill.Groups) error { return j.worker(w).on(w).step(groups) })
	for i := 0; err == nil && i < len(j.stores); i++ {
		err = j.stores[i].tidy()
	}
	return err
}

func (w *worker) step(groups *spill.Groups) error {
	if err := w.joinNew(groups); err != nil {
		return err
	}
	for side := range 2 {
		if err := w.joinStored(side, groups); err != nil {
			return err
		}
	}
	if err := w.giveIndexed(w.indexes[0], w.indexes[1]); err != nil {
		return err
	}
	for side, x := range w.indexes {
		if err := w.stores[side].add(x, groups); err != nil {
			return err
		}
	}
	return nil
}

// storedRows are some of one side, on their way to a probe.
type storedRows struct {
	batch  *vec.Batch
	groups []int32
	// keys and matches are as stored, if the side is watched.
	keys    []string
	matches []int64
}

// joinStored has the stored rows of a side probe the new ones of the other.
func (w *worker) joinStored(side int, groups *spill.Groups) error {
	s, x := w.stores[side], w.indexes[1-side]
	if w.stored[side] == nil {
		w.stored[side] = &storedRows{batch: vec.NewBatch(w.node.Inputs[side].Types())}
		w.stored[side].batch.Resize(vec.BatchRows)
	}
	rows := w.stored[side]
	take := func(g int, r storedRow) (rest string, _ error) {
		i := len(rows.groups)
		rest = vec.ReadRow(rows.batch.Columns, i, r.row)
		rows.batch.SetWeight(i, r.weight)
		rows.groups, rows.keys, rows.matches = append(rows.groups, int32(g)), append(rows.keys, r.key), append(rows.matches, r.matches)
		if len(rows.groups) < vec.BatchRows {
			return rest, nil
		}
		return rest, w.probeStored(side)
	}
	for g := 0; s.hasKeys && g < groups.Len(); g++ {
		if x.size(g) == 0 {
			continue
		}
		if err := s.scan(groups.Key(g), func(r storedRow) (string, error) { return take(g, r) }); err != nil {
			return err
		}
	}
	if err := s.scanBundles(groups, x, take); err != nil {
		return err
	}
	return w.probeStored(side)
}

func (w *worker) probeStored(side int) error {
	rows := w.stored[side]
	defer func() {
		rows.batch.Resize(vec.BatchRows)
		rows.groups, rows.keys, rows.matches = rows.groups[:0], rows.keys[:0], rows.matches[:0]
	}()
	rows.batch.Truncate(len(rows.groups))
	if err := w.probe(w.indexes[1-side], rows.batch, rows.groups); err != nil || !w.node.Join.Watches(side) {
		return err
	}
	var changes changes
	w.lone.reset()
	for i, more := range w.matches {
		before, weight := rows.matches[i], rows.batch.Weight(i)
		if more != 0 {
			changes.setCounts(rows.keys[i], weight, before+more)
		}
		if had, has := before != 0, before+more != 0; had != has {
			w.lone.add(i, -weight, had)
			w.lone.add(i, weight, has)
		}
	}
	if err := w.stores[side].table.Apply(w.env.Context(), changes); err != nil {
		return err
	}
	return w.giveLone(side, rows.batch)
}
