package history

import (
	"hash/crc32"
	"slices"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/wire"
)

// detailedJobs is how many jobs keep every series and all their recent batches.
const detailedJobs = 256

// A Progress is how far a job had got when it was looked at.
type Progress struct {
	Job       string
	Committed int64
	// Oldest is the time of the oldest record after that batch, or 0 if there is none.
	Oldest int64
}

// Observe brings the history up to the present with what no job reports: the lag of one that
// is stopped or stuck, and what was done to jobs elsewhere. All has every job, by name.
//
// Lag needs no steady sampling. A record that still waits has waited ever since it was stored,
// so one look fills in all the time since the last.
func (h *History) Observe(all []Progress, leading bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := h.store.Now()
	var watchedFrom int64
	if leading {
		watchedFrom = h.watched.extend(now)
	} else {
		h.watched.open = false
	}
	for name, j := range h.jobs {
		if !j.Running && h.store.Job(name).Name == "" {
			h.forgetJob(name)
		}
	}
	detailed := 0
	for _, p := range all {
		record := h.store.Job(p.Job)
		if record.Name == "" {
			continue
		}
		j := h.reconcile(record, now)
		if leading && record.Committed == p.Committed { // else it has just committed, and reports that
			j.account(watchedFrom, now, p.Oldest)
		}
		if !leading && j.Running && j.Failing { // the work is another node's now
			j.Failing = false
			h.changed(j)
		}
		j.setBrief(len(all) > detailedJobs && (detailed == detailedJobs || j.ActiveAt < now-hour))
		if !j.brief {
			detailed++
		}
	}
	h.expireSources(now)
}

// reconcile follows what has happened to a job out of this node's sight: on another node, in
// a repair, or under the first release.
func (h *History) reconcile(record jobs.Record, now int64) *job {
	j, definition := h.job(record.Name, now), checksum(record.Definition)
	if j.Definition != definition && j.Definition != 0 && !j.ranHere { // it may be another job of that name
		h.forgetJob(record.Name)
		j = h.job(record.Name, now)
	}
	if record.Committed < j.Committed {
		j.setBack(now)
	}
	if j.Run != record.Run && !j.ranHere && (j.Failing || j.Killed) { // it has been started or reset since
		j.Failing, j.Killed = false, false
		h.changed(j)
	}
	if j.Run != record.Run && j.Running {
		j.ActiveAt = now
	}
	if j.Definition != definition || j.Run != record.Run {
		j.Definition, j.Run, j.unsaved.state = definition, record.Run, true
	}
	j.ranHere = j.Running
	return j
}

// checksum covers what tells one job from another.
func checksum(d jobs.Definition) uint32 {
	return crc32.ChecksumIEEE(wire.Encode(jobs.Definition{Interval: d.Interval, Streams: d.Streams, Patterns: d.Patterns, Query: d.Query}))
}

func (j *job) setBrief(brief bool) {
	if brief && !j.brief {
		clear(j.Series[:coarsest])
		j.Batches = slices.Clone(latest(j.Batches, briefBatches))
	}
	j.brief = brief
}
