package fsm

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/table"
)

// State reads committed state, and for a query with a Run what that has staged too.
func (m *Machine) State(q backend.StateQuery) (page backend.StatePage, err error) {
	err = m.pinJob(q.Job, func(db kv.Reader, job jobs.Record) (err error) {
		if q.Run != "" && q.Run != job.Run {
			return refuseRun(q.Job)
		}
		state := committed(db, job, q.Operator)
		if q.Savepoint != 0 {
			if state, _, err = atSavepoint(db, q); err != nil {
				return err
			}
		} else if q.Run != "" && job.Draft.Stages > 0 {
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
		state := committed(snapshot, job, q.Operator)
		if q.Savepoint != 0 {
			if state, job, err = atSavepoint(snapshot, q); err != nil {
				return err
			}
		}
		read := func(_ context.Context, q backend.StateQuery) (backend.StatePage, error) {
			return backend.ReadState(state, table.In(table.State, q.Job, q.Operator), q)
		}
		return backend.SendPages(ctx, q, job, read, send)
	})
}

// StateBytes returns the size of an operator's committed state: that of its keys and
// values if it is small, and else an estimate of its space on disk.
func (m *Machine) StateBytes(name, operator string) (size uint64, err error) {
	const mostScanned = 256 << 10
	var folding bool
	prefix := table.In(table.State, name, operator)
	err = m.pinJob(name, func(db kv.Reader, job jobs.Record) error {
		folding = job.Draft.Folding
		return committed(db, job, operator).Scan(prefix, prefix.End(), func(k, value []byte) (bool, error) {
			size += uint64(len(k) - len(prefix) + len(value))
			return size < mostScanned, nil
		})
	})
	if err != nil || size < mostScanned {
		return size, err
	}
	estimate, err := m.db.EstimateBytes(prefix, prefix.End())
	if err != nil || !folding {
		return max(size, estimate), err
	}
	prefix = table.In(table.Draft, name, operator)
	unfolded, err := m.db.EstimateBytes(prefix, prefix.End())
	return max(size, estimate+unfolded), err
}

// pinJob lends use the tables and a job's record as of one moment. It reads the record
// only while one is changing, since that takes as long as a short read of state.
func (m *Machine) pinJob(name string, use func(kv.Reader, jobs.Record) error) error {
	m.mu.RLock()
	job, asOf := m.jobs[name], m.jobsAsOf
	m.mu.RUnlock()
	return m.reads.pin(func(db kv.Reader) (err error) {
		if m.jobWrites.Load() != asOf {
			if job, _, err = table.Load[jobs.Record](db, table.In(table.Job, name)); err != nil {
				return err
			}
		}
		return use(db, job)
	})
}

// committed returns an operator's part of the State table as of the job's last commit. Db must show one
// moment, and job be its record then.
func committed(db kv.Reader, job jobs.Record, operator string) backend.StateReader {
	if slices.Contains(job.Draft.Dropped, operator) || slices.Contains(job.Draft.Dropped, allOperators) {
		return noState{}
	}
	if job.Draft.Folding {
		return drafted{db}
	}
	return db
}

type noState struct{}

func (noState) GetMany(keys [][]byte) ([][]byte, error) { return make([][]byte, len(keys)), nil }

func (noState) Scan(_, _ []byte, _ func(k, value []byte) (bool, error)) error { return nil }
