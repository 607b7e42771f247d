package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/table"
	"github.com/weir/weir/wal"
)

// A loggedAck is that of an append whose verdict was reached before it was logged.
type loggedAck struct {
	node   *Node
	ticket wal.Ticket
	stored *outcome // is awaited too, if the append skipped the log
	// For a duplicate or a refusal, ticket and stored are those of the last append on which the verdict rests.
	duplicate bool
	refusal   error
	// offset holds unless, in a cluster, there is a shipped.
	offset  uint64
	shipped *quorumAck
}

func (a *loggedAck) Wait(ctx context.Context) (bool, error) {
	if a.stored != nil {
		if err := a.stored.wait(ctx, a.node); err != nil {
			return false, err
		}
	}
	if a.node != nil {
		select {
		case <-a.ticket.Done():
		case <-ctx.Done():
		case <-a.node.space.Stalled():
			select {
			case <-a.ticket.Done():
			default:
				return false, a.node.unacknowledgedForSpace()
			}
		}
	}
	err := a.ticket.Wait(ctx)
	if err != nil && ctx.Err() == nil {
		err = a.node.fail(err)
	}
	return a.duplicate && err == nil, cmp.Or(err, a.refusal)
}

func (a *loggedAck) Offset(ctx context.Context) (uint64, bool, error) {
	if duplicate, err := a.Wait(ctx); duplicate || err != nil {
		return 0, false, err
	} else if a.shipped != nil {
		return a.shipped.Offset(ctx)
	}
	return a.offset, true, nil
}

func (n *Node) unacknowledgedForSpace() error {
	return fmt.Errorf("the append is not acknowledged, but may yet be stored: %w", n.space.StallErr())
}

// An outcome is the fate of a block or a transaction that the state machine judges.
type outcome struct {
	known chan struct{}
	fsm.Result
	// dropped has, for each verdict, the records that it and those before it leave out.
	dropped []uint64
}

func newOutcome() *outcome { return &outcome{known: make(chan struct{})} }

func (o *outcome) settle(put *fsm.Put, result fsm.Result) {
	o.Result = result
	position, dropped := put.First, uint64(0)
	for _, run := range put.Runs {
		if i := len(o.dropped); i < len(o.Verdicts) && o.Verdicts[i].Position == position {
			dropped += uint64(run.Records)
			o.dropped = append(o.dropped, dropped)
		}
		position += uint64(run.Appends)
	}
	close(o.known)
}

func (o *outcome) wait(ctx context.Context, n *Node) (err error) {
	select {
	case <-o.known:
	case <-n.stopped.Done():
		err = n.Err()
	case <-n.space.Stalled():
		err = n.unacknowledgedForSpace()
	case <-ctx.Done():
		err = n.blameQuorum(ctx.Err(), "the append may still be stored later")
	}
	select {
	case <-o.known: // wins if several are ready
		return nil
	default:
		return err
	}
}

// A quorumAck is that of the append at a position, which follows some records in its block.
type quorumAck struct {
	node            *Node
	outcome         *outcome
	position, after uint64
}

func (a *quorumAck) verdict() (i int, found bool) {
	return slices.BinarySearchFunc(a.outcome.Verdicts, a.position, func(v table.Verdict, p uint64) int { return cmp.Compare(v.Position, p) })
}

func (a *quorumAck) Wait(ctx context.Context) (duplicate bool, err error) {
	if err := a.outcome.wait(ctx, a.node); err != nil {
		return false, err
	}
	i, found := a.verdict()
	if !found {
		return false, nil
	}
	refusal := a.outcome.Verdicts[i].Refusal
	return refusal == nil, refusal
}

func (a *quorumAck) Offset(ctx context.Context) (uint64, bool, error) {
	if duplicate, err := a.Wait(ctx); duplicate || err != nil || len(a.outcome.Receipt.Offsets) == 0 {
		return 0, false, err
	}
	offset := a.outcome.Receipt.Offsets[0] + a.after
	if i, _ := a.verdict(); i > 0 {
		offset -= a.outcome.dropped[i-1]
	}
	return offset, true, nil
}
