package checkpoint

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine/state"
)

// A Definition is what a job's code says of itself.
type Definition struct {
	Name    string
	Batch   time.Duration
	Streams []string
	// Patterns select the further streams that it reads.
	Patterns []string
	// Query is that of its dstream.Options.
	Query string
	// Operators are those that save state, in the order of their names.
	Operators []Operator
}

// An Operator describes the state that is saved under one name.
type Operator struct {
	Name string
	// Kind is the operator, with the settings that give its state a meaning.
	Kind string
	// Key and Value describe the state's types, as in "struct{Count int64; Last time}".
	Key, Value string
	// Keyed means that [Read] and [Scan] can read it.
	Keyed bool
}

// A Job is a job as the store has it.
type Job struct {
	// Definition is that of its last run. A reset drops the operators.
	Definition
	// Running is true on every node that runs the job or waits to.
	Running bool
	// Committed is its last committed batch, or zero.
	Committed time.Time
	// Behind counts the stored records that it has not committed, and Lag is the
	// age of the oldest.
	Behind uint64
	Lag    time.Duration
	// StateBytes has about the size of each operator's state.
	StateBytes map[string]uint64
}

// List returns the store's jobs, in the order of their names.
func List(ctx context.Context, store *weir.Store) ([]Job, error) {
	b := backend.Of(store)
	if err := backend.CatchUp(ctx, b); err != nil {
		return nil, err
	}
	_, statuses, err := backend.Status(ctx, b)
	if err != nil {
		return nil, err
	}
	all := make([]Job, len(statuses))
	for i, s := range statuses {
		all[i] = Job{
			Definition: definitionOf(s.Record), Running: s.Running, Committed: committed(s.Record),
			Behind: s.Behind, Lag: clock.Duration(s.Lag), StateBytes: s.Activity.StateBytes,
		}
	}
	return all, nil
}

// Describe returns the definition of a job's last run.
func Describe(ctx context.Context, store *weir.Store, job string) (Definition, error) {
	record, err := existingJob(ctx, store, job)
	return definitionOf(record), err
}

func existingJob(ctx context.Context, store *weir.Store, job string) (jobs.Record, error) {
	b := backend.Of(store)
	if err := backend.CatchUp(ctx, b); err != nil {
		return jobs.Record{}, err
	}
	record, err := b.Job(ctx, job)
	if err == nil && record.Name == "" {
		err = backend.NoSuchJob(job)
	}
	return record, err
}

func definitionOf(record jobs.Record) Definition {
	stored := record.Definition
	d := Definition{
		Name: record.Name, Batch: clock.Duration(stored.Interval), Query: stored.Query,
		Streams: slices.Clone(stored.Streams), Patterns: slices.Clone(stored.Patterns),
	}
	for _, name := range slices.Sorted(maps.Keys(stored.Operators)) {
		o := stored.Operators[name]
		d.Operators = append(d.Operators, Operator{Name: name, Kind: o.Kind, Key: o.Key, Value: o.Value, Keyed: state.Keyed(o.Kind)})
	}
	return d
}

func committed(record jobs.Record) time.Time {
	if !record.HasCommitted() {
		return time.Time{}
	}
	return clock.Time(record.Committed)
}
