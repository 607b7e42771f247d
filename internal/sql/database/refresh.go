package database

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/exec"
)

const (
	// refreshPause is how often a REFRESH looks at a view that another process keeps.
	refreshPause = 20 * time.Millisecond
	// leaderTimeout is how long a follower waits, beyond a batch, for any progress of a view.
	leaderTimeout = 30 * time.Second
	// quietWait is the longest wait for the end of a batch that goes unexplained.
	quietWait = 5 * time.Second
)

func (db *DB) refreshView(ctx context.Context, s bind.Statement) error {
	c, err := db.readCatalog(ctx)
	if err != nil {
		return err
	}
	bound, err := s.Bind(bind.Options{Catalog: c, Funcs: db.options.Funcs})
	if err != nil {
		return err
	}
	return db.refresh(ctx, bound.Name)
}

// A refresh takes a view through the batch with the last record that was stored at its start.
type refresh struct {
	db    *DB
	entry entry
	job   *Job
	// unable is why this program cannot run the job itself, or nil.
	unable error
	target int64

	committed int64
	movedAt   time.Time // when committed last changed
}

func (db *DB) refresh(ctx context.Context, name string) error {
	c, err := db.readCatalog(ctx)
	if err != nil {
		return err
	}
	r := &refresh{db: db, movedAt: time.Now()}
	if r.entry, err = c.entry(name); err != nil {
		return err
	} else if r.entry.View == nil {
		return noSuchView(name)
	}
	options := dstream.Options{OnBatch: db.leftOutWarner(r.entry)}
	if r.job, r.unable = db.viewJob(r.entry, options, exec.BuildOptions{View: true}); r.job == nil {
		return r.unable
	}
	if err := r.findTarget(ctx); err != nil {
		return err
	}
	defer db.warnOf(r.job.Misfits)
	for {
		if done, err := r.try(ctx); done || err != nil {
			return err
		}
		if clock.Sleep(ctx, refreshPause); ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func (r *refresh) findTarget(ctx context.Context) error {
	b, streams := r.db.backend, r.job.Plan.Streams()
	if err := b.Settle(ctx, backend.Settling{Streams: streams}); err != nil {
		return err
	}
	view, err := b.Watch(ctx, backend.Watch{Streams: streams})
	for _, s := range view.Streams {
		if s.Blocks > 0 {
			r.target = max(r.target, clock.Ceil(s.LastTime, r.entry.View.Batch.Milliseconds()))
		}
	}
	if wait := clock.Duration(r.target - view.Now); wait > quietWait {
		r.db.warnf("waiting %v for the end of the batch of view %q", wait.Round(time.Second), r.entry.ref.Name)
	}
	return err
}

// try runs the job if it may, and otherwise looks whether the one who does has got far enough.
func (r *refresh) try(ctx context.Context) (done bool, _ error) {
	leading, err := leads(ctx, r.db.backend)
	if err != nil {
		return false, err
	}
	if leading && r.unable == nil {
		if err := r.drain(ctx); !fault.IsAny(err, fault.ErrJobRunning, fault.ErrNotLeader) {
			return true, err
		}
	}
	if done, err := r.look(ctx); done || err != nil {
		return done, err
	}
	switch {
	case leading && r.unable != nil:
		return false, r.checkKept(ctx)
	case !leading && time.Since(r.movedAt) > leaderTimeout+r.entry.View.Batch:
		return false, fault.New(fault.ErrNotLeader, "only the leader computes the view %q, and it has made no progress for %v; "+
			"keep the views there, as `streamctl serve` does, or send the statement to the leader", r.entry.ref.Name, leaderTimeout)
	}
	return false, nil
}

// drain ends with ErrNotLeader where the job would wait for this node to lead again.
func (r *refresh) drain(ctx context.Context) error {
	b := leadingBackend{viewBackend{r.db.backend, r.entry}}
	err := r.job.Drain(ctx, backend.As[weir.Store](b), dstream.DrainOptions{})
	if errors.Is(err, errDeposed) {
		return fault.ErrNotLeader
	}
	return adviseOnGap(err)
}

var errDeposed = errors.New("this node no longer leads")

// A leadingBackend does not wait to lead.
type leadingBackend struct{ backend.Backend }

func (b leadingBackend) Watch(ctx context.Context, w backend.Watch) (backend.View, error) {
	if w.Lead {
		if leading, err := leads(ctx, b.Backend); err != nil || !leading {
			return backend.View{}, cmp.Or(err, errDeposed)
		}
		w.Lead = false
	}
	return b.Backend.Watch(ctx, w)
}

// look reports whether the view has reached the target.
func (r *refresh) look(ctx context.Context) (done bool, _ error) {
	if err := r.db.checkNotDropped(ctx, r.entry); err != nil {
		return false, err
	}
	record, err := viewBackend{r.db.backend, r.entry}.Job(ctx, r.entry.jobName())
	if record.Committed != r.committed {
		r.committed, r.movedAt = record.Committed, time.Now()
	}
	return record.First != 0 && record.Committed >= r.target, err
}

// checkKept refuses to wait for a view that nobody runs.
func (r *refresh) checkKept(ctx context.Context) error {
	info, err := r.db.backend.Info(ctx)
	running := slices.ContainsFunc(info.Jobs, func(j backend.JobInfo) bool { return j.Record.Name == r.entry.jobName() && j.Running })
	if err != nil || running {
		return err
	}
	return r.unable
}

// leads reports whether jobs run on this node.
func leads(ctx context.Context, b backend.Backend) (bool, error) {
	// The time is long past, and no job can have the name.
	_, err := b.Watch(ctx, backend.Watch{Until: 1, Job: "?"})
	if errors.Is(err, fault.ErrNotLeader) {
		return false, nil
	}
	return err == nil, err
}
