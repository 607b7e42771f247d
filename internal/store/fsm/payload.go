package fsm

import (
	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/table"
)

// A block's bytes lie under the log index of the command that carried them. A
// replicated log keeps its commands in the same place, so each is stored once,
// and stays until neither the log nor a block refers to it.

// IsMember reports whether only a replicated log may change the store.
func (m *Machine) IsMember() (bool, error) {
	_, found, err := m.db.Get(table.MemberKey())
	return found, err
}

// SharePayloads tells the machine that a log stores each command under its
// PayloadKey before it is applied. Holds must not block.
func (m *Machine) SharePayloads(holds func(index uint64) bool) {
	m.applying.Lock()
	defer m.applying.Unlock()
	m.logHolds = holds
}

// Keeps reports whether a block refers to a payload, which the log must then
// neither change nor remove.
func (m *Machine) Keeps(index uint64) (bool, error) {
	if !m.fetched.Load() && index > m.Header().Applied { // as for each new entry of a log
		return false, nil
	}
	return m.reads.View(table.KeptKey(index), func([]byte) error { return nil })
}

// BetweenCommands calls f while nothing is applied, so that Keeps stays true to its word.
func (m *Machine) BetweenCommands(f func() error) error {
	m.applying.Lock()
	defer m.applying.Unlock()
	if m.torn != nil {
		return m.torn
	}
	return f()
}

// VerifyCommand checks the block that an encoded command carries, if any.
func VerifyCommand(command []byte) error {
	_, block, err := splitCommand(command)
	if err != nil || len(block) == 0 {
		return err
	}
	return blocks.Verify(block)
}

func (t *transaction) keepPayload(block *backend.BlockRef) {
	block.Index, block.StoredBytes = t.entry.Index, len(t.entry.Command)
	t.batch.Set(table.KeptKey(block.Index), nil)
	if t.logHolds == nil {
		t.batch.Set(table.PayloadKey(block.Index), t.entry.Command)
	}
}

func dropPayload(batch *kv.Batch, index uint64, logHolds func(uint64) bool) {
	batch.Delete(table.KeptKey(index))
	if logHolds == nil || !logHolds(index) {
		batch.Delete(table.PayloadKey(index))
	}
}
