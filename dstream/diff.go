package dstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/diff"
	"github.com/weir/weir/internal/engine"
)

// DiffOptions select what [Diff] compares. Each is as in [ReplayOptions], and applies to
// both sides. The zero value covers all that a job with one output has committed.
type DiffOptions struct {
	Output                  string
	From, To                time.Time
	EventsFrom, EventsTo    time.Time
	Cold, SkipGaps, Rebuild bool
	// Progress counts the input of one side, and then that of the other.
	Progress func(done, total uint64)

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// A Difference is a row that only one side of a [Diff] has.
type Difference[T any] struct {
	// Diff is -1 for a row that only the job wrote, and 1 for one that only the changed
	// code would have written.
	Diff  int
	Batch Batch
	Value T

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// A DiffSummary counts the rows of a [Diff].
type DiffSummary struct {
	// Same counts the rows that both sides have, each once.
	Same, OnlyOld, OnlyNew int64
	// Through is the last batch that was compared.
	Through time.Time

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// Diff compares the rows that a job wrote to one output with those that changed code would
// have written. Old is the code that the job ran. Both are replayed over the batches that
// the job has committed, with no previews, so changed may have any name, state and batch
// interval. T is as for [ReplayRows].
//
// Rows are compared by value, whichever batches they came in, and a row that is repeated
// counts each time. Each, unless nil, is then called for those that differ: by batch, the
// old ones first. An error from it ends the diff.
//
// Beside the replays it holds half of the changed job's [Options.Memory], with the rest
// of the rows under TMPDIR.
func Diff[T any](ctx context.Context, store *weir.Store, old, changed *Job, options DiffOptions, each func(Difference[T]) error) (_ DiffSummary, err error) {
	if options.Output, err = outputOf[T](&old.job, options.Output); err != nil {
		return DiffSummary{}, err
	}
	if _, err := outputOf[T](&changed.job, options.Output); err != nil {
		return DiffSummary{}, fmt.Errorf("the changed code: %w", err)
	}
	values, err := newRowCodec[T]()
	if err != nil {
		return DiffSummary{}, err
	}
	b, follower := backend.Of(store), changed.job
	follower.Name = old.Name()
	span, err := diff.Cover(ctx, b, old.Name(), follower.Batch, options.From, options.To)
	if err != nil {
		return DiffSummary{}, err
	}
	span.CorrectedRules = follower.DependsOnRules() && !old.job.DependsOnRules()
	replay := ReplayOptions{
		Committed: true, From: span.From, To: span.To, Output: options.Output, EventsFrom: options.EventsFrom, EventsTo: options.EventsTo,
		Cold: options.Cold, SkipGaps: options.SkipGaps || old.job.SkipGaps, Rebuild: options.Rebuild, Progress: options.Progress,
	}
	result, err := span.Compare(ctx, b, follower.Memory,
		values.side(ctx, b, old.job, replay), values.side(ctx, span.ForChanged(b), follower, replay))
	if err != nil {
		return DiffSummary{}, err
	}
	defer func() { err = errors.Join(err, result.Close()) }()
	summary := DiffSummary{Same: result.Same, OnlyOld: result.OnlyOld, OnlyNew: result.OnlyNew, Through: span.To}
	if each == nil {
		return summary, nil
	}
	return summary, result.Each(ctx, func(sign int, row diff.Row) error {
		value, err := values.decode(row.Value)
		if err != nil {
			return err
		}
		return each(Difference[T]{Diff: sign, Batch: Batch{Time: clock.Time(row.Batch)}, Value: value})
	})
}

func (c rowCodec[T]) side(ctx context.Context, b backend.Backend, job engine.Job, options ReplayOptions) diff.Side {
	return func(add func(diff.Row) error) error {
		var encoded []byte
		return replayTyped(ctx, b, job, options, func(batch Batch, rows []T) (err error) {
			for i := 0; err == nil && i < len(rows); i++ {
				if encoded, err = c.append(encoded[:0], rows[i]); err != nil {
					return fmt.Errorf("job %q: compare a row of batch %s: %w", job.Name, batch.Time.Format(time.RFC3339Nano), err)
				}
				err = add(diff.Row{Batch: batch.Time.UnixMilli(), Value: encoded})
			}
			return err
		})
	}
}
