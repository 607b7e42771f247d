package raftrepl

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/internal/store/table"
)

const (
	// heartbeatTimeout is the silence after which a follower stands for election,
	// and a leader steps down. Raft notices it within three times that.
	heartbeatTimeout = 500 * time.Millisecond
	transportTimeout = 10 * time.Second
	retryPause       = 50 * time.Millisecond
	// entriesPerAppend keeps one request of Raft's at a few megabytes, on a fast link.
	entriesPerAppend = 16
)

// A member is this node's part in a cluster. It implements node.Cluster.
type member struct {
	node.Parts
	options  Options
	self     peer
	identity atomic.Pointer[identity]

	storage *storage
	trimmer *trimmer
	network *network
	client  *http.Transport
	server  *http.Server
	raft    *raft.Raft
	role    atomic.Pointer[role]
	// admitting keeps a leader from adding a node while it raises the format version.
	admitting sync.Mutex
	// proposing keeps the commands of one call together in the log, as a transaction needs.
	proposing sync.Mutex

	ctx      context.Context // ends with the node, or at Close
	cancel   context.CancelFunc
	running  sync.WaitGroup
	closeErr error
}

func start(o Options, parts node.Parts) (_ *member, err error) {
	parts.Logger = parts.Logger.With(backend.ClusterNews)
	m := &member{Parts: parts, options: o, self: peerAt(parts.Node, o.Addr)}
	if m.storage, err = openStorage(parts.DB, parts.Machine); err != nil {
		return nil, err
	}
	if err := m.loadIdentity(); err != nil {
		return nil, err
	}
	if m.trimmer, err = newTrimmer(m.storage); err != nil {
		return nil, err
	}
	m.ctx, m.cancel = context.WithCancel(parts.Stopped)
	m.setRole("", false)
	if m.network, err = listen(m.ctx, o, m.self, func() string { return m.identity.Load().Cluster }, m.format); err != nil {
		m.cancel()
		return nil, err
	}
	if err := m.startRaft(); err != nil {
		m.cancel()
		return nil, cmp.Or(err, m.network.close())
	}
	m.serveCalls()
	m.running.Go(m.watchRole)
	m.running.Go(m.trimLoop)
	m.running.Go(m.join)
	// A node that has failed leaves at once, so that another can lead.
	m.running.Go(func() {
		<-m.ctx.Done()
		m.closeErr = cmp.Or(m.network.close(), m.raft.Shutdown().Error(), m.server.Shutdown(context.Background()))
		m.client.CloseIdleConnections()
		_ = m.storage.awaitStored(maxIndex) // a failure has reached the node
	})
	return m, nil
}

func (m *member) loadIdentity() error {
	id, found, err := readIdentity(m.DB)
	switch {
	case err != nil:
		return err
	case !found && m.applied() > 0:
		return fault.New(fault.ErrInvalid, "it is in no cluster; found one with its data by `streamctl cluster init`, or join from an empty directory")
	case id.Cluster == "" && m.options.Join == "":
		return fault.New(fault.ErrInvalid, "it is in no cluster; name a member to join (%v), or found a cluster by `streamctl cluster init`", fault.Join)
	case id.Cluster == "":
		return m.saveIdentity(identity{Version: formatVersion, Addr: m.options.Addr})
	case id.Addr != m.options.Addr:
		return fault.New(fault.ErrInvalid, "its cluster knows it at %s, not %s; to move a node, remove it and join from an empty directory", id.Addr, m.options.Addr)
	}
	m.identity.Store(&id)
	return nil
}

func (m *member) saveIdentity(id identity) error {
	err := write(m.DB, table.MemberKey(), wire.Encode(id))
	if err == nil {
		m.identity.Store(&id)
	}
	return err
}

func (m *member) startRaft() (err error) {
	logger := hclog.NewNullLogger()
	if m.Logger.Enabled(m.ctx, slog.LevelDebug) {
		logger = hclog.FromStandardLogger(slog.NewLogLogger(m.Logger.Handler(), slog.LevelDebug), &hclog.LoggerOptions{Name: "raft", Level: hclog.Info})
	}
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = raft.ServerID(m.Node), logger
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = heartbeatTimeout, heartbeatTimeout, heartbeatTimeout
	config.MaxAppendEntries, config.ShutdownOnRemove, config.NoSnapshotRestoreOnStart = entriesPerAppend, false, true
	config.BatchApplyCh = true                // so that the commands of one call share a sync
	config.SnapshotThreshold = math.MaxUint64 // the trimmer decides
	transport := newTransport(lane{m.network, purposeRaft}, m.storage.stored, logger, m.Logger)

	// Raft panics when its storage fails. While it starts, that is caught here.
	// Later the node fails instead, and the goroutine of Raft's that asked ends.
	var started atomic.Bool
	m.storage.broken = func(err error) error {
		if err != nil && started.Load() {
			_ = m.Fail(err) // the node reports it from now on
			runtime.Goexit()
		}
		return err
	}
	defer func() {
		if recovered := recover(); recovered != nil {
			cause, isError := recovered.(error)
			if !isError {
				cause = fmt.Errorf("%v", recovered)
			}
			err = fmt.Errorf("start Raft: %w", cause)
		}
		if err != nil {
			_ = transport.Close() // never fails
		}
	}()
	// Only Raft's main goroutine stores entries, and it leaves this state before it takes another leader's.
	m.storage.leads = func() bool { return started.Load() && m.raft.State() == raft.Leader }
	m.client = m.newClient()
	m.raft, err = raft.NewRaft(config, &applier{storage: m.storage, fail: m.Fail, committed: transport.committed}, m.storage, m.storage, snapshots{m}, transport)
	started.Store(true)
	return err
}

func (m *member) applied() uint64 { return m.Machine.Header().Applied }

func (m *member) AcksLocally() bool { return m.options.LocalAck }

func (m *member) Close() error {
	m.cancel()
	m.running.Wait()
	return m.closeErr
}

// await gives up with ctx, as a future may never be answered once Raft has stopped.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// pause waits before a retry, but no longer than until sooner is closed.
func pause(ctx context.Context, d time.Duration, sooner <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-sooner:
	case <-ctx.Done():
	}
}
