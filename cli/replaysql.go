package cli

import (
	"context"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/sql/database"
)

// replayStatement tries the statement of --sql as a job that no store remembers.
func (r *replayer) replayStatement(ctx context.Context, c *console, s store) error {
	return r.replaySQL(ctx, c, s, jobs.Record{Name: adHocJob})
}

func (r *replayer) replaySQL(ctx context.Context, c *console, s store, record jobs.Record) error {
	if err := r.refuseForSQL(); err != nil {
		return err
	}
	if err := refuseFlags(r.cmd, "to a job in SQL", "events-from", "events-to"); err != nil {
		return err
	}
	job, err := s.database(c, database.Options{}).Job(ctx, record.Name, r.sql, nil, r.sqlOptions(record))
	if err != nil {
		return err
	}
	if err := job.Replay(ctx, s.public(), c, r.options(c)); err != nil {
		return err
	}
	for _, line := range job.MisfitLines() {
		c.warn("%s", line)
	}
	return nil
}
