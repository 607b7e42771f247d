package raftrepl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// A member that has not applied an erasure after purgeTimeout counts as away.
const purgeTimeout = 10 * time.Second

// purgeProgress is sent every few seconds, since a purge may outlast a silent call.
type purgeProgress struct {
	Done    bool
	Failure string
}

// DropLog implements node.Cluster. A follower that still lacks these entries gets a snapshot.
func (m *member) DropLog(ctx context.Context, through uint64) error {
	for m.storage.snapshot.Load().Index <= through {
		if err := m.trim(ctx); err != nil { // such as while the members change
			m.Logger.Debug("cannot trim the Raft log yet", "error", err)
		}
		if m.storage.snapshot.Load().Index <= through {
			pause(ctx, retryPause, nil)
		}
		if err := cmp.Or(context.Cause(m.ctx), ctx.Err()); err != nil {
			return err
		}
	}
	return m.storage.dropPrefix(through)
}

// eachOther calls ask for all other members at once.
func (m *member) eachOther(ask func(raft.Server)) {
	var asking sync.WaitGroup
	for _, s := range m.servers() {
		if s.Address != m.self {
			asking.Go(func() { ask(s) })
		}
	}
	asking.Wait()
}

// ShipOthers implements node.Cluster.
func (m *member) ShipOthers(ctx context.Context, streams []string) {
	m.eachOther(func(s raft.Server) {
		if _, err := m.askPurged(ctx, s.Address); err == nil { // finds out sooner whether it is away
			_, _ = shipCall.ask(ctx, m, s.Address, streams)
		}
	})
}

func (m *member) serveShip(ctx context.Context, streams []string) (nothing, error) {
	if !m.AcksLocally() {
		return nothing{}, nil
	}
	return nothing{}, m.Ship(ctx, streams)
}

// LatestPurge implements node.Cluster.
func (m *member) LatestPurge(ctx context.Context) (latest uint64) {
	var mu sync.Mutex
	m.eachOther(func(s raft.Server) {
		index, _ := m.askPurged(ctx, s.Address)
		mu.Lock()
		defer mu.Unlock()
		latest = max(latest, index)
	})
	return latest
}

func (m *member) askPurged(ctx context.Context, p peer) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return purgedCall.ask(ctx, m, p, nothing{})
}

// PurgeOthers implements node.Cluster.
func (m *member) PurgeOthers(ctx context.Context, index uint64) (away []string, failures error) {
	var mu sync.Mutex
	m.eachOther(func(s raft.Server) {
		progress, err := m.askToPurge(ctx, s.Address, index)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			away = append(away, addrOf(s.Address))
		} else if progress.Failure != "" {
			failures = errors.Join(failures, fmt.Errorf("the node at %s: %s", addrOf(s.Address), progress.Failure))
		}
	})
	slices.Sort(away)
	return away, cmp.Or(ctx.Err(), failures)
}

func (m *member) askToPurge(ctx context.Context, p peer, index uint64) (progress purgeProgress, err error) {
	if _, err := m.askPurged(ctx, p); err != nil { // finds out sooner
		return progress, err
	}
	err = purgeCall.stream(ctx, m, p, index, func(next func() (purgeProgress, error)) (err error) {
		for err == nil && !progress.Done {
			progress, err = next()
		}
		return err
	})
	return progress, err
}

func (m *member) servePurge(ctx context.Context, index uint64, send func(purgeProgress) error) error {
	limited, cancel := context.WithTimeout(ctx, purgeTimeout)
	defer cancel()
	if err := m.awaitApplied(limited, index); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- m.Purge(ctx) }()
	for {
		select {
		case <-time.After(callTimeout / 4):
			_ = send(purgeProgress{}) // ctx ends if the caller is gone
		case err := <-done:
			if err != nil && m.ctx.Err() != nil {
				return err // it has stopped, and is away
			} else if err != nil {
				return send(purgeProgress{Done: true, Failure: err.Error()})
			}
			return send(purgeProgress{Done: true})
		}
	}
}
