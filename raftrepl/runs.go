package raftrepl

import (
	"context"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/weir/weir/internal/backend"
)

// RunsOfOthers implements node.Cluster. A member of the first release lacks the call, and is left out.
func (m *member) RunsOfOthers(ctx context.Context) map[string]backend.NodeRuns {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var mu sync.Mutex
	all := map[string]backend.NodeRuns{}
	m.eachOther(func(s raft.Server) {
		runs, err := runsCall.ask(ctx, m, s.Address, nothing{})
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			all[addrOf(s.Address)] = runs
		}
	})
	return all
}
