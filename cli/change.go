package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

// A change is what a command knows of the store before it asks to change it.
type change struct {
	backend.Info
	members []backend.Member // none outside a cluster
	needs   format.Version
}

// prepareChange keeps a question, or a dry run, from promising what would fail: the store
// must be writable, have a quorum, and be able to reach the format version that is needed.
//
//nolint:unparam // an upgrade needs the latest version, the others version 2, and today those are equal
func (s store) prepareChange(ctx context.Context, c *console, needs format.Version, settling backend.Settling) (change, error) {
	// A full disk is no obstacle to freeing space, and Settle gives an election time to end.
	if err := s.Ready(ctx); errors.Is(err, weir.ErrFailed) {
		return change{}, fmt.Errorf("nothing was changed: %w", err)
	}
	settling.Patient, settling.Whole = true, true
	if err := s.Settle(ctx, settling); err != nil {
		return change{}, err
	}
	info, err := s.Info(ctx)
	if err != nil {
		return change{}, err
	}
	if info.Format == 0 {
		return change{}, fault.New(fault.ErrOlderMember, "the process that holds the store reads only format version %d, not %d; upgrade it", format.Released, needs)
	}
	ch := change{Info: info, needs: needs}
	if !info.Replicated {
		return ch, nil
	}
	status, err := s.askCluster(ctx, backend.ClusterRequest{})
	ch.members = status.Members
	if err != nil || info.Format >= needs {
		return ch, err
	}
	for _, m := range ch.members {
		if m.Reads == 0 { // the leader, which decides, may know
			c.warn("the node at %s is down, and this is refused unless it is known to read format version %d", m.Addr, needs)
		} else if m.Reads < needs {
			return ch, fault.New(fault.ErrOlderMember, "the node at %s reads only format version %d, not %d; upgrade it", m.Addr, m.Reads, needs)
		}
	}
	return ch, nil
}

// describe adds to what the user is asked that the format version rises, if it does.
func (ch change) describe(what string) string {
	if ch.Format >= ch.needs {
		return what
	}
	return what + ", and " + ch.describeUpgrade()
}

func (ch change) describeUpgrade() string {
	return fmt.Sprintf("raise the store's format version from %d to %d; there is no way back, and earlier releases will refuse the store", ch.Format, ch.needs)
}
