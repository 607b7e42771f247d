package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/plan"
)

// addSQLFlag is for a command that takes a statement in place of a QUERY.
func (f *queryFlags) addSQLFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.sql, "sql", "", "instead of a QUERY, a `SELECT`, or @FILE for a file with one")
	flag := cmd.Flags().Lookup("sql")
	flag.Value = onceValue{Value: flag.Value, given: &flag.Changed}
}

// checkSQL reads and parses the statement of --sql, which needs no store.
func (f *queryFlags) checkSQL(ctx context.Context, c *console) (err error) {
	if !f.cmd.Flags().Changed("sql") {
		return nil
	}
	if path, found := strings.CutPrefix(f.sql, "@"); found {
		if f.sql, err = readScript(ctx, c, path); err != nil {
			return err
		}
	}
	statements, err := bind.Split(f.sql)
	switch {
	case err != nil:
		return err
	case len(statements) != 1 || statements[0].Kind != bind.Select:
		return usageError("--sql takes one SELECT; run other statements, such as CREATE TABLE, with `streamctl sql`")
	case statements[0].Params() > 0:
		return usageError("a job has no parameters; write the value in place of $%d", statements[0].Params())
	}
	return f.refuseForSQL()
}

func (f *queryFlags) refuseForSQL() error {
	return cmp.Or(refuseFlags(f.cmd, "to a job in SQL", queryFlagNames[1:]...),
		refuseFlags(f.cmd, "to a job in SQL, whose rows are JSON Lines", "csv"))
}

// sqlOptions are those of a job as the flags give them, or else as its record does.
func (f *queryFlags) sqlOptions(record jobs.Record) dstream.Options {
	return dstream.Options{
		Batch: cmp.Or(f.query.Batch, clock.Duration(record.Definition.Interval)), Workers: f.workers, Memory: int64(f.memory),
		SavepointEvery: clock.Duration(record.Definition.SavepointEvery),
	}
}

// waitsForWatermark reports whether a plan holds rows back until event time has passed them.
func waitsForWatermark(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Nodes, func(n *plan.Node) bool {
		outer := n.Join != plan.Inner && (n.Sides[0].Expires != nil || n.Sides[1].Expires != nil) && !n.Changes
		return n.Closes != nil || n.InOrder != nil || outer
	})
}

// A sqlReport tells what a job in SQL leaves out, and nothing twice.
type sqlReport struct {
	console       *console
	job           atomic.Pointer[database.Job]
	late, skipped atomic.Uint64
	told          []string
}

func (r *sqlReport) count(b weir.BatchStats) {
	r.late.Add(b.Late)
	r.skipped.Add(b.Skipped)
}

func (r *sqlReport) lines() []string {
	job := r.job.Load()
	if job == nil {
		return nil
	}
	lines := job.MisfitLines()
	if n := int(r.late.Load()); n > 0 {
		lines = append(lines, fmt.Sprintf("left out %s that came after the watermark; a greater lateness in CREATE TABLE waits longer, "+
			"and --drain --backfill takes history in any order", english.Plural(n, "late row", "")))
	}
	if n := int(r.skipped.Load()); n > 0 {
		lines = append(lines, fmt.Sprintf("left out %s that failed; `streamctl replay --stream %s` shows these dead letters",
			english.Plural(n, "row", ""), engine.JobOf(job.Job).DeadLetters))
	}
	return lines
}

// repeat reports a new kind of trouble at once, and rising counts now and then, until ctx ends.
func (r *sqlReport) repeat(ctx context.Context) {
	for last := time.Now(); clock.Sleep(ctx, time.Second); {
		if len(r.lines()) > len(r.told) || time.Since(last) >= reminderInterval {
			r.tell()
			last = time.Now()
		}
	}
}

func (r *sqlReport) tell() {
	lines := r.lines()
	for _, line := range lines {
		if !slices.Contains(r.told, line) {
			r.console.warn("%s", line)
		}
	}
	r.told = lines
}
