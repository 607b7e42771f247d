package raftrepl

import (
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// A transport is Raft's own, kept clear of two of its faults.
type transport struct{ *raft.NetworkTransport }

func newTransport(stream raft.StreamLayer, logger hclog.Logger) transport {
	return transport{raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: stream, MaxPool: 3, Timeout: transportTimeout, Logger: logger,
		// No pipeline: after a failed request it can wait for ever to hand over the
		// next answer, which starves that follower and hangs Shutdown.
		MaxRPCsInFlight: 1,
	})}
}

// AppendEntries commits no further than the request shows the logs to agree. A
// follower would apply whatever it holds up to the commit index, and after a
// snapshot that may be a deposed leader's entries.
func (t transport) AppendEntries(id raft.ServerID, to peer, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
	return t.NetworkTransport.AppendEntries(id, to, request, response)
}
