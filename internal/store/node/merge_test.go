package node

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/testkit/expect"
)

// trickle stores each record as a block of its own, as prompt acks do.
func (r *rig) trickle(n *Node, records ...string) {
	r.Helper()
	for _, record := range records {
		r.append(n, "s", record)
		check(r, n.Settle(r.Context(), backend.Settling{}))
	}
}

func (r *rig) refs(n *Node) []backend.BlockRef {
	refs, err := n.Blocks(r.Context(), backend.BlockQuery{Stream: "s"})
	check(r, err)
	return refs
}

// layout shows each block's records, after a '+' if it joins the partition before it.
func (r *rig) layout(n *Node) string {
	var text strings.Builder
	for _, ref := range r.refs(n) {
		fmt.Fprint(&text, map[bool]string{true: "+", false: " "}[ref.Joins], ref.Records)
	}
	return strings.TrimSpace(text.String())
}

func TestSmallBlocksOfAPartitionAreMergedOnceItIsComplete(t *testing.T) {
	r := newRig(t)
	n := r.open()
	defer func() { check(t, n.Close()) }()
	r.trickle(n, "old", "format")
	check(t, n.RatchetFormat(t.Context(), format.V2))
	large, huge := strings.Repeat("x", 200<<10), strings.Repeat("x", 900<<10)
	r.trickle(n, "a", "b", "c", large, "d", "e", huge)
	r.clock.Advance(backend.DefaultBlockInterval)
	r.trickle(n, "f", "g")
	expect.Equal(t, r.layout(n), "1 1 1+1+1+1+1+1 1 1+1")
	want, err := storedRecords(n, "s")
	check(t, err)
	before := r.refs(n)

	due, err := n.MergeDue(t.Context())
	check(t, err)
	expect.Equal(t, r.layout(n), "1 1 3+1+2 1 1+1")
	expect.Equal(t, due, noon.Add(2*backend.DefaultBlockInterval).UnixMilli())
	r.clock.Advance(time.Second)
	due, err = n.MergeDue(t.Context())
	check(t, err)
	expect.Equal(t, r.layout(n), "1 1 3+1+2 1 2")
	expect.Equal(t, due, clock.Never)

	var got []string
	for _, stale := range before { // as a reader holds them
		records, err := backend.ReadBlock(t.Context(), n, "s", stale)
		check(t, err)
		for offset, record := range records.Values() {
			expect.Equal(t, offset, uint64(len(got)))
			got = append(got, string(record))
		}
	}
	expect.Equal(t, got, want)
	findings, err := n.Verify(t.Context())
	check(t, err)
	expect.Equal(t, findings.Faults, nil)
}

func TestJobCommitDoesNotTakeAnAcknowledgedOffset(t *testing.T) {
	r := newRig(t)
	n := r.open()
	ctx := t.Context()
	check(t, n.RegisterJob(ctx, backend.Register{Job: "j", Run: "r", Definition: jobs.Definition{Interval: 1000}}))
	var output blocks.Builder
	output.Add([]byte("output"))
	check(t, n.StageOutput(ctx, backend.Stage{Job: "j", Run: "r", Stream: "s", Records: 1, Bytes: output.Bytes()}, output.Encode(nil, blocks.None)))
	r.append(n, "s", "first") // in the open block
	check(t, n.CommitJob(ctx, backend.Commit{Job: "j", Run: "r", Commit: jobs.Commit{Number: 1, Batch: noon.Add(time.Hour).UnixMilli()}}))
	ack, err := n.Append(ctx, backend.Entry{Stream: "s", Records: [][]byte{[]byte("last")}})
	check(t, err)
	offset, _, err := ack.Offset(ctx)
	check(t, err)
	expect.Equal(t, offset, 2)

	r.cutPower(n)
	n = r.open()
	defer func() { check(t, n.Close()) }()
	got, err := storedRecords(n, "s")
	check(t, err)
	expect.Equal(t, got, []string{"first", "output", "last"})
}
