package fsm

import (
	"errors"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/table"
)

// preparedBy starts the name under which a node's prepared blocks are staged. No job's does.
const preparedBy = "#"

// transactor returns the row of a writer's transactions, and whether it has the one with a number.
func (t *transaction) transactor(w Writer, number uint64) (row table.WriterRow, repeat bool, err error) {
	if number == 0 {
		return row, false, nil
	}
	row, _, err = table.Load[table.WriterRow](t.db, table.In(table.Writer, "").Text(w.Node))
	if w.Generation > row.Generation {
		row = table.WriterRow{Generation: w.Generation}
	}
	return row, w.Generation < row.Generation || number <= row.Applied, err
}

func (t *transaction) prepare(p *Prepare) error {
	writer, repeat, err := t.transactor(p.Writer, p.Number)
	if err != nil || repeat {
		t.purgeIfAfter(writer.Recall(p.Number).Index)
		return err
	}
	k := table.In(table.Staged, preparedBy+p.Writer.Node).Number(p.Part)
	left, found, err := table.Load[table.StagedRow](t.db, k)
	if found { // by an attempt that was cut short
		dropPayload(t.batch, left.Block.Index, t.logHolds)
	}
	staged := table.StagedRow{Stream: p.Stream, Block: backend.BlockRef{Records: p.Records, Bytes: p.Bytes, Contents: p.Contents}}
	t.keepPayload(&staged.Block)
	t.batch.Set(k, wire.Encode(staged))
	return err
}

// transact gives a refusal as a verdict, since it has to be remembered.
func (t *transaction) transact(x *Transact) error {
	writer, repeat, err := t.transactor(x.Writer, x.Number)
	if err != nil || repeat {
		answer := writer.Recall(x.Number)
		t.result = Result{Verdicts: answer.Verdicts, Receipt: answer.Receipt}
		return err
	}
	if x.Number > writer.Applied+1 { // the one before did not enter the log, so both are sent again
		return refuse(fault.ErrCorrupt, "transactions %d to %d of write-ahead log %d are missing", writer.Applied+1, x.Number-1, x.Writer.Generation)
	}
	prepared := map[uint64]table.StagedRow{}
	prefix := table.In(table.Staged, preparedBy+x.Writer.Node)
	for part := range x.Parts { // no scan, which would wade through the deletions of all earlier ones
		k := prefix.Number(uint64(part))
		staged, found, err := table.Load[table.StagedRow](t.db, k)
		if err != nil {
			return err
		} else if found {
			prepared[uint64(part)] = staged
			t.batch.Delete(k)
		}
	}
	consumer, err := t.judgeAll(x, prepared)
	if refused, ok := errors.AsType[refusal](err); ok {
		t.result, err = Result{Verdicts: []table.Verdict{{Position: x.Number, Refusal: refused.error}}}, nil
	} else if err == nil && !t.result.Receipt.Duplicate {
		t.applyAll(x, prepared, consumer)
	}
	for _, unused := range prepared {
		dropPayload(t.batch, unused.Block.Index, t.logHolds)
	}
	if x.Number > 0 {
		writer.Applied = x.Number
		writer.Remember(t.answer(x.Number), x.Answered)
		t.batch.Set(table.In(table.Writer, "").Text(x.Writer.Node), wire.Encode(writer))
	}
	return err
}

func (t *transaction) answer(through uint64) table.Answer {
	return table.Answer{Through: through, Index: t.entry.Index, Verdicts: t.result.Verdicts, Receipt: t.result.Receipt}
}

// judgeAll changes nothing but the result. It returns the consumer as the move would leave it.
func (t *transaction) judgeAll(x *Transact, prepared map[uint64]table.StagedRow) (consumer backend.Consumer, err error) {
	receipt := &t.result.Receipt
	if x.Move != nil {
		if consumer, receipt.Duplicate, err = t.judgeMove(x.Move, len(x.Parts) > 0); err != nil {
			return consumer, err
		}
		receipt.Position, receipt.Created = consumer.Offset, t.stream(consumer.Stream).Created
	}
	var refused error
	for i, part := range x.Parts {
		if staged := prepared[uint64(i)]; part.Records > 0 && (staged.Stream != part.Stream || staged.Block.Records != part.Records) {
			return consumer, refuse(fault.ErrInvalid, "the append to stream %q came without its block", part.Stream)
		}
		at, err := loadPosition(t.db, part.Stream, part.Claim.Producer, part.Claim.Source)
		if err != nil {
			return consumer, err
		}
		at.Next = t.stream(part.Stream).Next
		duplicate, why := part.Claim.Judge(at)
		if why != nil && refused == nil {
			refused = refusal{fault.Errorf("stream %q: %w", part.Stream, why)}
		}
		if duplicate && x.Move != nil && !receipt.Duplicate {
			return consumer, refuse(fault.ErrSequence, "producer %q sent sequence number %d before, but not with this commit", part.Claim.Producer, part.Claim.Sequence)
		}
		receipt.Duplicate = receipt.Duplicate || duplicate
	}
	if receipt.Duplicate { // its claims held the first time
		return consumer, nil
	}
	return consumer, refused
}

// applyAll removes from prepared the blocks that it uses.
func (t *transaction) applyAll(x *Transact, prepared map[uint64]table.StagedRow, consumer backend.Consumer) {
	for i, part := range x.Parts {
		s := t.stream(part.Stream)
		t.result.Receipt.Offsets = append(t.result.Receipt.Offsets, s.Next)
		if part.Records > 0 {
			t.addBlock(part.Stream, prepared[uint64(i)].Block, true)
			delete(prepared, uint64(i))
		} else if part.Claim.Producer != "" || part.Claim.Source != "" { // one that only checks makes no stream
			t.streams[part.Stream] = s
		}
		claims := newPendingClaims(t.db, part.Stream)
		claims.advance(part.Claim)
		claims.save(t.batch, t.header.Age)
	}
	if x.Move != nil {
		t.move(x.Move.Kind, consumer)
	}
}
