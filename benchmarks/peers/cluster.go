package main

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/raftrepl"
)

const (
	clusterSize     = 3
	replicatedShare = 120_000
	// Each share takes its side about two seconds.
	quorumLoneShare       = 2000
	quorumConcurrentShare = 64_000
)

func (b *bench) cluster() {
	few := b.share(replicatedShare)
	m := b.interleave(b.clusterIngest, b.jetStreamIngest(few, 1, clusterSize, false))
	b.print(row{
		work: "bulk ingest on 3 nodes, quorum ack, in one process on one disk", peer: over("JetStream, 3 replicas, default (syncs every 2 min)", few),
		unit: rate, ours: m[0], theirs: m[1], atLeast: 5,
	})
}

func (b *bench) clusterIngest() float64 {
	return b.withCluster(func(leader, _ *weir.Store) float64 { return b.ingestRate(leader) })
}

// quorum writes to each side's leader.
func (b *bench) quorum() {
	lone, many, fewer := b.share(quorumLoneShare), b.share(quorumConcurrentShare), b.share(syncedShare)
	m := b.interleave(
		b.quorumAppends(lone, sendEach), func() float64 { return b.jetStreamAppends(clusterSize, lone, sendEach) },
		b.quorumAppends(many, sendAll), func() float64 { return b.jetStreamAppends(clusterSize, fewer, sendAll) },
	)
	const peer = "JetStream, 3 replicas, sync always"
	b.print(row{work: over("lone appends on 3 nodes, quorum ack", lone), peer: over(peer, lone), unit: slowRate, ours: m[0], theirs: m[1], atLeast: 1})
	work := over("64 goroutines, each appending one record and waiting, on 3 nodes, quorum ack", many)
	b.print(row{work: work, peer: over(peer+", one writer", lone), unit: slowRate, ours: m[2], theirs: m[1], atLeast: 10})
	b.print(row{work: work, peer: over(peer+", 64 writers", fewer), unit: slowRate, ours: m[2], theirs: m[3], atLeast: 10})
}

func sendEach(records [][]byte, send func([]byte) error) {
	for _, record := range records {
		check(send(record))
	}
}

func (b *bench) quorumAppends(records [][]byte, drive func([][]byte, func([]byte) error)) func() float64 {
	return func() float64 {
		return b.withCluster(func(store, _ *weir.Store) float64 {
			elapsed := b.profiled(func() { drive(records, func(record []byte) error { return store.Append(b.ctx, stream, record) }) })
			b.readAll(store).requireSet("weir", records)
			return float64(len(records)) / elapsed
		})
	}
}

func (b *bench) withCluster(use func(leader, other *weir.Store) float64) float64 {
	root, addrs := b.newDir(), freeAddrs(clusterSize)
	defer os.RemoveAll(root)
	var stores []*weir.Store
	for i, addr := range addrs {
		dir := filepath.Join(root, strconv.Itoa(i))
		if i == 0 {
			check(raftrepl.Init(dir, addr))
		}
		store := must(weir.Open(dir, weir.Options{Cluster: raftrepl.New(raftrepl.Options{Addr: addr, Join: addrs[0]})}))
		defer closeStore(store)
		stores = append(stores, store)
	}
	leader := b.awaitLeader(stores)
	return use(leader, stores[(slices.Index(stores, leader)+1)%len(stores)])
}

// awaitLeader returns the leader once every node sees the whole cluster.
func (b *bench) awaitLeader(stores []*weir.Store) (leader *weir.Store) {
	absent := func(m backend.Member) bool { return !m.Voter || !m.Reachable }
	eventually(b.ctx, "every node has a vote and a leader", func() bool {
		leader = nil
		for _, store := range stores {
			status := must(backend.Of(store).Cluster(b.ctx, backend.ClusterRequest{}))
			if status.Leader == "" || len(status.Members) != len(stores) || slices.ContainsFunc(status.Members, absent) {
				return false
			}
			if status.Leader == status.Self {
				leader = store
			}
		}
		return leader != nil
	})
	return leader
}

func freeAddrs(n int) (addrs []string) {
	for range n {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		defer listener.Close()
		addrs = append(addrs, listener.Addr().String())
	}
	return addrs
}
