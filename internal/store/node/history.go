package node

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/store/datadir"
	"github.com/weir/weir/internal/store/history"
)

const (
	// historyDelay is how long after a change the history is saved, and so about what a crash loses of it.
	historyDelay = time.Second
	// historyRetry is the pause after a save that has failed.
	historyRetry = 30 * time.Second
	// A leader that has not looked at its jobs for staleLead may have been paused, and deposed meanwhile.
	staleLead = 5 * time.Second
)

// historyStore is a node as its history sees it.
type historyStore struct{ n *Node }

func (s historyStore) Now() int64                  { return s.n.clock.Now() }
func (s historyStore) Job(name string) jobs.Record { return s.n.machine.Job(name) }
func (s historyStore) HasStream(name string) bool  { return s.n.machine.Stream(name).Name != "" }

// openHistory comes before any command is applied, so that it hears of every job that is removed.
func (n *Node) openHistory(readOnly bool) {
	// Unlike the store's own files, this one never waits for space.
	n.history = history.Open(historyStore{n}, history.Options{
		Files: disk.At(n.dir.Path), Path: n.dir.Join(datadir.HistoryFile), ReadOnly: readOnly, Logger: n.Logger(),
	})
	n.machine.WatchJobs(n.history.JobSetBack, func(job string) {
		n.registry.update(func() { delete(n.registry.activity, job) })
		n.history.JobRemoved(job)
	})
}

// startHistory returns a function that stops it, after a last save.
func (n *Node) startHistory() (stop func()) {
	ctx, cancel := context.WithCancel(n.stopped)
	_, _, changed := n.machine.Snapshot(nil)
	_, roleChanged := n.role()
	n.observeJobs(ctx)
	var loop sync.WaitGroup
	loop.Go(func() { n.keepHistory(ctx, changed, roleChanged) })
	return func() {
		cancel()
		loop.Wait()
		if n.Err() == nil {
			n.observeJobs(ctx)
		}
		n.history.Close()
	}
}

// keepHistory saves the history shortly after anything has happened. So an idle store sleeps.
func (n *Node) keepHistory(ctx context.Context, changed, roleChanged <-chan struct{}) {
	var retry <-chan time.Time
	for {
		news := n.history.News()
		if retry != nil {
			news, changed = nil, nil
		}
		select {
		case <-roleChanged:
			_, roleChanged = n.role()
			n.observeJobs(ctx)
			continue
		case <-news:
		case <-changed:
		case <-retry:
		case <-ctx.Done():
			return
		}
		if !clock.Sleep(ctx, historyDelay) {
			return
		}
		_, _, changed = n.machine.Snapshot(nil)
		retry = nil
		if !n.SaveHistory(ctx) {
			retry = time.After(historyRetry)
		}
	}
}

// SaveHistory does at once what the node otherwise does after historyDelay. It reports false if
// that has failed, or must wait because the last of the disk is for the store's own writes.
func (n *Node) SaveHistory(ctx context.Context) bool {
	n.observeJobs(ctx)
	return n.space.Err() == nil && n.history.Save()
}

// observeJobs shows the history how far each job has got.
func (n *Node) observeJobs(ctx context.Context) {
	records := n.machine.Jobs()
	leading := n.leadsForCertain(ctx, len(records) > 0)
	all := make([]history.Progress, len(records))
	for i, record := range records {
		all[i] = history.Progress{Job: record.Name, Committed: record.Committed}
		if leading {
			all[i].Oldest = n.oldestWaiting(ctx, record)
		}
	}
	n.history.Observe(all, leading)
}

// leadsForCertain asks a quorum after a long silence, if it matters. A leader that was deposed
// would count as lag what its successor has long committed.
func (n *Node) leadsForCertain(ctx context.Context, matters bool) bool {
	role, changed := n.role()
	if n.cluster == nil || !role.Leading {
		return role.Leading && !n.readOnly
	}
	now := n.now()
	if last := n.observedAt.Load(); matters && last != 0 && clock.Duration(now-last) > staleLead && n.CheckQuorum(ctx) != nil {
		return false
	}
	n.observedAt.Store(now)
	return !clock.HasFired(changed)
}

// oldestWaiting returns the time of the oldest record that a job has not committed, or 0.
func (n *Node) oldestWaiting(ctx context.Context, record jobs.Record) (oldest int64) {
	view, _ := n.view(record.Definition.Streams, record.Definition.Patterns...)
	for name, stream := range view.Streams {
		if stream.LastTime <= record.Committed {
			continue
		}
		next, _ := backend.FirstBlockAfter(ctx, n, name, record.Committed) // the job and Info report such an error
		if next.Records > 0 && (oldest == 0 || next.Time < oldest) {
			oldest = next.Time
		}
	}
	return oldest
}

// History implements backend.Backend.
func (n *Node) History(ctx context.Context, q backend.HistoryQuery) (backend.History, error) {
	if q.BatchesOf != "" {
		return n.history.Query(q), nil
	}
	if n.Err() == nil {
		n.observeJobs(ctx)
	}
	answer := n.history.Query(q)
	if q.AskMembers && n.cluster != nil {
		answer.Members = n.cluster.RunsOfOthers(ctx)
	}
	return answer, nil
}

// JobKilled notes that the process of an attached job has gone without stopping it.
func (n *Node) JobKilled(name string) { n.history.JobKilled(name) }

// SourceJoined notes that a further process has started to read a source of that name.
func (n *Node) SourceJoined(stream, name string) { n.history.SourceJoined(stream, name) }

// SourceKilled is JobKilled for a receiver. Shared means that other processes still read a source of that name.
func (n *Node) SourceKilled(stream, name string, shared bool) {
	n.history.SourceKilled(stream, name, shared)
}
