package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/diff"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/jobquery"
)

// ofSQL compares a job's statement with that of --sql.
func (d *differ) ofSQL(ctx context.Context, c *console, s store, record jobs.Record) (how comparison, _ error) {
	if err := cmp.Or(d.refuseForSQL(), refuseFlags(d.cmd, "to a job in SQL", "without", "events-from", "events-to")); err != nil {
		return how, err
	}
	before := jobquery.Peek(record.Definition.Query).SQL
	if d.sql == "" && d.query.Batch == 0 {
		return how, usageError("give the changed statement with --sql; that of job %q is %s", d.job, jobquery.OneLine(before))
	}
	options := dstream.Options{Batch: d.query.Batch, Workers: d.workers, Memory: int64(d.memory)}
	sides, err := s.database(c, database.Options{}).Compare(ctx, record, d.sql, options)
	if err != nil {
		return how, err
	}
	how = comparison{Comparison: sides.Comparison, out: c}
	how.heading = fmt.Sprintf("old: %s\nnew: %s\n", jobquery.OneLine(before), jobquery.OneLine(cmp.Or(d.sql, before)))
	how.appendRow = func(dst []byte, sign int, row diff.Row) []byte {
		if d.json {
			return query.JSON.AppendSigned(dst, sign, row.Value)
		}
		return query.AppendText(query.Columns.AppendSigned(dst, sign, nil), string(row.Value))
	}
	return how, nil
}
