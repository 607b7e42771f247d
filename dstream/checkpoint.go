package dstream

import (
	"context"
	"maps"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/internal/engine/state"
)

// Definition describes the job's code, for [checkpoint.Check].
func (j *Job) Definition() (checkpoint.Definition, error) {
	stored, err := j.job.Definition()
	if err != nil {
		return checkpoint.Definition{}, err
	}
	d := checkpoint.Definition{Name: j.job.Name, Batch: j.job.Batch, Streams: stored.Streams, Patterns: stored.Patterns, Query: stored.Query}
	for _, name := range slices.Sorted(maps.Keys(stored.Operators)) {
		o := stored.Operators[name]
		d.Operators = append(d.Operators, checkpoint.Operator{Name: name, Kind: o.Kind, Key: o.Key, Value: o.Value, Keyed: state.Keyed(o.Kind)})
	}
	return d, nil
}

// ReadState is [checkpoint.Read].
func ReadState[S any, K comparable](ctx context.Context, store *weir.Store, job, operator string, key K) (value S, found bool, err error) {
	return checkpoint.Read[S](ctx, store, job, operator, key)
}

// ResetJob is [checkpoint.Reset] with no options.
func ResetJob(ctx context.Context, store *weir.Store, job string) error {
	return checkpoint.Reset(ctx, store, job, checkpoint.ResetOptions{})
}

// ResetOperator is [checkpoint.ResetOperator].
func ResetOperator(ctx context.Context, store *weir.Store, job, operator string) error {
	return checkpoint.ResetOperator(ctx, store, job, operator)
}

// RemoveJob is [checkpoint.Remove].
func RemoveJob(ctx context.Context, store *weir.Store, job string) error {
	return checkpoint.Remove(ctx, store, job)
}
