package database

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/jobquery"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/scan"
	"github.com/weir/weir/internal/sql/vec"
)

const (
	// Output names the one output of a job.
	Output = "rows"
	// deadSuffix makes the name of a job that of its dead letters.
	deadSuffix = ".dead"
	diffColumn = "_diff"
)

// A Job runs a query.
type Job struct {
	*dstream.Job
	Plan *plan.Plan
	// Misfits counts those of all its runs and replays.
	Misfits *scan.Misfits

	told sync.Map // of the stream and column of a misfit
}

// NewMisfits returns those of the columns that it has not returned before.
func (j *Job) NewMisfits() (fresh []scan.Misfit) {
	for _, m := range j.Misfits.All() {
		if _, told := j.told.LoadOrStore([2]string{m.Stream, m.Column}, true); !told {
			fresh = append(fresh, m)
		}
	}
	return fresh
}

// Job returns the job of a SELECT, or of the stored one for "". One that is under way keeps its
// plan, and its batch interval unless options has one. With a nil sink it can only be replayed.
func (db *DB) Job(ctx context.Context, name, sql string, sink dstream.Sink[[]byte], options dstream.Options) (*Job, error) {
	if err := backend.CheckName("job", name); err != nil {
		return nil, err
	}
	if strings.HasPrefix(name, jobquery.ViewPrefix) && (sql != "" || sink != nil) {
		return nil, invalid("a job whose name starts with %q is that of a view, which REFRESH or a server runs; choose another name", jobquery.ViewPrefix)
	}
	c, err := db.readCatalog(ctx)
	if err != nil {
		return nil, err
	}
	record, streams, err := backend.JobWithInputs(ctx, db.backend, name)
	if err != nil {
		return nil, err
	}
	q, err := c.queryOfJob(name, sql, record, streams)
	if err != nil {
		return nil, err
	}
	if _, wasSQL := IsQuery(record.Definition.Query); wasSQL {
		options.Batch = cmp.Or(options.Batch, clock.Duration(record.Definition.Interval))
	}
	options.Batch = cmp.Or(options.Batch, c.batchBeneath())
	job := db.newJob(name, q, options, exec.BuildOptions{Output: Output, Sink: sink})
	if err := job.Check(); err != nil {
		return nil, err
	}
	return job, nil
}

func (db *DB) newJob(name string, q storedQuery, options dstream.Options, build exec.BuildOptions) *Job {
	options.Query, options.DeadLetters = q.text, cmp.Or(options.DeadLetters, name+deadSuffix)
	options.Workers, options.Memory = cmp.Or(options.Workers, db.options.Workers), cmp.Or(options.Memory, db.options.Memory)
	build.Funcs, build.Misfits = db.options.Funcs, &scan.Misfits{}
	if !build.View && build.Sink == nil { // a replay is part of a statement, but a job that runs is the store's
		build.MaxSpill = db.limits.Spill
	}
	job := dstream.NewJob(name, options, func(g *dstream.Graph) { exec.Build(engine.Of(g), q.plan, build) })
	return &Job{Job: job, Plan: q.plan, Misfits: build.Misfits}
}

func (c *catalog) queryOfJob(name, sql string, record jobs.Record, streams map[string]backend.Stream) (storedQuery, error) {
	stored := storedQuery{Query: jobquery.Peek(record.Definition.Query)}
	switch {
	case sql == "" && record.Name == "":
		return stored, backend.NoSuchJob(name)
	case sql == "" && stored.Version == 0:
		return stored, invalid("job %q was not made from SQL; run it as it was made", name)
	case record.First == 0 && stored.View == "": // it is new, or was reset
		return c.planJob(cmp.Or(sql, stored.SQL))
	case stored.Version == 0:
		return stored, fault.Mark(fault.ErrIncompatible,
			fault.Errorf("job %q exists, and was not made from SQL; %v", name, backend.ResetAdvice(record, streams)))
	}
	stored, err := parseQuery(name, record.Definition.Query)
	if err != nil || sql == "" {
		return stored, err
	}
	s, err := oneSelect(sql)
	if err != nil || s.Text == stored.SQL {
		return stored, err
	}
	// It may only be spelt otherwise. Both are planned now, as the records may imply other types than they did.
	other, err := c.planJob(sql)
	if same, unplanned := c.planJob(stored.SQL); err == nil && unplanned == nil && bytes.Equal(other.Plan, same.Plan) {
		return stored, nil
	}
	return stored, fault.Mark(fault.ErrIncompatible,
		fault.Errorf("job %q runs another statement, %.500q; %v", name, stored.SQL, backend.ResetAdvice(record, streams)))
}

func oneSelect(sql string) (bind.Statement, error) {
	statements, err := bind.Split(sql)
	switch {
	case err != nil:
		return bind.Statement{}, err
	case len(statements) != 1 || statements[0].Kind != bind.Select:
		return bind.Statement{}, invalid("a job runs exactly one SELECT; carry out other statements before it")
	}
	return statements[0], nil
}

func (c *catalog) planJob(sql string) (storedQuery, error) {
	s, err := oneSelect(sql)
	if err != nil {
		return storedQuery{}, err
	}
	bound, err := c.bindLasting(s, nil)
	if err != nil {
		return storedQuery{}, err
	}
	if slices.ContainsFunc(bound.Query.Columns, func(c vec.Column) bool { return c.Name == diffColumn }) {
		return storedQuery{}, invalid("a job marks the rows that it takes back with %s, so no column can have that name; rename it with AS", diffColumn)
	}
	return c.planLasting(bound.Query, s.Text, "")
}

// bindLasting binds the statement of a view or a job.
func (c *catalog) bindLasting(s bind.Statement, params []*expr.Expr) (*bind.Bound, error) {
	if s.Params() > len(params) {
		return nil, invalid("a view or a job takes no parameters; write the value in place of $%d", s.Params())
	}
	c.lasting = true
	return s.Bind(bind.Options{Context: c.ctx, Catalog: c, Funcs: c.db.options.Funcs, Params: params, Warn: c.db.options.Warn})
}

func (c *catalog) planLasting(root *plan.Node, sql, view string) (storedQuery, error) {
	seen := map[string]bool{}
	for _, column := range root.Columns {
		if seen[column.Name] {
			return storedQuery{}, invalid("the column name %q is used twice, but a view or a job needs each once; rename one with AS", column.Name)
		}
		seen[column.Name] = true
	}
	for _, e := range c.viewsUsed() {
		if err := c.checkRecomputable(e); err != nil {
			return storedQuery{}, err
		}
	}
	p, err := plan.ForStream(root)
	if err != nil {
		return storedQuery{}, err
	}
	return newQuery(sql, view, p)
}

func (c *catalog) viewsUsed() (views []entry) {
	for _, name := range slices.Sorted(maps.Keys(c.used)) {
		if e := c.used[name]; e.View != nil {
			views = append(views, e)
		}
	}
	return views
}

// batchBeneath returns the batch interval of a view that the statement reads, or 0. Which
// records are late depends on it.
func (c *catalog) batchBeneath() time.Duration {
	if views := c.viewsUsed(); len(views) > 0 {
		return views[0].View.Batch
	}
	return 0
}

// checkRecomputable refuses to read a view whose plan would no longer give its rows.
func (c *catalog) checkRecomputable(e entry) error {
	record, streams, err := backend.JobWithInputs(c.ctx, c.db.backend, e.jobName())
	if err != nil || record.First == 0 {
		return err
	}
	for _, name := range record.Definition.Streams {
		if gone := backend.TrimmedSinceStart(record, streams[name]); gone != nil {
			return fault.Errorf("what reads the view %q computes it again from the records, but %w; "+
				"read that stream instead, or drop the view and create it again from what is left", e.ref.Name, gone)
		}
	}
	return nil
}
