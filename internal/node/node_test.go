package node

import (
	"bytes"
	"slices"
	"testing"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/checkpoint"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/fsm"
)

func TestCursorsCountTowardsABlock(t *testing.T) {
	r := newRig(t)
	n := r.open()
	defer n.Close()
	claim := fsm.Claim{Source: "s"}
	for i := range 40 {
		claim.From, claim.To = claim.To, bytes.Repeat([]byte{byte(i)}, maxCursorBytes)
		_, err := n.Append(t.Context(), Entry{Stream: "s", Records: [][]byte{nil}, Claim: claim})
		check(t, err)
	}
	check(t, n.Settle(t.Context(), Settling{}))
	refs, err := n.Blocks(t.Context(), fsm.BlockQuery{Stream: "s"})
	if err != nil || len(refs) == 0 {
		t.Fatalf("%d blocks (%v)", len(refs), err)
	}
	for _, ref := range refs {
		if ref.StoredBytes > blocks.MaxBytes+3*maxCursorBytes {
			t.Fatalf("a block takes %d bytes", ref.StoredBytes)
		}
	}
}

func TestRefusedCommandsLeaveTheStoreWorking(t *testing.T) {
	r := newRig(t)
	n := r.open()
	defer n.Close()
	detach, err := n.AttachJob(t.Context(), "busy", nil)
	check(t, err)
	_, err = n.AttachJob(t.Context(), "busy", nil)
	wantErr(t, err, fault.ErrJobRunning)

	huge := checkpoint.Changes{Keys: make([][]byte, 1024), Values: slices.Repeat([][]byte{make([]byte, 1<<20)}, 1024)}
	for _, c := range []struct {
		command fsm.Command
		want    error
	}{
		{fsm.Command{Seal: 1}, fault.ErrInvalid},
		{fsm.Command{Put: &fsm.Put{Stream: "s"}}, fault.ErrInvalid},
		{fsm.Command{Configure: &fsm.Configure{Stream: "a/b"}}, fault.ErrInvalid},
		{fsm.Command{Register: &fsm.Register{Job: "j", Run: "1"}}, fault.ErrInvalid},
		{fsm.Command{Commit: &fsm.Commit{Commit: checkpoint.Commit{State: []checkpoint.Changes{huge}}}}, fault.ErrTooLarge},
		{fsm.Command{Reset: &fsm.Reset{Job: "busy"}}, fault.ErrJobRunning},
	} {
		wantErr(t, n.Submit(t.Context(), c.command), c.want)
	}
	detach()
	wantErr(t, n.Submit(t.Context(), fsm.Command{Reset: &fsm.Reset{Job: "busy"}}), fault.ErrNotFound)
	r.append(n, "s", "x")
}

func TestLoggedEntryMustBeWhole(t *testing.T) {
	for _, stream := range workStreams {
		e := logged{Entry: workEntry(stream, 2), position: 7, decided: stream == workStreams[0]}
		data := append(appendEntryHeader(nil, e), bytes.Join(e.Records, nil)...)
		got, err := decodeEntry(data)
		if err != nil || got.position != 7 || got.decided != e.decided || !bytes.Equal(appendEntryHeader(nil, got), appendEntryHeader(nil, e)) ||
			!slices.EqualFunc(got.Records, e.Records, bytes.Equal) {
			t.Fatalf("%s came back as %v at %d (%v)", stream, got, got.position, err)
		}
		for size := range data {
			_, err := decodeEntry(data[:size])
			wantErr(t, err, fault.ErrCorrupt)
		}
		_, err = decodeEntry(append(data, 0))
		wantErr(t, err, fault.ErrCorrupt)
	}
}
