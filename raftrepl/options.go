package raftrepl

import (
	"cmp"
	"crypto/tls"
	"net"
	"strconv"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/loopback"
	"github.com/weir/weir/internal/store/node"
)

// Options configure one node of a cluster.
type Options struct {
	// Addr is the host and port at which the other nodes reach this one.
	Addr string
	// Listen is where it listens; Addr by default.
	Listen string
	// Join is the Addr of any member. A new node needs it, and must have an empty
	// directory; one that has joined ignores it.
	Join string
	// TLS has this node's Certificates, and the RootCAs that must have signed
	// those of the others, in both directions. It is required off loopback.
	TLS *tls.Config
	// LocalAck acknowledges an append once it is on this node's disk, and not on a
	// quorum's. That saves a round of replication, but the append is lost if this
	// disk is lost first. Sequence numbers, expected offsets and appends to several
	// streams are refused.
	LocalAck bool

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// New returns the value for weir.Options.Cluster. With it, weir.Open returns at
// once, without waiting to join or for a quorum.
func New(options Options) weir.Cluster { return replicator{options} }

type replicator struct{ options Options }

func (r replicator) Start(parts node.Parts) (node.Cluster, error) {
	o := r.options
	o.Listen = cmp.Or(o.Listen, o.Addr)
	if err := o.check(); err != nil {
		return nil, err
	}
	return start(o, parts)
}

func (o Options) check() error {
	if err := cmp.Or(checkAddr(o.Addr), checkAddr(cmp.Or(o.Join, o.Addr))); err != nil {
		return err
	}
	if o.TLS != nil && o.TLS.RootCAs == nil {
		return fault.New(fault.ErrInvalid, "the TLS configuration for Raft needs RootCAs, or any public certificate could join")
	}
	for _, addr := range []string{o.Addr, o.Listen, o.Join} {
		if o.TLS == nil && addr != "" && !loopback.Is(addr) {
			return fault.New(fault.ErrInvalid, "Raft at %s is not on loopback, so it needs TLS; `streamctl cluster certs` makes the certificates", addr)
		}
	}
	return nil
}

func checkAddr(addr string) error {
	host, port, err := net.SplitHostPort(addr)
	number, _ := strconv.ParseUint(port, 10, 16)
	if err != nil || host == "" || number == 0 || net.ParseIP(host).IsUnspecified() || strings.Contains(host, "@") {
		return fault.New(fault.ErrInvalid, "bad Raft address %q: give a host and port that the other nodes can reach, such as 10.0.0.1:7000", addr)
	}
	return nil
}

// A peer is a node's identity and where to find it, as ID@HOST:PORT. Raft knows
// it as the node's address, so that each connection can check whom it reached.
type peer = raft.ServerAddress

func peerAt(id, addr string) peer { return peer(id + "@" + addr) }

func splitPeer(p peer) (id, addr string) {
	id, addr, _ = strings.Cut(string(p), "@")
	return id, addr
}

func addrOf(p peer) string {
	_, addr := splitPeer(p)
	return addr
}
