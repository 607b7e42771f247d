package raftrepl_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestStagedStateMovesWithTheLeadOnlyOnceCommitted(t *testing.T) {
	t.Parallel()
	nodes := newCluster(t, 3)
	ctx, leader := patiently(t), leaderOf(t, nodes)
	start := backend.Register{Job: "j", Run: "1", Definition: jobs.Definition{Interval: 1000, Operators: map[string]jobs.Operator{"o": {Kind: "k"}}}}
	set := func(key, fill byte) jobs.Changes {
		return jobs.Changes{Operator: "o", Keys: [][]byte{{key}}, Values: [][]byte{bytes.Repeat([]byte{fill}, 1<<20)}}
	}
	stage := func(n *testNode, commit, ordinal uint64, c jobs.Changes) error {
		return n.backend().StageState(ctx, backend.StateStage{Job: "j", Run: "1", Commit: commit, Ordinal: ordinal, Changes: c})
	}
	b := leader.backend()
	check(t, b.RatchetFormat(ctx, format.V2))
	check(t, b.RegisterJob(ctx, start))
	for key := range byte(3) {
		check(t, stage(leader, 1, uint64(key+1), set(key, 'a')))
	}
	job, err := b.Job(ctx, "j")
	check(t, err)
	check(t, b.CommitJob(ctx, backend.Commit{Job: "j", Run: "1", Commit: jobs.Commit{Number: 1, Batch: job.Committed, State: []jobs.Changes{set(1, 'b')}}}))
	check(t, stage(leader, 2, 1, set(0, 'c')))
	followers := slices.DeleteFunc(slices.Clone(nodes), func(n *testNode) bool { return n == leader })
	expect.Error(t, stage(followers[0], 2, 2, set(2, 'c')), fault.ErrNotLeader)
	leader.stop()

	start.Run = "2"
	eventually(t, "the job starts again", func() bool { return leaderOf(t, nodes).backend().RegisterJob(ctx, start) == nil })
	for _, n := range followers {
		check(t, backend.CatchUp(ctx, n.backend()))
		page, err := n.backend().State(ctx, backend.StateQuery{Job: "j", Operator: "o", Run: "2", Keys: [][]byte{{0}, {1}, {2}}})
		check(t, err)
		expect.Equal(t, string(slices.Compact(slices.Concat(page.Values...))), "aba")
	}
}
