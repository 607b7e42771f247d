package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

type streamDestination string

func (s streamDestination) Begin(ctx context.Context, out OutputID) (Transaction, error) {
	return BeginStream(ctx, string(s), out)
}

func (streamDestination) Position(tx Transaction) (string, time.Time) {
	return tx.(*StreamTx).Position()
}

// runKey finds the run in the context that a sink is given.
type runKey struct{}

// BeginStream starts a transaction that writes to a stream of the store of the job that gave ctx.
func BeginStream(ctx context.Context, stream string, out OutputID) (*StreamTx, error) {
	r, inJob := ctx.Value(runKey{}).(*run)
	if !inJob {
		return nil, fault.Permanent(errors.New("a stream sink works only inside a running job"))
	}
	err := cmp.Or(backend.CheckName("stream", stream), r.graph.checkTarget(stream))
	return &StreamTx{run: r, stream: stream, out: out}, fault.Permanent(err)
}

// A StreamTx stages blocks in the store, where only the next checkpoint can
// publish them. Those of a run that ends first are dropped by the next run.
type StreamTx struct {
	run    *run
	stream string
	out    OutputID
	block  blocks.Builder
}

func (*StreamTx) inStore() {}

// Position returns what the job's checkpoint has of the output.
func (tx *StreamTx) Position() (epoch string, batch time.Time) {
	if batch, written := tx.run.outputs[tx.out.Name]; written {
		return tx.out.Epoch, clock.Time(batch)
	}
	return "", time.Time{}
}

// Write adds records.
func (tx *StreamTx) Write(ctx context.Context, _ time.Time, rows [][]byte) error {
	for _, row := range rows {
		if len(row) > backend.MaxAppendBytes {
			return fault.Permanent(fault.New(fault.ErrTooLarge, "a row of %d bytes is over the 4 MiB limit of a record", len(row)))
		}
		if err := tx.Add(ctx, row, nil); err != nil {
			return err
		}
	}
	return nil
}

// Add adds a record that is within the limits, with its metadata.
func (tx *StreamTx) Add(ctx context.Context, record, meta []byte) error {
	tx.block.AddWithMeta(record, meta)
	if tx.block.Size() < blocks.MaxBytes {
		return nil
	}
	return tx.stage(ctx)
}

// Commit stages the rest, for the checkpoint that follows.
func (tx *StreamTx) Commit(ctx context.Context, through time.Time) error {
	tx.run.outputs[tx.out.Name] = through.UnixMilli()
	return tx.stage(ctx)
}

// Abort has nothing to do.
func (*StreamTx) Abort() {}

func (tx *StreamTx) stage(ctx context.Context) error {
	if tx.block.Len() == 0 {
		return nil
	}
	defer tx.block.Reset()
	r := tx.run
	if tx.block.Block().HasMeta() {
		if err := r.allowMessages(ctx); err != nil {
			return err
		}
	}
	r.staged++
	stage := backend.Stage{Job: tx.out.Job, Run: r.id, Ordinal: r.staged, Stream: tx.stream, Records: tx.block.Len(), Bytes: tx.block.Bytes()}
	stage.Contents = backend.Summarize(tx.block.Block())
	return fault.Permanent(r.backend.StageOutput(ctx, stage, tx.block.Encode(nil, blocks.S2)))
}

// allowMessages raises the store's format version. The job waits for an older
// member to be upgraded as it waits for a sink that is down.
func (r *run) allowMessages(ctx context.Context) error {
	if r.view.Header.Version >= format.V2 {
		return nil
	}
	err := r.backend.RatchetFormat(ctx, format.V2)
	if errors.Is(err, fault.ErrOlderMember) {
		return fmt.Errorf("messages need format version 2: %w", err)
	}
	return fault.Permanent(err)
}
