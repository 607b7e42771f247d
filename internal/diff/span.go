package diff

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
)

// A Span is the committed batches that both sides replay. It is fixed beforehand, since
// the job may commit more meanwhile.
type Span struct {
	// From and To are the bounds for both replays. Neither is the zero time, with which each
	// replay would choose its own start after a trim.
	From, To time.Time
	// Shortened means that committed batches are left out at the end, because no batch of
	// the changed code ends with them.
	Shortened bool
	// CorrectedRules is for changed code with an operator that the first release's rules
	// would affect, where the old code has none. The job then had no reason to record
	// which rules it ran by, and the changed code gets the latest.
	CorrectedRules bool

	record   jobs.Record
	interval int64 // of the changed code
}

// Cover returns the span of a job within (from, to], for changed code with that batch
// interval. If that is not the job's, the bounds move back to where batches of both
// end, so that both sides read the same records.
func Cover(ctx context.Context, b backend.Backend, job string, batch time.Duration, from, to time.Time) (Span, error) {
	if err := backend.CatchUp(ctx, b); err != nil {
		return Span{}, err
	}
	record, err := b.Job(ctx, job)
	if err != nil {
		return Span{}, err
	} else if record.Name == "" {
		return Span{}, backend.NoSuchJob(job)
	}
	s := Span{From: clock.Time(0), To: clock.Time(0), record: record, interval: batch.Milliseconds()}
	if !record.HasCommitted() {
		return s, nil
	}
	own, end := record.Definition.Interval, record.Committed
	if !to.IsZero() {
		end = min(end, clock.Floor(max(to.UnixMilli(), 0), own))
	}
	step := commonMultiple(own, s.interval)
	common := clock.Floor(end, step)
	if common < record.First && end >= record.First {
		return Span{}, fault.New(fault.ErrInvalid, "job %q has batches of %v, and none of those to compare ends together with one of %v; "+
			"keep its batch interval, or take one that divides it", job, clock.Duration(own), batch)
	}
	if s.To, s.Shortened = clock.Time(common), common < end; !from.IsZero() {
		s.From = clock.Time(clock.Floor(max(from.UnixMilli(), 0), step))
	}
	if from.IsZero() {
		s.From, err = earliest(ctx, b, record)
	}
	return s, err
}

// earliest returns the time after which a job's batches can be replayed, as far as its savepoints tell.
func earliest(ctx context.Context, b backend.Backend, record jobs.Record) (time.Time, error) {
	_, streams, err := backend.JobWithInputs(ctx, b, record.Name)
	if err != nil || record.Saved.Number == 0 || backend.CheckRebuild(record, streams) == nil {
		return clock.Time(0), err
	}
	all, err := b.Savepoints(ctx, record.Name)
	for _, s := range all {
		if !s.Abandoned && backend.CheckInput(s.Job, record, streams) == nil {
			at := clock.Time(s.Job.Committed)
			b.Logger().Warn("earlier records are trimmed, so only the batches after the job's earliest savepoint are compared", "job", record.Name, "after", at)
			return at, err
		}
	}
	return clock.Time(0), err
}

// commonMultiple returns the least, or one that no store's time reaches.
func commonMultiple(a, b int64) int64 {
	a /= new(big.Int).GCD(nil, nil, big.NewInt(a), big.NewInt(b)).Int64()
	return min(a, clock.Never/2/b) * b
}

// Compare compares two replays of the span, in half of a job's memory budget. It fails
// if they may have seen different histories.
func (s Span) Compare(ctx context.Context, b backend.Backend, budget int, old, changed Side) (*Result, error) {
	return s.CompareChanges(ctx, b, budget, old.Changes(), changed.Changes())
}

// CompareChanges is Compare for what is left of each side's rows at the end of the span.
func (s Span) CompareChanges(ctx context.Context, b backend.Backend, budget int, old, changed Changes) (*Result, error) {
	return compare(ctx, budget/2, old, func(add, takeBack func(Row) error) error {
		if err := changed(add, takeBack); err != nil {
			return fmt.Errorf("with the change: %w", err)
		}
		return s.check(ctx, b)
	})
}

func (s Span) check(ctx context.Context, b backend.Backend) error {
	now, err := b.Job(ctx, s.record.Name)
	if err == nil && s.record.HasCommitted() && (now.First != s.record.First || now.Committed < s.To.UnixMilli()) {
		return fmt.Errorf("job %q was reset, rewound or removed while its rows were compared; try again", s.record.Name)
	}
	return err
}

// ForChanged returns the store for the replay of the changed code. It shows the job's
// record as that code would have left it.
func (s Span) ForChanged(b backend.Backend) backend.Backend { return changedView{b, s} }

type changedView struct {
	backend.Backend
	span Span
}

func (v changedView) Job(ctx context.Context, name string) (jobs.Record, error) {
	record, err := v.Backend.Job(ctx, name)
	if err != nil || name != v.span.record.Name || record.First == 0 {
		return record, err
	}
	if _, recorded := record.Rules[jobs.Rules2]; !recorded && v.span.CorrectedRules {
		record.Rules = map[jobs.Rules]int64{jobs.Rules2: 0}
	}
	if record.Definition.Interval != v.span.interval {
		record = recut(record, v.span.interval)
	}
	return record, nil
}

// recut moves the batches that a record names to another interval. A backfill takes
// every batch that overlaps it.
func recut(record jobs.Record, interval int64) jobs.Record {
	own := record.Definition.Interval
	record.Definition.Interval, record.Saved = interval, jobs.Saved{}
	record.First, record.Committed = clock.Ceil(record.First-own+1, interval), clock.Floor(record.Committed, interval)
	record.Backfills, record.Joined = slices.Clone(record.Backfills), maps.Clone(record.Joined)
	for i, b := range record.Backfills {
		record.Backfills[i].After, record.Backfills[i].Until = clock.Floor(b.After, interval), clock.Ceil(b.Until, interval)
	}
	for stream, batch := range record.Joined {
		if batch != jobs.Undecided {
			record.Joined[stream] = clock.Ceil(batch, interval)
		}
	}
	return record
}
