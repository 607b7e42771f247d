package dstream

import (
	"bytes"
	"context"
	"slices"

	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
)

// UpdateStateByKey calls f at every batch for every key that has values or
// state, and gives all keys with their new state. F returns false to remove a
// key. Initial is the state before the job's first batch.
//
// Only changed keys are written to the checkpoint, but all are in memory and
// each batch visits them all. [MapWithState] does neither.
func UpdateStateByKey[K comparable, V, S any](in DStream[Pair[K, V]], name string,
	f func(key K, values []V, state S, exists bool) (S, bool), initial ...Pair[K, S],
) DStream[Pair[K, S]] {
	op := newNode(state.KindUpdateState, in.s.Node)
	keys := keyCodec[K](op)
	u := &wholeState[K, V, S]{op: op, update: f, initial: initial, values: valueCodec[S](op), entries: state.NewDirectory[K, wholeEntry[V]](keys)}
	u.seeded.saved = op.Save(name, describe(state.KindUpdateState, keys, u.values))
	u.combiner, u.mayNeedUndo = combine(op, in, grouping[K, V]()), prepareUndo[S](op)
	return produce(op, u)
}

type wholeState[K comparable, V, S any] struct {
	op       *engine.Node
	update   func(K, []V, S, bool) (S, bool)
	values   *codec.Value[S]
	combiner *combiner[K, []V]
	initial  []Pair[K, S]
	seeded   flag
	entries  *state.Directory[K, wholeEntry[V]]
	// mayNeedUndo means that a failed call can change an S in place.
	mayNeedUndo bool
}

type wholeEntry[V any] struct {
	encoded []byte // nil without state
	values  []V    // those of the batch in hand
}

func (u *wholeState[K, V, S]) Load(ctx context.Context) error {
	if err := u.seeded.load(ctx); err != nil {
		return err
	}
	return u.op.Saved.ScanEntries(ctx, u.restore)
}

func (u *wholeState[K, V, S]) Pending() engine.Pending {
	return engine.Pending{EveryBatch: u.entries.Len() > 0 || len(u.initial) > 0 && !u.seeded.isSet}
}

func (u *wholeState[K, V, S]) compute(b *engine.Batch) (none RDD[Pair[K, S]], _ error) {
	combined, err := u.combiner.encoded(b)
	if err != nil {
		return none, err
	}
	for i := 0; !u.seeded.isSet && i < len(u.initial); i++ {
		if err := u.seed(&u.initial[i]); err != nil {
			return none, err
		}
	}
	u.seeded.set()
	for i, values := range combined.Values {
		id, err := u.entries.Add(combined.Keys[i])
		if err != nil {
			return none, err
		}
		u.entries.Entries[id].Data.values = values
	}
	return u.updateAll(b)
}

func (u *wholeState[K, V, S]) restore(encodedKey string, encoded []byte) error {
	id, err := u.entries.Add(encodedKey)
	if err == nil {
		u.entries.Entries[id].Data.encoded = encoded
	}
	return err
}

func (u *wholeState[K, V, S]) seed(p *Pair[K, S]) error {
	encoded, err := u.values.Append(nil, p.Value)
	if err != nil {
		return err
	}
	encodedKey := string(u.entries.Keys.Append(nil, &p.Key))
	u.save(encodedKey, encoded)
	return u.restore(encodedKey, encoded)
}

func (u *wholeState[K, V, S]) save(encodedKey string, encoded []byte) {
	switch {
	case u.op.Graph.Replaying:
	case encoded == nil:
		u.op.Saved.Delete(state.EntryKey(encodedKey))
	default:
		u.op.Saved.Set(state.EntryKey(encodedKey), append(state.StartEntry(nil, 0), encoded...))
	}
}

func (u *wholeState[K, V, S]) decode(encoded []byte) (state Optional[S], err error) {
	if encoded != nil {
		state.Present = true
		state.Value, err = u.values.Decode(encoded)
	}
	return state, err
}

func (u *wholeState[K, V, S]) updateAll(b *engine.Batch) (RDD[Pair[K, S]], error) {
	parts := slices.Collect(slices.Chunk(u.entries.Ordered(), keysPerTask))
	partitions := make([][]Pair[K, S], len(parts))
	err := b.Run(len(parts), func(part int, t *engine.Task) {
		var (
			current  Optional[S]
			changed  []int32
			scratch  []byte
			returned bool
		)
		call := guard(t, u.op.Label, func(row Pair[K, []V]) error {
			current.Value, current.Present = u.update(row.Key, row.Value, current.Value, current.Present)
			returned = true
			return nil
		})
		visit := func(id int32) (err error) {
			e := &u.entries.Entries[id]
			if current, err = u.decode(e.Data.encoded); err != nil {
				return err
			}
			returned = false
			call(Pair[K, []V]{e.Key, e.Data.values})
			if !returned && u.mayNeedUndo && !u.op.Graph.Rules1 {
				if current, err = u.decode(e.Data.encoded); err != nil {
					return err
				}
			}
			scratch, e.Data.values = scratch[:0], nil
			if current.Present {
				partitions[part] = append(partitions[part], Pair[K, S]{e.Key, current.Value})
				scratch, err = u.values.Append(scratch, current.Value)
			}
			if !bytes.Equal(scratch, e.Data.encoded) {
				e.Data.encoded, changed = append([]byte(nil), scratch...), append(changed, id)
			}
			return err
		}
		for _, id := range parts[part] {
			if t.Stop(b.Blame(u.op.Label, visit(id))); t.Err != nil {
				return
			}
		}
		t.InOrder(u.op.Label, func() error {
			for _, id := range changed {
				u.save(u.entries.Entries[id].Encoded, u.entries.Entries[id].Data.encoded)
			}
			return nil
		})
	})
	u.entries.Sweep(func(e *state.DirectoryEntry[K, wholeEntry[V]]) bool { return e.Data.encoded != nil })
	return fromPartitions(b, partitions), err
}
