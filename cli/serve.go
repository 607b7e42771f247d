package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/store/control"
	"github.com/weir/weir/raftrepl"
)

// shutdownGrace is how long requests in flight may take to finish after an interrupt.
const shutdownGrace = 2 * time.Second

func (a *app) serveCommand() *cobra.Command {
	var (
		flags  serveFlags
		blocks sourceFlags
		cmd    *cobra.Command
	)
	cmd = &cobra.Command{
		Use:   "serve --dir D [--http ADDR] [--pg ADDR] [--raft ADDR [--join RAFT_ADDR]]",
		Short: "Keep a store open for HTTP, the dashboard and psql, alone or in a cluster",
		Long: `Keep a store open until interrupted, and create it if need be. A command such as
run or ingest that has the store open hands it over, and goes on through this one.
Materialized views are kept current meanwhile, in a cluster by its leader.

With --http, the dashboard is at /, POST /v1/streams/NAME stores the lines of its
body, GET /v1/streams/NAME?offset=N&follow=true gives records as JSON Lines,
GET /metrics is for Prometheus, and GET /healthz tells whether writes can be
acknowledged. With --raft the store is a node of a cluster: found that with
cluster init, and start the other nodes with --join.

With --pg, psql, Grafana and PostgreSQL's drivers can query streams and views.
They may give any user and database, and the token is their password.

On loopback no credentials are needed. On any other address Raft needs --tls-dir,
and --http and --pg also a token; cluster certs makes both. That token may do
everything. Give programs that only read another, with --read-token-file.`,
		Example: `  streamctl serve --dir data --http 127.0.0.1:8080
  streamctl serve --dir data --pg 127.0.0.1:5432 --pg-read-only
  streamctl serve --dir n2 --http 127.0.0.1:8002 --raft 127.0.0.1:7002 --join 127.0.0.1:7001
  streamctl serve --dir data --http :8443 --raft db1:7000 --tls-dir tls --token-file tls/token`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			if !flags.given() {
				if err := refuseFlags(cmd, "without --http, --pg or --raft", "tls-dir", "token-file"); err != nil {
					return err
				}
			}
			if err := flags.check(a.credentials); err != nil {
				return err
			}
			return a.withServedStore(ctx, c, &flags, blocks.storeOptions(false), func(ctx context.Context, s store) error {
				if !flags.given() {
					c.tell("the store is open to other commands; add --http for the dashboard and HTTP ingest")
				}
				defer s.keepViews(ctx, c)()
				return s.awaitFailure(ctx)
			})
		}),
	}
	a.addDirFlag(cmd)
	flags.addTo(cmd)
	a.credentials.addTo(cmd)
	blocks.addBlockFlagsTo(cmd)
	return cmd
}

// awaitFailure returns nil when ctx ends, or a failure of the store that a restart
// may mend. None mends damage, so such a store goes on serving what it can read.
func (s store) awaitFailure(ctx context.Context) error {
	_, err := s.Watch(ctx, backend.Watch{Until: clock.Never})
	if ctx.Err() == nil && !errors.Is(err, weir.ErrCorrupt) {
		return err
	}
	<-ctx.Done()
	return nil
}

// withServedStore holds the store that the user named, and serves it while use runs.
func (a *app) withServedStore(ctx context.Context, c *console, f *serveFlags, options openOptions, use func(context.Context, store) error) error {
	if a.addr != "" {
		return usageError("--addr does not go with --http, --pg or --raft: only a store in --dir can be served")
	}
	dir, err := a.storeDir()
	if err != nil {
		return err
	}
	listeners := map[string]net.Listener{} // first, so that a port in use leaves no new store behind
	for _, port := range f.ports() {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", port.addr)
		if err != nil {
			return fmt.Errorf("%w; choose another --%s address", err, port.flag)
		}
		defer listener.Close()
		listeners[port.flag] = listener
	}
	options.Logger = c.logger()
	if f.raft != "" {
		options.Cluster = raftrepl.New(raftrepl.Options{Addr: f.raft, Listen: f.raftListen, Join: f.join, TLS: f.tls, LocalAck: f.localAck})
		options.MustExist = f.join == ""
	}
	b, err := control.Hold(ctx, dir, options)
	if errors.Is(err, weir.ErrNotStore) && f.raft != "" && f.join == "" {
		return usageError("%s is in no cluster; name a member to join (--join), or found a cluster with `streamctl cluster init`", dir)
	} else if err != nil {
		return err
	}
	if f.raft != "" {
		c.tell("listening for Raft on %s", cmp.Or(f.raftListen, f.raft))
	} else if err := b.Ready(ctx); err != nil {
		c.warn("%v", err)
	}
	return store{Backend: b}.closeAfter(func(s store) error {
		var services []service
		if listener := listeners["http"]; listener != nil {
			services = append(services, f.httpService(c, s, listener))
		}
		if listener := listeners["pg"]; listener != nil {
			pg, err := f.pgService(c, s, listener)
			if err != nil {
				return err
			}
			services = append(services, pg)
		}
		return serveDuring(ctx, services, func(ctx context.Context) error { return use(ctx, s) })
	})
}

// A service answers on one port, until it is stopped.
type service struct {
	serve func() error
	stop  func(grace context.Context)
}

func serveDuring(ctx context.Context, services []service, use func(context.Context) error) error {
	tasks, ctx := errgroup.WithContext(ctx)
	for _, s := range services {
		tasks.Go(s.serve)
	}
	tasks.Go(func() error {
		err := use(ctx)
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
		defer cancel()
		var stopping sync.WaitGroup
		for _, s := range services {
			stopping.Go(func() { s.stop(grace) })
		}
		stopping.Wait()
		return err
	})
	return tasks.Wait()
}

// awaitCluster returns once this node has a vote and a leader, and has caught up.
func (s store) awaitCluster(ctx context.Context, c *console) error {
	for started, told := time.Now(), false; ; {
		status, err := s.Cluster(ctx, backend.ClusterRequest{})
		if err != nil {
			return err
		}
		if status.Leader != "" && slices.ContainsFunc(status.Members, func(m backend.Member) bool { return m.Addr == status.Self && m.Voter }) {
			return s.settle(ctx)
		}
		if !told && time.Since(started) > noticeDelay {
			c.tell("the job waits until this node has joined its cluster, and that has a quorum")
			told = true
		}
		if !clock.Sleep(ctx, 50*time.Millisecond) {
			return ctx.Err()
		}
	}
}
