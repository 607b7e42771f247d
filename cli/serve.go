package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/connlimit"
	"github.com/weir/weir/internal/base/loopback"
	"github.com/weir/weir/internal/store/control"
	"github.com/weir/weir/raftrepl"
	"github.com/weir/weir/server"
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
		Use:   "serve --dir D [--http ADDR] [--raft ADDR [--join RAFT_ADDR]]",
		Short: "Keep a store open for HTTP and the dashboard, alone or in a cluster",
		Long: `Keep a store open until interrupted, and create it if need be. A command such as
run or ingest that has the store open hands it over, and goes on through this one.
Materialized views are kept current meanwhile, in a cluster by its leader.

With --http, the dashboard is at /, POST /v1/streams/NAME stores the lines of its
body, GET /v1/streams/NAME?offset=N&follow=true gives records as JSON Lines,
GET /metrics is for Prometheus, and GET /healthz tells whether writes can be
acknowledged. With --raft the store is a node of a cluster: found that with
cluster init, and start the other nodes with --join.

On loopback no credentials are needed. On any other address Raft needs --tls-dir,
and HTTP also a token; cluster certs makes both. That token may do everything.
Give programs that only read records another, with --read-token-file.`,
		Example: `  streamctl serve --dir data --http 127.0.0.1:8080
  streamctl serve --dir n2 --http 127.0.0.1:8002 --raft 127.0.0.1:7002 --join 127.0.0.1:7001
  streamctl serve --dir data --http :8443 --raft db1:7000 --tls-dir tls --token-file tls/token`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			if !flags.given() {
				if err := refuseFlags(cmd, "without --http or --raft", "tls-dir", "token-file"); err != nil {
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

// serveFlags say where a process that holds a store listens.
type serveFlags struct {
	http, raft, raftListen, join string
	localAck                     bool
	readTokenFile                string

	// Check loads these.
	tls              *tls.Config
	token, readToken string
}

func (f *serveFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.http, "http", "", "serve the dashboard, /metrics and the streams on this `host:port`; port 0 picks a free one")
	flags.StringVar(&f.readTokenFile, "read-token-file", "", "the `file` with a second bearer token, which may only GET records")
	flags.StringVar(&f.raft, "raft", "", "be a node of a cluster, which the others reach at this `host:port`")
	flags.StringVar(&f.raftListen, "raft-listen", "", "listen for the other nodes on this `host:port` (default: --raft)")
	flags.StringVar(&f.join, "join", "", "join the cluster of the node at this Raft `host:port`; ignored once joined")
	flags.BoolVar(&f.localAck, "local-ack", false, "acknowledge records once they are on this node's disk, before a quorum has them")
}

func (f *serveFlags) given() bool { return f.http != "" || f.raft != "" }

// check loads the credentials, and refuses what it can before anything is bound or created.
func (f *serveFlags) check(credentials credentialFlags) (err error) {
	switch {
	case f.raft == "" && (f.raftListen != "" || f.join != "" || f.localAck):
		return usageError("--join, --raft-listen and --local-ack need --raft, the address at which other nodes reach this one")
	case f.http == "" && f.readTokenFile != "":
		return usageError("--read-token-file does not apply without --http; leave it out")
	case !f.given():
		return nil
	case f.http == "" && credentials.tokenFile != "":
		return usageError("--token-file does not apply without --http; leave it out")
	}
	if err := cmp.Or(checkListenAddr("http", f.http), checkListenAddr("raft-listen", f.raftListen),
		checkPeerAddr("raft", f.raft), checkPeerAddr("join", f.join)); err != nil {
		return err
	}
	if f.tls, err = credentials.tls(); err != nil {
		return err
	}
	for _, addr := range []string{f.raft, f.raftListen, f.join} {
		if addr != "" && !loopback.Is(addr) && f.tls == nil {
			return usageError("%s is not a loopback address, so Raft needs TLS certificates in --tls-dir; %s", addr, certsHint)
		}
	}
	if f.http == "" {
		return nil
	}
	if f.token, err = credentials.token(); err != nil {
		return err
	}
	if !loopback.Is(f.http) && (f.tls == nil || f.token == "") {
		return usageError("%s is not a loopback address such as 127.0.0.1:8080, so HTTP needs TLS certificates in --tls-dir and a token in --token-file; %s",
			f.http, certsHint)
	}
	return f.loadReadToken()
}

func (f *serveFlags) loadReadToken() (err error) {
	if f.readTokenFile == "" {
		return nil
	} else if f.token == "" {
		return usageError("--read-token-file needs --token-file, since without that any program on this machine may do everything")
	}
	f.readToken, err = loadToken("read-token-file", f.readTokenFile)
	if f.readToken == f.token {
		return usageError("--read-token-file has the token that may do everything; make another, as with `openssl rand -hex 32`")
	}
	return err
}

func splitAddr(addr string) (host string, port uint64, err error) {
	host, digits, err := net.SplitHostPort(addr)
	if err == nil {
		port, err = strconv.ParseUint(digits, 10, 16)
	}
	return host, port, err
}

func checkListenAddr(flag, addr string) error {
	if _, _, err := splitAddr(addr); addr != "" && err != nil {
		return usageError("--%s %q is not HOST:PORT, such as 127.0.0.1:7000", flag, addr)
	}
	return nil
}

// checkPeerAddr is for an address that others dial.
func checkPeerAddr(flag, addr string) error {
	host, port, err := splitAddr(addr)
	if err == nil && (host == "" || port == 0 || net.ParseIP(host).IsUnspecified()) {
		return usageError("--%s %s cannot be dialled; name the node's host and a fixed port (--raft-listen may name every interface)", flag, addr)
	}
	return checkListenAddr(flag, addr)
}

// withServedStore holds the store that the user named, and serves it while use runs.
func (a *app) withServedStore(ctx context.Context, c *console, f *serveFlags, options openOptions, use func(context.Context, store) error) error {
	if a.addr != "" {
		return usageError("--addr does not go with --http or --raft: only a store in --dir can be served")
	}
	dir, err := a.storeDir()
	if err != nil {
		return err
	}
	var listener net.Listener
	if f.http != "" { // first, so that a port in use leaves no new store behind
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", f.http); err != nil {
			return fmt.Errorf("%w; choose another --http address", err)
		}
		defer listener.Close()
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
		if listener == nil {
			return use(ctx, s)
		}
		return f.serveHTTPDuring(ctx, c, s, listener, use)
	})
}

func (f *serveFlags) serveHTTPDuring(ctx context.Context, c *console, s store, listener net.Listener, use func(context.Context, store) error) error {
	// Read grants nothing new, as the dashboard and the control API show the same callers every record.
	options := server.Options{Token: f.token, ReadToken: f.readToken, Read: true, Dashboard: true, Control: true}
	web := &http.Server{
		Handler:           server.New(s.public(), options),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          slog.NewLogLogger(s.Logger().Handler(), slog.LevelWarn),
	}
	scheme := "http"
	listener = connlimit.Limit(web, listener, connlimit.Share())
	if f.tls != nil {
		scheme, listener = "https", tls.NewListener(listener, f.tls)
	}
	c.tell("listening on %s://%s", scheme, listener.Addr())
	c.tell("the dashboard is at %s://%s/", scheme, browsable(f.http, listener.Addr()))
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	tasks.Go(func() error {
		err := use(ctx, s)
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
		defer cancel()
		if web.Shutdown(grace) != nil {
			_ = web.Close() // cuts off the slow; what they sent was not acknowledged
		}
		return err
	})
	return tasks.Wait()
}

// browsable keeps the host as it was given, since a certificate may name only that.
func browsable(given string, bound net.Addr) string {
	host, _, _ := net.SplitHostPort(given)
	_, port, _ := net.SplitHostPort(bound.String())
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname()
	}
	return net.JoinHostPort(cmp.Or(host, "localhost"), port)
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
