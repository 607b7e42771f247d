package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

// RewindOptions change what [Rewind] does. The zero value loses no result.
type RewindOptions struct {
	// SkipGaps goes on even if input after the savepoint is gone. The state, and so all
	// later totals, then lack it.
	SkipGaps bool
	// DryRun makes the checks of the savepoint and its input, and changes nothing.
	DryRun bool

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// ForkOptions change what [Fork] does, as [RewindOptions] do for a rewind.
type ForkOptions struct {
	SkipGaps, DryRun bool

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// Rewind gives a job that is not running the progress, state and definition that it had
// at a savepoint, all or nothing. Its next run computes the later batches again. Sinks
// keep their positions, so they get no batch a second time, and keep the rows that they
// have. Later savepoints are abandoned.
//
// It takes time for the keys that have changed since. If input after the savepoint is
// gone, it changes nothing and returns weir.ErrGap. In a cluster it must run on the leader.
func Rewind(ctx context.Context, store *weir.Store, to Savepoint, options RewindOptions) error {
	r := restoration{store: store, from: to, skipGaps: options.SkipGaps, failure: fmt.Sprintf("job %q was not rewound", to.job)}
	if _, err := r.plan(ctx); err != nil || options.DryRun {
		return err
	}
	b := backend.Of(store)
	detach, err := b.AttachJob(ctx, to.job, nil)
	if errors.Is(err, ErrRunning) {
		return fault.New(ErrRunning, "job %q is running; stop it first", to.job)
	} else if err != nil {
		return err
	}
	defer detach()
	return r.explain(backend.AmendWith(ctx, b, to.job, rand.Text(), jobs.Commit{Rewinds: to.number}, r.amender(ctx, true)))
}

// Fork makes a new job with the progress, state and definition that another had at a
// savepoint, all or nothing. That job may be running, and does not change. The new one's
// first run goes on after the savepoint's batch, and it can be replayed from there.
//
// It copies all of the state. A name that a job has is weir.ErrInvalid, and if input after
// the savepoint is gone, it returns weir.ErrGap. In a cluster it must run on the leader.
func Fork(ctx context.Context, store *weir.Store, from Savepoint, name string, options ForkOptions) error {
	b := backend.Of(store)
	r := restoration{store: store, from: from, skipGaps: options.SkipGaps, failure: fmt.Sprintf("job %q was not made", name)}
	then, err := r.plan(ctx)
	if err != nil {
		return err
	}
	if err := checkFree(ctx, b, name); err != nil || options.DryRun {
		return err
	}
	detach, err := b.AttachJob(ctx, name, nil)
	if err != nil {
		return err
	}
	err = r.fork(ctx, name, then.Definition.Interval)
	detach()
	if err == nil {
		return nil
	}
	// What a crash leaves instead reads nothing and has no query, and a new attempt takes it over.
	if record, _ := b.Job(context.WithoutCancel(ctx), name); isUnfinished(record) && !errors.Is(err, fault.ErrNotLeader) {
		_ = b.ResetJob(ctx, backend.Reset{Job: name, Remove: true})
	}
	return r.explain(err)
}

func isUnfinished(job jobs.Record) bool {
	return job.Name != "" && job.First == 0 && len(job.Definition.Streams)+len(job.Definition.Patterns)+len(job.Outputs) == 0
}

func checkFree(ctx context.Context, b backend.Backend, name string) error {
	if err := backend.CheckName("job", name); err != nil {
		return err
	}
	record, err := b.Job(ctx, name)
	if err == nil && record.Name != "" && !isUnfinished(record) {
		err = fault.New(fault.ErrInvalid, "the store already has a job %q; remove it, or use another name", name)
	}
	return err
}

// A restoration gives a job what a savepoint holds.
type restoration struct {
	store    *weir.Store
	from     Savepoint
	skipGaps bool
	failure  string
}

func (r restoration) explain(err error) error {
	if errors.Is(err, fault.ErrNotLeader) {
		return fault.Errorf("%w, and only the leader changes a job's state; `streamctl cluster status` shows which it is", err)
	}
	return err
}

func (r restoration) fork(ctx context.Context, name string, interval int64) error {
	b := backend.Of(r.store)
	if err := checkFree(ctx, b, name); err != nil { // again, now that nobody else can start it
		return err
	}
	if err := b.RatchetFormat(ctx, format.V2); err != nil {
		return err
	}
	empty := backend.Register{Job: name, Run: rand.Text(), Definition: jobs.Definition{Interval: interval}, Amends: true}
	if err := b.RegisterJob(ctx, empty); err != nil {
		return err
	}
	return backend.AmendWith(ctx, b, name, rand.Text(), jobs.Commit{Saves: true}, r.amender(ctx, false))
}

// amender stages the savepoint's state, or only what has changed since, and takes its record.
func (r restoration) amender(ctx context.Context, onlyChanged bool) backend.Amender {
	return func(record *jobs.Record, stage func(jobs.Changes) error) (map[string]int64, error) {
		then, err := r.from.record(ctx, r.store)
		for _, operator := range slices.Sorted(maps.Keys(then.Definition.Operators)) {
			if err != nil {
				break
			}
			q := backend.StateQuery{Job: r.from.job, Operator: operator, Savepoint: r.from.number, Changed: onlyChanged}
			err = backend.Of(r.store).ScanState(ctx, q, func(page backend.StatePage) error {
				return stage(jobs.Changes{Operator: operator, Keys: page.Keys, Values: page.Values})
			})
		}
		if err == nil { // only now, since input may have gone meanwhile
			then, err = r.plan(ctx)
		}
		notes := stateNotes(*record, then)
		if *record = then; !onlyChanged {
			notes[jobs.ForkedNote] = then.Committed
		}
		return notes, err
	}
}

// plan returns the record with which a job goes on from the savepoint.
func (r restoration) plan(ctx context.Context) (jobs.Record, error) {
	b := backend.Of(r.store)
	then, err := r.from.record(ctx, r.store)
	if err != nil {
		return then, err
	}
	now, err := b.Job(ctx, r.from.job)
	if err != nil {
		return then, err
	}
	view, err := b.Watch(ctx, backend.Watch{Streams: then.Definition.Streams, Patterns: then.Definition.Patterns})
	if err != nil {
		return then, err
	}
	// A stream may have been removed, and made again.
	isStale := func(stream string, offset uint64) bool { return offset > view.Streams[stream].First }
	maps.DeleteFunc(then.Starts, isStale)
	maps.DeleteFunc(then.Skipped, isStale)
	if gap := backend.CheckInput(then, now, view.Streams); gap != nil {
		if !r.skipGaps {
			return then, fault.Errorf("%s, as it would need input that is gone: %w; to go on without it, use %v", r.failure, gap, fault.SkipGaps)
		}
		then.Skipped = map[string]uint64{}
		for name, s := range view.Streams {
			if s.First > 0 {
				then.Skipped[name] = s.First
			}
		}
	}
	keepDecisions(&then, now)
	return then, nil
}

// keepDecisions carries over what the job has since decided for later batches, which
// must be repeated as they were published.
func keepDecisions(then *jobs.Record, now jobs.Record) {
	then.Backfills = now.Backfills
	if now.Removed.LastTime > then.Removed.LastTime {
		then.Removed = now.Removed
	}
	for rules, after := range now.Rules {
		if _, recorded := then.Rules[rules]; recorded {
			continue
		}
		if then.Rules == nil {
			then.Rules = map[jobs.Rules]int64{}
		}
		if then.HasCommitted() {
			after = max(after, then.Committed)
		}
		then.Rules[rules] = after
	}
	for stream, batch := range now.Joined {
		if batch > then.Committed {
			then.Joined = maps.Collect(maps.All(then.Joined))
			then.Joined[stream] = batch
		}
	}
}

// stateNotes returns the notes that put back those of then. What tells of sinks stays as it is now.
func stateNotes(now, then jobs.Record) map[string]int64 {
	notes := map[string]int64{}
	for _, record := range []jobs.Record{now, then} {
		for name := range record.Outputs {
			if jobs.IsStateNote(name) {
				notes[name] = then.Outputs[name]
			}
		}
	}
	return notes
}
