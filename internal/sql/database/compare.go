package database

import (
	"bytes"
	"cmp"
	"context"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/diff"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/sql/jobquery"
	"github.com/weir/weir/internal/sql/reader"
)

// unsavedJob is a name that no store remembers, under which a changed statement is planned afresh.
const unsavedJob = "streamctl.query"

// Compare sets a job beside another statement, or beside its own for "", whose batch interval options may change.
// Rows that were taken back do not count, so it is the two results that differ, and not the ways to them.
func (db *DB) Compare(ctx context.Context, record jobs.Record, sql string, options dstream.Options) (reader.Comparison, error) {
	options.Batch = cmp.Or(options.Batch, clock.Duration(record.Definition.Interval))
	changed, err := db.Job(ctx, unsavedJob, cmp.Or(sql, jobquery.Peek(record.Definition.Query).SQL), nil, options)
	if err != nil {
		return reader.Comparison{}, err
	}
	engine.JobOf(changed.Job).Name = record.Name // its replay follows the job's record
	options.Batch, options.SavepointEvery = 0, clock.Duration(record.Definition.SavepointEvery)
	old, err := db.Job(ctx, record.Name, "", nil, options)
	if err != nil {
		return reader.Comparison{}, err
	}
	return reader.Comparison{Before: shapeOf(old.Plan.Root), After: shapeOf(changed.Plan.Root), Comparison: diff.Comparison{
		Changed: engine.JobOf(changed.Job), Old: old.changes, New: changed.changes,
		Findings: func() ([]string, []string) { return old.MisfitLines(), changed.MisfitLines() },
	}}, nil
}

// MisfitLines has a line for each column in which values have not fitted.
func (j *Job) MisfitLines() (lines []string) {
	for _, misfit := range j.Misfits.All() {
		lines = append(lines, misfit.String())
	}
	return lines
}

// changes takes each line of a replay for a row, without its _diff.
func (j *Job) changes(ctx context.Context, b backend.Backend, options engine.ReplayOptions) diff.Changes {
	return func(add, takeBack func(diff.Row) error) error {
		return j.Replay(ctx, backend.As[weir.Store](b), wire.EachLine(func(line []byte) error {
			if !j.Plan.Root.Changes {
				return add(diff.Row{Value: line})
			}
			if row, found := bytes.CutSuffix(line, []byte(`,"_diff":-1}`)); found {
				return takeBack(diff.Row{Value: append(row, '}')})
			}
			return add(diff.Row{Value: append(bytes.TrimSuffix(line, []byte(`,"_diff":1}`)), '}')})
		}), dstream.ReplayOptions(options))
	}
}
