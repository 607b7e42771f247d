package fsm

import (
	"bytes"
	"slices"

	"github.com/weir/weir/internal/checkpoint"
	"github.com/weir/weir/internal/kv"
)

// A StateQuery selects from the state of one operator: Keys if there are any,
// else the range [Lower, Upper), where an empty Upper means no end.
type StateQuery struct {
	Job, Operator string
	// Run, if set, must still be the job's. A deposed leader would otherwise mix
	// its successor's state with its own, and write the result to a sink.
	Run          string
	Keys         [][]byte
	Lower, Upper []byte
}

// A StatePage answers a StateQuery. For a query by Keys it has only Values,
// nil where a key is missing. More means that the range goes on after it.
type StatePage struct {
	Keys, Values [][]byte
	More         bool
}

// State reads committed state.
func (m *Machine) State(q StateQuery) (StatePage, error) {
	page, err := ReadState(&m.reads, q)
	if err == nil && q.Run != "" {
		_, err = loadRun(&m.reads, q.Job, q.Run) // after the read, so that it vouches for it
	}
	return page, err
}

// ReadState answers q from a database that WriteState has filled.
func ReadState(db kv.Reader, q StateQuery) (page StatePage, err error) {
	prefix := keyIn(tableState, q.Job, q.Operator)
	if len(q.Keys) > 0 {
		keys := make([][]byte, len(q.Keys))
		for i, k := range q.Keys {
			keys[i] = slices.Concat(prefix, k)
		}
		page.Values, err = db.GetMany(keys)
		return page, err
	}
	upper, size := prefix.end(), 0
	if len(q.Upper) > 0 {
		upper = slices.Concat(prefix, q.Upper)
	}
	err = db.Scan(slices.Concat(prefix, q.Lower), upper, func(k, value []byte) (bool, error) {
		page.Keys = append(page.Keys, bytes.Clone(k[len(prefix):]))
		page.Values = append(page.Values, append([]byte{}, value...))
		size += len(k) + len(value)
		page.More = size >= pageBytes
		return !page.More, nil
	})
	return page, err
}

// StateBytes returns the size of an operator's state: that of its keys and values
// if it is small, and else an estimate of its space on disk.
func (m *Machine) StateBytes(job, operator string) (size uint64, err error) {
	const mostScanned = 256 << 10
	prefix := keyIn(tableState, job, operator)
	err = m.reads.Scan(prefix, prefix.end(), func(k, value []byte) (bool, error) {
		size += uint64(len(k) - len(prefix) + len(value))
		return size < mostScanned, nil
	})
	if err != nil || size < mostScanned {
		return size, err
	}
	estimate, err := m.db.EstimateBytes(prefix, prefix.end())
	return max(size, estimate), err
}

// WriteState adds changes to a job's state to a batch.
func WriteState(batch *kv.Batch, job string, changes checkpoint.Changes) {
	k := keyIn(tableState, job, changes.Operator)
	prefix := len(k)
	for i, value := range changes.Values {
		if k = append(k[:prefix], changes.Keys[i]...); value == nil {
			batch.Delete(k)
		} else {
			batch.Set(k, value)
		}
	}
}
