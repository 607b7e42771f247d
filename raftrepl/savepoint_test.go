package raftrepl_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestSavepointsReachANodeThatFetchesASnapshot(t *testing.T) {
	t.Setenv("WEIR_RAFT_LOG_BYTES", "20000")
	nodes := newCluster(t, 3)
	ctx, leader := patiently(t), leaderOf(t, nodes)
	others := slices.DeleteFunc(slices.Clone(nodes), func(n *testNode) bool { return n == leader })
	follower, absent, b := others[0], others[1], leader.backend()
	definition := jobs.Definition{Interval: 1000, Operators: map[string]jobs.Operator{"o": {Kind: "k"}}}
	check(t, b.RegisterJob(ctx, backend.Register{Job: "j", Run: "1", Definition: definition}))
	job, err := b.Job(ctx, "j")
	check(t, err)

	// A follower takes and removes savepoints, and resets the job.
	var saved []checkpoint.Savepoint
	for i, letter := range []string{"a", "b", "c", "d"} {
		state := []jobs.Changes{{Operator: "o", Keys: [][]byte{{'k'}}, Values: [][]byte{[]byte(strings.Repeat(letter, 30_000))}}}
		commit := jobs.Commit{Number: uint64(i + 1), Batch: job.First + int64(i)*1000, State: state}
		check(t, b.CommitJob(ctx, backend.Commit{Job: "j", Run: "1", Commit: commit}))
		s, err := checkpoint.Save(ctx, follower.Store, "j", letter)
		check(t, err)
		saved = append(saved, s)
		absent.stop() // once the format is raised
	}
	check(t, checkpoint.RemoveSavepoint(ctx, follower.Store, saved[1]))
	check(t, checkpoint.Reset(ctx, follower.Store, "j", checkpoint.ResetOptions{}))
	expect.Error(t, checkpoint.Rewind(ctx, follower.Store, saved[2], checkpoint.RewindOptions{}), fault.ErrNotLeader, "only the leader")
	check(t, checkpoint.Rewind(ctx, leader.Store, saved[2], checkpoint.RewindOptions{}))
	for i := range 40 {
		leader.add(fmt.Sprint(i))
	}

	absent.start()
	absent.add("back")
	for _, n := range nodes {
		check(t, backend.CatchUp(ctx, n.backend()))
		all, err := n.backend().Savepoints(ctx, "j")
		check(t, err)
		var letters []byte
		for _, s := range append(all, jobs.Savepoint{}) {
			page, err := n.backend().State(ctx, backend.StateQuery{Job: "j", Operator: "o", Savepoint: s.Number, Keys: [][]byte{{'k'}}})
			check(t, err)
			letters = append(letters, slices.Compact(page.Values[0])...)
		}
		expect.Equal(t, string(letters), "acdc")
	}
}
