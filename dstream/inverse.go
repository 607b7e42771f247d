package dstream

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
)

// ReduceByKeyAndWindowInverse is Spark's incremental window: at each slide it
// takes what left out of a key's last result with inverse, and adds what entered
// with f. A key stays, even with no values in the window, until keep returns
// false for it; a nil keep keeps all. The window needs a Name.
//
// It is no faster than [ReduceByKeyAndWindow]. Use it for Spark's results.
func ReduceByKeyAndWindowInverse[K comparable, V any](in DStream[Pair[K, V]], w Window, f, inverse func(V, V) V, keep func(K, V) bool) DStream[Pair[K, V]] {
	op := newWindow("ReduceByKeyAndWindowInverse", in.s.Node, w)
	c := combine(op, in, reducing[K](f))
	window := &inverseWindow[K, V]{
		op: op, combiner: c, reduce: f, inverse: inverse, keep: keep, values: valueCodec[V](op),
		detach: codec.Detacher[V](), totals: state.NewDirectory[K, inverseTotal[V]](c.keys),
	}
	op.Save(w.Name, describe(windowKind(op, "running"), c.keys, window.values)).Remembers = true
	window.log.codec = valueCodec[keyedBatch[V]](op)
	return produce(op, window)
}

// ReduceByWindowInverse is [ReduceByKeyAndWindowInverse] without keys. From its
// first row on it gives one for every window.
func ReduceByWindowInverse[T any](in DStream[T], w Window, f, inverse func(T, T) T) DStream[T] {
	return unkeyed(ReduceByKeyAndWindowInverse(underOneKey(in), w, f, inverse, nil))
}

type inverseWindow[K comparable, V any] struct {
	op              *engine.Node
	reduce, inverse func(V, V) V
	keep            func(K, V) bool
	values          *codec.Value[V]
	detach          func(*V)
	combiner        *combiner[K, V]
	log             batchLog[keyedBatch[V]]

	totals  *state.Directory[K, inverseTotal[V]]
	batches []Pair[int64, keyedBatch[V]]
	counted int64 // the totals include the batches up to this time
}

type inverseTotal[V any] struct{ total, leaving, entering Optional[V] }

func (w *inverseWindow[K, V]) Pending() engine.Pending {
	return engine.Pending{EveryBatch: len(w.batches) > 0 || w.totals.Len() > 0, Open: len(w.batches) > 0}
}

func (w *inverseWindow[K, V]) compute(b *engine.Batch) (none RDD[Pair[K, V]], _ error) {
	combined, err := w.combiner.encoded(b)
	if err != nil {
		return none, err
	}
	if len(combined.Keys) > 0 && w.op.Covers(b.End) {
		w.hold(b.End, combined)
		if err := w.log.add(b.End, combined); err != nil {
			return none, err
		}
	}
	if b.End%w.op.Slide != 0 {
		return none, nil
	}
	rows, err := w.slide(b.End)
	return fromRows(b, rows), err
}

func (w *inverseWindow[K, V]) hold(t int64, rows keyedBatch[V]) {
	for i := 0; w.detach != nil && i < len(rows.Values); i++ {
		w.detach(&rows.Values[i])
	}
	w.batches = append(w.batches, Pair[int64, keyedBatch[V]]{t, rows})
}

func (w *inverseWindow[K, V]) Load(ctx context.Context) error {
	if err := w.log.load(ctx, w.op.Saved, func(t int64, rows keyedBatch[V]) error { w.hold(t, rows); return nil }); err != nil {
		return err
	}
	err := w.op.Saved.ScanPrefix(ctx, state.PrefixWatermark, func(_ string, value []byte) error {
		w.counted, _ = binary.Varint(value)
		return nil
	})
	if err != nil {
		return err
	}
	return w.op.Saved.ScanEntries(ctx, func(encodedKey string, encoded []byte) error {
		id, err := w.totals.Add(encodedKey)
		if err != nil {
			return err
		}
		total, err := w.values.Decode(encoded)
		w.totals.Entries[id].Data.total = some(total)
		return err
	})
}

// slide moves the totals to the window that ends at end.
func (w *inverseWindow[K, V]) slide(end int64) (rows []Pair[K, V], err error) {
	start := end - w.op.Length
	for ; len(w.batches) > 0 && w.batches[0].Key <= start; w.batches = w.batches[1:] {
		if w.batches[0].Key <= w.counted {
			if err := w.gather(w.batches[0].Value, func(t *inverseTotal[V]) *Optional[V] { return &t.leaving }); err != nil {
				return nil, err
			}
		}
		w.batches[0].Value = keyedBatch[V]{}
	}
	w.log.evict(start)
	first, _ := slices.BinarySearchFunc(w.batches, w.counted+1, func(b Pair[int64, keyedBatch[V]], t int64) int { return cmp.Compare(b.Key, t) })
	for _, entering := range w.batches[first:] {
		if err := w.gather(entering.Value, func(t *inverseTotal[V]) *Optional[V] { return &t.entering }); err != nil {
			return nil, err
		}
		w.counted = entering.Key
		w.op.Saved.Set(string(state.PrefixWatermark), binary.AppendVarint(nil, w.counted))
	}
	w.totals.Sweep(func(e *state.DirectoryEntry[K, inverseTotal[V]]) bool {
		total, changed := e.Data.total, e.Data.leaving.Present || e.Data.entering.Present
		if total.Present {
			total = mergeOptional(total, e.Data.leaving, w.inverse)
		}
		total = mergeOptional(total, e.Data.entering, w.reduce)
		e.Data = inverseTotal[V]{total: total}
		if !total.Present || w.keep != nil && !w.keep(e.Key, total.Value) {
			if !w.op.Graph.Replaying {
				w.op.Saved.Delete(state.EntryKey(e.Encoded))
			}
			return false
		}
		rows = append(rows, Pair[K, V]{e.Key, total.Value})
		if changed && !w.op.Graph.Replaying {
			encoded, encodeErr := w.values.Append(state.StartEntry(nil, 0), total.Value)
			w.op.Saved.Set(state.EntryKey(e.Encoded), encoded)
			err = cmp.Or(err, encodeErr)
		}
		return true
	})
	return rows, err
}

func (w *inverseWindow[K, V]) gather(rows keyedBatch[V], field func(*inverseTotal[V]) *Optional[V]) error {
	for i, key := range rows.Keys {
		id, err := w.totals.Add(key)
		if err != nil {
			return err
		}
		into := field(&w.totals.Entries[id].Data)
		*into = mergeOptional(*into, some(rows.Values[i]), w.reduce)
	}
	return nil
}
