package fsm

import (
	"bytes"
	"slices"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/store/table"
)

const (
	// maxKeptBytes is about the most that a commit itself adds to a layer.
	maxKeptBytes = 8 << 20
	// keysAtOnce is how many values a command reads in one call.
	keysAtOnce = 256
)

// A change gives a value, or nil for none, to a key of a job: an operator's name, a
// zero byte, and the key within its state.
type change struct{ key, value []byte }

// sortChanges returns the last change to each key, in the order of the keys.
func sortChanges(job jobs.Record, state []jobs.Changes) ([]change, error) {
	var count, size int
	for _, changes := range state {
		if err := checkChanges(job, changes); err != nil {
			return nil, err
		}
		for _, k := range changes.Keys {
			count, size = count+1, size+len(changes.Operator)+1+len(k)
		}
	}
	all, room := make([]change, 0, count), make([]byte, 0, size)
	for _, changes := range state {
		for i, k := range changes.Keys {
			room = append(append(append(room[len(room):], changes.Operator...), 0), k...)
			all = append(all, change{room, changes.Values[i]})
		}
	}
	byKey := func(a, b change) int { return bytes.Compare(a.key, b.key) }
	if !slices.IsSortedFunc(all, byKey) {
		slices.SortStableFunc(all, byKey)
	}
	last := all[:0]
	for i, c := range all {
		if i+1 == len(all) || !bytes.Equal(c.key, all[i+1].key) {
			last = append(last, c)
		}
	}
	return last, nil
}

func keysUnder(prefix []byte, changes []change) [][]byte {
	size := 0
	for _, c := range changes {
		size += len(prefix) + len(c.key)
	}
	keys, room := make([][]byte, len(changes)), make([]byte, 0, size)
	for i, c := range changes {
		room = append(append(room[len(room):], prefix...), c.key...)
		keys[i] = room
	}
	return keys
}

// overwrite writes changes with distinct keys to the State table, and what they replace
// to the latest layer, if there is one. Once that has grown by limit, it returns the rest.
// A command calls it at most once.
func (t *transaction) overwrite(job jobs.Record, changes []change, limit int) (rest []change, err error) {
	if len(changes) == 0 {
		return nil, nil
	}
	var layers []table.Key // the latest, and then those that are being merged into it
	if job.Saved.Number != 0 {
		err := eachSaved(t.db, job.Name, job.Saved.Number, func(row table.SavedRow) bool {
			if layers = append(layers, layerKey(job.Name, row.Savepoint.Number)); len(layers) == 1 {
				t.latest = row
			}
			return job.Saved.Merging > 0
		})
		if err != nil {
			return nil, err
		}
	}
	state, size := table.In(table.State, job.Name), t.latest.Savepoint.Bytes
	for added := 0; len(changes) > 0 && (added == 0 || added < limit); {
		chunk := changes[:min(len(changes), keysAtOnce)]
		keys := keysUnder(state, chunk)
		if len(layers) > 0 {
			done, grown, err := t.keepValues(layers, chunk, keys, limit-added)
			if err != nil {
				return nil, err
			}
			chunk, added = chunk[:done], added+grown
		}
		for i, c := range chunk {
			if c.value == nil {
				t.batch.Delete(keys[i])
			} else {
				t.batch.Set(keys[i], c.value)
			}
		}
		changes = changes[len(chunk):]
	}
	if t.latest.Savepoint.Bytes != size {
		t.putSaved(job.Name, t.latest)
	}
	return changes, nil
}

// keepValues brings the first layer up to date for at least one of the changes, and for
// more until it has added limit bytes. A key that returns to its old value leaves the layer.
func (t *transaction) keepValues(layers []table.Key, changes []change, stateKeys [][]byte, limit int) (done, added int, _ error) {
	keys := keysUnder(layers[0], changes)
	kept, err := t.db.GetMany(keys)
	if err != nil {
		return 0, 0, err
	}
	merging := make([]bool, len(changes))
	for _, layer := range layers[1:] {
		rows, err := t.db.GetMany(keysUnder(layer, changes))
		if err != nil {
			return 0, 0, err
		}
		for i, row := range rows {
			merging[i] = merging[i] || row != nil
		}
	}
	var wanted [][]byte
	for i := range changes {
		if kept[i] == nil && !merging[i] {
			wanted = append(wanted, stateKeys[i])
		}
	}
	var old [][]byte
	if len(wanted) > 0 {
		if old, err = t.db.GetMany(wanted); err != nil {
			return 0, 0, err
		}
	}
	var row []byte
	size := &t.latest.Savepoint.Bytes
	for i, c := range changes {
		switch {
		case added > 0 && added >= limit:
			return i, added, nil
		case merging[i]:
		case kept[i] == nil:
			if !sameValue(old[0], c.value) {
				row = table.AppendDraft(row[:0], old[0])
				t.batch.Set(keys[i], row)
				*size, added = *size+uint64(len(c.key)+len(row)), added+len(keys[i])+len(row)
			}
			old = old[1:]
		case sameValue(table.DraftValue(kept[i]), c.value):
			t.batch.Delete(keys[i])
			*size -= uint64(len(c.key) + len(kept[i]))
		}
	}
	return len(changes), added, nil
}

func sameValue(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }
