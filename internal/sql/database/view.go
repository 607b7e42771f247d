package database

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/jobquery"
)

const (
	defaultViewBatch = time.Second
	// longestViewBatch bounds the wait of a CREATE or a REFRESH for the end of a batch.
	longestViewBatch = time.Hour
	// undoTimeout bounds the removal of a view that could not be filled.
	undoTimeout = 5 * time.Second
)

func (e entry) jobName() string { return jobquery.ViewPrefix + e.ref.Name }

// checkJob refuses the record of a job that has the view's name but is not the view's.
func (e entry) checkJob(record jobs.Record) error {
	if record.Name == "" || record.Definition.Query == e.View.Query {
		return nil
	}
	if jobquery.Peek(record.Definition.Query).View != "" {
		return fault.New(fault.ErrNotFound, "the view %q has been dropped and created again meanwhile; try again", e.ref.Name)
	}
	return fault.New(fault.ErrIncompatible, "the view %q needs the job name %q, which another job has; remove that job, or name the view otherwise",
		e.ref.Name, record.Name)
}

func (db *DB) checkNotDropped(ctx context.Context, e entry) error {
	stored, err := db.backend.Catalog(ctx)
	if err != nil || slices.ContainsFunc(stored.Entries, func(other backend.CatalogEntry) bool { return refOf(other) == e.ref }) {
		return err
	}
	return fault.New(fault.ErrNotFound, "the view %q has been dropped", e.ref.Name)
}

// adviseOnGap adds the remedy for a view, which cannot be told to skip a gap.
func adviseOnGap(err error) error {
	if errors.Is(err, fault.ErrGap) {
		return fault.Errorf("%w; for a view, drop it and create it again from the records that are left", err)
	}
	return err
}

// A viewBackend is the store as the job of one view may use it.
type viewBackend struct {
	backend.Backend
	entry entry
}

func (b viewBackend) RegisterJob(ctx context.Context, r backend.Register) error {
	r.Owner = &b.entry.ref
	return b.Backend.RegisterJob(ctx, r)
}

func (b viewBackend) Job(ctx context.Context, name string) (jobs.Record, error) {
	record, err := b.Backend.Job(ctx, name)
	return record, cmp.Or(err, b.entry.checkJob(record))
}

func (b viewBackend) ScanState(ctx context.Context, q backend.StateQuery, send func(backend.StatePage) error) error {
	return b.Backend.ScanState(ctx, q, func(page backend.StatePage) error {
		if page.Job != nil {
			if err := b.entry.checkJob(*page.Job); err != nil {
				return err
			}
		}
		return send(page)
	})
}

func (db *DB) storeFor(e entry) *weir.Store {
	return backend.As[weir.Store](viewBackend{db.backend, e})
}

// viewJob returns the job that keeps a view, and with it an error if this program lacks a function to run it.
func (db *DB) viewJob(e entry, options dstream.Options, build exec.BuildOptions) (*Job, error) {
	q, err := parseQuery(e.jobName(), e.View.Query)
	if err != nil {
		return nil, err
	}
	options.Batch = e.View.Batch
	job := db.newJob(e.jobName(), q, options, build)
	for _, n := range q.plan.Nodes {
		for _, x := range slices.Concat(n.Exprs, []*expr.Expr{n.Where}, slices.Concat(n.Rows...)) {
			if x == nil {
				continue
			}
			if _, err := expr.Compile(x, db.options.Funcs); err != nil {
				return job, fmt.Errorf("only a program with its Go functions can compute the view %q: %w", e.ref.Name, err)
			}
		}
	}
	return job, nil
}

func (db *DB) createView(ctx context.Context, s bind.Statement) error {
	var name string
	var made *view
	var fill bool
	err := db.changeCatalog(ctx, func(c *catalog) (change backend.CatalogChange, _ error) {
		fill = false
		bound, err := c.bindLasting(s, nil)
		if err != nil {
			return change, err
		}
		if e, err := c.entry(bound.Name); err != nil || e.View != nil && bound.IfNotExists {
			return change, err
		}
		if made, err = c.newView(bound); err != nil {
			return change, err
		}
		name, fill = bound.Name, !bound.NoData
		stored, err := entry{View: made}.encode(name)
		return backend.CatalogChange{Put: []backend.CatalogEntry{stored}}, err
	})
	if err != nil || !fill {
		return err
	}
	if err = db.refresh(ctx, name); err == nil {
		return nil
	}
	if left := db.undoView(ctx, name, made); left != nil {
		return fmt.Errorf("the view %q exists, but is not filled; REFRESH or drop it: %w", name, errors.Join(err, left))
	}
	return fmt.Errorf("the view %q was not created: %w", name, err)
}

func (c *catalog) newView(bound *bind.Bound) (*view, error) {
	v := &view{Batch: cmp.Or(c.batchBeneath(), defaultViewBatch), Columns: bound.Query.Columns, Reads: slices.Sorted(maps.Keys(c.used))}
	if err := v.setOptions(bound.With); err != nil {
		return nil, err
	}
	if err := c.checkUnclaimed(bound.Name, false); err != nil {
		return nil, err
	}
	e := entry{View: v, ref: backend.CatalogRef{Name: bound.Name}}
	if backend.CheckName("stream", e.jobName()+deadSuffix) != nil {
		return nil, invalid("the name %q leaves no room for those of the view's job and dead letters; choose a shorter one", bound.Name)
	}
	q, err := c.planLasting(bound.Query, bound.QueryText, rand.Text())
	if err != nil {
		return nil, err
	}
	v.Query = q.text
	if _, err := (viewBackend{c.db.backend, e}).Job(c.ctx, e.jobName()); err != nil {
		return nil, err
	}
	job, err := c.db.viewJob(e, dstream.Options{}, exec.BuildOptions{View: true})
	if err != nil {
		return nil, err
	}
	return v, job.Check()
}

func (v *view) setOptions(with map[string]string) (err error) {
	for _, option := range slices.Sorted(maps.Keys(with)) {
		if option != "batch" {
			return invalid("a view has no option %q; it has only batch, as in WITH (batch = '1s')", option)
		}
		if v.Batch, err = parseDuration(option, with[option]); err != nil {
			return err
		}
		if v.Batch == 0 || v.Batch > longestViewBatch {
			return invalid("the batch of a view is from 1 ms to an hour long, not %q", with[option])
		}
	}
	return nil
}

// undoView drops a view that has just been made, also once ctx has ended.
func (db *DB) undoView(ctx context.Context, name string, made *view) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	return db.changeCatalog(ctx, func(c *catalog) (change backend.CatalogChange, _ error) {
		e, err := c.entry(name)
		if err != nil || e.View == nil || e.View.Query != made.Query {
			return change, err
		}
		dropped := map[string]entry{name: e}
		if err := c.addDependents(dropped, false); err != nil {
			return change, err
		}
		return c.deletion(dropped)
	})
}
