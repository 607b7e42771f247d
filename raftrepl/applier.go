package raftrepl

import (
	"io"

	"github.com/hashicorp/raft"

	"github.com/weir/weir/internal/store/fsm"
)

// An applier is the state machine as Raft sees it, on one goroutine.
type applier struct {
	storage   *storage
	fail      func(error) error
	committed func(last *raft.Log)
	err       error // once set, the machine has missed a command and must get no more
}

func (a *applier) Apply(log *raft.Log) any { return a.ApplyBatch([]*raft.Log{log})[0] }

// ApplyBatch gives an fsm.Result for each command that it has applied.
func (a *applier) ApplyBatch(logs []*raft.Log) []any {
	responses, last := make([]any, len(logs)), logs[len(logs)-1]
	if err := a.storage.awaitStored(last.Index); err != nil {
		a.err = a.fail(err)
		return responses
	}
	a.committed(last)
	var (
		entries []fsm.Entry
		places  []int
	)
	for i, log := range logs {
		if log.Type == raft.LogCommand {
			entries, places = append(entries, fsm.Entry{Index: log.Index, Command: log.Data}), append(places, i)
		}
	}
	if a.err != nil || len(entries) == 0 {
		return responses
	}
	results, err := a.storage.machine.Apply(entries...)
	if err != nil {
		a.err = a.fail(err)
	}
	for i, result := range results {
		responses[places[i]] = result
	}
	return responses
}

// Snapshot has nothing to save, once all that was applied is durable.
func (a *applier) Snapshot() (raft.FSMSnapshot, error) {
	if _, err := a.storage.machine.Sync(); err != nil && a.err == nil {
		a.err = a.fail(err)
	}
	return emptySnapshot{}, a.err
}

// Restore has nothing to do: the snapshot's sink has fetched the state.
func (a *applier) Restore(io.ReadCloser) error { return a.err }

type emptySnapshot struct{}

func (emptySnapshot) Persist(raft.SnapshotSink) error { return nil }

func (emptySnapshot) Release() {}
