package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

// clusterTimeout bounds a request to a cluster, which may have no quorum.
const clusterTimeout = 10 * time.Second

func (s store) askCluster(ctx context.Context, r backend.ClusterRequest) (backend.ClusterStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	status, err := s.Cluster(ctx, r)
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, weir.ErrNoQuorum) {
		err = fmt.Errorf("the cluster has not answered in %v, and may have no quorum; start its other nodes, or see `streamctl cluster recover --help`", clusterTimeout)
	}
	return status, err
}

type clusterReport struct {
	Leader  string         `json:"leader"`
	Members []memberReport `json:"members"`
	Format  format.Version `json:"format_version"`
}

type memberReport struct {
	Raft      string         `json:"raft"`
	Voter     bool           `json:"voter"`
	ID        string         `json:"id"`
	Reachable bool           `json:"reachable"`
	Applied   uint64         `json:"applied"`
	Reads     format.Version `json:"reads_format_version,omitempty"`
}

func (a *app) clusterStatusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status --dir D",
		Short: "Show the leader and the members, as a running node sees them",
		Example: `  streamctl cluster status --dir data
  streamctl cluster status --dir data --json`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			return a.withRunningNode(ctx, c, func(s store) error {
				status, err := s.askCluster(ctx, backend.ClusterRequest{})
				if err != nil {
					return err
				}
				view, err := s.Watch(ctx, backend.Watch{})
				if err != nil {
					return err
				}
				version := view.Header.Version.OrReleased()
				if !asJSON {
					return showMembers(c, status, version)
				}
				report := clusterReport{Leader: status.Leader, Format: version, Members: []memberReport{}}
				for _, m := range status.Members {
					report.Members = append(report.Members, memberReport{m.Addr, m.Voter, m.ID, m.Reachable, m.Applied, m.Reads})
				}
				return writeJSONLines(c, report)
			})
		}),
	}
	a.addStoreFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON")
	return cmd
}

func showMembers(c *console, status backend.ClusterStatus, version format.Version) error {
	var rows []byte
	for _, m := range status.Members {
		role, applied := "follower", "unreachable"
		if m.Addr == status.Leader {
			role = "leader"
		} else if !m.Voter {
			role = "catching up"
		}
		if m.Reachable {
			applied = fmt.Sprint(m.Applied)
		}
		reads := "unknown"
		if m.Reads != 0 {
			reads = m.Reads.String()
		}
		rows = fmt.Appendf(rows, "%s\t%s\t%s\t%s\t%d\t%s\n", escape(m.Addr), role, applied, escape(m.ID), version, reads)
	}
	_, err := newTable(c, "RAFT", "ROLE", "APPLIED", "ID", "FORMAT", "READS").Write(rows)
	if len(status.Members) == 0 {
		c.warn("this node has not joined a cluster yet")
	} else if status.Leader == "" {
		c.warn("there is no leader; writes wait until a majority of the voters can reach each other")
	} else {
		suggestUpgrade(c, status.Members, version)
	}
	return err
}

func (a *app) clusterRemoveCommand() *cobra.Command {
	var consent consentFlags
	cmd := &cobra.Command{
		Use:   "remove --dir D MEMBER",
		Short: "Take a member out of the cluster",
		Long: `Take a member, named by its Raft address or its ID, out of the cluster. Ask any
running node. This needs a quorum; without one, see cluster recover.`,
		Example: `  streamctl cluster remove --dir data 127.0.0.1:7003 --dry-run
  streamctl cluster remove --dir data 127.0.0.1:7003 --yes`,
		Args: atMostArgs(1),
		RunE: action(func(ctx context.Context, c *console, names []string) error {
			if len(names) == 0 {
				return usageError("name the member by its Raft address or its ID; `streamctl cluster status` shows them")
			}
			return a.withRunningNode(ctx, c, func(s store) error { return removeMember(ctx, c, s, names[0], consent) })
		}),
	}
	a.addStoreFlags(cmd)
	consent.addTo(cmd)
	return cmd
}

func removeMember(ctx context.Context, c *console, s store, name string, consent consentFlags) error {
	status, err := s.askCluster(ctx, backend.ClusterRequest{})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(status.Members, func(m backend.Member) bool { return m.Addr == name || m.ID == name })
	if i < 0 {
		return fault.New(weir.ErrNotFound, "the cluster has no member %q; `streamctl cluster status` shows those that it has", name)
	}
	member := status.Members[i]
	what := fmt.Sprintf("remove the member at %s from the cluster, which leaves %d", escape(member.Addr), len(status.Members)-1)
	return consent.do(ctx, c, what, func() error {
		_, err := s.askCluster(ctx, backend.ClusterRequest{Remove: member.ID})
		return err
	})
}
