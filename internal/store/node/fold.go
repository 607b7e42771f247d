package node

import (
	"context"

	"github.com/weir/weir/internal/store/fsm"
)

// foldBytes keeps a Fold well within a memtable, and appends from waiting long for it.
const foldBytes = 2 << 20

// finishFolding returns once all of a job's committed state has left its draft.
func (n *Node) finishFolding(ctx context.Context, job string) (err error) {
	for err == nil && n.machine.Job(job).Draft.Folding {
		err = n.submit(ctx, fsm.Command{Fold: &fsm.Fold{Job: job, Bytes: foldBytes}})
	}
	return err
}
