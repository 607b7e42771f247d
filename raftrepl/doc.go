// Package raftrepl replicates a store to other nodes with Raft.
//
// Found a cluster once with [Init], on a new store or one with data. Then open
// each node with [New] as weir.Options.Cluster; a new node names a member to
// join. Blocks, batch boundaries, source cursors and checkpoints all replicate.
// Every node takes appends and serves reads and replays, and a job that is run
// on every node runs on the one that leads.
//
// Three nodes fail over by themselves. With two, each acknowledged record is on
// both disks, but losing either stops writes until it returns or [Recover]
// promotes the other.
//
// A node's identity is made with its directory. One whose directory was wiped is
// a new node: it can only join, and has no vote until it has caught up.
package raftrepl
