package reader

import (
	"context"
	"time"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/diff"
	"github.com/weir/weir/internal/sql/vec"
)

// A Comparer is the part of a connector that a diff needs. A mistake in SQL is reported as an *Error.
type Comparer interface {
	// Compare plans a change to a job, and has run carry out the comparison in the place and the time of one statement.
	Compare(ctx context.Context, change Change, run func(context.Context, Comparison) error) error
}

// A Change is another SELECT for a job in SQL, or for the job of a view.
type Change struct {
	Job jobs.Record
	SQL string
	// Batch, unless 0, takes the place of the job's batch interval.
	Batch time.Duration
	// Warn takes a line for the user, from any goroutine and until Compare returns.
	Warn func(string)
}

// A Comparison has rows that are JSON objects.
type Comparison struct {
	diff.Comparison
	Before, After Shape
}

// A Shape describes the rows of one side.
type Shape struct {
	Columns []vec.Column
	// Grouped means that each row is that of a group, which the columns named in Keys tell from the others.
	// A result that always has one row needs no keys.
	Grouped bool
	Keys    []string
}
