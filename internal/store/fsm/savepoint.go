package fsm

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/table"
)

// A savepoint is a row of the Saved table and a layer, which starts empty. Before a key
// of the State table first changes, its value goes to the latest layer. So as of a
// savepoint, a key has the value in the first layer from there on, or else that in State.
//
// Invariant: none is taken while its job is Folding, so no savepoint needs a draft.
// Invariant: a job's first row is not Removed, and Saved.Merging counts those that are.

func savedKey(job string, number uint64) table.Key { return table.In(table.Saved, job).Number(number) }

func layerKey(job string, number uint64) table.Key { return table.In(table.Layer, job).Number(number) }

// eachSaved visits a job's rows from a number on, until visit returns false.
func eachSaved(db kv.Reader, job string, from uint64, visit func(table.SavedRow) bool) error {
	return table.Each(db, savedKey(job, from), table.In(table.Saved, job).End(), func(_ table.Key, row table.SavedRow) bool { return visit(row) })
}

// eachSavepoint visits those that are not removed, oldest first, until visit returns false.
func eachSavepoint(db kv.Reader, job string, visit func(jobs.Savepoint) bool) error {
	return eachSaved(db, job, 0, func(row table.SavedRow) bool { return row.Removed || visit(row.Savepoint) })
}

// Savepoints returns those of a job, oldest first.
func (m *Machine) Savepoints(job string) (all []jobs.Savepoint, err error) {
	err = eachSavepoint(&m.reads, job, func(s jobs.Savepoint) bool {
		all = append(all, s)
		return true
	})
	return all, err
}

func (t *transaction) putSaved(job string, row table.SavedRow) {
	t.batch.Set(savedKey(job, row.Savepoint.Number), wire.Encode(row))
}

func (t *transaction) save(s *backend.Save) error {
	job, found, err := table.Load[jobs.Record](t.db, table.In(table.Job, s.Job))
	switch {
	case err != nil:
		return err
	case s.Run != "" && s.Run != job.Run:
		return refuseRun(s.Job)
	case !found:
		return refusal{backend.NoSuchJob(s.Job)}
	case job.First == 0:
		return refuse(fault.ErrInvalid, "job %q was reset and has not run since, so it has nothing to save", s.Job)
	case job.Draft.Folding:
		return refuse(fault.ErrStale, "job %q is in the middle of a commit; try again", s.Job)
	}
	from := job.Saved.Number
	if s.Name != "" {
		from = 0
	}
	var earlier *jobs.Savepoint
	unchanged := true
	err = eachSaved(t.db, s.Job, from, func(row table.SavedRow) bool {
		if !row.Removed && (s.Name == "" || row.Savepoint.Name == s.Name) {
			earlier = &row.Savepoint
		}
		unchanged = unchanged && (earlier == nil || row.Savepoint.Bytes == 0)
		return unchanged
	})
	switch {
	case err != nil:
		return err
	case earlier != nil && unchanged && !earlier.Abandoned && earlier.Job.Committed == job.Committed &&
		bytes.Equal(wire.Encode(earlier.Job.Definition), wire.Encode(job.Definition)):
		return nil
	case earlier != nil && s.Name != "":
		return refuse(fault.ErrInvalid, "job %q already has a savepoint %q; remove it, or use another name", s.Job, s.Name)
	}
	t.addSavepoint(&job, s.Name)
	t.saveJob(job)
	return nil
}

// addSavepoint numbers it by the log index, so that no number is used twice.
func (t *transaction) addSavepoint(job *jobs.Record, name string) {
	then := *job
	then.Draft, then.Saved = jobs.Draft{}, jobs.Saved{}
	job.Saved.Number, job.Saved.Batch = max(t.entry.Index, job.Saved.Number+1), job.Committed
	t.putSaved(job.Name, table.SavedRow{Savepoint: jobs.Savepoint{Number: job.Saved.Number, Name: name, Job: then}})
}

// abandonSavepoints marks those from which the job's state no longer follows, now that
// its record is replaced. Rewound is the one whose state it has taken, or 0.
func (t *transaction) abandonSavepoints(job *jobs.Record, rewound uint64) error {
	var target table.SavedRow
	if rewound != 0 {
		var err error
		if target, err = loadSavepoint(t.db, job.Name, rewound); err != nil {
			return err
		}
	}
	if job.Saved.Number == 0 {
		return nil
	}
	job.Saved = jobs.Saved{}
	return eachSaved(t.db, job.Name, 0, func(row table.SavedRow) bool {
		s := row.Savepoint
		abandoned := s.Abandoned || job.First == 0 || s.Job.Committed > job.Committed
		if rewound != 0 {
			abandoned = s.Number != rewound && (abandoned || s.Number > rewound || target.Savepoint.Abandoned)
		}
		if abandoned != s.Abandoned {
			if s.Number == t.latest.Savepoint.Number { // this command has changed its size
				row = t.latest
			}
			row.Savepoint.Abandoned = abandoned
			t.putSaved(job.Name, row)
		}
		row.AddTo(&job.Saved)
		return true
	})
}

func loadSavepoint(db kv.Reader, job string, number uint64) (table.SavedRow, error) {
	row, found, err := table.Load[table.SavedRow](db, savedKey(job, number))
	if err == nil && (!found || row.Removed) {
		err = refuse(fault.ErrNotFound, "job %q no longer has that savepoint; it has expired or was removed", job)
	}
	return row, err
}

func (t *transaction) unsave(u *Unsave) error {
	row, found, err := table.Load[table.SavedRow](t.db, savedKey(u.Job, u.Number))
	if err != nil || !found || row.Removed {
		return err
	}
	job, _, err := table.Load[jobs.Record](t.db, table.In(table.Job, u.Job))
	if err != nil {
		return err
	}
	if u.Expired { // a rewind may have come in between
		streams, err := t.loadInputs(row.Savepoint.Job.Definition)
		if err != nil || !hasExpired(row.Savepoint, job, streams) {
			return err
		}
	}
	// The whole list is read only if Saved may change.
	changesSaved := u.Number == job.Saved.Number || !row.Savepoint.Abandoned && row.Savepoint.Job.Committed == job.Saved.Batch
	var oldest, removedBefore uint64
	var left jobs.Saved
	err = eachSaved(t.db, u.Job, 0, func(other table.SavedRow) bool {
		switch s := other.Savepoint; {
		case other.Removed && oldest == 0:
			removedBefore++
		case !other.Removed && s.Number != u.Number:
			oldest = cmp.Or(oldest, s.Number)
			other.AddTo(&left)
		}
		return oldest == 0 || changesSaved
	})
	if changesSaved {
		job.Saved.Number, job.Saved.Batch = left.Number, left.Batch
	}
	if hasLapsed(row.Savepoint) {
		job.Saved.Lapsed--
	}
	switch {
	case oldest == 0:
		t.deleteAll(table.In(table.Saved, u.Job))
		t.deleteAll(table.In(table.Layer, u.Job))
		job.Saved = jobs.Saved{}
	case oldest > u.Number:
		t.batch.DeleteRange(savedKey(u.Job, u.Number), savedKey(u.Job, oldest))
		t.batch.DeleteRange(layerKey(u.Job, u.Number), layerKey(u.Job, oldest))
		job.Saved.Merging -= removedBefore
	default:
		row.Removed = true
		t.putSaved(u.Job, row)
		job.Saved.Merging++
	}
	t.saveJob(job)
	return err
}

func hasLapsed(s jobs.Savepoint) bool { return s.Name == "" && s.Abandoned }

// Expired returns the numbers of a job's savepoints that have expired, oldest first.
func (m *Machine) Expired(job jobs.Record) (numbers []uint64, err error) {
	lapsed := job.Saved.Lapsed
	err = eachSavepoint(&m.reads, job.Name, func(s jobs.Savepoint) bool {
		if s.Name != "" {
			return true
		}
		_, streams, _ := m.Snapshot(s.Job.Definition.Streams, s.Job.Definition.Patterns...)
		if !hasExpired(s, job, streams) {
			return lapsed > 0 // the later ones have their input too
		}
		if numbers = append(numbers, s.Number); s.Abandoned && lapsed > 0 {
			lapsed--
		}
		return true
	})
	return numbers, err
}

// CutFor returns the time up to which a job's input can go if its batches after limit are
// to replay: the last Floor up to most of a savepoint by limit, or 0. Next is the batch of
// the first savepoint after limit, or Never. Abandoned savepoints do not count, nor do
// named ones, which may be removed while the input after them is retained.
func (m *Machine) CutFor(job string, limit, most int64) (cut, next int64, err error) {
	next = clock.Never
	err = eachSavepoint(&m.reads, job, func(s jobs.Savepoint) bool {
		switch {
		case s.Abandoned, s.Name != "":
		case s.Job.Committed > limit:
			next = s.Job.Committed
		case s.Job.Floor <= most:
			cut = max(cut, s.Job.Floor)
		}
		return next == clock.Never
	})
	return cut, next, err
}

// hasExpired reports whether a savepoint is unnamed and of no use for a replay. Job is
// the present record, and streams must include those that the savepoint's job reads.
func hasExpired(s jobs.Savepoint, job jobs.Record, streams map[string]backend.Stream) bool {
	return s.Name == "" && (s.Abandoned || backend.CheckInput(s.Job, job, streams) != nil)
}

func (t *transaction) tidy(f *Fold) error {
	job, _, err := table.Load[jobs.Record](t.db, table.In(table.Job, f.Job))
	switch {
	case err != nil:
		return err
	case job.Draft.Folding:
		return t.fold(f)
	case job.Saved.Merging > 0:
		return t.mergeLayer(job, f.Bytes)
	}
	return nil
}

// mergeLayer moves a piece of the first removed layer to the one before, which keeps
// the values that it has. No savepoint reads differently at any step.
func (t *transaction) mergeLayer(job jobs.Record, limit int) error {
	var before, removed table.SavedRow
	err := eachSaved(t.db, job.Name, 0, func(row table.SavedRow) bool {
		before, removed = removed, row
		return !row.Removed
	})
	if err != nil {
		return err
	}
	if !removed.Removed || before.Savepoint.Number == 0 {
		return fault.New(fault.ErrCorrupt, "the savepoints of job %q do not agree with its record", job.Name)
	}
	from, to := layerKey(job.Name, removed.Savepoint.Number), layerKey(job.Name, before.Savepoint.Number)
	end := layerKey(job.Name, removed.Savepoint.Number+1)
	piece, next, err := readPiece(t.db, len(from), from, end, limit)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(piece, keysAtOnce) {
		keys := keysUnder(to, chunk)
		held, err := t.db.GetMany(keys)
		if err != nil {
			return err
		}
		for i, c := range chunk {
			if held[i] == nil {
				t.batch.Set(keys[i], c.value)
				before.Savepoint.Bytes += uint64(len(c.key) + len(c.value))
			}
		}
	}
	t.putSaved(job.Name, before)
	if next != nil {
		t.batch.DeleteRange(from, slices.Concat(from, next))
		return nil
	}
	t.batch.DeleteRange(from, end)
	t.batch.Delete(savedKey(job.Name, removed.Savepoint.Number))
	job.Saved.Merging--
	t.saveJob(job)
	return nil
}
