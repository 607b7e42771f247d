package fsm

import (
	"bytes"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/store/table"
)

// State that is too large for one command gathers in its job's draft, which only the
// run reads. The commit publishes it by setting Folding, whatever its size. From then
// on every reader lays it over the state, until Fold commands have moved it there.

// foldEntryBytes is what a Fold counts for an entry beside its key and value.
const foldEntryBytes = 64

func (t *transaction) stageState(s *backend.StateStage) error {
	job, err := loadRun(t.db, s.Job, s.Run)
	switch {
	case err != nil:
		return err
	case s.Commit == 0 || s.Ordinal == 0:
		return refuse(fault.ErrInvalid, "job %q: commits and their stages count from 1", s.Job)
	case s.Commit <= job.Commits || s.Commit == job.Commits+1 && s.Ordinal <= job.Draft.Stages:
		return nil // a retry or a late copy
	case s.Commit != job.Commits+1 || s.Ordinal != job.Draft.Stages+1:
		return refuse(fault.ErrInvalid, "job %q: stage %d of commit %d does not follow stage %d of commit %d",
			s.Job, s.Ordinal, s.Commit, job.Draft.Stages, job.Commits+1)
	case job.Draft.Folding:
		return refuseUnfolded(s.Job)
	}
	job.Draft.Stages++
	t.saveJob(job)
	return t.writeState(job, s.Changes)
}

func refuseUnfolded(job string) error {
	return refuse(fault.ErrInvalid, "job %q: its last commit or start has not returned; repeat that first", job)
}

// writeState writes to the draft if there is one, which would hide a change beneath it.
func (t *transaction) writeState(job jobs.Record, changes jobs.Changes) error {
	if len(changes.Keys) != len(changes.Values) {
		return refuse(fault.ErrInvalid, "job %q: the state of %q has keys without values", job.Name, changes.Operator)
	}
	if job.Draft.Stages == 0 {
		backend.WriteState(t.batch, table.In(table.State, job.Name, changes.Operator), changes)
		return nil
	}
	var row []byte
	k := table.In(table.Draft, job.Name, changes.Operator)
	prefix := len(k)
	for i, value := range changes.Values {
		k, row = append(k[:prefix], changes.Keys[i]...), table.AppendDraft(row[:0], value)
		t.batch.Set(k, row)
	}
	return nil
}

func (t *transaction) fold(f *Fold) error {
	job, _, err := table.Load[jobs.Record](t.db, table.In(table.Job, f.Job))
	if err != nil || !job.Draft.Folding {
		return err
	}
	var target, next []byte
	all, size := table.In(table.Draft, f.Job), 0
	from := slices.Concat(all, job.Draft.Next)
	err = t.db.Scan(from, all.End(), func(k, row []byte) (bool, error) {
		if size > 0 && size >= f.Bytes {
			next = bytes.Clone(k)
			return false, nil
		}
		size += len(k) + len(row) + foldEntryBytes
		target = table.Rekey(target, table.State, k)
		if value := table.DraftValue(row); value == nil {
			t.batch.Delete(target)
		} else {
			t.batch.Set(target, value)
		}
		return true, nil
	})
	if next == nil {
		t.dropDraft(&job)
	} else {
		t.batch.DeleteRange(from, next) // so that the disk need not hold it all twice
		job.Draft.Next = next[len(all):]
	}
	t.saveJob(job)
	return err
}

func (t *transaction) dropDraft(job *jobs.Record) {
	if job.Draft.Stages > 0 || job.Draft.Folding {
		t.deleteAll(table.In(table.Draft, job.Name))
	}
	job.Draft = jobs.Draft{}
}

// abandonDraft drops a draft that no commit has published.
func (t *transaction) abandonDraft(job *jobs.Record) {
	if !job.Draft.Folding {
		t.dropDraft(job)
	}
}

// dropOperator drops an operator's committed state, wherever it lies.
func (t *transaction) dropOperator(job jobs.Record, operator string) {
	t.deleteAll(table.In(table.State, job.Name, operator))
	if job.Draft.Folding {
		t.deleteAll(table.In(table.Draft, job.Name, operator))
	}
}
