package cli

import (
	"cmp"
	"crypto/tls"
	"net"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/base/loopback"
)

// serveFlags say where a process that holds a store listens.
type serveFlags struct {
	http, raft, raftListen, join string
	localAck                     bool
	readTokenFile                string
	pg                           pgFlags

	// Check loads these.
	tls              *tls.Config
	token, readToken string
}

func (f *serveFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.http, "http", "", "serve the dashboard, /metrics and the streams on this `host:port`; port 0 picks a free one")
	flags.StringVar(&f.readTokenFile, "read-token-file", "", "the `file` with a second bearer token, which may only GET records, and read over --pg")
	f.pg.addTo(cmd)
	flags.StringVar(&f.raft, "raft", "", "be a node of a cluster, which the others reach at this `host:port`")
	flags.StringVar(&f.raftListen, "raft-listen", "", "listen for the other nodes on this `host:port` (default: --raft)")
	flags.StringVar(&f.join, "join", "", "join the cluster of the node at this Raft `host:port`; ignored once joined")
	flags.BoolVar(&f.localAck, "local-ack", false, "acknowledge records once they are on this node's disk, before a quorum has them")
}

func (f *serveFlags) given() bool { return len(f.ports()) > 0 || f.raft != "" }

// A clientPort is one on which clients, rather than other nodes, are served.
type clientPort struct{ flag, addr, protocol, example string }

func (f *serveFlags) ports() []clientPort {
	all := []clientPort{{"http", f.http, "HTTP", "127.0.0.1:8080"}, {"pg", f.pg.addr, "PostgreSQL's protocol", "127.0.0.1:5432"}}
	return slices.DeleteFunc(all, func(p clientPort) bool { return p.addr == "" })
}

// check loads the credentials, and refuses what it can before anything is bound or created.
func (f *serveFlags) check(credentials credentialFlags) (err error) {
	ports := f.ports()
	switch {
	case f.raft == "" && (f.raftListen != "" || f.join != "" || f.localAck):
		return usageError("--join, --raft-listen and --local-ack need --raft, the address at which other nodes reach this one")
	case f.pg.addr == "" && f.pg != pgFlags{}:
		return usageError("--pg-read-only, --pg-timeout and --pg-memory need --pg, the address for PostgreSQL's clients")
	case len(ports) == 0 && f.readTokenFile != "":
		return usageError("--read-token-file does not apply without --http or --pg; leave it out")
	case !f.given():
		return nil
	case len(ports) == 0 && credentials.tokenFile != "":
		return usageError("--token-file does not apply without --http or --pg; leave it out")
	}
	if err := cmp.Or(checkListenAddr("http", f.http), checkListenAddr("pg", f.pg.addr), checkListenAddr("raft-listen", f.raftListen),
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
	if len(ports) == 0 {
		return nil
	}
	if f.token, err = credentials.token(); err != nil {
		return err
	}
	for _, port := range ports {
		if !loopback.Is(port.addr) && (f.tls == nil || f.token == "") {
			return usageError("%s is not a loopback address such as %s, so %s needs TLS certificates in --tls-dir and a token in --token-file; %s",
				port.addr, port.example, port.protocol, certsHint)
		}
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
