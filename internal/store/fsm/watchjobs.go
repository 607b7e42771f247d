package fsm

import "github.com/weir/weir/internal/backend/jobs"

// WatchJobs has the functions called for each command that resets or rewinds a job, or removes
// one, just before readers see that. They must be quick, and apply no command.
func (m *Machine) WatchJobs(setBack, removed func(job string)) {
	m.applying.Lock()
	defer m.applying.Unlock()
	m.jobSetBack, m.jobRemoved = setBack, removed
}

// noteJobs takes the records that a command has changed, and those that earlier commands of the same Apply have.
func (m *Machine) noteJobs(changed, earlier map[string]jobs.Record) {
	if m.jobRemoved == nil {
		return
	}
	for name, job := range changed {
		before, found := earlier[name]
		if !found {
			before = m.Job(name)
		}
		if job.Name == "" {
			m.jobRemoved(name)
		} else if job.Committed < before.Committed {
			m.jobSetBack(name)
		}
	}
}
