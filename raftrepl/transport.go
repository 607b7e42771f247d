package raftrepl

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// A transport is Raft's own, kept clear of two of its faults, and fitted to the
// speed of the link to each follower.
type transport struct {
	*raft.NetworkTransport
	links *links
	// stored lowers a commit index to what this node's own log has.
	stored func(uint64) uint64
}

func newTransport(stream raft.StreamLayer, stored func(uint64) uint64, raftLog hclog.Logger, log *slog.Logger) transport {
	all := &links{StreamLayer: stream, log: log, to: map[peer]*link{}}
	return transport{links: all, stored: stored, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: all, MaxPool: 3, Timeout: transportTimeout, Logger: raftLog,
		// No pipeline: after a failed request it can wait for ever to hand over the
		// next answer, which starves that follower and hangs Shutdown.
		MaxRPCsInFlight: 1,
	})}
}

// AppendEntries may send fewer entries than it is given. Raft then goes on from
// the last one that is left in the request.
func (t transport) AppendEntries(id raft.ServerID, to peer, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	isHeartbeat := request.PrevLogEntry == 0 && request.LeaderCommitIndex == 0 && len(request.Entries) == 0
	if isHeartbeat {
		return t.NetworkTransport.AppendEntries(id, to, request, response)
	}
	l := t.links.get(to)
	var size int
	request.Entries, size = l.fit(request.Entries)
	// Commit no further than the request shows the logs to agree. A follower would
	// apply whatever it holds up to the commit index, and after a snapshot that may
	// be a deposed leader's entries.
	committed := t.stored(request.LeaderCommitIndex)
	request.LeaderCommitIndex = min(committed, request.PrevLogEntry+uint64(len(request.Entries)))

	start := time.Now()
	err := t.NetworkTransport.AppendEntries(id, to, request, response)
	l.measure(size, time.Since(start), err)
	l.report(request.Term, committed-request.LeaderCommitIndex, err)
	if err == nil && response.Success {
		t.taken(id, to, *request)
	}
	return err
}

// InstallSnapshot times out while the follower fetches a large store, and Raft then offers it again.
func (t transport) InstallSnapshot(id raft.ServerID, to peer, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	err := t.NetworkTransport.InstallSnapshot(id, to, request, response, data)
	if err != nil {
		t.links.get(to).report(request.Term, 0, fmt.Errorf("it has not installed a snapshot yet: %w", err))
	}
	return err
}

// links is a stream layer that keeps a link for each follower.
type links struct {
	raft.StreamLayer
	log *slog.Logger
	// commit is the last entry that is known to be committed, without its data.
	commit atomic.Pointer[raft.Log]

	mu sync.Mutex // taken before a link's
	to map[peer]*link
}

func (all *links) get(to peer) *link {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.to[to] == nil {
		all.to[to] = &link{log: all.log.With("member", addrOf(to)), rate: firstRate}
	}
	return all.to[to]
}

func (all *links) Dial(to peer, timeout time.Duration) (net.Conn, error) {
	conn, err := all.StreamLayer.Dial(to, timeout)
	if err != nil {
		return nil, err
	}
	return &pacedConn{Conn: conn, link: all.get(to)}, nil
}

// A pacedConn moves Raft's fixed deadline on by the time that each write deserves.
// Raft uses a connection for one request at a time.
type pacedConn struct {
	net.Conn
	link     *link
	deadline time.Time
}

func (c *pacedConn) SetDeadline(t time.Time) error {
	c.deadline = t
	return c.Conn.SetDeadline(t)
}

func (c *pacedConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(c.deadline.Add(c.link.allowance(len(p)))); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// Rates are in bytes a second.
const (
	// slowestRate is the least that a link between two nodes must carry.
	slowestRate = 32 << 10
	firstRate   = 1 << 20
	// A request of fewer bytes than measurable shows a link's latency, not its rate.
	measurable = 256 << 10
	// lagWarning is how long a follower is behind before the leader says so.
	lagWarning = 10 * time.Second
)

// A link is what a leader knows of the way to one follower.
type link struct {
	log *slog.Logger

	mu   sync.Mutex
	rate float64 // at least slowestRate
	// behindSince is zero while the follower has all that was committed in term.
	term        uint64
	behindSince time.Time
	warned      bool
	announcer
}

// fit keeps the entries that pass in about a second, and always the first.
func (l *link) fit(entries []*raft.Log) (_ []*raft.Log, size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, entry := range entries {
		if i > 0 && float64(size+len(entry.Data)) > max(l.rate, 2*measurable) {
			return entries[:i], size
		}
		size += len(entry.Data)
	}
	return entries, size
}

// allowance is generous, so that a link may slow down to a quarter without a time-out.
func (l *link) allowance(size int) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return transferTime(size, l.rate/4)
}

func transferTime(size int, rate float64) time.Duration {
	return time.Duration(float64(size) / rate * float64(time.Second))
}

// measure learns from a request that passed, or ran out of time on its way.
func (l *link) measure(size int, took time.Duration, err error) {
	timedOut := took >= transportTimeout // Raft's decoder hides the kind of an error
	if size < measurable || err != nil && !timedOut {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rate = max(float64(size)/max(took, time.Microsecond).Seconds(), slowestRate)
}

// report warns once of a follower that stays behind, and says when it has caught up.
func (l *link) report(term, missing uint64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if term != l.term {
		l.term, l.behindSince = term, time.Time{}
	}
	switch {
	case err == nil && missing == 0:
		if l.warned {
			l.log.Info("cluster member has caught up")
		}
		l.behindSince, l.warned = time.Time{}, false
	case l.behindSince.IsZero():
		l.behindSince = time.Now()
	case l.warned || time.Since(l.behindSince) < lagWarning:
	case err != nil:
		l.warned = true
		l.log.Warn("a member of the cluster takes no entries; trying on", "error", err)
	default:
		l.warned = true
		l.log.Warn("a member of the cluster is behind, and catches up as fast as its link allows", "entries", missing, "bytes_per_second", int64(l.rate))
	}
}
