// Package weirtest runs jobs on a real store with a manual clock and a disk in
// memory, so that a test of hours of streaming, restarts included, takes
// milliseconds and has no races with time.
package weirtest

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/store/node"
)

// A Harness is a store and the jobs that run on it. Each of its methods returns
// once every job has done all that it can, and fails the test on any error of
// the store. Use it from the test's goroutine.
//
// Its clock starts at midnight UTC on 1 January 2026. Blocks are cut every
// 200 ms, so batch intervals are best a multiple of that.
type Harness struct {
	t     testing.TB
	clock *clock.Manual
	files *vfs.MemFS
	mount disk.Mount
	node  *node.Node
	jobs  []*startedJob
}

type startedJob struct {
	job     *dstream.Job
	stop    context.CancelFunc
	ended   context.Context
	err     error
	checked bool
}

// New returns a harness that is closed when the test ends. The test then fails
// if a job has stopped with an error that [Harness.Err] was not asked for.
func New(t testing.TB) *Harness {
	t.Helper()
	h := &Harness{t: t, clock: clock.NewManual(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)), files: vfs.NewCrashableMem()}
	h.mount = disk.NewMount(h.files)
	t.Cleanup(h.mount.Unmount)
	h.open()
	t.Cleanup(func() {
		h.Stop()
		h.check(h.node.Close())
	})
	return h
}

func (h *Harness) open() {
	h.t.Helper()
	n, err := node.Open(filepath.Join(h.mount.Root, "store"), node.Options{Clock: h.clock})
	h.check(err)
	h.node = n
}

func (h *Harness) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("weirtest: %v", err)
	}
}

// Store returns the store. A restart replaces it.
func (h *Harness) Store() *weir.Store { return backend.As[weir.Store](h.node) }

// Dir returns a directory on the harness's disk, for sink.Files.
func (h *Harness) Dir() string { return filepath.Join(h.mount.Root, "files") }

// Now returns the store's time.
func (h *Harness) Now() time.Time {
	h.t.Helper()
	view, err := h.node.Watch(context.Background(), backend.Watch{})
	h.check(err)
	return clock.Time(view.Now)
}

// Append stores lines as one append, at the present time.
func (h *Harness) Append(stream string, lines ...string) {
	h.t.Helper()
	records := make([][]byte, len(lines))
	for i, line := range lines {
		records[i] = []byte(line)
	}
	h.check(h.Store().Append(context.Background(), stream, records...))
}

// AppendMessages is [Harness.Append] for messages.
func (h *Harness) AppendMessages(stream string, messages ...weir.Message) {
	h.t.Helper()
	_, err := h.Store().AppendMessages(context.Background(), stream, messages...)
	h.check(err)
}

// Messages is [Harness.Records] with all of each message.
func (h *Harness) Messages(stream string) (messages []weir.Message) {
	h.t.Helper()
	for m, err := range h.Store().ReadMessages(context.Background(), stream, weir.ReadOptions{}) {
		if errors.Is(err, weir.ErrNotFound) {
			break
		}
		h.check(err)
		messages = append(messages, m)
	}
	h.settle()
	return messages
}

// Records returns all that a stream holds, or nothing if it does not exist.
func (h *Harness) Records(stream string) (lines []string) {
	h.t.Helper()
	for record, err := range h.Store().Read(context.Background(), stream, weir.ReadOptions{}) {
		if errors.Is(err, weir.ErrNotFound) {
			break
		}
		h.check(err)
		lines = append(lines, string(record.Data))
	}
	h.settle()
	return lines
}

// Start runs jobs in the background.
func (h *Harness) Start(jobs ...*dstream.Job) {
	h.t.Helper()
	h.settle()
	for _, job := range jobs {
		taken := slices.ContainsFunc(h.running(), func(s *startedJob) bool { return s.job.Name() == job.Name() })
		running, stop := context.WithCancel(context.Background())
		ended, end := context.WithCancel(context.Background())
		started, store := &startedJob{job: job, stop: stop, ended: ended}, h.Store()
		h.jobs = append(h.jobs, started)
		go func() {
			defer end()
			started.err = job.Run(running, store)
		}()
		if taken { // it will be refused, while its namesake looks idle
			<-ended.Done()
		}
		h.settle()
	}
}

// Advance lets d pass in one step, and runs the batches that end in it.
func (h *Harness) Advance(d time.Duration) {
	h.t.Helper()
	h.clock.Advance(d)
	h.settle()
}

// StepClock sets the wall clock forward or back by d, with no time passing.
func (h *Harness) StepClock(d time.Duration) {
	h.t.Helper()
	h.clock.Step(d)
	h.settle()
}

// Err returns the error with which the latest start of a job has stopped, or nil.
func (h *Harness) Err(job *dstream.Job) error {
	for _, started := range slices.Backward(h.jobs) {
		if started.job != job {
			continue
		}
		if started.ended.Err() == nil {
			return nil
		}
		started.checked = true
		return started.err
	}
	return nil
}

// Stop stops all jobs. Time can then pass without them, or new code be started.
func (h *Harness) Stop() {
	h.t.Helper()
	for _, started := range h.jobs {
		started.stop()
		<-started.ended.Done()
		if started.err != nil && !started.checked {
			h.t.Errorf("weirtest: %v", started.err)
		}
	}
	h.jobs = nil
}

// Restart cuts the power, so that the disk loses all that was not synced, opens
// the store again, and starts the jobs that were running.
func (h *Harness) Restart() {
	h.t.Helper()
	h.node.SaveHistory(context.Background()) // which otherwise goes by the system's clock
	survived := h.files.CrashClone(vfs.CrashCloneCfg{})
	var jobs []*dstream.Job
	for _, started := range h.running() {
		jobs = append(jobs, started.job)
	}
	h.Stop()
	h.check(h.node.Close())
	h.files = survived
	h.mount.Swap(survived)
	h.open()
	h.Start(jobs...)
}

func (h *Harness) running() []*startedJob {
	return slices.DeleteFunc(slices.Clone(h.jobs), func(s *startedJob) bool { return s.ended.Err() != nil })
}

// settle stores the blocks that are due, and waits until each job is idle or has ended.
func (h *Harness) settle() {
	h.t.Helper()
	_, err := h.node.Watch(context.Background(), backend.Watch{Seal: true})
	h.check(err)
	for !h.awaitIdle(h.running()) {
		continue // a job has ended; wait for the others
	}
}

func (h *Harness) awaitIdle(jobs []*startedJob) bool {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	names := make([]string, len(jobs))
	for i, started := range jobs {
		names[i] = started.job.Name()
		defer context.AfterFunc(started.ended, cancel)()
	}
	return h.node.AwaitIdle(ctx, names) == nil
}
