package node

import (
	"context"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/fsm"
)

// Transact implements backend.Backend. A transaction passes the write-ahead log by: it
// waits in the generator's queue, and the state machine judges it.
func (n *Node) Transact(ctx context.Context, t backend.Transaction) (backend.Receipt, error) {
	if err := t.Check(); err != nil || len(t.Entries) == 0 && t.Move == nil {
		return backend.Receipt{}, err
	}
	if n.cluster != nil && n.cluster.AcksLocally() && len(t.Entries) > 0 {
		return backend.Receipt{}, fault.New(fault.ErrInvalid, "this node acknowledges appends locally, so it cannot store several as one; use the quorum ack")
	}
	note, err := n.queueTransaction(ctx, t)
	if err != nil {
		return backend.Receipt{}, n.blameQuorum(err, "nothing was stored")
	}
	if err := note.outcome.wait(ctx, n); err != nil {
		return backend.Receipt{}, err
	}
	if verdicts := note.outcome.Verdicts; len(verdicts) > 0 {
		return backend.Receipt{}, verdicts[0].Refusal
	}
	return note.outcome.Receipt, nil
}

func (n *Node) queueTransaction(ctx context.Context, t backend.Transaction) (note blockNote, err error) {
	if err := n.awaitRole(ctx, hasLeader); err != nil {
		return note, err
	}
	if err := n.RatchetFormat(ctx, format.V2); err != nil {
		return note, err
	}
	commands, size := n.transactionCommands(t)
	if err := n.admit(ctx); err != nil {
		return note, err
	}
	defer func() { <-n.admission }()
	if len(t.Entries) > 0 { // a consumer must be able to move on a full disk, so that a trim can
		if err := n.makeRoom(ctx, int64(size)); err != nil {
			return note, err
		}
	}
	writer, number := fsm.Writer{}, uint64(0)
	if n.cluster != nil { // it may be sent twice
		if err := n.openLog(ctx); err != nil {
			return note, err
		}
		n.transactions++
		writer, number = n.writer, n.transactions
	}
	x := commands[len(commands)-1].Transact
	x.Writer, x.Number = writer, number
	for _, c := range commands[:len(commands)-1] {
		c.Prepare.Writer, c.Prepare.Number = writer, number
	}
	streams := streamsOf(x)
	n.hold(streams)
	if t.Move != nil { // its reader may have seen what is in no block yet
		streams = append(streams, t.Move.To.Stream)
	}
	note = blockNote{transaction: commands, outcome: newOutcome()}
	n.generator.Follow(streams, note, size)
	n.began()
	return note, nil
}

func (n *Node) transactionCommands(t backend.Transaction) (commands []fsm.Command, size int) {
	x := &fsm.Transact{Move: t.Move}
	var block blocks.Builder
	for i, e := range t.Entries {
		x.Parts = append(x.Parts, fsm.Part{Stream: e.Stream, Records: len(e.Records), Claim: e.Claim.Clone()})
		block.Reset()
		e.AddTo(&block)
		if size += block.Size() + entryOverhead(e); block.Len() > 0 {
			p := &fsm.Prepare{Part: uint64(i), Stream: e.Stream, Records: block.Len(), Bytes: block.Bytes(), Contents: backend.Summarize(block.Block())}
			commands = append(commands, fsm.Command{Prepare: p, Block: block.Encode(nil, n.options.Codec)})
		}
	}
	return append(commands, fsm.Command{Transact: x}), size
}

func streamsOf(x *fsm.Transact) (streams []string) {
	for _, part := range x.Parts {
		streams = append(streams, part.Stream)
	}
	return streams
}
