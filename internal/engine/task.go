package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Batch is the evaluation of a graph at one time.
type Batch struct {
	Ctx context.Context
	Job *Job
	// Time is the end of its interval, and End the same in milliseconds.
	Time time.Time
	End  int64
	// Partial marks a preview. Closing is set past the end of the input, where
	// open windows are previewed.
	Partial, Closing bool
	label            string // of the operator whose step is running
	// hurry, unless nil, ends the tasks of that step sooner than Ctx would.
	hurry context.Context

	Late, Skipped, written atomic.Uint64

	mu      sync.Mutex
	letters [][]byte
}

// A Task is the work on one partition, on one goroutine.
type Task struct {
	Batch *Batch
	Err   error
	// Stream and Offset place the input record in hand, if Stream is not "".
	Stream string
	Offset uint64
	// Time is the event time of the row in hand, on a stream that has one.
	Time int64
	// Repeating is set while guards are made for rows that an earlier action has
	// taken through them, and whose dead letters are therefore written.
	Repeating bool

	label   string        // of the operator that runs it
	slots   chan struct{} // bound the tasks that run beside it
	flushes []func()
	merges  []func() error
	Letters [][]byte
}

// AtEnd has f called after the partition's last row. Chains are built from
// their end, so the last f added is called first.
func (t *Task) AtEnd(f func()) { t.flushes = append(t.flushes, f) }

// InOrder has f called after those of all earlier partitions, one at a time.
// This is the only way in which a task's results leave it, and so the reason
// why they do not depend on the number of workers.
func (t *Task) InOrder(label string, f func() error) {
	t.merges = append(t.merges, func() error { return t.Batch.Blame(label, Protect(f)) })
}

// A Runner calls work for n partitions on the batch's workers, and returns the
// error of the earliest that fails.
type Runner func(n int, work func(i int, t *Task)) error

// Run is the Runner of an operator's step.
func (b *Batch) Run(n int, work func(i int, t *Task)) error { return b.run(b.label, nil, n, work) }

// Runner is for what InOrder calls, while later tasks of the step are at work.
func (t *Task) Runner(label string) Runner {
	return func(n int, work func(int, *Task)) error { return t.Batch.run(label, t.slots, n, work) }
}

func (b *Batch) run(label string, slots chan struct{}, n int, work func(i int, t *Task)) error {
	if n <= 1 || b.Job.Workers <= 1 {
		for i := range n {
			t := &Task{Batch: b, label: label, slots: slots}
			t.perform(i, work)
			if err := t.merge(); err != nil {
				return err
			}
		}
		return nil
	}
	var running sync.WaitGroup
	defer running.Wait()
	if slots == nil {
		slots = make(chan struct{}, b.Job.Workers)
	}
	// Few partitions may wait for their merge, so memory follows the result.
	ahead := make([]chan *Task, 0, 2*b.Job.Workers)
	for next := 0; next < n || len(ahead) > 0; ahead = slices.Delete(ahead, 0, 1) {
		for ; next < n && len(ahead) < cap(ahead); next++ {
			i, t, done := next, &Task{Batch: b, label: label, slots: slots}, make(chan *Task, 1)
			ahead = append(ahead, done)
			running.Go(func() {
				slots <- struct{}{}
				defer func() { <-slots; done <- t }()
				t.perform(i, work)
			})
		}
		if err := (<-ahead[0]).merge(); err != nil {
			return err
		}
	}
	return nil
}

func (t *Task) perform(i int, work func(int, *Task)) {
	returned := false
	defer func() {
		if !returned {
			t.Stop(t.Batch.Blame(t.label, Panicked(recover())))
		}
	}()
	if !t.Stopped() {
		work(i, t)
	}
	t.Stream = ""
	for _, flush := range slices.Backward(t.flushes) {
		if t.Err == nil {
			flush()
		}
	}
	returned = true
}

func (t *Task) merge() error {
	for i := 0; t.Err == nil && i < len(t.merges); i++ {
		t.Err = t.merges[i]()
	}
	if len(t.Letters) > 0 {
		t.Batch.mu.Lock()
		defer t.Batch.mu.Unlock()
		t.Batch.letters = append(t.Batch.letters, t.Letters...)
	}
	return t.Err
}

// Stop ends the task with err, unless that is nil or it has already failed.
func (t *Task) Stop(err error) { t.Err = cmp.Or(t.Err, err) }

// Fail is Stop for an error of the operator that runs the task.
func (t *Task) Fail(err error) { t.Stop(t.Batch.Blame(t.label, err)) }

// Stopped reports whether the task has failed, or its job is cancelled.
func (t *Task) Stopped() bool {
	if t.Stop(t.Batch.Ctx.Err()); t.Batch.hurry != nil {
		t.Stop(t.Batch.hurry.Err())
	}
	return t.Err != nil
}

// Blame names an operator in err, unless one is already named.
func (b *Batch) Blame(label string, err error) error {
	if err == nil {
		return nil
	}
	return b.Job.Blame(b, label, err)
}
