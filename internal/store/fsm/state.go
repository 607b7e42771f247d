package fsm

import (
	"bytes"
	"cmp"
	"context"
	"iter"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/table"
)

// State reads committed state, and for a query with a Run what that has staged too.
func (m *Machine) State(q backend.StateQuery) (page backend.StatePage, err error) {
	err = m.reads.pin(func(db kv.Reader) (err error) {
		var job jobs.Record
		if q.Run != "" {
			job, err = loadRun(db, q.Job, q.Run)
		} else {
			job, _, err = table.Load[jobs.Record](db, table.In(table.Job, q.Job))
		}
		if err != nil {
			return err
		}
		state := committed(db, job)
		if q.Run != "" && job.Draft.Stages > 0 {
			state = drafted{db}
		}
		page, err = backend.ReadState(state, table.In(table.State, q.Job, q.Operator), q)
		return err
	})
	return page, err
}

// ScanState sends the range of q from a snapshot, with the job's record there.
func (m *Machine) ScanState(ctx context.Context, q backend.StateQuery, send func(backend.StatePage) error) error {
	return m.WithSnapshot(func(snapshot *kv.Snapshot) error {
		job, found, err := table.Load[jobs.Record](snapshot, table.In(table.Job, q.Job))
		if err != nil || !found {
			return cmp.Or(err, backend.NoSuchJob(q.Job))
		}
		read := func(_ context.Context, q backend.StateQuery) (backend.StatePage, error) {
			return backend.ReadState(committed(snapshot, job), table.In(table.State, q.Job, q.Operator), q)
		}
		return backend.SendPages(ctx, q, job, read, send)
	})
}

// StateBytes returns the size of an operator's committed state: that of its keys and
// values if it is small, and else an estimate of its space on disk.
func (m *Machine) StateBytes(name, operator string) (size uint64, err error) {
	const mostScanned = 256 << 10
	var job jobs.Record
	prefix := table.In(table.State, name, operator)
	err = m.reads.pin(func(db kv.Reader) (err error) {
		if job, _, err = table.Load[jobs.Record](db, table.In(table.Job, name)); err != nil {
			return err
		}
		return committed(db, job).Scan(prefix, prefix.End(), func(k, value []byte) (bool, error) {
			size += uint64(len(k) - len(prefix) + len(value))
			return size < mostScanned, nil
		})
	})
	if err != nil || size < mostScanned {
		return size, err
	}
	estimate, err := m.db.EstimateBytes(prefix, prefix.End())
	if err != nil || !job.Draft.Folding {
		return max(size, estimate), err
	}
	prefix = table.In(table.Draft, name, operator)
	unfolded, err := m.db.EstimateBytes(prefix, prefix.End())
	return max(size, estimate+unfolded), err
}

// committed returns the State table as of the job's last commit. Db must show one
// moment, and job be its record then.
func committed(db kv.Reader, job jobs.Record) backend.StateReader {
	if job.Draft.Folding {
		return drafted{db}
	}
	return db
}

// drafted reads the State table with the Draft table laid over it.
type drafted struct{ db kv.Reader }

func (d drafted) GetMany(keys [][]byte) ([][]byte, error) {
	asked := make([][]byte, len(keys))
	for i, k := range keys {
		asked[i] = table.Rekey(make([]byte, 0, len(k)), table.Draft, k)
	}
	values, err := d.db.GetMany(asked)
	if err != nil {
		return nil, err
	}
	var places []int
	asked = asked[:0]
	for i, row := range values {
		if values[i] = table.DraftValue(row); row == nil {
			asked, places = append(asked, keys[i]), append(places, i)
		}
	}
	if len(asked) == 0 {
		return values, nil
	}
	beneath, err := d.db.GetMany(asked)
	for i, value := range beneath {
		values[places[i]] = value
	}
	return values, err
}

// Scan steps through both tables together, so it reads no further than visit asks.
func (d drafted) Scan(lower, upper []byte, visit func(k, value []byte) (bool, error)) error {
	var failure error
	next, stop := iter.Pull2(func(yield func(k, value []byte) bool) {
		var k []byte
		failure = d.db.Scan(table.Rekey(nil, table.Draft, lower), table.Rekey(nil, table.Draft, upper), func(draft, row []byte) (bool, error) {
			k = table.Rekey(k, table.State, draft)
			return yield(k, table.DraftValue(row)), nil
		})
	})
	defer stop()
	draftKey, draftValue, pending := next()
	more := true
	// visitDraft visits the draft up to and including a key, and says if it has that.
	visitDraft := func(through []byte) (found bool, err error) {
		for ; pending && bytes.Compare(draftKey, through) <= 0; draftKey, draftValue, pending = next() {
			if found = bytes.Equal(draftKey, through); draftValue == nil {
				continue
			}
			if more, err = visit(draftKey, draftValue); err != nil || !more {
				return found, err
			}
		}
		return found, failure
	}
	err := d.db.Scan(lower, upper, func(k, value []byte) (bool, error) {
		hidden, err := visitDraft(k)
		if err == nil && more && !hidden {
			more, err = visit(k, value)
		}
		return more, err
	})
	if err == nil && more {
		_, err = visitDraft(upper)
	}
	return err
}
