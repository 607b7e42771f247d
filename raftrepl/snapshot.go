package raftrepl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
)

// Raft can send a snapshot only whole and with its size known. So what it sends
// is an offer of a few bytes, and the follower fetches the store itself, with
// only the blocks that it lacks, before it lets Raft count the offer as installed.
type offer struct {
	From    peer
	Applied uint64
}

type fetchRequest struct{ AtLeast, After uint64 }

// snapshots is Raft's snapshot store. There is only ever one snapshot.
type snapshots struct{ *member }

const snapshotID = "latest"

func (s snapshots) meta() *raft.SnapshotMeta {
	latest := s.storage.snapshot.Load()
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: snapshotID, Index: latest.Index, Term: latest.Term,
		Configuration: raft.DecodeConfiguration(latest.Configuration), ConfigurationIndex: latest.ConfigurationIndex,
	}
}

func (s snapshots) List() ([]*raft.SnapshotMeta, error) {
	if s.storage.snapshot.Load().Index == 0 {
		return nil, nil
	}
	return []*raft.SnapshotMeta{s.meta()}, nil
}

func (s snapshots) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta := s.meta()
	content := wire.Encode(offer{From: s.self, Applied: s.applied()})
	meta.Size = int64(len(content))
	return meta, io.NopCloser(bytes.NewReader(content)), nil
}

func (s snapshots) Create(_ raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	at := snapshot{Index: index, Term: term, Configuration: raft.EncodeConfiguration(members), ConfigurationIndex: membersIndex}
	return &snapshotSink{member: s.member, at: at, members: members.Servers}, nil
}

// A snapshotSink gets an offer from a leader, or nothing for a snapshot of its own.
type snapshotSink struct {
	member  *member
	at      snapshot
	members []raft.Server
	offer   []byte
}

func (*snapshotSink) ID() string { return snapshotID }

func (*snapshotSink) Cancel() error { return nil }

func (s *snapshotSink) Write(p []byte) (int, error) {
	const maxOfferBytes = 4 << 10
	if len(s.offer)+len(p) > maxOfferBytes {
		return 0, errors.New("the offer of a snapshot is too long")
	}
	s.offer = append(s.offer, p...)
	return len(p), nil
}

func (s *snapshotSink) Close() error {
	m := s.member
	if len(s.offer) > 0 {
		if err := s.accept(); err != nil {
			m.Logger.Warn("cannot fetch a snapshot; the leader will offer it again", "error", err)
			return err
		}
	}
	return m.storage.saveSnapshot(s.at, func(*kv.Batch) {})
}

// accept fetches from the leader or, if that has a damaged block, from any other member.
func (s *snapshotSink) accept() error {
	m := s.member
	o, err := wire.Decode[offer](s.offer)
	if err != nil || m.applied() >= min(o.Applied, s.at.Index) { // as when a fetch outlasted the last offer
		return err
	}
	// What this node wrote as the leader must not land on a fetched payload.
	if err := m.storage.awaitStored(maxIndex); err != nil {
		return err
	}
	m.Logger.Info("cluster snapshot needed; fetching what this node lacks", "from", addrOf(o.From))
	donors := []peer{o.From}
	for _, server := range s.members {
		if server.Address != m.self && !slices.Contains(donors, server.Address) {
			donors = append(donors, server.Address)
		}
	}
	for _, donor := range donors {
		failure := m.fetch(donor, o.Applied)
		if failure == nil {
			m.Logger.Info("cluster snapshot installed", "from", addrOf(donor), "applied", m.applied())
			return nil
		}
		if torn := m.Machine.Err(); torn != nil {
			return m.Fail(torn)
		}
		err = errors.Join(err, fmt.Errorf("from %s: %w", addrOf(donor), failure))
	}
	return err
}

func (m *member) fetch(donor peer, atLeast uint64) error {
	after, err := m.Machine.LastPayload()
	if err != nil {
		return err
	}
	return fetchCall.stream(m.ctx, m, donor, fetchRequest{AtLeast: atLeast, After: after}, m.Machine.Import)
}

func (m *member) serveFetch(_ context.Context, r fetchRequest, send func(backend.Piece) error) error {
	if applied := m.applied(); applied < r.AtLeast {
		return fmt.Errorf("it has applied the log only up to %d of %d", applied, r.AtLeast)
	}
	err := m.Machine.Export(r.After, send)
	if errors.Is(err, fault.ErrCorrupt) {
		m.Logger.Error("this node is damaged, and cannot bring another up to date", "error", err)
	}
	return err
}
