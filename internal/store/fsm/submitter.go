package fsm

import (
	"context"

	"github.com/weir/weir/internal/backend"
)

// A Submitter applies a command and returns its refusal. Its methods are those
// of a backend.Backend that are one command each, so no caller builds any.
type Submitter func(context.Context, Command) error

// SetFormat implements backend.Writer.
func (submit Submitter) SetFormat(ctx context.Context, stream, format string) error {
	return submit(ctx, Command{Configure: &Configure{Stream: stream, Format: format}})
}

// SetRetention implements backend.Upkeep.
func (submit Submitter) SetRetention(ctx context.Context, stream string, r backend.Retention) error {
	return submit(ctx, Command{Retain: &Retain{Stream: stream, Retention: r}})
}

// SetMaxBytes implements backend.Upkeep.
func (submit Submitter) SetMaxBytes(ctx context.Context, maxBytes uint64) error {
	return submit(ctx, Command{Retain: &Retain{Retention: backend.Retention{Bytes: maxBytes}}})
}

// Rewrite implements backend.Upkeep.
func (submit Submitter) Rewrite(ctx context.Context, r backend.Rewrite, block []byte) error {
	return submit(ctx, Command{Rewrite: &r, Block: block})
}

// RegisterJob implements backend.Checkpoints.
func (submit Submitter) RegisterJob(ctx context.Context, r backend.Register) error {
	return submit(ctx, Command{Register: &r})
}

// StageOutput implements backend.Checkpoints.
func (submit Submitter) StageOutput(ctx context.Context, s backend.Stage, block []byte) error {
	return submit(ctx, Command{Stage: &s, Block: block})
}

// StageState implements backend.Checkpoints. A stage is synced like any command, since
// a run in another process outlives a crash of this one, and would not miss it.
func (submit Submitter) StageState(ctx context.Context, s backend.StateStage) error {
	return submit(ctx, Command{StageState: &s})
}

// CommitJob implements backend.Checkpoints.
func (submit Submitter) CommitJob(ctx context.Context, c backend.Commit) error {
	return submit(ctx, Command{Commit: &c})
}

// ResetJob implements backend.Checkpoints.
func (submit Submitter) ResetJob(ctx context.Context, r backend.Reset) error {
	return submit(ctx, Command{Reset: &r})
}

// RemoveSavepoint implements backend.Checkpoints.
func (submit Submitter) RemoveSavepoint(ctx context.Context, job string, number uint64) error {
	return submit(ctx, Command{Unsave: &Unsave{Job: job, Number: number}})
}
