package raftrepl

import (
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

func allStored(index uint64) uint64 { return index }

// A listener is a transport that accepts what it sends to itself, and notes each commit index.
type listener struct {
	transport
	t     *testing.T
	mu    sync.Mutex
	heard []uint64
}

func newListener(t *testing.T, stored func(uint64) uint64) *listener {
	stream := &slowStream{rate: 1 << 30, accepted: make(chan net.Conn), closed: make(chan struct{})}
	l := &listener{transport: newTransport(stream, stored, hclog.NewNullLogger(), slog.Default()), t: t}
	stream.running.Go(func() {
		for {
			select {
			case rpc := <-l.Consumer():
				l.mu.Lock()
				l.heard = append(l.heard, rpc.Command.(*raft.AppendEntriesRequest).LeaderCommitIndex)
				l.mu.Unlock()
				rpc.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
			case <-stream.closed:
				return
			}
		}
	})
	t.Cleanup(func() {
		l.CloseStreams()
		_ = l.Close()
		stream.running.Wait()
	})
	return l
}

// send replicates one entry of term 1.
func (l *listener) send(index, commit uint64) {
	l.t.Helper()
	request := &raft.AppendEntriesRequest{Term: 1, PrevLogEntry: index - 1, Entries: []*raft.Log{{Index: index, Term: 1}}, LeaderCommitIndex: commit}
	if err := l.AppendEntries("b", "b@follower:1", request, new(raft.AppendEntriesResponse)); err != nil {
		l.t.Fatal(err)
	}
}

func (l *listener) wantHeard(want ...uint64) {
	l.t.Helper()
	time.Sleep(5 * announceDelay)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(l.heard, want) {
		l.t.Errorf("the follower heard the commit indexes %v; want %v", l.heard, want)
	}
}

func TestCommitIndexStopsAtTheLastEntrySent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newListener(t, allStored)
		l.send(6, 9)
		l.wantHeard(6)
	})
}

func TestCommitIndexStopsAtTheLeadersLastSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newListener(t, func(index uint64) uint64 { return min(index, 4) })
		l.send(6, 5)
		l.wantHeard(4)
	})
}

func TestALoneCommitIsAnnounced(t *testing.T) {
	for name, c := range map[string]struct {
		committed raft.Log
		want      []uint64
	}{
		"the entry":                     {raft.Log{Index: 6, Term: 1}, []uint64{5, 6}},
		"more than the follower has":    {raft.Log{Index: 9, Term: 1}, []uint64{5, 6}},
		"what the follower knows":       {raft.Log{Index: 5, Term: 1}, []uint64{5}},
		"another leader's in its stead": {raft.Log{Index: 6, Term: 2}, []uint64{5}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := newListener(t, allStored)
				l.send(6, 5)
				l.committed(&c.committed)
				l.wantHeard(c.want...)
			})
		})
	}
}
