package history

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

// briefBatches is how many batches a job keeps while it is brief.
const briefBatches = 10

// A job is the history of one job.
type job struct {
	jobEntry
	// brief jobs keep only the coarsest series; see detailedJobs.
	brief bool
	// ranHere means that it has run on this node since it was last observed.
	ranHere bool
	// Lag is in the series up to accounted. A record of the time oldest was then waiting, unless that is 0.
	accounted, oldest int64

	unsaved unsaved
}

// unsaved says which parts of a job the file lacks.
type unsaved struct {
	state, whole, operators, errors bool
	batches                         int
	// pointsFrom is the earliest time at which a point has changed, or 0 if none has.
	pointsFrom int64
}

// job returns the history of that name, which it starts if need be.
func (h *History) job(name string, now int64) *job {
	j := h.jobs[name]
	if j == nil {
		j = &job{jobEntry: jobEntry{Name: name, Since: now}, brief: len(h.jobs) >= detailedJobs, unsaved: unsaved{state: true, whole: true}}
		if !h.store.Job(name).HasCommitted() {
			j.Began = now
		}
		h.jobs[name] = j
	}
	return j
}

// JobAttached notes that a job has started, or waits for the lead.
func (h *History) JobAttached(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := h.store.Now()
	j := h.job(name, now)
	j.Running, j.Killed, j.ActiveAt, j.ranHere = true, false, now, true
	h.changed(j)
}

// JobDetached notes that a job has ended, with or without an error.
func (h *History) JobDetached(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if j := h.jobs[name]; j != nil {
		j.Run = h.store.Job(name).Run
		h.endJob(j)
	}
}

// endJob gives no time to the orderly stop of a copy that only waited for the lead, lest that
// seem to come after, and so make good, a failure of the copy that did the work.
func (h *History) endJob(j *job) {
	if h.watched.open || j.Failing {
		j.EndedAt = h.store.Now()
	}
	j.Running = false
	h.changed(j)
}

// JobKilled notes that a job's process has gone without stopping it.
func (h *History) JobKilled(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if j := h.jobs[name]; j != nil {
		now := h.store.Now()
		j.kill(now, now)
		h.changed(j)
	}
}

// kill notes that the job's process went at some time from first to last.
func (j *job) kill(first, last int64) {
	j.Running, j.Killed, j.Failing, j.EndedAt = false, true, false, first
	j.addError(killedText, first, last)
}

func (j *job) addError(text string, first, last int64) {
	j.Errors, j.unsaved.errors, j.unsaved.state = j.Errors.with(text, first, last), true, true
}

// JobRemoved forgets a job, so that another of its name starts with nothing.
func (h *History) JobRemoved(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.forgetJob(name)
	h.announce()
}

func (h *History) forgetJob(name string) {
	if h.jobs[name] != nil {
		delete(h.jobs, name)
		h.noteGone(entry{GoneJob: name})
	}
}

// JobSetBack notes that a job was reset or rewound, which also ends any failure.
func (h *History) JobSetBack(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if j := h.jobs[name]; j != nil {
		now := h.store.Now()
		if h.watched.open {
			j.account(h.watched.extend(now), now, j.oldest)
		}
		j.setBack(now)
		j.Failing, j.Killed = false, false
		h.changed(j)
	}
}

// setBack starts the waiting of old records anew: they did not wait while the job was ahead of them.
func (j *job) setBack(now int64) { j.Began, j.Committed, j.oldest, j.unsaved.state = now, 0, 0, true }

func (h *History) changed(j *job) {
	j.unsaved.state = true
	h.announce()
}

// Report takes what a job says of itself. A report that only brings watermarks changes nothing.
func (h *History) Report(r backend.JobReport) {
	h.mu.Lock()
	defer h.mu.Unlock()
	record := h.store.Job(r.Job)
	if record.Name == "" { // it was removed while it ran, or could not start
		return
	}
	now := h.store.Now()
	j := h.job(r.Job, now)
	if j.Run != record.Run {
		j.Run, j.ActiveAt = record.Run, now
		h.changed(j)
	}
	if r.Operators != nil && !slices.EqualFunc(j.Operators, r.Operators, operator.equals) {
		j.Operators, j.unsaved.operators = convert(r.Operators, storedOperator), true
		h.changed(j)
	}
	if r.Error != "" {
		j.Failing = true
		j.Counts.Errors++
		j.addError(r.Error, now, now)
		h.changed(j)
	}
	if len(r.Batches) > 0 {
		j.account(h.watched.extend(now), now, oldestRecord(r))
		j.addBatches(r.Batches, now)
		h.changed(j)
	}
	if j.Failing && (r.CaughtUp || len(r.Batches) > 0) {
		j.Failing = false
		h.changed(j)
	}
}

// oldestRecord returns the time of the oldest record in a report's batches, or 0 if they had none.
func oldestRecord(r backend.JobReport) int64 {
	i := slices.IndexFunc(r.Batches, func(b backend.BatchReport) bool { return b.Records > 0 })
	if r.Oldest != 0 || i < 0 {
		return r.Oldest
	}
	return r.Batches[i].Time.UnixMilli() // the first release does not say
}

// account adds the lag up to now, given the time of the oldest record that was waiting until then,
// or 0. The node has been watching since watchedFrom.
func (j *job) account(watchedFrom, now, oldest int64) {
	from := min(max(j.accounted, watchedFrom), now)
	j.accounted, j.oldest = now, oldest
	// A stream that was added to the job brings records from before its last commit.
	since := max(oldest, j.Began, j.Committed)
	if oldest == 0 || since >= now {
		return
	}
	j.changeSeries(from, now, func(s *series, r resolution) { s.addWait(r, from, now, since) })
}

// addBatches goes by when batches finished, so that a job that catches up shows in the present.
func (j *job) addBatches(batches []backend.BatchReport, now int64) {
	var longest point
	for _, b := range batches {
		j.Counts.add(b)
		longest.Processing = max(longest.Processing, milliseconds(max(b.Processing, time.Microsecond)))
		longest.Delay = max(longest.Delay, milliseconds(j.delayOf(b)))
	}
	j.changeSeries(now, now, func(s *series, r resolution) {
		longest.End = clock.Ceil(now, r.step)
		s.raise(longest)
	})
	kept := latest(batches, j.batchLimit())
	j.Batches = latest(append(j.Batches, convert(kept, j.storedBatch)...), j.batchLimit())
	j.unsaved.batches += len(kept)
	j.Committed, j.ActiveAt, j.oldest = batches[len(batches)-1].Time.UnixMilli(), now, 0
}

// delayOf leaves out the time before the job was made or set back, when the batch was not due yet.
func (j *job) delayOf(b backend.BatchReport) time.Duration {
	return max(b.SchedulingDelay-clock.Duration(max(j.Began-b.Time.UnixMilli(), 0)), 0)
}

func (j *job) batchLimit() int {
	if j.brief {
		return briefBatches
	}
	return backend.RecentBatches
}

// changeSeries changes points between two times in each series that the job keeps.
func (j *job) changeSeries(from, now int64, change func(*series, resolution)) {
	for i, r := range resolutions {
		if !j.brief || i == coarsest {
			change(&j.Series[i], r)
			j.Series[i] = j.Series[i].from(now - r.reach)
		}
	}
	if j.unsaved.pointsFrom == 0 || from < j.unsaved.pointsFrom {
		j.unsaved.pointsFrom = from
	}
	j.unsaved.state = true
}

func milliseconds(d time.Duration) float32 { return float32(d.Microseconds()) / 1000 }

func convert[A, B any](all []A, f func(A) B) []B {
	converted := make([]B, len(all))
	for i, a := range all {
		converted[i] = f(a)
	}
	return converted
}
