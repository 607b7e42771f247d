package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

// reportTimeout keeps a store in another process from holding up a job that only reports.
const reportTimeout = time.Second

// measure notes a batch that has been computed, to be reported with its commit.
func (r *run) measure(b *Batch, started time.Time) {
	report := backend.BatchReport{
		Time: b.Time, Rows: b.written.Load(), Late: b.Late.Load(), Skipped: b.Skipped.Load() + uint64(len(b.letters)),
		SchedulingDelay: max(clock.Duration(r.view.Now-b.End)+started.Sub(r.viewedAt), 0), Processing: time.Since(started),
	}
	for _, in := range r.graph.current {
		report.Partitions += len(in.Current)
		for _, block := range in.Current {
			report.Records += uint64(block.Records)
			report.Bytes += uint64(block.Bytes)
			r.oldest = min(cmp.Or(r.oldest, block.Time), block.Time)
		}
	}
	r.unreported = append(r.unreported, report)
}

// reportCommit tells the store and the listener of the batches just committed.
func (r *run) reportCommit(took time.Duration) error {
	batches := r.unreported
	if len(batches) == 0 {
		return nil
	}
	batches[len(batches)-1].Processing += took
	r.send(backend.JobReport{Batches: batches, Oldest: r.oldest})
	r.unreported, r.oldest = nil, 0
	err := Protect(func() error {
		for i := 0; r.job.OnBatch != nil && i < len(batches); i++ {
			r.job.OnBatch(batches[i])
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("job %q: OnBatch: %w", r.job.Name, err)
	}
	return nil
}

// reportCaughtUp ends an earlier run's error, which an idle job has no commit to end.
func (r *run) reportCaughtUp() {
	if !r.caughtUp {
		r.caughtUp = true
		r.send(backend.JobReport{CaughtUp: true})
	}
}

func (r *run) reportFailure(cause error) { r.send(backend.JobReport{Error: cause.Error()}) }

// reportIfSlow tells, again and again until returned is called, that a call to a
// sink is taking long. The job can neither end that call nor go on without it.
func (r *run) reportIfSlow(output, what string) (returned func()) {
	const first, again = 10 * time.Second, time.Minute
	started, done, reported := time.Now(), make(chan struct{}), make(chan struct{})
	timer := time.AfterFunc(first, func() {
		defer close(reported)
		for {
			slow := fmt.Errorf("output %q has waited %v for its sink to %s", output, time.Since(started).Round(time.Second), what)
			r.backend.Logger().Warn(slow.Error(), "job", r.job.Name)
			r.reportFailure(slow)
			select {
			case <-done:
				return
			case <-time.After(again):
			}
		}
	})
	return func() {
		if !timer.Stop() {
			close(done)
			<-reported
			r.caughtUp = false // so that an idle job withdraws the report
		}
	}
}

// reportWhileQuiet keeps the watermarks current until ended is called, while the job
// waits for batch next: lanes turn idle, and event time goes on, with no batch to show it.
func (r *run) reportWhileQuiet(next int64) (ended func()) {
	const every = 5 * time.Second
	if !slices.ContainsFunc(r.graph.nodes, (*Node).isTimed) {
		return func() {}
	}
	ctx, cancel := context.WithCancel(r.ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for clock.Sleep(ctx, every) && len(r.watermarks(r.position)) > 0 {
			if view, err := r.backend.Watch(ctx, backend.Watch{}); err == nil {
				r.sendAt(backend.JobReport{}, max(min(view.Now, next-1), r.position))
			}
		}
	})
	return func() {
		cancel()
		reporting.Wait()
	}
}

func (r *run) send(report backend.JobReport) { r.sendAt(report, r.position) }

// sendAt adds the watermarks as of a batch time.
func (r *run) sendAt(report backend.JobReport, at int64) {
	ctx, cancel := context.WithTimeout(r.ctx, reportTimeout)
	defer cancel()
	report.Job, report.Operators = r.job.Name, r.outline
	if r.outline != nil && report.Error == "" { // a batch that failed has left them midway
		report.Watermarks = r.watermarks(at)
	}
	_ = r.backend.ReportJob(ctx, report) // no result depends on it
}

func (r *run) watermarks(at int64) (all []backend.Watermark) {
	for _, node := range r.graph.nodes {
		if node.isTimed() {
			if w := node.Operator.(Timed).Watermark(at); w.Operator != "" {
				all = append(all, w)
			}
		}
	}
	return all
}

// outline describes the operators that run.
func (g *Graph) outline() (all []backend.Operator) {
	places := map[*Node]int{}
	for _, node := range g.nodes {
		if !node.Active {
			continue
		}
		described := backend.Operator{Label: node.Label, Slide: node.Slide, Window: node.Length}
		if node.Saved != nil {
			described.State = node.Saved.name
		}
		for _, parent := range node.parents {
			described.Parents = append(described.Parents, places[parent])
		}
		places[node], all = len(all), append(all, described)
	}
	return all
}
