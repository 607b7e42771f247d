package raftrepl

import (
	"cmp"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/internal/store/table"
)

// Init founds a cluster whose one member is the store in dir, at addr. The store
// keeps its data, or is created; it must not be open.
func Init(dir, addr string) error {
	if err := checkAddr(addr); err != nil {
		return err
	}
	return withClosedStore(dir, node.Options{}, func(p node.Parts, id identity) error {
		if id.Cluster != "" {
			return fault.New(fault.ErrInvalid, "the store in %s is already in a cluster; `streamctl cluster recover` starts a new one from it", dir)
		}
		if p.Machine.Header().Epoch == "" { // it was waiting to join
			if _, err := fsm.NewLocal(p.Machine).Submit(p.Stopped, fsm.NewEpoch()); err != nil {
				return err
			}
		}
		return found(p, addr, format.Latest)
	})
}

// Recover makes the stopped member in dir the only one of a new cluster, at addr
// or, if that is "", at its old address. It is for when a quorum is lost for good.
//
// The member applies its whole log, so a survivor of two nodes has all that was
// acknowledged. A survivor of more may have been behind, and what it lacks is
// lost. The other members can no longer reach it, and must join anew, empty.
func Recover(dir, addr string) error {
	return withClosedStore(dir, node.Options{MustExist: true}, func(p node.Parts, id identity) error {
		if id.Cluster == "" || p.Machine.Header().Epoch == "" {
			return fault.New(fault.ErrInvalid, "the store in %s holds no data of any cluster; recover a node that does", dir)
		}
		addr = cmp.Or(addr, id.Addr)
		if err := checkAddr(addr); err != nil {
			return err
		}
		return found(p, addr, foundedFor(id.Cluster))
	})
}

func withClosedStore(dir string, options node.Options, work func(node.Parts, identity) error) error {
	n, err := node.Open(dir, options)
	if err != nil {
		return err
	}
	id, _, err := readIdentity(n.Parts().DB)
	if err == nil {
		err = work(n.Parts(), id)
	}
	return errors.Join(err, n.Close())
}

// found applies whatever the log holds, and then replaces it, in one atomic
// write, by a snapshot that lists only this node under a new cluster identity.
func found(p node.Parts, addr string, version format.Version) error {
	s, err := openStorage(p.DB, p.Machine)
	if err != nil {
		return err
	}
	latest := *s.snapshot.Load()
	term := latest.Term
	for index := max(p.Machine.Header().Applied, latest.Index) + 1; index <= s.last.Load(); index++ {
		var log raft.Log
		if err := s.GetLog(index, &log); err != nil {
			return err
		}
		if log.Term < term {
			break // left over from before the snapshot
		}
		term = log.Term
		if log.Type == raft.LogCommand {
			if _, err := p.Machine.Apply(fsm.Entry{Index: index, Command: log.Data}); err != nil {
				return err
			}
		}
	}

	currentTermKey := []byte("CurrentTerm") // Raft's
	currentTerm, err := s.GetUint64(currentTermKey)
	if err != nil {
		return err
	}
	members := raft.Configuration{Servers: []raft.Server{{Suffrage: raft.Voter, ID: raft.ServerID(p.Node), Address: peerAt(p.Node, addr)}}}
	// An unfinished snapshot may have left payloads ahead of the log. A new entry
	// at such an index would be taken for stored already.
	used, err := p.Machine.LastPayload()
	if err != nil {
		return err
	}
	index := max(used, s.last.Load()) + 1
	first := snapshot{Index: index, Term: max(term, currentTerm) + 1, Configuration: raft.EncodeConfiguration(members), ConfigurationIndex: index}
	return s.saveSnapshot(first, func(batch *kv.Batch) {
		batch.Set(stableKey(currentTermKey), wire.Encode(first.Term))
		batch.Set(table.MemberKey(), wire.Encode(identity{Version: formatVersion, Cluster: rand.Text() + "-" + version.String(), Addr: addr, Joined: true}))
	})
}

// foundedFor reads the end of a cluster's identity, which the first release left bare.
func foundedFor(cluster string) format.Version {
	_, suffix, _ := strings.Cut(cluster, "-")
	version, _ := strconv.ParseUint(suffix, 10, 64)
	return format.Version(version).OrReleased()
}

// FoundedFor implements node.Cluster.
func (m *member) FoundedFor() format.Version { return foundedFor(m.identity.Load().Cluster) }
