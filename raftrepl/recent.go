package raftrepl

import (
	"slices"
	"sync"

	"github.com/hashicorp/raft"
)

// The most that a recentLog holds.
const (
	recentEntries = 64
	recentBytes   = 4 << 20
)

// A recentLog has the last entries that were stored. Raft reads each of them again
// several times at once, to send it and to apply it.
type recentLog struct {
	mu      sync.Mutex
	entries []raft.Log // consecutive
	bytes   int
}

func (r *recentLog) add(logs []*raft.Log) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, log := range logs {
		if n := len(r.entries); n > 0 && r.entries[n-1].Index+1 != log.Index {
			r.entries, r.bytes = nil, 0
		}
		r.entries = append(r.entries, raft.Log{Index: log.Index, Term: log.Term, Type: log.Type, Data: log.Data})
		r.bytes += len(log.Data)
	}
	old := 0
	for ; len(r.entries)-old > recentEntries || r.bytes > recentBytes; old++ {
		r.bytes -= len(r.entries[old].Data)
	}
	r.entries = slices.Delete(r.entries, 0, old)
}

func (r *recentLog) get(index uint64) (_ raft.Log, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.entries) == 0 || index-r.entries[0].Index >= uint64(len(r.entries)) {
		return raft.Log{}, false
	}
	return r.entries[index-r.entries[0].Index], true
}

func (r *recentLog) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries, r.bytes = nil, 0
}
