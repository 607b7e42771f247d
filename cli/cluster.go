package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/certs"
	"github.com/weir/weir/internal/control"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/raftrepl"
)

// clusterPatience bounds a request to a cluster, which may have no quorum.
const clusterPatience = 10 * time.Second

func (a *app) clusterCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "cluster",
		Short: "Found a cluster, show and remove its members, recover it, make its certificates",
		Long: `A cluster keeps a whole copy of a store on each node. Three nodes go on by
themselves when one is lost. Two nodes keep every acknowledged record, but take
no writes without each other until cluster recover promotes the survivor.`,
		Example: `  streamctl cluster init --dir n1 --raft 127.0.0.1:7001
  streamctl serve --dir n1 --raft 127.0.0.1:7001
  streamctl serve --dir n2 --raft 127.0.0.1:7002 --join 127.0.0.1:7001
  streamctl cluster status --dir n1`,
	}, a.clusterInitCommand(), a.clusterStatusCommand(), a.clusterRemoveCommand(), a.clusterRecoverCommand(), clusterCertsCommand())
}

func (a *app) clusterInitCommand() *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use:   "init --dir D --raft ADDR",
		Short: "Found a cluster on a new or existing store",
		Long: `Make a new or existing store, with all that it holds, the first node of a new
cluster, and exit. Run this once, on one node; the others use serve --join.`,
		Example: `  streamctl cluster init --dir data --raft 127.0.0.1:7001`,
		Args:    atMostArgs(0),
		RunE: action(func(_ context.Context, c *console, _ []string) error {
			if addr == "" {
				return usageError("give --raft HOST:PORT, the address at which other nodes will reach this one")
			}
			dir, err := a.storeDir()
			if err = cmp.Or(err, checkPeerAddr("raft", addr)); err != nil {
				return err
			}
			if err := raftrepl.Init(dir, addr); err != nil {
				return err
			}
			c.tell("founded a cluster; start this node with `streamctl serve --dir %s --raft %s`, and others with --join %[2]s", dir, addr)
			return nil
		}),
	}
	a.addDirFlag(cmd)
	cmd.Flags().StringVar(&addr, "raft", "", "the `host:port` at which other nodes will reach this one")
	return cmd
}

// withRunningNode never opens the store, which would keep its node from starting.
func (a *app) withRunningNode(ctx context.Context, c *console, use func(store) error) error {
	if a.namesRemote() {
		return a.withRemoteStore(ctx, c, use)
	}
	dir, err := a.storeDir()
	if err != nil {
		return err
	}
	backend, err := control.Connect(ctx, dir, c.logger())
	if errors.Is(err, control.ErrNoHolder) {
		return fmt.Errorf("the node in %s is not running; start it with `streamctl serve --dir %[1]s --raft ADDR`, or ask another node", dir)
	} else if err != nil {
		return err
	}
	return store{backend, true}.closeAfter(use)
}

func (s store) askCluster(ctx context.Context, r node.ClusterRequest) (node.ClusterStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	status, err := s.Cluster(ctx, r)
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, weir.ErrNoQuorum) {
		err = fmt.Errorf("the cluster has not answered in %v, and may have no quorum; start its other nodes, or see `streamctl cluster recover --help`", clusterPatience)
	}
	return status, err
}

type clusterReport struct {
	Leader  string         `json:"leader"`
	Members []memberReport `json:"members"`
}

type memberReport struct {
	Raft      string `json:"raft"`
	Voter     bool   `json:"voter"`
	ID        string `json:"id"`
	Reachable bool   `json:"reachable"`
	Applied   uint64 `json:"applied"`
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
				status, err := s.askCluster(ctx, node.ClusterRequest{})
				if err != nil {
					return err
				}
				if !asJSON {
					return showMembers(c, status)
				}
				report := clusterReport{Leader: status.Leader, Members: []memberReport{}}
				for _, m := range status.Members {
					report.Members = append(report.Members, memberReport{m.Addr, m.Voter, m.ID, m.Reachable, m.Applied})
				}
				return writeJSONLines(c, report)
			})
		}),
	}
	a.addStoreFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON")
	return cmd
}

func showMembers(c *console, status node.ClusterStatus) error {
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
		rows = fmt.Appendf(rows, "%s\t%s\t%s\t%s\n", escape(m.Addr), role, applied, escape(m.ID))
	}
	_, err := newTable(c, "RAFT", "ROLE", "APPLIED", "ID").Write(rows)
	if len(status.Members) == 0 {
		c.warn("this node has not joined a cluster yet")
	} else if status.Leader == "" {
		c.warn("there is no leader; writes wait until a majority of the voters can reach each other")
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
	status, err := s.askCluster(ctx, node.ClusterRequest{})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(status.Members, func(m node.Member) bool { return m.Addr == name || m.ID == name })
	if i < 0 {
		return fault.New(weir.ErrNotFound, "the cluster has no member %q; `streamctl cluster status` shows those that it has", name)
	}
	member := status.Members[i]
	what := fmt.Sprintf("remove the member at %s from the cluster, which leaves %d", escape(member.Addr), len(status.Members)-1)
	return consent.do(ctx, c, what, func() error {
		_, err := s.askCluster(ctx, node.ClusterRequest{Remove: member.ID})
		return err
	})
}

func (a *app) clusterRecoverCommand() *cobra.Command {
	var (
		consent consentFlags
		addr    string
	)
	cmd := &cobra.Command{
		Use:   "recover --dir D [--raft ADDR]",
		Short: "Promote a stopped survivor when the other nodes are lost for good",
		Long: `Make a stopped node the only member of a new cluster, with all that its log
holds. The other members of the old cluster cannot come back: start them from
empty directories with --join.

The survivor of two nodes has every record that a quorum acknowledged. The
survivor of three may lack the last ones.`,
		Example: `  streamctl cluster recover --dir data --dry-run
  streamctl cluster recover --dir data --raft 127.0.0.1:7001 --yes`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			dir, err := a.storeDir()
			if err = cmp.Or(err, checkPeerAddr("raft", addr)); err != nil {
				return err
			}
			if err := checkStoppedMember(ctx, c, dir); err != nil {
				return err
			}
			what := fmt.Sprintf("make the node in %s the only member of a new cluster, which shuts out the other members and whatever only they hold", escape(dir))
			return consent.do(ctx, c, what, func() error {
				if err := raftrepl.Recover(dir, addr); err != nil {
					return err
				}
				c.tell("recovered; start this node with --raft as before, and new ones from empty directories with --join")
				return nil
			})
		}),
	}
	a.addDirFlag(cmd)
	consent.addTo(cmd)
	cmd.Flags().StringVar(&addr, "raft", "", "the `host:port` at which other nodes will reach this one (default: as before)")
	return cmd
}

// checkStoppedMember keeps a question, or a dry run, from promising what would fail.
func checkStoppedMember(ctx context.Context, c *console, dir string) error {
	backend, remote, err := control.Attach(ctx, dir, node.Options{MustExist: true, Logger: c.logger()})
	if err != nil {
		return err
	}
	return store{backend, remote}.closeAfter(func(s store) error {
		if remote {
			return fault.New(weir.ErrLocked, "the node in %s is running; stop it first", dir)
		}
		if _, err := s.Cluster(ctx, node.ClusterRequest{}); errors.Is(err, weir.ErrInvalid) {
			return err
		}
		return nil
	})
}

func clusterCertsCommand() *cobra.Command {
	var out, authority string
	cmd := &cobra.Command{
		Use:   "certs --out DIR HOST...",
		Short: "Make the certificates and the token that a cluster needs off loopback",
		Long: `Make a certificate authority, a certificate that is good for client and server
on each HOST (a name or an IP address), and a token for HTTP. They last ten
years. No file is ever overwritten.

Copy ` + strings.Join([]string{certs.AuthorityFile, certs.CertFile, certs.KeyFile}, ", ") + " and " + certs.TokenFile + ` to each node. HTTP clients need only
` + certs.AuthorityFile + " and " + certs.TokenFile + ". Keep " + certs.AuthorityKeyFile + ` elsewhere, to add a host later with --ca.`,
		Example: `  streamctl cluster certs --out tls db1 db2 10.0.0.3
  streamctl cluster certs --out tls-db4 --ca tls db4`,
		RunE: action(func(_ context.Context, c *console, hosts []string) error {
			if out == "" || len(hosts) == 0 {
				return usageError("name a directory with --out, and the host of each node")
			}
			if err := certs.Create(out, authority, hosts); err != nil {
				return err
			}
			c.tell("made certificates for %s; start each node with --tls-dir %s --token-file %s",
				strings.Join(hosts, ", "), out, filepath.Join(out, certs.TokenFile))
			return nil
		}),
	}
	cmd.Flags().StringVar(&out, "out", "", "the `directory` for the files")
	cmd.Flags().StringVar(&authority, "ca", "", "reuse the authority and the token in this `directory`")
	return cmd
}
