package node

import (
	"context"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
)

// The registry holds what is running. None of it outlives the process; the node's history does.
type registry struct {
	mu      sync.Mutex
	jobs    map[string]*runningJob
	sources map[sourceKey]backend.SourceStatus
	changed chan struct{} // nil unless AwaitIdle waits

	activity map[string]*backend.JobActivity
}

type runningJob struct {
	replay  backend.Replayer
	waiting *backend.Watch
	// watermarks are kept here so that they end with the run.
	watermarks []backend.Watermark
}

type sourceKey struct{ stream, name string }

func newRegistry() *registry {
	return &registry{jobs: map[string]*runningJob{}, sources: map[sourceKey]backend.SourceStatus{}, activity: map[string]*backend.JobActivity{}}
}

// update changes the registry under its lock.
func (r *registry) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

func (r *registry) job(name string) *runningJob {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.jobs[name]
}

func (r *registry) isRunning(name string) bool { return r.job(name) != nil }

// park notes what a job waits for, until the function that it returns is called.
func (r *registry) park(w backend.Watch) (unpark func()) {
	job := r.job(w.Job)
	if job == nil {
		return func() {}
	}
	r.update(func() { job.waiting = &w })
	return func() { r.update(func() { job.waiting = nil }) }
}

// AttachJob implements backend.Backend.
func (n *Node) AttachJob(_ context.Context, name string, replay backend.Replayer) (detach func(), err error) {
	r := n.registry
	r.update(func() {
		if r.jobs[name] != nil {
			err = fault.New(fault.ErrJobRunning, "job %q is already running on this store; stop it first, or use another name", name)
			return
		}
		r.jobs[name] = &runningJob{replay: replay}
	})
	if err != nil {
		return nil, err
	}
	n.history.JobAttached(name)
	return sync.OnceFunc(func() {
		n.history.JobDetached(name) // first, as another may attach once the name is free
		r.update(func() { delete(r.jobs, name) })
	}), nil
}

// ReplayJob implements backend.Backend.
func (n *Node) ReplayJob(ctx context.Context, r backend.ReplayRequest, w io.Writer) error {
	job := n.registry.job(r.Job)
	if job == nil || job.replay == nil {
		return fault.New(fault.ErrNotFound, "job %q is Go code that is not running in the process that holds the store; "+
			"start its application, or replay it from a program that mounts weir's cli package with the job", r.Job)
	}
	return job.replay(ctx, r, w)
}

// ReportSource implements backend.Backend.
func (n *Node) ReportSource(_ context.Context, s backend.SourceStatus) error {
	n.registry.update(func() {
		if key := (sourceKey{s.Stream, s.Name}); s.State == "" {
			delete(n.registry.sources, key)
		} else {
			n.registry.sources[key] = s
		}
	})
	n.history.ReportSource(s)
	return nil
}

// AwaitIdle returns once the named jobs all run, and all wait for something
// that has not happened. It is for tests with a manual clock, where nothing
// happens by itself; they end ctx if one of the jobs stops.
func (n *Node) AwaitIdle(ctx context.Context, names []string) error {
	r := n.registry
	isBusy := func(name string) bool {
		job := r.jobs[name]
		if job == nil || job.waiting == nil {
			return true
		}
		view, _ := n.view(job.waiting.Streams, job.waiting.Patterns...)
		return view.Now >= job.waiting.Until || sees(*job.waiting, view)
	}
	for {
		r.mu.Lock()
		idle := !slices.ContainsFunc(names, isBusy)
		if r.changed == nil {
			r.changed = make(chan struct{})
		}
		changed := r.changed
		r.mu.Unlock()
		if idle {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// ReportJob implements backend.Backend.
func (n *Node) ReportJob(_ context.Context, r backend.JobReport) error {
	n.history.Report(r)
	n.registry.update(func() {
		a := n.registry.activity[r.Job]
		if a == nil {
			a = &backend.JobActivity{}
			n.registry.activity[r.Job] = a
		}
		if r.Operators != nil {
			a.Operators = r.Operators
		}
		if job := n.registry.jobs[r.Job]; job != nil && r.Watermarks != nil {
			job.watermarks = backend.BoundWatermarks(r.Watermarks)
		}
		if r.Error != "" {
			a.Error = r.Error
			a.Totals.Errors++
		}
		for _, b := range r.Batches {
			a.Totals.Add(b)
		}
		if r.CaughtUp || len(r.Batches) > 0 {
			a.Error = ""
		}
		a.Recent = latest(append(a.Recent, latest(r.Batches, backend.RecentBatches)...), backend.RecentBatches)
	})
	return nil
}

func latest(batches []backend.BatchReport, n int) []backend.BatchReport {
	return batches[max(len(batches)-max(n, 0), 0):]
}

// Activity implements backend.Backend. It lists the jobs that Info does.
func (n *Node) Activity(_ context.Context, q backend.ActivityQuery) (all []backend.JobActivity, err error) {
	records := n.machine.Jobs()
	role, _ := n.role()
	all = make([]backend.JobActivity, len(records))
	n.registry.update(func() {
		maps.DeleteFunc(n.registry.activity, func(job string, _ *backend.JobActivity) bool {
			return n.registry.jobs[job] == nil && !slices.ContainsFunc(records, func(r jobs.Record) bool { return r.Name == job })
		})
		for i, record := range records {
			if a := n.registry.activity[record.Name]; a != nil {
				if !role.Leading && n.registry.jobs[record.Name] != nil {
					a.Error = ""
				}
				all[i] = *a
				all[i].Recent = slices.Clone(latest(a.Recent, q.Recent))
			}
			if job := n.registry.jobs[record.Name]; job != nil {
				if !role.Leading {
					job.watermarks = nil
				}
				all[i].Watermarks = slices.Clone(job.watermarks)
			}
		}
	})
	for i, record := range records {
		all[i].Job, all[i].StateBytes = record.Name, map[string]uint64{}
		if all[i].Error == "" && (role.Leading || !n.registry.isRunning(record.Name)) {
			all[i].Error = n.history.Run(record.Name).Error // from before the store was opened, or of a job that was killed
		}
		if q.NoState {
			continue
		}
		for operator := range record.Definition.Operators {
			if all[i].StateBytes[operator], err = n.machine.StateBytes(record.Name, operator); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}
