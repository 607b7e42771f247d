package node

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/fsm"
)

// TakeSavepoint implements backend.Backend.
func (n *Node) TakeSavepoint(ctx context.Context, s backend.Save) error {
	if s.Name != "" { // before the format is raised for nothing
		if err := backend.CheckName("savepoint", s.Name); err != nil {
			return err
		}
	}
	if err := n.RatchetFormat(ctx, format.V2); err != nil {
		return err
	}
	for {
		err := n.submitExternal(ctx, fsm.Command{Save: &s})
		if err == nil && s.Run == "" {
			return n.showCommitted(ctx)
		} else if !errors.Is(err, fault.ErrStale) {
			return err
		}
		// It has met a commit that is not folded yet.
		if err := n.tidyWhile(ctx, s.Job, func(job jobs.Record) bool { return job.Draft.Folding }); err != nil {
			return err
		}
	}
}

// Savepoints implements backend.Backend.
func (n *Node) Savepoints(_ context.Context, job string) ([]jobs.Savepoint, error) {
	return n.machine.Savepoints(job)
}

// tidy returns once a job's dropped state and removed savepoints have been moved.
func (n *Node) tidy(ctx context.Context, job string) error { return n.tidyWhile(ctx, job, isUntidy) }

func isUntidy(job jobs.Record) bool {
	return len(job.Draft.Dropped) > 0 || job.Draft.Saves || job.Saved.Merging > 0
}

func (n *Node) tidyWhile(ctx context.Context, job string, untidy func(jobs.Record) bool) (err error) {
	ctx, done := n.space.UnlessStalled(ctx)
	defer func() { err = done(err) }()
	for {
		if err := n.showCommitted(ctx); err != nil || !untidy(n.machine.Job(job)) {
			return err
		}
		if err := n.submit(ctx, fsm.Command{Tidy: &fsm.Fold{Job: job, Bytes: foldBytes}}); err != nil {
			return err
		}
	}
}

// showCommitted returns once this node has applied the commands that it has sent.
func (n *Node) showCommitted(ctx context.Context) error {
	if role, _ := n.role(); role.Leading {
		return nil
	}
	return n.cluster.CatchUp(ctx)
}
