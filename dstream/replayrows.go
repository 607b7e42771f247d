package dstream

import (
	"context"
	"errors"
	"io"
	"iter"
	"reflect"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine"
)

func init() { engine.JobOf = func(job any) *engine.Job { return &job.(*Job).job } }

// A Row is a row of an output, with the batch that gave it.
type Row[T any] struct {
	Batch Batch
	Value T

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// ReplayRows is [Job.Replay] for the rows themselves. It yields those of one output, which
// options must name if the job has several. T is the type of the stream that the output
// saves, whatever its format. An error is the last thing that it yields.
//
// The replay keeps pace with the loop, and stops with it. The rows may be kept, but not changed.
func ReplayRows[T any](ctx context.Context, store *weir.Store, job *Job, options ReplayOptions) iter.Seq2[Row[T], error] {
	return func(yield func(Row[T], error) bool) {
		var err error
		// The loop's body must not run within the engine, which would take a panic there for the job's.
		next, stop := iter.Pull2(func(yield func(Batch, []T) bool) {
			err = replayTyped(ctx, backend.Of(store), job.job, options, func(b Batch, rows []T) error {
				if !yield(b, rows) {
					return errEnough
				}
				return nil
			})
		})
		defer stop()
		for b, rows, more := next(); more; b, rows, more = next() {
			for _, row := range rows {
				if !yield(Row[T]{Batch: b, Value: row}, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(Row[T]{}, err)
		}
	}
}

var errEnough = errors.New("the replay's caller has had enough")

// A rowTaker takes the rows of a partition.
type rowTaker[T any] func(b Batch, rows []T) error

// replayTyped returns an error of take as it is.
func replayTyped[T any](ctx context.Context, b backend.Backend, job engine.Job, options ReplayOptions, take rowTaker[T]) (err error) {
	if options.Output, err = outputOf[T](&job, options.Output); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var refusal error
	build, from := job.Build, options.From.Truncate(time.Millisecond)
	job.Build = func(g *engine.Graph) {
		g.Taker = rowTaker[T](func(b Batch, rows []T) error {
			if len(rows) > 0 && b.Time.After(from) { // earlier batches only warm the state
				if refusal = take(b, rows); refusal != nil {
					cancel() // for the partitions that are under way
				}
			}
			return refusal
		})
		build(g)
	}
	if err = job.Replay(ctx, b, io.Discard, engine.ReplayOptions(options)); refusal != nil {
		return refusal
	}
	return err
}

// outputOf returns the name of the chosen output, whose rows must be of type T.
func outputOf[T any](job *engine.Job, name string) (string, error) {
	rows, err := job.Output(name)
	if want := reflect.TypeFor[T](); err == nil && rows.Type != want {
		err = fault.New(fault.ErrInvalid, "job %q: the rows of output %q are of type %v, not %v", job.Name, rows.Output, rows.Type, want)
	}
	return rows.Output, err
}
