package node

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/testkit/expect"
)

// stageThree starts run "2" of fill's job, and stages the keys "new 0" to "new 2".
func (r *rig) stageThree(n *Node, valueBytes int) backend.Commit {
	check(r, n.RatchetFormat(r.Context(), format.V2))
	check(r, n.RegisterJob(r.Context(), backend.Register{Job: "job", Run: "2", Definition: jobDefinition}))
	for i := range uint64(3) {
		value := fmt.Appendf(bytes.Repeat([]byte{'x'}, valueBytes), "<staged %d>", i)
		changes := jobs.Changes{Operator: "totals", Keys: [][]byte{fmt.Appendf(nil, "new %d", i)}, Values: [][]byte{value}}
		check(r, n.StageState(r.Context(), backend.StateStage{Job: "job", Run: "2", Commit: 1, Ordinal: i + 1, Changes: changes}))
	}
	return backend.Commit{Job: "job", Run: "2", Commit: jobs.Commit{Number: 1, Batch: n.machine.Job("job").Committed}}
}

// wantSettled wants no draft, and a number of committed keys.
func (r *rig) wantSettled(n *Node, want int) {
	r.Helper()
	expect.Equal(r, n.machine.Job("job").Draft, jobs.Draft{})
	keys := 0
	check(r, n.ScanState(r.Context(), backend.StateQuery{Job: "job", Operator: "totals"}, func(page backend.StatePage) error {
		keys += len(page.Keys)
		return nil
	}))
	expect.Equal(r, keys, want)
}

func (r *rig) startAgain(n *Node) {
	check(r, n.RegisterJob(r.Context(), backend.Register{Job: "job", Run: "3", Definition: jobDefinition}))
}

func TestFoldingEndsBeforeTheRunGoesOn(t *testing.T) {
	for _, after := range []string{"no crash", "a repeated commit", "a new start"} {
		t.Run(after, func(t *testing.T) {
			r := newRig(t)
			n := r.open()
			commit := r.stageThree(n, foldBytes)
			if after != "no crash" {
				check(t, n.submit(t.Context(), fsm.Command{Commit: &commit}, fsm.Command{Fold: &fsm.Fold{Job: "job"}}))
				r.cutPower(n)
				n = r.open()
			}
			defer n.Close()
			if after == "a new start" {
				r.startAgain(n)
			} else {
				check(t, n.CommitJob(t.Context(), commit))
			}
			r.wantSettled(n, 3)
		})
	}
}

func TestRepairOfAStoreWithADraft(t *testing.T) {
	const old = 40 // fill's keys
	for _, c := range []struct {
		committed bool
		damaged   string
		keys      int
	}{
		{false, "<record 3>", old}, {false, "<staged 1>", old}, {false, "<large state>", 0},
		{true, "<record 3>", old + 3}, {true, "<staged 1>", 0}, {true, "<large state>", 0},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			r := newRig(t)
			r.fill(20)
			n := r.open()
			if commit := r.stageThree(n, 5000); c.committed {
				check(t, n.submit(t.Context(), fsm.Command{Commit: &commit}))
			}
			check(t, n.Close())
			expect.Equal(t, len(r.verify().Faults), 0)
			r.restore(r.image().flippedAt(t, ".blob", c.damaged))
			found, err := r.repair()
			check(t, err)
			expect.Equal(t, len(found.Faults) > 0, true)
			expect.Equal(t, len(r.verify().Faults), 0)

			n = r.open()
			defer n.Close()
			expect.Equal(t, n.machine.Job("job").Run == "2", c.damaged == "<record 3>")
			r.startAgain(n)
			r.wantSettled(n, c.keys)
		})
	}
}
