package raftrepl

import (
	"time"

	"github.com/hashicorp/raft"
)

// A follower learns of a commit from the leader's next request, which after a lone
// append Raft sends only 50 to 100 ms later. So that the follower's readers need not
// wait for that, the transport sends the same empty request sooner.

// announceDelay lets the request for a next append carry the news instead.
const announceDelay = 2 * time.Millisecond

// An announcer tells one follower. Its link's lock guards it.
type announcer struct {
	// empty follows the last request that the follower took, with the commit index that it has.
	empty raft.AppendEntriesRequest
	id    raft.ServerID
	timer *time.Timer // nil before the first
}

// committed is told of the last entry of each batch that this node applies.
func (t transport) committed(entry *raft.Log) {
	t.links.commit.Store(&raft.Log{Index: entry.Index, Term: entry.Term})
	t.links.mu.Lock()
	defer t.links.mu.Unlock()
	for _, l := range t.links.to {
		l.mu.Lock()
		if l.timer != nil && l.empty.Term == entry.Term {
			l.timer.Reset(announceDelay)
		}
		l.mu.Unlock()
	}
}

// taken notes a request that a follower has accepted.
func (t transport) taken(id raft.ServerID, to peer, request raft.AppendEntriesRequest) {
	if n := len(request.Entries); n > 0 {
		request.PrevLogEntry, request.PrevLogTerm, request.Entries = request.Entries[n-1].Index, request.Entries[n-1].Term, nil
	}
	l := t.links.get(to)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.empty, l.id = request, id
	if l.timer == nil {
		l.timer = time.AfterFunc(announceDelay, func() { t.announce(to) })
	} else if request.LeaderCommitIndex < request.PrevLogEntry {
		l.timer.Reset(announceDelay)
	}
}

func (t transport) announce(to peer) {
	l, commit := t.links.get(to), t.links.commit.Load()
	l.mu.Lock()
	request, id := l.empty, l.id
	l.mu.Unlock()
	// Only an entry of the request's own term shows that the log which the follower
	// has copied is the one that was committed.
	if commit == nil || commit.Term != request.Term || min(commit.Index, request.PrevLogEntry) <= request.LeaderCommitIndex {
		return
	}
	request.LeaderCommitIndex = min(commit.Index, request.PrevLogEntry)
	_ = t.NetworkTransport.AppendEntries(id, to, &request, new(raft.AppendEntriesResponse)) // Raft's own follows
}
