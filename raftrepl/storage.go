package raftrepl

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/table"
)

// Raft's tables in the store's Pebble. A row's data lies under table.PayloadKey,
// where a block that it carries stays after the row has gone.
const (
	tableRow      = 'R' // log index → row
	tableSnapshot = 'S' // → snapshot
	tableStable   = 'V' // Raft's key → its term or vote
)

const formatVersion = 1

const maxIndex = math.MaxUint64 - 1

// identity is stored under table.MemberKey.
type identity struct {
	Version uint64 `cbor:"1,keyasint"`
	// Cluster is "" until a new node has reached a member.
	Cluster string `cbor:"2,keyasint"`
	Addr    string `cbor:"3,keyasint"`
	// Joined is set once the node has had a vote, so that it stays out if removed.
	Joined bool `cbor:"4,keyasint"`
}

type row struct {
	Term uint64       `cbor:"1,keyasint"`
	Type raft.LogType `cbor:"2,keyasint"`
	Size int          `cbor:"3,keyasint"`
}

// A snapshot is only a place in the log. The state machine is durable by itself,
// and has applied every command up to there.
type snapshot struct {
	Index              uint64 `cbor:"1,keyasint"`
	Term               uint64 `cbor:"2,keyasint"`
	Configuration      []byte `cbor:"3,keyasint"`
	ConfigurationIndex uint64 `cbor:"4,keyasint"`
}

// storage is Raft's log and stable store. The rows [first, last] are all there.
type storage struct {
	db      *kv.DB
	machine *fsm.Machine
	// broken is told of a failure after which Raft would panic.
	broken func(error) error

	// mu orders changes to the rows. It is taken before the machine's locks.
	mu sync.Mutex
	// Invariant: first <= snapshot.Index <= last, once there is a snapshot. A fetch
	// may take the machine beyond last.
	first, last atomic.Uint64
	snapshot    atomic.Pointer[snapshot]
	recent      recentLog
	late        atomic.Pointer[lateWrite] // the last one
	grown       func(bytes int)
	leads       func() bool
}

func rowKey(index uint64) []byte { return binary.BigEndian.AppendUint64([]byte{tableRow}, index) }

func read[T any](db kv.Reader, key []byte) (v T, found bool, err error) {
	data, found, err := db.Get(key)
	if found {
		v, err = wire.Decode[T](data)
	}
	return v, found, err
}

func write(db *kv.DB, key, value []byte) error {
	batch := db.NewBatch()
	batch.Set(key, value)
	return batch.Commit(true)
}

func readIdentity(db *kv.DB) (identity, bool, error) {
	id, found, err := read[identity](db, table.MemberKey())
	if id.Version > formatVersion {
		err = fault.New(fault.ErrNewerFormat, "cluster format version %d is newer than %d, the latest that this weir reads; upgrade weir", id.Version, formatVersion)
	}
	return id, found, err
}

func openStorage(db *kv.DB, machine *fsm.Machine) (*storage, error) {
	s := &storage{
		db: db, machine: machine,
		broken: func(err error) error { return err }, grown: func(int) {}, leads: func() bool { return false },
	}
	latest, _, err := read[snapshot](db, []byte{tableSnapshot})
	if err != nil {
		return nil, err
	}
	s.snapshot.Store(&latest)
	machine.SharePayloads(func(index uint64) bool { return s.first.Load() <= index && index <= s.last.Load() })
	return s, eachRow(db, 0, maxIndex, func(index uint64, _ row) error {
		s.first.CompareAndSwap(0, index)
		s.last.Store(index)
		return nil
	})
}

// eachRow visits the rows [first, last].
func eachRow(db kv.Reader, first, last uint64, visit func(uint64, row) error) error {
	return db.Scan(rowKey(first), rowKey(last+1), func(key, value []byte) (bool, error) {
		r, err := wire.Decode[row](value)
		if err != nil {
			return false, err
		}
		return true, visit(binary.BigEndian.Uint64(key[1:]), r)
	})
}

func (s *storage) FirstIndex() (uint64, error) { return s.first.Load(), nil }

func (s *storage) LastIndex() (uint64, error) { return s.last.Load(), nil }

// GetLog checks the block in an entry, so that damage is never handed on.
func (s *storage) GetLog(index uint64, log *raft.Log) error {
	if recent, found := s.recent.get(index); found && recent.Type == raft.LogCommand && fsm.VerifyCommand(recent.Data) == nil {
		*log = recent
		return nil
	}
	if err := s.awaitStored(index); err != nil {
		return s.broken(err)
	}
	// The data comes first: a trim in between then hides the row as well.
	data, _, dataErr := s.db.Get(table.PayloadKey(index))
	r, found, err := read[row](s.db, rowKey(index))
	if err == nil && !found {
		return raft.ErrLogNotFound // Raft compares it with ==
	}
	if r.Size == 0 {
		data, dataErr = nil, nil
	} else if data == nil && dataErr == nil { // or it was stored in between
		data, _, dataErr = s.db.Get(table.PayloadKey(index))
	}
	if err = cmp.Or(err, dataErr); err == nil && r.Type == raft.LogCommand {
		err = fsm.VerifyCommand(data)
	} else if err == nil && r.Type == raft.LogConfiguration {
		// A snapshot may have put a block in place of one that was never committed,
		// and Raft panics on a configuration that it cannot decode.
		var replaced bool
		if replaced, err = s.machine.Keeps(index); replaced {
			r.Type, data = raft.LogNoop, nil
		}
	}
	if err != nil {
		return s.broken(fmt.Errorf("entry %d of the Raft log: %w", index, err))
	}
	*log = raft.Log{Index: index, Term: r.Term, Type: r.Type, Data: data}
	return nil
}

func (s *storage) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

func (s *storage) StoreLogs(logs []*raft.Log) error { return s.broken(s.append(logs)) }

func (s *storage) append(logs []*raft.Log) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.awaitStored(maxIndex); err != nil {
		return err
	}
	batch, late := s.db.NewBatch(), s.leads()
	for _, log := range logs {
		late = late && log.Type == raft.LogCommand
		batch.Set(rowKey(log.Index), wire.Encode(row{Term: log.Term, Type: log.Type, Size: len(log.Data)}))
		// A snapshot may have brought the committed payload ahead of its entry.
		if kept, err := s.machine.Keeps(log.Index); err != nil {
			batch.Discard()
			return err
		} else if !kept {
			batch.Set(table.PayloadKey(log.Index), log.Data)
		}
		s.grown(len(log.Data))
	}
	if late {
		s.writeLate(batch, logs[0].Index)
	} else if err := batch.Commit(true); err != nil {
		return err
	}
	s.recent.add(logs)
	s.first.CompareAndSwap(0, logs[0].Index)
	s.last.Store(logs[len(logs)-1].Index)
	return nil
}

// DeleteRange drops a suffix that was never committed, or a prefix. It spares
// the snapshot's row, which a leader may ask about to find where logs agree.
func (s *storage) DeleteRange(first, last uint64) error {
	if first <= s.snapshot.Load().Index {
		return s.broken(s.dropPrefix(last))
	}
	return s.broken(s.change(func(batch *kv.Batch) (func(), error) {
		return func() { s.last.Store(first - 1) }, s.drop(batch, first, last)
	}))
}

// dropPrefix needs a snapshot.
func (s *storage) dropPrefix(last uint64) error {
	return s.change(func(batch *kv.Batch) (func(), error) {
		last = min(last, s.snapshot.Load().Index-1)
		return func() { s.first.Store(max(s.first.Load(), last+1)) }, s.drop(batch, s.first.Load(), last)
	})
}

// change commits what edit puts in a batch, and then calls the function that it returns.
func (s *storage) change(edit func(*kv.Batch) (committed func(), err error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.awaitStored(maxIndex); err != nil {
		return err
	}
	s.recent.clear()
	return s.machine.BetweenCommands(func() error {
		batch := s.db.NewBatch()
		defer batch.Discard()
		committed, err := edit(batch)
		if err == nil {
			err = batch.Commit(true)
		}
		if err == nil {
			committed()
		}
		return err
	})
}

// drop removes rows, and those of their payloads that no block refers to.
func (s *storage) drop(batch *kv.Batch, first, last uint64) error {
	return eachRow(s.db, first, last, func(index uint64, _ row) error {
		kept, err := s.machine.Keeps(index)
		batch.Delete(rowKey(index))
		if !kept {
			batch.Delete(table.PayloadKey(index))
		}
		return err
	})
}

// saveSnapshot records a snapshot whose state the machine has. If the log does
// not hold that very entry, what comes before it is stale or has a gap, and is
// replaced by one empty row with the right term. Stale rows after it stay, for
// Raft remembers their end and expects to find the conflict there. They are
// emptied, as they may hold a copy of what has been erased since.
func (s *storage) saveSnapshot(next snapshot, also func(*kv.Batch)) error {
	return s.change(func(batch *kv.Batch) (func(), error) {
		also(batch)
		r, found, err := read[row](s.db, rowKey(next.Index))
		agrees := found && r.Term == next.Term
		if latest := s.snapshot.Load().Index; next.Index <= latest {
			if !agrees && err == nil {
				err = fmt.Errorf("the snapshot at %d is older than this node's, at %d", next.Index, latest)
			}
			return func() {}, err
		}
		if !agrees && err == nil {
			err = cmp.Or(s.drop(batch, 0, maxIndex), eachRow(s.db, next.Index+1, maxIndex, func(index uint64, stale row) error {
				batch.Set(rowKey(index), wire.Encode(row{Term: stale.Term, Type: raft.LogNoop}))
				return nil
			}))
			batch.Set(rowKey(next.Index), wire.Encode(row{Term: next.Term, Type: raft.LogNoop}))
		}
		batch.Set([]byte{tableSnapshot}, wire.Encode(next))
		return func() {
			s.snapshot.Store(&next)
			if !agrees {
				s.first.Store(next.Index)
				s.last.Store(max(s.last.Load(), next.Index))
			}
		}, err
	})
}

func stableKey(key []byte) []byte { return append([]byte{tableStable}, key...) }

func (s *storage) Set(key, value []byte) error { return s.broken(write(s.db, stableKey(key), value)) }

func (s *storage) Get(key []byte) ([]byte, error) {
	value, _, err := s.db.Get(stableKey(key))
	return value, err
}

func (s *storage) SetUint64(key []byte, value uint64) error { return s.Set(key, wire.Encode(value)) }

func (s *storage) GetUint64(key []byte) (uint64, error) {
	value, _, err := read[uint64](s.db, stableKey(key))
	return value, err
}
