package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/diff"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/jobquery"
)

// ofSQL compares a job's statement with that of --sql. Rows that were taken back do not
// count, so it is the two results that differ, and not the ways to them.
func (d *differ) ofSQL(ctx context.Context, c *console, s store, record jobs.Record) (how comparison, _ error) {
	if err := cmp.Or(d.refuseForSQL(), refuseFlags(d.cmd, "to a job in SQL", "without", "events-from", "events-to")); err != nil {
		return how, err
	}
	before := jobquery.Peek(record.Definition.Query).SQL
	if d.sql == "" && d.query.Batch == 0 {
		return how, usageError("give the changed statement with --sql; that of job %q is %s", d.job, jobquery.OneLine(before))
	}
	db, options := s.database(c, database.Options{}), d.sqlOptions(record)
	changed, err := db.Job(ctx, adHocJob, cmp.Or(d.sql, before), nil, dstream.Options{Batch: options.Batch, Workers: d.workers, Memory: options.Memory})
	if err != nil {
		return how, err
	}
	engine.JobOf(changed.Job).Name = d.job // its replay follows the job's record
	options.Batch = 0                      // the job's own
	old, err := db.Job(ctx, d.job, "", nil, options)
	if err != nil {
		return how, err
	}
	how = comparison{code: changed.Job, out: c, heading: fmt.Sprintf("old: %s\nnew: %s\n", jobquery.OneLine(before), jobquery.OneLine(cmp.Or(d.sql, before)))}
	how.sides = func(view store, replay dstream.ReplayOptions) (diff.Changes, diff.Changes) {
		return changesOf(ctx, s, old, replay), changesOf(ctx, view, changed, replay)
	}
	how.appendRow = func(dst []byte, sign int, row diff.Row) []byte {
		if d.json {
			return query.JSON.AppendSigned(dst, sign, row.Value)
		}
		return query.AppendText(query.Columns.AppendSigned(dst, sign, nil), string(row.Value))
	}
	how.warnings = func() []string {
		before, after := misfitLines(old), misfitLines(changed)
		return append(onlyIn("old: ", before, after), onlyIn("new: ", after, before)...)
	}
	return how, nil
}

// changesOf takes each line of a replay for a row, without its _diff.
func changesOf(ctx context.Context, s store, job *database.Job, options dstream.ReplayOptions) diff.Changes {
	return func(add, takeBack func(diff.Row) error) error {
		return job.Replay(ctx, s.public(), &lineWriter{take: func(line []byte) error {
			if !job.Plan.Root.Changes {
				return add(diff.Row{Value: line})
			}
			if row, found := bytes.CutSuffix(line, []byte(`,"_diff":-1}`)); found {
				return takeBack(diff.Row{Value: append(row, '}')})
			}
			return add(diff.Row{Value: append(bytes.TrimSuffix(line, []byte(`,"_diff":1}`)), '}')})
		}}, options)
	}
}
