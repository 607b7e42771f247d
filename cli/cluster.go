package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cli/internal/certs"
	"github.com/weir/weir/raftrepl"
)

func (a *app) clusterCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "cluster",
		Short: "Found a cluster, show and remove its members, recover or upgrade it, make its certificates",
		Long: `A cluster keeps a whole copy of a store on each node. Three nodes go on by
themselves when one is lost. Two nodes keep every acknowledged record, but take
no writes without each other until cluster recover promotes the survivor.`,
		Example: `  streamctl cluster init --dir n1 --raft 127.0.0.1:7001
  streamctl serve --dir n1 --raft 127.0.0.1:7001
  streamctl serve --dir n2 --raft 127.0.0.1:7002 --join 127.0.0.1:7001
  streamctl cluster status --dir n1`,
	}, a.clusterInitCommand(), a.clusterStatusCommand(), a.clusterRemoveCommand(), a.clusterRecoverCommand(),
		a.clusterUpgradeCommand(), clusterCertsCommand())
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
