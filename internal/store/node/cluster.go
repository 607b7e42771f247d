package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/fsm"
)

const (
	// shippingGrace is how long Close waits for a quorum to take the last blocks.
	shippingGrace = 3 * time.Second
	// A read waits leaderTimeout for a leader, and catchUpTimeout in all for
	// the leader's state, before it makes do with this node's.
	leaderTimeout  = 2 * time.Second
	catchUpTimeout = 10 * time.Second
	// stateEntryBytes is about the most state that one log entry carries.
	stateEntryBytes = 512 << 10
)

// NoQuorumWarning is logged for a read that makes do with this node's state.
const NoQuorumWarning = "no quorum answered, so this read may miss the latest records"

var errUnshipped = fault.New(fault.ErrClosed, "the store was closed before a quorum answered")

// A Replicator puts a node in a cluster.
type Replicator interface {
	Start(Parts) (Cluster, error)
}

// Parts are what a replicated log works with.
type Parts struct {
	Node    string
	DB      *kv.DB
	Machine *fsm.Machine
	Logger  *slog.Logger
	// Stopped ends when the node fails or closes, and Fail makes it fail.
	Stopped context.Context
	Fail    func(cause error) error
	// Restamp puts this node's time on a command from another.
	Restamp func(*fsm.Command)
	// Purge rids this node's files of what was dropped up to the header's Purge.
	Purge func(context.Context) error
	// Ship returns once the cluster has the appends to some streams that this node has acknowledged.
	Ship func(ctx context.Context, streams []string) error
	// Runs says how each job and receiver stands on this node.
	Runs func() backend.NodeRuns
}

// A Cluster is a replicated log. Its Submit retries until its context ends, but
// for a job's commands, which get ErrNotLeader on any node that does not lead.
type Cluster interface {
	fsm.Log
	// Role returns the node's role, and a channel that closes when that changes.
	Role() (Role, <-chan struct{})
	// CatchUp returns once all that was committed before the call is applied here.
	CatchUp(ctx context.Context) error
	// RatchetFormat returns once the version is raised and applied here.
	RatchetFormat(ctx context.Context, v format.Version) error
	// ConfirmLeader returns once a quorum has confirmed the leader.
	ConfirmLeader(ctx context.Context) error
	AcksLocally() bool
	// FoundedFor returns the format version that the release which founded the cluster reads.
	FoundedFor() format.Version
	// DropLog removes this node's log up to an index, once it has applied a later one.
	DropLog(ctx context.Context, through uint64) error
	// PurgeOthers has the other members purge up to an index, and returns those that are away.
	PurgeOthers(ctx context.Context, index uint64) (away []string, err error)
	// ShipOthers has the members that answer call their Ship.
	ShipOthers(ctx context.Context, streams []string)
	// LatestPurge returns the greatest Header.Purge among the members that answer.
	LatestPurge(ctx context.Context) uint64
	// RunsOfOthers returns the Runs of the other members that answer, by their addresses.
	RunsOfOthers(ctx context.Context) map[string]backend.NodeRuns
	Request(ctx context.Context, r backend.ClusterRequest) (backend.ClusterStatus, error)
	Close() error
}

// A Role says whether a leader is known, and whether this node is it.
type Role struct{ HasLeader, Leading bool }

// Parts returns the node's parts.
func (n *Node) Parts() Parts {
	return Parts{
		Node: n.dir.Marker.Node, DB: n.db, Machine: n.machine, Logger: n.Logger(),
		Stopped: n.stopped, Fail: n.fail, Restamp: n.restamp, Purge: n.purgeForErasure, Runs: n.history.Runs,
		Ship: func(ctx context.Context, streams []string) error {
			return n.settle(ctx, backend.Settling{Streams: streams})
		},
	}
}

// startCluster returns without a quorum. Earlier logs are shipped once there is
// one, ahead of any new append; Close waits for that by way of the admission.
func (n *Node) startCluster() error {
	cluster, err := n.options.Cluster.Start(n.Parts())
	if err != nil {
		return err
	}
	n.log, n.cluster = cluster, cluster
	n.admission <- struct{}{}
	n.recovering.Store(true)
	go func() {
		defer func() { <-n.admission }()
		defer n.recovering.Store(false)
		if err := n.recoverLogs(); err != nil {
			_ = n.fail(err) // every later write reports it
		}
	}()
	return nil
}

// restamp makes only the leader's clock count. A follower's seal is a request
// to seal the present, and one that rides on a block is dropped.
func (n *Node) restamp(c *fsm.Command) {
	c.Stamp = n.stamp()
	if c.Put != nil || c.Transact != nil {
		c.Seal = 0
	} else if c.Seal != 0 {
		c.Seal = n.now()
	}
}

func (n *Node) acksOnQuorum() bool { return n.cluster != nil && !n.cluster.AcksLocally() }

func (n *Node) writable() error {
	if err := cmp.Or(n.Err(), n.noRoom); err != nil || !n.readOnly {
		return err
	}
	return fault.New(fault.ErrFailed, "the store in %s is a member of a cluster, so opened alone it is read-only; "+
		"start it with its Raft address, as in %v", n.dir.Path, fault.Cluster)
}

func (n *Node) role() (Role, <-chan struct{}) {
	if n.cluster == nil {
		return Role{HasLeader: true, Leading: true}, nil
	}
	return n.cluster.Role()
}

func hasLeader(r Role) bool { return r.HasLeader }

func (n *Node) awaitRole(ctx context.Context, wanted func(Role) bool) error {
	for {
		role, changed := n.role()
		if err := n.writable(); err != nil || wanted(role) {
			return err
		}
		select {
		case <-changed:
		case <-n.stopped.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// checkCluster keeps out of the log an append that the cluster cannot take now.
func (n *Node) checkCluster(ctx context.Context, e backend.Entry) error {
	switch {
	case n.acksOnQuorum():
		return n.blameQuorum(n.awaitRole(ctx, hasLeader), "the append was not stored")
	case n.cluster != nil && e.Claim.Producer != "":
		return fault.New(fault.ErrInvalid, "this node acknowledges appends locally, so it cannot check sequence numbers; send none, or use the quorum ack")
	case n.cluster != nil && e.Claim.Expect != nil:
		return fault.New(fault.ErrInvalid, "this node acknowledges appends locally, so it cannot check an expected offset; use the quorum ack")
	}
	return nil
}

// blameQuorum explains a deadline that passed while waiting for the cluster.
func (n *Node) blameQuorum(err error, consequence string) error {
	if n.cluster == nil || !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return fault.New(fault.ErrNoQuorum, "no quorum answered in time, and %s; `streamctl cluster status` shows which nodes are down (%w)", consequence, err)
}

// beforeReading runs a step that brings the store up to date. In a cluster it
// then catches up with the leader, but lets a read that need not be whole go on if it cannot.
func (n *Node) beforeReading(ctx context.Context, whole bool, step func(context.Context) error) (err error) {
	if n.member {
		if first := !n.warnedOfStop.Swap(true); first || backend.HasCaller(ctx) {
			n.loggerFor(ctx).Warn("this member of a cluster is stopped and has no quorum, so this read may miss the latest records")
		}
	}
	if n.readOnly && n.dir.Marker.Logging {
		return n.noRoom // nil for a stopped member, whose log may never count
	} else if n.readOnly {
		return nil
	}
	ctx, done := n.space.UnlessStalled(ctx)
	defer func() { err = done(err) }()
	if n.cluster == nil {
		return step(ctx)
	}
	short, cancelShort := context.WithTimeout(ctx, leaderTimeout)
	defer cancelShort()
	long, cancelLong := context.WithTimeout(ctx, catchUpTimeout)
	defer cancelLong()
	err = n.awaitRole(short, hasLeader)
	if err == nil {
		err = step(long)
	}
	if err == nil {
		err = n.cluster.CatchUp(long)
	}
	if err == nil {
		err = n.syncApplied(long)
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return n.makeDo(ctx, whole)
	} else if err != nil || n.awaited.Load() >= n.machine.Header().Purge {
		return err
	}
	return n.purgeHere(ctx) // of what was erased while it was away
}

// syncApplied lets a node that crashes show again, also without a quorum, what it is about to show.
func (n *Node) syncApplied(ctx context.Context) error {
	synced := make(chan error, 1)
	go func() { // a full disk can hold it up for long
		_, err := n.machine.Sync()
		synced <- err
	}()
	select {
	case err := <-synced:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// makeDo lets a read go on with this node's state, unless it is known to hold what has been erased.
func (n *Node) makeDo(ctx context.Context, whole bool) error {
	if whole {
		return fault.New(fault.ErrNoQuorum, "no quorum answered in time, and nothing was changed; `streamctl cluster status` shows which nodes are down")
	}
	if n.cluster.LatestPurge(ctx) > n.machine.Header().Purge {
		return fault.New(fault.ErrNoQuorum, "records were erased while this node was away, and it serves no reads until it has caught up with a quorum")
	}
	n.loggerFor(ctx).Warn(NoQuorumWarning)
	return nil
}

// splitCommit sends ahead, one at a time, all but the last piece of a commit's
// state, and returns the commit with what is left.
func (n *Node) splitCommit(ctx context.Context, c backend.Commit) (*backend.Commit, error) {
	stage := backend.Stage{Job: c.Job, Run: c.Run, Commit: c.Commit.Number}
	all := c.Commit.State
	c.Commit.State = nil
	for _, changes := range all {
		start, size := 0, 0
		for i, key := range changes.Keys[:min(len(changes.Keys), len(changes.Values))] {
			size += len(key) + len(changes.Values[i])
			if size < stateEntryBytes {
				continue
			}
			stage.State = &jobs.Changes{Operator: changes.Operator, Keys: changes.Keys[start : i+1], Values: changes.Values[start : i+1]}
			if err := n.submit(ctx, fsm.Command{Stage: &stage}); err != nil {
				return nil, err
			}
			stage.Ordinal, start, size = stage.Ordinal+1, i+1, 0
		}
		changes.Keys, changes.Values = changes.Keys[start:], changes.Values[start:]
		c.Commit.State = append(c.Commit.State, changes)
	}
	return &c, nil
}

// Cluster implements backend.Backend.
func (n *Node) Cluster(ctx context.Context, r backend.ClusterRequest) (backend.ClusterStatus, error) {
	switch {
	case n.readOnly:
		return backend.ClusterStatus{}, n.writable()
	case n.cluster == nil:
		return backend.ClusterStatus{}, fault.New(fault.ErrInvalid, "the store in %s is in no cluster; `streamctl cluster init` founds one", n.dir.Path)
	}
	status, err := n.cluster.Request(ctx, r)
	return status, n.blameQuorum(err, "the member may not have been removed")
}

func (n *Node) loggerFor(ctx context.Context) *slog.Logger { return backend.ForCaller(ctx, n).Logger() }
