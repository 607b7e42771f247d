package backend

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/kv"
)

// PageBytes is about the most that one answer holds.
const PageBytes = 1 << 20

// A StateReader is the part of a kv.Reader that ReadState uses.
type StateReader interface {
	GetMany(keys [][]byte) ([][]byte, error)
	Scan(lower, upper []byte, visit func(key, value []byte) (more bool, err error)) error
}

// ReadState answers q from the keys under a prefix, which ends with a zero byte.
func ReadState(db StateReader, prefix []byte, q StateQuery) (page StatePage, err error) {
	if len(q.Keys) > 0 {
		keys := make([][]byte, len(q.Keys))
		for i, k := range q.Keys {
			keys[i] = slices.Concat(prefix, k)
		}
		page.Values, err = db.GetMany(keys)
		return page, err
	}
	upper, size := slices.Concat(prefix[:len(prefix)-1], []byte{1}), 0
	if len(q.Upper) > 0 {
		upper = slices.Concat(prefix, q.Upper)
	}
	err = db.Scan(slices.Concat(prefix, q.Lower), upper, func(k, value []byte) (bool, error) {
		page.Keys = append(page.Keys, bytes.Clone(k[len(prefix):]))
		if value != nil || !q.Changed {
			value = append([]byte{}, value...)
		}
		page.Values = append(page.Values, value)
		size += len(k) + len(value)
		page.More = size >= PageBytes || len(page.Keys) == q.Limit
		return !page.More, nil
	})
	return page, err
}

// WriteState adds changes to a batch, as ReadState finds them.
func WriteState(batch *kv.Batch, prefix []byte, changes jobs.Changes) {
	k := slices.Clone(prefix)
	for i, value := range changes.Values {
		k = append(k[:len(prefix)], changes.Keys[i]...)
		if value == nil {
			batch.Delete(k)
		} else {
			batch.Set(k, value)
		}
	}
}

// A StateQuery selects from the state of one operator: Keys if there are any,
// else the range [Lower, Upper), where an empty Upper means no end.
type StateQuery struct {
	Job, Operator string
	// Run, if set, must still be the job's. A deposed leader would otherwise mix
	// its successor's state with its own, and write the result to a sink.
	// State then also shows what the run has staged.
	Run          string
	Keys         [][]byte
	Lower, Upper []byte
	// Limit, unless 0, is the most keys in a page of a range. A holder of the first
	// release ignores it.
	Limit int `cbor:",omitempty"`
	// Savepoint, unless 0, reads as of the one with that number, or fails with
	// ErrNotFound. A scan then has the record that it holds.
	Savepoint uint64 `cbor:",omitempty"`
	// Changed, with Savepoint and a range, leaves out keys that have not changed since.
	// Those that were absent then have nil values.
	Changed bool `cbor:",omitempty"`
}

// A StatePage answers a StateQuery. For a query by Keys it has only Values,
// nil where a key is missing. More means that the page is full, so the range
// may go on after it.
type StatePage struct {
	Keys, Values [][]byte
	More         bool
	// Job, in a scan, is the record that was committed with this state.
	Job *jobs.Record `cbor:",omitempty"`
}

// SendPages reads the range of q page by page, as the state of job.
func SendPages(ctx context.Context, q StateQuery, job jobs.Record, read func(context.Context, StateQuery) (StatePage, error), send func(StatePage) error) error {
	for {
		page, err := read(ctx, q)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		page.Job = &job
		if err := send(page); err != nil || !page.More {
			return err
		}
		q.Lower = append(slices.Clone(page.Keys[len(page.Keys)-1]), 0)
	}
}
