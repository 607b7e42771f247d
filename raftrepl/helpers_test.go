package raftrepl_test

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/raftrepl"
)

// patience bounds each wait for a cluster, generously for a busy machine.
const patience = 40 * time.Second

var check = expect.NoError

func patiently(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for ctx := patiently(t); !holds(); time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A testNode is a store of a cluster, in the test's own process.
type testNode struct {
	t        testing.TB
	dir      string
	options  raftrepl.Options
	interval time.Duration
	*weir.Store
}

func newNode(t testing.TB) *testNode {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	n := &testNode{t: t, dir: filepath.Join(t.TempDir(), "store"), options: raftrepl.Options{Addr: listener.Addr().String()}}
	n.interval = 10 * time.Millisecond
	t.Cleanup(n.stop)
	return n
}

func (n *testNode) start() *testNode {
	n.t.Helper()
	var err error
	n.Store, err = weir.Open(n.dir, weir.Options{BlockInterval: n.interval, Cluster: raftrepl.New(n.options), NoSocket: true})
	check(n.t, err)
	return n
}

func (n *testNode) stop() {
	if n.Store != nil {
		check(n.t, n.Close())
		n.Store = nil
	}
}

func (n *testNode) backend() backend.Backend { return backend.Of(n.Store) }

func (n *testNode) status() backend.ClusterStatus {
	status, err := n.backend().Cluster(patiently(n.t), backend.ClusterRequest{})
	check(n.t, err)
	return status
}

func (n *testNode) leads() bool { return n.Store != nil && n.status().Leader == n.options.Addr }

// join starts a new node and waits until it has a vote.
func (n *testNode) join(contact *testNode) *testNode {
	n.t.Helper()
	n.options.Join = contact.options.Addr
	n.start()
	eventually(n.t, "the node has a vote", func() bool {
		return slices.ContainsFunc(n.status().Members, func(m backend.Member) bool { return m.Addr == n.options.Addr && m.Voter && m.Reachable })
	})
	return n
}

func (n *testNode) add(lines ...string) {
	n.t.Helper()
	for _, line := range lines {
		check(n.t, n.Append(patiently(n.t), "s", []byte(line)))
	}
}

func (n *testNode) wantLines(want ...string) {
	n.t.Helper()
	var got []string
	for record, err := range n.Read(patiently(n.t), "s", weir.ReadOptions{}) {
		check(n.t, err)
		got = append(got, string(record.Data))
	}
	if !slices.Equal(got, want) {
		n.t.Fatalf("the node at %s has %.300s; want %.300s", n.options.Addr, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func newCluster(t testing.TB, size int) []*testNode {
	first := newNode(t)
	check(t, raftrepl.Init(first.dir, first.options.Addr))
	nodes := []*testNode{first.start()}
	for len(nodes) < size {
		nodes = append(nodes, newNode(t).join(first))
	}
	return nodes
}

func leaderOf(t testing.TB, nodes []*testNode) (leader *testNode) {
	eventually(t, "a node leads", func() bool {
		if i := slices.IndexFunc(nodes, (*testNode).leads); i >= 0 {
			leader = nodes[i]
		}
		return leader != nil
	})
	return leader
}
