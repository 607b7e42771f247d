package history

import (
	"maps"
	"slices"
)

const (
	// quietSaves is the least time between two saves that only time has made necessary.
	quietSaves = 10 * second
	// maxGone bounds the list of what was forgotten. Beyond it the file is written anew.
	maxGone = 1000
)

// load reads the file. Whatever was still running at its last save has been killed.
func (h *History) load() {
	var savedAt int64
	err := h.file.read(func(e entry) {
		if e.Save != nil {
			savedAt = e.Save.Time
		}
		h.apply(e)
	})
	if h.file.newer != nil {
		h.problem = err.Error()
		h.file.Logger.Warn("the history of jobs is neither read nor saved", "error", err)
	} else if err != nil {
		h.announce() // the next save drops the damage, and so ends this warning
		h.file.Logger.Warn("some of the history of jobs is lost; no record or checkpoint is affected", "error", err)
	}
	now := max(h.store.Now(), savedAt)
	for _, j := range h.jobs {
		if j.Running {
			j.kill(savedAt, now)
			j.Run = h.store.Job(j.Name).Run // its last start may not have been saved
			h.announce()
		}
	}
	for _, s := range h.sources {
		if s.EndedAt == 0 {
			s.kill(savedAt, now)
			h.announce()
		}
	}
}

func (h *History) apply(e entry) {
	switch {
	case e.Save != nil:
		for _, s := range e.Save.Watched {
			h.watched.add(s)
		}
	case e.Job != nil:
		if h.jobs[e.Job.Name] == nil {
			h.jobs[e.Job.Name] = &job{}
		}
		h.jobs[e.Job.Name].apply(*e.Job)
	case e.Source != nil:
		h.sources[e.Source.Key] = &source{sourceEntry: *e.Source}
	case e.GoneSource != nil:
		delete(h.sources, *e.GoneSource)
	default:
		delete(h.jobs, e.GoneJob)
	}
}

func (h *History) noteGone(e entry) {
	if len(h.gone) < maxGone {
		h.gone = append(h.gone, e)
	}
}

// Save makes durable what has happened since the last save. After a failure, which it logs
// once and reports as false, the next save writes everything.
func (h *History) Save() (ok bool) {
	h.saving.Lock()
	defer h.saving.Unlock()
	h.mu.Lock()
	due := h.urgent || len(h.jobs) > 0 && h.watched.open && h.store.Now() >= h.savedAt+quietSaves
	due = due && (h.file.exists || len(h.jobs)+len(h.sources) > 0)
	whole := h.file.needsRewrite() || len(h.gone) == maxGone
	h.mu.Unlock()
	if !due || h.file.ReadOnly || h.file.newer != nil {
		return true
	}
	if whole {
		return h.noteOutcome(h.file.rewrite(h.takeFrames(true)))
	}
	return h.noteOutcome(h.file.append(h.takeFrames(false)))
}

func (h *History) noteOutcome(err error) (ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		h.problem = ""
		return true
	}
	if h.problem == "" {
		h.file.Logger.Warn("the history of jobs cannot be saved for now", "error", err)
	}
	h.problem, h.urgent = err.Error(), true
	return false
}

// takeFrames encodes what the file lacks, or everything. It holds the lock only to copy one
// job at a time, so that a commit never waits long to report.
func (h *History) takeFrames(whole bool) (frames []byte) {
	entries, names := h.takeAllButJobs(whole)
	for _, e := range entries {
		frames = appendFrame(frames, e)
	}
	for _, name := range names {
		var e entry
		h.mu.Lock()
		if j := h.jobs[name]; j != nil && (whole || j.unsaved.state) {
			e.Job = j.takeChanges(whole)
		}
		h.mu.Unlock()
		if e.Job != nil {
			frames = appendFrame(frames, e)
		}
	}
	return frames
}

func (h *History) takeAllButJobs(whole bool) (entries []entry, jobs []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	save := &saveEntry{Time: h.store.Now()}
	for _, s := range h.watched.spans {
		if whole || s.To >= h.savedAt {
			save.Watched = append(save.Watched, s)
		}
	}
	entries = []entry{{Save: save}}
	if !whole {
		entries = append(entries, h.gone...)
	}
	for _, s := range h.sources {
		if whole || s.unsaved {
			entries, s.unsaved = append(entries, entry{Source: new(s.sourceEntry)}), false
		}
	}
	h.gone, h.urgent, h.savedAt = nil, false, save.Time
	return entries, slices.Sorted(maps.Keys(h.jobs))
}

// Erase drops the text of every error, from memory and durably from the file, since any may
// quote a record. A file that cannot be rewritten, or is of a newer version, is deleted.
func (h *History) Erase() error {
	h.saving.Lock()
	defer h.saving.Unlock()
	h.mu.Lock()
	for _, j := range h.jobs {
		j.Errors = j.Errors.erased()
	}
	for _, s := range h.sources {
		s.Errors = s.Errors.erased()
	}
	h.mu.Unlock()
	if h.file.newer != nil {
		h.file.Logger.Warn("an erasure deletes a history of jobs that this weir cannot read", "path", h.file.Path)
		h.noteOutcome(nil)
	} else if h.file.exists && h.noteOutcome(h.file.rewrite(h.takeFrames(true))) {
		return nil
	}
	return h.file.remove()
}

// Close notes that whatever still runs ends with the store, in order, and saves.
func (h *History) Close() {
	h.mu.Lock()
	for _, j := range h.jobs {
		if j.Running {
			h.endJob(j)
		}
	}
	for _, s := range h.sources {
		if s.EndedAt == 0 {
			h.endSource(s, h.store.Now())
		}
	}
	h.mu.Unlock()
	h.Save()

	h.saving.Lock()
	defer h.saving.Unlock()
	h.file.ReadOnly = true // the directory may soon be another process's
}
