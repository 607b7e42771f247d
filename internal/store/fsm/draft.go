package fsm

import (
	"bytes"
	"maps"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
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
	if err := checkChanges(job, changes); err != nil {
		return err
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

func checkChanges(job jobs.Record, changes jobs.Changes) error {
	if len(changes.Keys) != len(changes.Values) {
		return refuse(fault.ErrInvalid, "job %q: the state of %q has keys without values", job.Name, changes.Operator)
	}
	return nil
}

// commitState writes the state that a commit carries, and publishes the draft.
func (t *transaction) commitState(job *jobs.Record, state []jobs.Changes) error {
	if job.Saved.Number == 0 || job.Draft.Stages > 0 {
		for _, changes := range state {
			if err := t.writeState(*job, changes); err != nil {
				return err
			}
		}
		job.Draft = jobs.Draft{Folding: job.Draft.Stages > 0}
		return nil
	}
	all, err := sortChanges(*job, state)
	if err != nil {
		return err
	}
	// A small commit may replace any amount of state, so the rest is left to Folds.
	rest, err := t.overwrite(*job, all, maxKeptBytes)
	draft := table.In(table.Draft, job.Name)
	for _, c := range rest {
		t.batch.Set(slices.Concat(draft, c.key), table.AppendDraft(nil, c.value))
	}
	job.Draft = jobs.Draft{Folding: len(rest) > 0}
	return err
}

func (t *transaction) fold(f *Fold) error {
	job, _, err := table.Load[jobs.Record](t.db, table.In(table.Job, f.Job))
	switch {
	case err != nil || !job.Draft.Folding:
		return err
	case len(job.Draft.Dropped) > 0:
		err = t.foldDropped(&job, f.Bytes)
	default:
		err = t.foldDraft(&job, f.Bytes)
	}
	t.saveJob(job)
	return err
}

func (t *transaction) foldDraft(job *jobs.Record, limit int) error {
	all := table.In(table.Draft, job.Name)
	from := slices.Concat(all, job.Draft.Next)
	piece, next, err := readPiece(t.db, len(all), from, all.End(), limit)
	if err != nil {
		return err
	}
	for i := range piece {
		piece[i].value = table.DraftValue(piece[i].value)
	}
	rest, err := t.overwrite(*job, piece, limit)
	if len(rest) > 0 {
		next = rest[0].key
	}
	if err != nil || next != nil {
		t.batch.DeleteRange(from, slices.Concat(all, next)) // so that the disk need not hold it all twice
		job.Draft.Next = next
		return err
	}
	saves := job.Draft.Saves
	t.dropDraft(job)
	if saves && job.First != 0 {
		t.addSavepoint(job, "")
	}
	return nil
}

// foldDropped moves some of the state of a dropped operator to the latest savepoint.
func (t *transaction) foldDropped(job *jobs.Record, limit int) error {
	all, own := table.In(table.State, job.Name), operatorPrefix(table.State, job.Name, job.Draft.Dropped[0])
	piece, next, err := readPiece(t.db, len(all), own, own.End(), limit)
	if err != nil {
		return err
	}
	for i := range piece {
		piece[i].value = nil
	}
	rest, err := t.overwrite(*job, piece, limit)
	if len(rest) > 0 {
		next = rest[0].key
	}
	if next == nil {
		job.Draft.Dropped = append([]string(nil), job.Draft.Dropped[1:]...)
	} else {
		t.batch.DeleteRange(own, slices.Concat(all, next)) // so that the next piece need not step over each key
	}
	return err
}

// readPiece returns about limit bytes of the rows in [lower, upper), and the key of the
// row after them, if any. The keys lack their first skip bytes.
func readPiece(db kv.Reader, skip int, lower, upper []byte, limit int) (piece []change, next []byte, err error) {
	var size int
	var room []byte
	err = db.Scan(lower, upper, func(k, value []byte) (bool, error) {
		if size > 0 && size >= limit {
			next = bytes.Clone(k[skip:])
			return false, nil
		}
		size += len(k) + len(value) + foldEntryBytes
		k = k[skip:]
		if need := len(k) + len(value); need > cap(room)-len(room) {
			room = make([]byte, 0, max(need, min(size, 64<<10)))
		}
		room = append(append(room[len(room):], k...), value...)
		piece = append(piece, change{room[:len(k):len(k)], room[len(k):len(room):len(room)]})
		return true, nil
	})
	return piece, next, err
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

// allOperators stands for them where one is named.
const allOperators = ""

func operatorPrefix(id byte, job, operator string) table.Key {
	if operator == allOperators {
		return table.In(id, job)
	}
	return table.In(id, job, operator)
}

// dropOperators drops the state of those that next lacks.
func (t *transaction) dropOperators(job *jobs.Record, next jobs.Definition) {
	for _, name := range slices.Sorted(maps.Keys(job.Definition.Operators)) {
		if _, kept := next.Operators[name]; !kept && name != allOperators {
			t.dropOperator(job, name)
		}
	}
}

// dropOperator drops an operator's committed state, wherever it lies. If a savepoint
// needs it, it is hidden until Folds have moved it there. The job must have no unpublished draft.
func (t *transaction) dropOperator(job *jobs.Record, operator string) {
	if job.Draft.Folding {
		t.deleteAll(operatorPrefix(table.Draft, job.Name, operator))
	}
	if job.Saved.Number == 0 {
		t.deleteAll(operatorPrefix(table.State, job.Name, operator))
	} else {
		job.Draft.Folding, job.Draft.Dropped = true, append(job.Draft.Dropped, operator)
	}
}
