package diff

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine"
)

// A Comparison is a job beside a change to it. The command line and the dashboard both run these.
type Comparison struct {
	// Changed is the changed job, under the name of the one that it is compared with.
	Changed  *engine.Job
	Old, New Replay
	// Findings, unless nil, returns what each replay has found to warn of.
	Findings func() (old, changed []string)
	// MaxBytes, unless 0, limits the rows of both sides together, and so the temporary files.
	MaxBytes int64
}

// A Replay gives the rows of one side, from the store as that side is to see it.
type Replay func(ctx context.Context, b backend.Backend, options engine.ReplayOptions) Changes

// An Outcome is the result of a comparison. It must be closed.
type Outcome struct {
	*Result
	Span     Span
	Warnings []string
}

// Run compares the batches that the job has committed within the bounds of options.
func (c Comparison) Run(ctx context.Context, b backend.Backend, options engine.ReplayOptions) (Outcome, error) {
	span, err := Cover(ctx, b, c.Changed.Name, c.Changed.Batch, options.From, options.To)
	if err != nil {
		return Outcome{}, err
	}
	options.From, options.To, options.Committed = span.From, span.To, true
	old, changed := c.Old(ctx, b, options), c.New(ctx, span.ForChanged(b), options)
	if c.MaxBytes > 0 {
		room := c.MaxBytes
		old, changed = old.within(&room), changed.within(&room)
	}
	result, err := span.CompareChanges(ctx, b, c.Changed.Memory, old, changed)
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{result, span, c.warnings(span, result.Summary)}, nil
}

var errTooManyRows = fault.New(fault.ErrTooLarge, "the two sides have more rows than may be compared here; shorten the range, or use `streamctl diff`")

// within takes what each row needs from room, and fails once that is used up.
func (c Changes) within(room *int64) Changes {
	counted := func(take func(Row) error) func(Row) error {
		return func(row Row) error {
			if *room -= int64(valueStart + len(row.Value) + placeBytes); *room < 0 {
				return errTooManyRows
			}
			return take(row)
		}
	}
	return func(add, takeBack func(Row) error) error { return c(counted(add), counted(takeBack)) }
}

func (c Comparison) warnings(span Span, summary Summary) (lines []string) {
	if c.Findings != nil {
		old, changed := c.Findings()
		lines = append(onlyIn("old: ", old, changed), onlyIn("new: ", changed, old)...)
	}
	if span.Shortened {
		lines = append(lines, "the batch intervals differ, so the comparison ends at "+span.To.UTC().Format(time.RFC3339Nano)+", where a batch of each does")
	}
	if summary == (Summary{}) {
		lines = append(lines, "neither side has a row in these batches; windows that are still open are not compared")
	}
	return lines
}

func onlyIn(label string, lines, others []string) (labelled []string) {
	for _, line := range lines {
		if !slices.Contains(others, line) {
			labelled = append(labelled, label+line)
		}
	}
	return labelled
}
