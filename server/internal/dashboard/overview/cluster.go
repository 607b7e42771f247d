package overview

import (
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
)

// A cluster is the nodes that might run a job. A store alone is one node, which leads.
type cluster struct {
	nodes     []node
	hasQuorum bool
}

type node struct {
	weir.MemberStats
	// runs is nil if the node has not said what it runs.
	runs    map[string]backend.JobRun
	sources []backend.SourceHistory
}

func newCluster(stats weir.Stats, past backend.History) cluster {
	members := stats.Members
	if len(members) == 0 {
		members = []weir.MemberStats{{Self: true, Leader: true, Voter: true, Reachable: true}}
	}
	var c cluster
	voters, reachable := 0, 0
	for _, member := range members {
		n := node{MemberStats: member}
		if runs, answered := past.Members[member.Addr]; answered {
			n.runs, n.sources = byName(runs.Jobs, func(r backend.JobRun) string { return r.Job }), runs.Sources
		} else if member.Self {
			n.runs, n.sources = ownRuns(stats.Jobs, past.Jobs), ownSources(stats.Receivers, past.Sources)
		}
		c.nodes = append(c.nodes, n)
		if member.Voter {
			voters++
		}
		if member.Voter && member.Reachable {
			reachable++
		}
	}
	c.hasQuorum = reachable > voters/2 && c.leader().Leader
	return c
}

// ownRuns prefers the history, and does without it if the holder of the store keeps none.
func ownRuns(jobs []weir.JobStats, past []backend.JobHistory) map[string]backend.JobRun {
	runs := map[string]backend.JobRun{}
	for _, j := range jobs {
		runs[j.Name] = backend.JobRun{Job: j.Name, Running: j.Running, Error: j.Error, ActiveAt: max(j.Committed.UnixMilli(), 0)}
	}
	for _, j := range past {
		runs[j.Job] = j.JobRun
	}
	return runs
}

// leader returns the zero node if there is none.
func (c cluster) leader() node {
	for _, n := range c.nodes {
		if n.Leader {
			return n
		}
	}
	return node{}
}

// where lists the addresses of some nodes, or is "".
func (c cluster) where(is func(node) bool) string {
	var addrs []string
	for _, n := range c.nodes {
		if is(n) {
			addrs = append(addrs, n.Addr)
		}
	}
	return strings.Join(addrs, ", ")
}

func isAway(n node) bool { return !n.Reachable }

// on is the end of a sentence about what happened on a node.
func (n node) on() string {
	if n.Self {
		return ""
	}
	return " on " + n.Addr
}

// troubles are those of the store as a whole. Failure is why it refuses writes, if it does.
func (c cluster) troubles(failure string) (all []standing) {
	if !c.hasQuorum {
		all = append(all, stands("no quorum", bad, "The cluster has no quorum, so nothing is committed and no job runs."))
	}
	if failure != "" && (c.hasQuorum || !strings.HasPrefix(failure, "no quorum")) {
		all = append(all, stands("writes refused", bad, "Writes are refused: %s.", failure))
	}
	if away := c.where(isAway); away != "" {
		all = append(all, stands("member down", warn, "This node cannot reach %s.", away))
	}
	return all
}
