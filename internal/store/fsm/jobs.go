package fsm

import (
	"maps"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/table"
)

// stateOrdinals starts the ordinals of staged state, apart from those of blocks.
const stateOrdinals = 1 << 63

func (t *transaction) register(r *backend.Register) error {
	if r.Run == "" || r.Definition.Interval <= 0 {
		return refuse(fault.ErrInvalid, "job %q needs a run and a batch interval", r.Job)
	}
	if err := t.checkOwner(r.Owner); err != nil {
		return err
	}
	job, _, err := table.Load[jobs.Record](t.db, table.In(table.Job, r.Job))
	if err != nil || job.Run == r.Run {
		return err
	}
	if r.Amends {
		if job.Name == "" {
			job = jobs.Record{Name: r.Job, Definition: r.Definition}
		}
		return t.startRun(job, r.Run)
	}
	job.Name = r.Job
	if err := job.Admit(r.Definition); err != nil {
		return t.refuseResume(job, err)
	}
	t.abandonDraft(&job)
	t.dropOperators(&job, r.Definition)
	inputs, err := t.loadInputs(r.Definition)
	if err != nil {
		return err
	}
	// No block can come at or before the seal, so a new job misses nothing.
	start, starts := t.header.Sealed+1, map[string]uint64{}
	for name, s := range inputs {
		if s.Blocks > 0 {
			start = min(start, s.FirstTime)
		}
		if r.SkipGaps && s.First > 0 {
			if job.Skipped == nil {
				job.Skipped = map[string]uint64{}
			}
			job.Skipped[name] = s.First
		}
		offset := s.First
		if job.First != 0 && job.Definition.Reads(name) {
			offset = job.Starts[name]
		}
		if offset > 0 {
			starts[name] = offset
		}
	}
	job.Starts = starts
	if len(starts) == 0 {
		job.Starts = nil // as it is once stored
	}
	if job.First == 0 {
		job.First = clock.Ceil(start, r.Definition.Interval)
		job.Committed = job.First - r.Definition.Interval
		job.Floor, job.Rules, job.Removed = job.Committed, nil, jobs.RemovedInput{}
	} else if r.Definition.LookBack > job.Definition.LookBack {
		job.Floor = min(job.Floor, job.Committed-r.Definition.LookBack)
	}
	job.Definition = r.Definition
	return t.startRun(job, r.Run)
}

func (t *transaction) startRun(job jobs.Record, run string) error {
	job.Run, job.Commits = run, 0
	t.abandonDraft(&job)
	t.saveJob(job)
	return t.dropStaged(job.Name)
}

// refuseResume adds the way out, for a client of the first release. Later ones
// have asked Admit themselves.
func (t *transaction) refuseResume(job jobs.Record, why error) error {
	streams, err := t.loadInputs(job.Definition)
	if err != nil {
		return err
	}
	return refusal{fault.Errorf("%w; %v", why, backend.ResetAdvice(job, streams))}
}

func (t *transaction) loadInputs(d jobs.Definition) (_ map[string]backend.Stream, err error) {
	streams := map[string]backend.Stream{}
	if len(d.Patterns) > 0 {
		all, err := table.LoadAll[backend.Stream](t.db, table.In(table.Stream))
		for _, s := range all {
			if d.Reads(s.Name) {
				streams[s.Name] = s
			}
		}
		return streams, err
	}
	for _, name := range d.Streams {
		if streams[name], _, err = table.Load[backend.Stream](t.db, table.In(table.Stream, name)); err != nil {
			return nil, err
		}
	}
	return streams, nil
}

func (t *transaction) stage(s *backend.Stage) error {
	job, err := loadRun(t.db, s.Job, s.Run)
	if err != nil {
		return err
	}
	if s.State != nil {
		if s.Commit == job.Commits+1 { // else a late copy
			t.batch.Set(table.In(table.Staged, s.Job).Number(stateOrdinals+s.Ordinal), wire.Encode(table.StagedRow{State: s.State}))
		}
		return nil
	}
	if s.Records <= 0 { // blocks are keyed by their end, so it would replace the one before
		return nil
	}
	k := table.In(table.Staged, s.Job).Number(s.Ordinal)
	if _, repeated, err := t.db.Get(k); err != nil || repeated {
		return err
	}
	staged := table.StagedRow{Stream: s.Stream, Block: backend.BlockRef{Records: s.Records, Bytes: s.Bytes, Contents: s.Contents}}
	t.keepPayload(&staged.Block)
	t.batch.Set(k, wire.Encode(staged))
	return nil
}

func (t *transaction) commitJob(c *backend.Commit) error {
	job, err := loadRun(t.db, c.Job, c.Run)
	if err != nil || c.Commit.Number == job.Commits && job.Commits > 0 {
		return err // nil for a retry of the last commit
	}
	if c.Commit.Number != job.Commits+1 || c.Commit.Amend == nil && c.Commit.Batch < job.Committed {
		return refuse(fault.ErrInvalid, "job %q: commit %d does not follow commit %d", c.Job, c.Commit.Number, job.Commits)
	}
	if job.Draft.Folding {
		return refuseUnfolded(c.Job)
	}
	staged, err := t.takeStaged(c.Job)
	if err != nil {
		return err
	}
	var state []jobs.Changes
	for _, s := range staged {
		if s.State != nil {
			state = append(state, *s.State)
		} else {
			t.addBlock(s.Stream, s.Block, false)
		}
	}
	if err := t.commitState(&job, append(state, c.Commit.State...)); err != nil {
		return err
	}
	job.Commits = c.Commit.Number
	if job.Outputs == nil {
		job.Outputs = map[string]int64{}
	}
	maps.Copy(job.Outputs, c.Commit.Outputs)
	if c.Commit.Amend != nil {
		err = t.amend(&job, c.Commit)
	} else {
		job.Committed, job.Floor = c.Commit.Batch, c.Commit.Floor
		if len(c.Commit.Rules) > 0 {
			job.Rules = c.Commit.Rules
		}
	}
	if c.Commit.Saves { // by a Fold, which can read what this command writes
		job.Draft.Folding, job.Draft.Saves = true, true
	}
	t.saveJob(job)
	return err
}

func (t *transaction) amend(job *jobs.Record, c jobs.Commit) error {
	next := *c.Amend
	if next.Definition.Interval <= 0 {
		return refuse(fault.ErrInvalid, "job %q needs a batch interval", job.Name)
	}
	t.dropOperators(job, next.Definition)
	next.Name, next.Run, next.Commits = job.Name, job.Run, job.Commits
	next.Outputs, next.Draft, next.Saved = job.Outputs, job.Draft, job.Saved
	*job = next
	return t.abandonSavepoints(job, c.Rewinds)
}

func (t *transaction) reset(r *backend.Reset) error {
	job, found, err := table.Load[jobs.Record](t.db, table.In(table.Job, r.Job))
	if err != nil {
		return err
	}
	if !found {
		return refusal{backend.NoSuchJob(r.Job)}
	}
	job.Run = ""
	switch {
	case r.Remove:
		for _, id := range []byte{table.Saved, table.Layer} {
			if job.Saved.Number != 0 {
				t.deleteAll(table.In(id, r.Job))
			}
		}
		t.deleteAll(table.In(table.State, r.Job))
		t.dropDraft(&job)
		job = jobs.Record{}
	case r.Operator != "":
		if _, found := job.Definition.Operators[r.Operator]; !found {
			return refuse(fault.ErrNotFound, "job %q has no state for an operator %q", r.Job, r.Operator)
		}
		delete(job.Definition.Operators, r.Operator)
		t.abandonDraft(&job)
		t.dropOperator(&job, r.Operator)
		if job.Definition.SavepointEvery != 0 { // a replay from an earlier one would keep the state
			job.Draft.Folding, job.Draft.Saves = true, true
		}
	default:
		job.First, job.Committed, job.Floor, job.Definition.Operators, job.Joined = 0, 0, 0, nil, nil
		t.dropDraft(&job)
		t.dropOperator(&job, allOperators)
		if err := t.abandonSavepoints(&job, 0); err != nil {
			return err
		}
	}
	t.jobs[r.Job] = job
	return t.dropStaged(r.Job)
}

func loadRun(db kv.Reader, name, run string) (jobs.Record, error) {
	job, _, err := table.Load[jobs.Record](db, table.In(table.Job, name))
	if err == nil && (job.Run != run || run == "") {
		err = refuseRun(name)
	}
	return job, err
}

func refuseRun(job string) error {
	return refuse(fault.ErrJobRunning, "job %q was started again, reset or removed by someone else", job)
}

func (t *transaction) saveJob(job jobs.Record) { t.jobs[job.Name] = job }

// takeStaged removes a job's staged blocks from that table, and returns them.
func (t *transaction) takeStaged(job string) (staged []table.StagedRow, err error) {
	prefix := table.In(table.Staged, job)
	err = table.Each(t.db, prefix, prefix.End(), func(k table.Key, s table.StagedRow) bool {
		t.batch.Delete(k)
		staged = append(staged, s)
		return true
	})
	return staged, err
}

func (t *transaction) dropStaged(job string) error {
	staged, err := t.takeStaged(job)
	for _, s := range staged {
		if s.State == nil {
			dropPayload(t.batch, s.Block.Index, t.logHolds)
		}
	}
	return err
}

func (t *transaction) deleteAll(prefix table.Key) { t.batch.DeleteRange(prefix, prefix.End()) }
