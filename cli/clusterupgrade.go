package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/format"
)

func (a *app) clusterUpgradeCommand() *cobra.Command {
	var consent consentFlags
	cmd := &cobra.Command{
		Use:   "upgrade --dir D",
		Short: "Raise the store's format version to the latest, for good",
		Long: `Raise the store's format version to the latest that this program reads. There is
no way back: earlier releases then refuse the store, and cannot join its cluster.

A cluster at version 1 acknowledges an append only when its block interval ends,
and at version 2 after one round of replication. First run this release on every
member, then ask any running node. It also works on a store that is in no cluster.`,
		Example: `  streamctl cluster upgrade --dir data --dry-run
  streamctl cluster upgrade --dir data --yes`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			return a.withStore(ctx, c, existing, func(s store) error { return upgrade(ctx, c, s, consent) })
		}),
	}
	a.addStoreFlags(cmd)
	consent.addTo(cmd)
	return cmd
}

func upgrade(ctx context.Context, c *console, s store, consent consentFlags) error {
	ch, err := s.prepareChange(ctx, c, format.Latest, backend.Settling{CatchUpOnly: true})
	if err != nil {
		return err
	}
	if ch.Format >= format.Latest {
		_, err := fmt.Fprintf(c, "the store is at format version %d already\n", ch.Format)
		return err
	}
	return consent.do(ctx, c, ch.describeUpgrade(), func() error {
		if err := s.RatchetFormat(ctx, format.Latest); err != nil {
			return err
		}
		_, err := fmt.Fprintf(c, "raised the store's format version to %d\n", format.Latest)
		return err
	})
}

// suggestUpgrade speaks up once only the format version keeps acks slow.
func suggestUpgrade(c *console, members []backend.Member, version format.Version) {
	older := func(m backend.Member) bool { return m.Reads < format.V2 }
	if version < format.V2 && len(members) > 0 && !slices.ContainsFunc(members, older) {
		c.tell("every member reads format version %d, where acks do not wait for the block interval; `streamctl cluster upgrade` raises the store to it", format.V2)
	}
}
